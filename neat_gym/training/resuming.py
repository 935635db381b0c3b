"""Checking what a checkpoint holds against the environment as it is today."""

from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.references import same
from neat_gym.training import seeds
from neat_gym.training.champion import NO_RETURNS, Champion
from neat_gym.training.restarts import RestartPolicy
from neat_gym.training.run import Run
from neat_gym.training.selector import HEATS

CHANGED = (
    "Stored episodes play differently in this environment, so the champion is scored afresh, "
    "and the search forgets its old fitness."
)


def reconcile(run: Run, target: float | None) -> None:
    """Trust no stored result without a replay, and take up a new `target` if there is one.

    If nothing has changed, the run is left exactly as it was: these replays are not counted.
    """
    simulator = run.simulator
    like = run.search.ask()
    champion = run.champion
    had_ended = run.goal.ends_run
    with simulator.off_the_record(like):
        references_differ = simulator.references_differ()
        returns_differ = champion is not None and not _returns_repeat(run, champion)
        # Where no seed fixes an episode, other returns are no sign of another task.
        changed = references_differ or (returns_differ and simulator.habits.repeatable)

    if changed:
        simulator.notify(CHANGED)
        simulator.forget_references()
        run.search.forget_fitness()
        run.restarts = RestartPolicy()
    is_new_target = target is not None and target != run.chosen_target
    is_stale = changed or returns_differ
    if had_ended or is_new_target or is_stale:
        run.aim_anew(target if is_new_target else run.chosen_target)
    if champion is None:
        return

    if is_stale:
        champion = champion._replace(returns=NO_RETURNS)
    if had_ended:  # if nothing has changed, this plays the very episodes that ended the run
        with simulator.off_the_record(like):
            champion = run.goal.confirm(champion, run.scorer)
    if run.deterministic and not run.goal.ends_run and (is_stale or is_new_target or had_ended):
        champion = champion._replace(returns=NO_RETURNS)
        champion = champion._replace(returns=run.scorer.score(champion, None).returns)
        champion = run.goal.check(champion, run.scorer)
    run.champion = champion


def _returns_repeat(run: Run, champion: Champion) -> bool:
    """Its first few returns came from the search's player, or else from a score."""
    stored = champion.returns[: HEATS[0]]
    if not len(stored):
        return True
    starts = seeds.judging_starts(run.seed, champion.block, range(len(stored)))
    episodes = Episodes.of(champion.networks, champion.scaling, starts, run.step_limit.steps)
    simulator = run.simulator
    return any(
        same(player.play(episodes).returns, stored) for player in (simulator.exact, simulator.fast)
    )
