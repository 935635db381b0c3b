"""Spreading episodes over workers. Seeds are fixed beforehand, so no result depends on how."""

import bisect
import contextlib
import dataclasses
import itertools
import math
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, NamedTuple

import cloudpickle

from neat_gym import activations
from neat_gym._internal.meter import PATIENCE, BudgetSpent, is_done_soon
from neat_gym._internal.processes import N_FLAGS, pool_flags, pool_steps, process_pool, stop_pool
from neat_gym._internal.worker_process import POLL_SECONDS
from neat_gym.agent.interface import Interface
from neat_gym.errors import InputError
from neat_gym.rollout import worker
from neat_gym.rollout.counting import CountingPlayer, Tally
from neat_gym.rollout.episodes import Episodes, Played, Player, play_in_parts
from neat_gym.rollout.factory import EnvFactory, local_registrations
from neat_gym.rollout.isolation import generators_were_used, keeping_generators, seed_generators
from neat_gym.rollout.renewal import Findings, Notify

ATTEMPTS = 4
SECONDS_BEFORE_STARTING = 1.0
"""Starting workers takes about this long, so a shorter run is better off without them."""
SECONDS_WORTH_A_CHUNK = 0.002
SECONDS_A_PART = 0.25
"""Until workers are ready, a batch is played here in parts of about this length."""
SECONDS_WORTH_A_MESSAGE = 0.05
"""Slower series are sent and returned chunk by chunk, so that a stopped batch keeps some."""
MOST_BROADCAST_BYTES = 2**22
"""Of genes, over all workers. Above this each gets only the networks that it plays."""
MOST_RESENT_BYTES = 2**16
"""A larger environment, such as a fitness function with its data set, is sent only as needed."""
SECONDS_FOR_RELEASING = 2.0
"""After this, what a busy executor still has open is closed by its next run or when it exits."""


class WorkerDeath(RuntimeError):
    """Workers keep dying."""


def worker_spec(factory: EnvFactory, interface: Interface, compiled: bool) -> worker.WorkerSpec:
    try:
        pickled = cloudpickle.dumps(factory)
    except Exception as error:
        raise InputError(
            f"{factory.noun} cannot be sent to workers ({error}): use workers=1"
        ) from error
    return worker.WorkerSpec(
        secrets.token_hex(8),
        pickled,
        cloudpickle.dumps(interface),
        local_registrations(),
        cloudpickle.dumps(activations.registered()),
        compiled,
        worker.this_process(),
    )


@dataclasses.dataclass
class _Call:
    """A function, as a player."""

    play: Callable[[Episodes], Played]


class _Sent[Value](NamedTuple):
    """A call on a worker."""

    future: Future[Value]
    send_again: Callable[[worker.WorkerSpec], Future[Value]]


class WorkerPlayer:
    """Has other players play: on the user's executor, or else in processes of its own.

    It adds what they play to `tally`.
    """

    played_elsewhere = True

    def __init__(
        self,
        spec: worker.WorkerSpec,
        findings: Findings,
        tally: Tally,
        workers: int,
        executor: Executor | None = None,
    ) -> None:
        self._spec = spec
        self._spec_to_send = spec
        self._findings = findings
        self._meter = tally.meter
        self._counted = CountingPlayer(_Call(self._play), tally, findings.series_bounds)
        self._workers = workers
        self._users_executor = executor
        self._own_pool: Executor | None = None
        self._open_envs: set[str] = set()
        """Those that workers hold, by id."""
        self._has_submitted = False
        self._pool_steps = 0
        self._series_seconds = SECONDS_WORTH_A_MESSAGE

    def _executor(self) -> Executor:
        self._has_submitted = True
        executor = self._users_executor or self._own_pool
        if executor is None:
            executor = self._own_pool = process_pool(self._workers)
        return executor

    def _send[Value](self, function: Callable[..., Value], *arguments: Any) -> _Sent[Value]:
        def send(spec: worker.WorkerSpec) -> Future[Value]:
            return self._executor().submit(function, spec, *arguments)

        return _Sent(send(self._spec_to_send), send)

    def _submit(self, episodes: Episodes) -> _Sent[tuple[Played, str]]:
        findings = dataclasses.replace(self._findings)  # a thread would see later changes
        return self._send(worker.play, episodes.trimmed(), findings)

    def play(self, episodes: Episodes) -> Played:
        return self._counted.play(episodes)

    def _play(self, episodes: Episodes) -> Played:
        if self._users_executor is None or self._findings.draws_globally:
            return self._spread(episodes)
        # The workers may be threads of this process, which share its generators.
        with keeping_generators():
            seed_generators(0)
            played = self._spread(episodes)
            self._findings.draws_globally = generators_were_used(0)
        return self._spread(episodes) if self._findings.draws_globally else played

    def _spread(self, episodes: Episodes) -> Played:
        began = time.perf_counter()
        sends_whole_spec = self._spec_to_send is self._spec
        bounds = self._findings.series_bounds(episodes)
        n_series = len(bounds) - 1
        chunks = [range(bounds[own.start], bounds[own.stop]) for own in self._chunks(n_series)]
        is_small = episodes.networks.genomes.genes.nbytes * self._workers <= MOST_BROADCAST_BYTES
        can_broadcast = self._users_executor is None and is_small and len(chunks) <= N_FLAGS
        is_quick = self._series_seconds < SECONDS_WORTH_A_MESSAGE
        play_chunks = self._broadcast if can_broadcast and is_quick else self._send_each
        finished: dict[range, Played] = {}
        for _ in range(ATTEMPTS):
            try:
                with self._meter.waiting("the workers", self._patience(len(chunks[0]))):
                    play_chunks(episodes, chunks, finished)
                break
            except BudgetSpent as spent:
                self._stop_own_pool()  # or its workers would go on with this batch
                leading = [finished[one] for one in itertools.takewhile(finished.get, chunks)]
                spent.played = Played.joined(leading) if leading else None
                raise
            except BrokenExecutor as error:
                death = error
                self._stop_own_pool()
        else:
            raise WorkerDeath(f"workers keep dying; the environment may be crashing them: {death}")
        if sends_whole_spec and len(self._spec.pickled_factory) > MOST_RESENT_BYTES:
            self._spec_to_send = self._spec.token_only()
        busy = min(self._workers, n_series)
        self._series_seconds = (time.perf_counter() - began) * busy / n_series
        return Played.joined(finished[chunk] for chunk in chunks)

    def _patience(self, chunk_size: int) -> float:
        """Our own workers are heard from several times a second, others only after a chunk."""
        usual = POLL_SECONDS + self._meter.longest_wait
        if self._users_executor is not None:
            usual += chunk_size * self._series_seconds
        return PATIENCE * usual

    def warm_up(self, episodes: Episodes) -> list[Future[Any]]:
        """Have the workers make their environments and load their kernels."""
        one_step = episodes.one(0)._replace(step_limit=1)
        return [self._submit(one_step).future for _ in range(self._workers)]

    def _chunks(self, size: int) -> Iterator[range]:
        """Ever smaller chunks of series: few round trips, yet no long one is left for the end."""
        least = min(int(SECONDS_WORTH_A_CHUNK / self._series_seconds), size // self._workers)
        first = 0
        while first < size:
            end = min(size, first + max(1, least, (size - first) // (3 * self._workers)))
            yield range(first, end)
            first = end

    def _broadcast(
        self, episodes: Episodes, chunks: list[range], finished: dict[range, Played]
    ) -> None:
        """Send each worker the whole batch, and let them claim its chunks in shared memory.

        A worker that waited for a message between chunks would stand idle a tenth of the time.
        """
        pool = self._executor()
        busy = min(self._workers, len(chunks))
        pool_flags(pool)[: len(chunks)] = [1] * busy + [0] * (len(chunks) - busy)
        task = worker.play_unclaimed, episodes, self._findings, chunks
        for sent in [self._send(*task, first) for first in range(busy)]:
            finished |= self._answer_to(sent)

    def _send_each(
        self, episodes: Episodes, chunks: list[range], finished: dict[range, Played]
    ) -> None:
        """Play the chunks that are not yet in `finished`, and put each there as it arrives."""
        calls = {}
        try:
            for chunk in chunks:
                if chunk not in finished:
                    calls[chunk] = self._submit(episodes.part(chunk))
            for chunk, sent in calls.items():
                finished[chunk], env_id = self._answer_to(sent)
                self._open_envs.add(env_id)
                if self._own_pool is None:  # an executor says nothing of its steps any sooner
                    self._meter.advance(int(finished[chunk].steps.sum()))
        finally:
            for chunk in calls.keys() - finished.keys():
                calls[chunk].future.cancel()

    def _answer_to[Value](self, sent: _Sent[Value]) -> Value:
        try:
            return self._result_of(sent.future)
        except worker.NotOpen:
            self._spec_to_send = self._spec  # so that the next batch reaches that worker too
            return self._result_of(sent.send_again(self._spec))

    def _result_of[Value](self, future: Future[Value]) -> Value:
        """Wait for it, and keep the meter going meanwhile."""
        is_done = False
        while not is_done:
            is_done = is_done_soon(future)
            steps = 0 if self._own_pool is None else pool_steps(self._own_pool)
            new_steps = steps - self._pool_steps
            self._pool_steps = steps
            if new_steps > 0:
                self._meter.advance(new_steps)
            elif not is_done and not steps:  # once workers have begun, silence is the watchdog's
                self._meter.check_clock()
        return future.result()

    def close(self) -> None:
        self._stop_own_pool()
        if self._users_executor is not None and self._has_submitted:
            self._has_submitted = False
            # The executor may be broken, shut down, or busy with other work.
            with contextlib.suppress(RuntimeError, TimeoutError):
                self._release_envs(self._users_executor)

    def _stop_own_pool(self) -> None:
        if self._own_pool is not None:
            stop_pool(self._own_pool)
            self._own_pool = None
            self._pool_steps = 0

    def _release_envs(self, executor: Executor) -> None:
        """An executor cannot address a worker, so ask until each environment is known closed."""
        deadline = time.monotonic() + SECONDS_FOR_RELEASING
        while True:
            count = self._workers + len(self._open_envs)
            futures = [executor.submit(worker.release, self._spec.token) for _ in range(count)]
            for future in futures:
                closed = future.result(max(deadline - time.monotonic(), 0.0))
                self._open_envs.discard(closed or "")
            if not self._open_envs or time.monotonic() > deadline:
                return


class WorkersWherePaying:
    """Plays here until workers have proved worth starting and are warm. This is the default."""

    def __init__(
        self, here: Player, start: Callable[[], WorkerPlayer], findings: Findings, notify: Notify
    ) -> None:
        self._here = here
        self._start = start
        self._findings = findings
        self._notify = notify
        self._workers: WorkerPlayer | None = None
        self._warming: list[Future[Any]] = []
        self._seconds_to_share = 0.0
        self._episodes_a_part = 1.0
        self.played_elsewhere = False

    def play(self, episodes: Episodes) -> Played:
        self.played_elsewhere = False
        return play_in_parts(episodes, lambda first: self._play_from(first, episodes))

    def _play_from(self, first: int, episodes: Episodes) -> Played:
        """A slow batch is divided, so that workers can take over in the middle of it."""
        if self._warming and all(future.done() for future in self._warming):
            self._finish_warming()
        rest = episodes.part(range(first, episodes.size)) if first else episodes
        if self._workers is not None and not self._warming:
            self.played_elsewhere = True
            return self._workers.play(rest)

        if self._episodes_a_part < rest.size and episodes.winning_return == math.inf:
            bounds = self._findings.series_bounds(rest)
            rest = rest.part(range(bounds[bisect.bisect_left(bounds, self._episodes_a_part)]))
        began = time.perf_counter()
        played = self._here.play(rest)
        seconds = time.perf_counter() - began
        self._episodes_a_part = SECONDS_A_PART / seconds * rest.size
        if seconds > 4 * SECONDS_WORTH_A_CHUNK:
            self._seconds_to_share += seconds
        if self._workers is None and self._seconds_to_share > SECONDS_BEFORE_STARTING:
            self._start_workers(episodes)
        return played

    def _start_workers(self, episodes: Episodes) -> None:
        try:
            self._workers = self._start()
        except InputError as error:
            self._stay_here(error.__cause__ or error)
        else:
            self._warming = self._workers.warm_up(episodes)

    def _finish_warming(self) -> None:
        errors = [error for future in self._warming if (error := future.exception())]
        self._warming = []
        if errors:
            self._stay_here(errors[0])

    def _stay_here(self, error: BaseException) -> None:
        self._notify(f"The run goes on without workers, which cannot make the environment: {error}")
        self.close()
        self._workers = None
        self._seconds_to_share = -math.inf

    def close(self) -> None:
        if self._workers is not None:
            self._workers.close()
