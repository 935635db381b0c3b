"""Doing a study's runs on all cores."""

import itertools
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple

from neat_gym import activations
from neat_gym._internal.meter import POLL_SECONDS
from neat_gym._internal.processes import process_pool, stop_pool
from neat_gym.studies.study import Condition, Row


class Job(NamedTuple):
    """One run of a study: a condition and a seed.
    `jobs` lists them, and the journal records those that finish."""

    condition: Condition
    seed: int

    def run(self) -> Row:
        return self.condition.row(self.seed)


def jobs(conditions: Sequence[Condition], first_seed: int, runs: int | None) -> list[Job]:
    """Every run to do, ordered by seed so that an interrupted study has some of each condition."""
    most = runs or max(condition.runs for condition in conditions)
    return [
        Job(condition, first_seed + index)
        for index in range(most)
        for condition in conditions
        if index < (runs or condition.runs)
    ]


def finished_runs(todo: list[Job], workers: int) -> Generator[tuple[Job, Row]]:
    """Do the jobs, and yield each with its row as it finishes."""
    if workers == 1 or len(todo) < 2:
        for job in todo:
            yield job, job.run()
        return
    pool = process_pool(min(workers, len(todo)))
    registered = activations.registered()
    try:
        futures = {pool.submit(_run_on_worker, job, registered): job for job in todo}
        # They start in order, so only the first few can be running.
        while futures:
            running = itertools.islice(futures, workers)
            for future in wait(list(running), POLL_SECONDS, FIRST_COMPLETED).done:
                yield futures.pop(future), future.result()
    finally:
        stop_pool(pool)


def _run_on_worker(job: Job, registered: dict[str, activations.Function]) -> Row:
    activations.register_all(registered)
    return job.run()
