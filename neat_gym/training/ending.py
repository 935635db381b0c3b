"""Ending a run: the last race and the score, in what is left of the budget.

This comes after the last checkpoint, so that a run which goes on knows nothing of it.
"""

import contextlib
import math

from neat_gym._internal.meter import BudgetSpent
from neat_gym._internal.watchdog import Stuck
from neat_gym.training.champion import NO_RETURNS
from neat_gym.training.run import Run
from neat_gym.training.scorer import Score, ScoreCutShort

SECONDS_AFTER_INTERRUPT = 0.2
SECONDS_TO_CLOSE = 5.0
"""After Ctrl-C, or under a time budget. Otherwise `close` may take as long as it needs."""


def settle_and_score(run: Run, spent: BudgetSpent | None) -> Score:
    """`spent` is what ended the last generation, if it was not finished."""
    meter = run.simulator.tally.meter
    stuck = stuck_in(spent)
    if isinstance(spent, ScoreCutShort) and len(spent.score.returns):
        score = spent.score
    elif run.goal.score is not None:
        score = run.goal.score
    else:
        run.champion = run.best_so_far()
        if not run.goal.ends_run and stuck is None:
            run.keep_back_for_score()
            try:
                run.champion = run.selector.conclude(run.champion)
            except Stuck as error:
                stuck = error
        try:
            score = _final_score(run)
        except ScoreCutShort as cut:
            score = cut.score
            stuck = stuck or stuck_in(cut)

    if stuck is None and meter.max_seconds < math.inf:
        meter.allow_only(SECONDS_TO_CLOSE)
    if stuck is not None and score.is_partial:
        score = score._replace(caveat=f"The time ran out. {stuck}")
    elif stuck is not None:
        run.simulator.notify(f"The time ran out. {stuck}")
    run.goal.take_final_score(score)
    return score


def _final_score(run: Run) -> Score:
    """A reading may be missing so seldom that only the score comes across it."""
    assert run.champion is not None
    score = run.scorer.score(run.champion, run.goal.target, first_is_assured=True)
    is_changed = False
    with contextlib.suppress(BudgetSpent), run.simulator.tally.meter.keeping_nothing_back():
        is_changed = run.stand_in_for_champion(score.returns, score.block)
    return run.scorer.score(run.champion, run.goal.target) if is_changed else score


def score_after_interrupt(run: Run) -> Score:
    """On as many episodes as end in a moment."""
    meter = run.simulator.tally.meter
    meter.allow_only(SECONDS_AFTER_INTERRUPT)
    try:
        if run.champion is None or run.judge.seconds_to_renew > SECONDS_AFTER_INTERRUPT:
            return run.goal.score or Score(NO_RETURNS)
        return run.goal.score or run.scorer.score(run.champion, run.goal.target)
    except ScoreCutShort as cut:
        stuck = stuck_in(cut)
        return cut.score._replace(caveat=str(stuck)) if stuck else cut.score
    finally:
        meter.allow_only(SECONDS_TO_CLOSE)


def stuck_in(spent: BaseException | None) -> Stuck | None:
    """The stuck call that ended the budget, if that is what did."""
    cause = spent.__cause__ if isinstance(spent, ScoreCutShort) else spent
    return cause if isinstance(cause, Stuck) else None
