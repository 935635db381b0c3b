"""Checking what a checkpoint holds against the environment as it is today."""

from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.tracing import same
from neat_gym.training import seeds
from neat_gym.training.champion import NO_RETURNS, Champion
from neat_gym.training.restarts import RestartPolicy
from neat_gym.training.run import Run
from neat_gym.training.selector import HEATS

CHANGED = (
    "Stored episodes play differently now, so the champion is scored afresh, and the search "
    "forgets its old fitness."
)


def reconcile(run: Run, target: float | None, score_episodes: int | None) -> None:
    """Trust no stored result without a replay, and take up a new goal if there is one.

    If nothing has changed, the run is left exactly as it was: these replays are not counted.
    """
    if target is None:
        target = run.chosen_target
    is_same_goal = target == run.chosen_target and score_episodes in (None, run.scorer.episodes)
    run.scorer.episodes = score_episodes or run.scorer.episodes
    is_stale = _drop_stale_results(run)
    had_ended = run.goal.ends_run
    if not is_stale and not had_ended and is_same_goal:
        return
    run.aim_anew(target)
    if run.champion is None:
        return
    if had_ended:  # if nothing has changed, this plays the very episodes that ended the run
        with run.judge.off_the_record(run.search.ask()):
            run.champion = run.goal.confirm(run.champion, run.scorer)
    if run.deterministic and not run.goal.ends_run:
        # No selector validates such a champion, so it gets its return here.
        unscored = run.champion._replace(returns=NO_RETURNS)
        scored = unscored._replace(returns=run.scorer.score(unscored, None).returns)
        run.champion = run.goal.check(scored, run.scorer)


def _drop_stale_results(run: Run) -> bool:
    """Returns whether there were any."""
    judge = run.judge
    references_differ = False
    for simulator in run.simulators:
        with simulator.off_the_record(run.search.ask()):
            references_differ |= simulator.references_differ()
    with judge.off_the_record(run.search.ask()):
        returns_differ = run.champion is not None and not _returns_repeat(run, run.champion)
    # Where no seed fixes an episode, other returns are no sign of another task.
    if references_differ or (returns_differ and judge.findings.repeatable):
        judge.notify(CHANGED)
        for simulator in run.simulators:
            simulator.forget_references()
        run.search.forget_fitness()
        run.selector.forget_returns()
        run.restarts = RestartPolicy()
    is_stale = references_differ or returns_differ
    if is_stale and run.champion is not None:
        run.champion = run.champion._replace(returns=NO_RETURNS)
    return is_stale


def _returns_repeat(run: Run, champion: Champion) -> bool:
    """Its first few returns came from the search's player, or else from a score."""
    stored = champion.returns[: HEATS[0]]
    if not len(stored):
        return True
    starts = seeds.judging_starts(run.seed, champion.block, range(len(stored)))
    episodes = Episodes.of(champion.networks, champion.scaling, starts, run.judged_limit.steps)
    simulator = run.judge
    return any(
        same(player.play(episodes).returns, stored) for player in (simulator.exact, simulator.fast)
    )
