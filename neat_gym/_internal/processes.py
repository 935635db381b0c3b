"""Worker processes that clean up when they end, and never outlive the program.

loky starts the processes, because it needs no `__main__` guard. Its executor is not used: that
kills workers without letting them clean up, and needs psutil or `pgrep` to do so.
"""

import contextlib
import functools
import multiprocessing.resource_tracker
import multiprocessing.util
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from multiprocessing.reduction import ForkingPickler
from typing import Any

import cloudpickle

from neat_gym._internal.interrupts import interrupts_deferred
from neat_gym._internal.worker_process import (
    GRACE_SECONDS,
    POLL_SECONDS,
    Reply,
    at_worker_exit,
    serve,
    worker_flags,
    worker_meter,
)

__all__ = [
    "N_FLAGS",
    "at_worker_exit",
    "pool_flags",
    "pool_steps",
    "process_pool",
    "stop_pool",
    "usable_cores",
    "worker_flags",
    "worker_meter",
]

N_FLAGS = 4096

ONE_THREAD_EACH = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


@functools.cache
def usable_cores() -> int:
    """The cores this process may use, container limits included."""
    import loky

    return int(loky.cpu_count())


def process_pool(workers: int) -> Executor:
    """Start an executor that can run lambdas and needs no `__main__` guard. End it by `stop_pool`.

    If a worker dies, the others stop, and all unfinished tasks raise `BrokenExecutor`.
    """
    return _ProcessPool(workers)


def pool_flags(pool: Any) -> Any:
    """N_FLAGS bytes that a `process_pool` shares with its workers, so they can divide up work."""
    return pool.flags


def pool_steps(pool: Any) -> int:
    """The steps that the workers of a `process_pool` have counted, up to a moment ago."""
    return int(pool.steps.value)


def stop_pool(pool: Executor) -> None:
    """Interrupt the tasks of a `process_pool`, and wait while its workers clean up and exit."""
    pool.shutdown(wait=False)


class WorkerTraceback(Exception):
    """The text of a traceback in a worker.
    The pool makes it the cause of the task's exception, so that Python prints both."""


class _Inherited:
    """Carries shared memory to a starting process. Only multiprocessing's own pickler can."""

    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (bytes(ForkingPickler.dumps(self._memory)),)


class _Worker:
    """The parent's handle on one worker process.
    The pool makes it, and gives it a thread of its own."""

    def __init__(self, shared: tuple[Any, Any]) -> None:
        from loky.backend import get_context

        self._tasks, their_tasks = multiprocessing.Pipe()
        self._control, their_control = multiprocessing.Pipe()
        self._asked_to_stop = False
        self._process = get_context("loky").Process(
            target=serve, args=(their_tasks, their_control, _Inherited(shared)), env=ONE_THREAD_EACH
        )
        with their_tasks, their_control, _children_ignore_ctrl_c():
            self._process.start()

    def exchange(self, task: bytes) -> bytes:
        """Send a pickled task and wait for the reply. Raises EOFError or OSError if none comes."""
        self._require_running()
        self._tasks.send_bytes(task)
        # A dead worker's pipe stays open if a program that it started has inherited it.
        while not self._tasks.poll(POLL_SECONDS):
            self._require_running()
        return self._tasks.recv_bytes()

    def _require_running(self) -> None:
        if self._asked_to_stop or not self._process.is_alive():
            raise EOFError

    def describe_death(self) -> str:
        self._process.join(POLL_SECONDS)
        status = self._process.exitcode
        if status is not None and status < 0:
            return f"a worker process was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"a worker process exited with status {status}"

    def ask_to_stop(self) -> None:
        if self._asked_to_stop:
            return
        self._asked_to_stop = True
        with contextlib.suppress(OSError):  # it may be dead already
            self._control.send_bytes(b"stop")
            has_started = self._control.poll()
            if not has_started:
                self._process.terminate()

    def wait(self, deadline: float) -> None:
        while self._process.is_alive() and time.monotonic() < deadline:
            time.sleep(0.002)

    def kill(self) -> None:
        """Unless the worker has exited cleanly, kill it and every program that it started."""
        if self._process.exitcode == 0:
            return
        if sys.platform == "win32":
            self._process.terminate()
        else:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            if self._process.is_alive():  # a worker that is still starting has no group yet
                with contextlib.suppress(OSError):
                    os.kill(self._process.pid, signal.SIGKILL)
        self._process.join()

    def close_pipes(self) -> None:
        self._tasks.close()
        self._control.close()


class _ProcessPool(Executor):
    """An executor with one thread for each worker, which sends it tasks and awaits the replies.
    `process_pool` makes it."""

    def __init__(self, workers: int) -> None:
        self.flags = multiprocessing.RawArray("B", N_FLAGS)
        self.steps = multiprocessing.RawValue("q")
        self._workers: list[_Worker] = []
        self._threads: list[threading.Thread] = []
        # Each future waits here with its pickled task. None tells a thread to end.
        self._queue: queue.SimpleQueue[tuple[Future[Any], bytes] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._why_stopped: str | None = None
        # At exit multiprocessing waits for its children, so a forgotten pool must stop first.
        self._stop_once = multiprocessing.util.Finalize(None, self._stop, exitpriority=0)
        try:
            for _ in range(workers):
                with interrupts_deferred():
                    self._add_worker()
        except BaseException:
            self._stop_once()
            raise

    def _add_worker(self) -> None:
        worker = _Worker((self.flags, self.steps))
        self._workers.append(worker)
        thread = threading.Thread(target=self._feed, args=(worker,), daemon=True)
        thread.start()
        self._threads.append(thread)

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        task = cloudpickle.dumps(functools.partial(function, *args, **keywords))
        with self._lock:
            if self._why_stopped is not None:
                raise BrokenExecutor(self._why_stopped)
            self._queue.put((future, task))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `wait`, finish every task first. Without it, unfinished tasks fail."""
        try:
            if wait:
                self._end_threads()
        finally:
            self._stop_once()

    def _feed(self, worker: _Worker) -> None:
        for future, task in iter(self._queue.get, None):
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(self._run(worker, task))
            except BaseException as error:
                future.set_exception(error)

    def _run(self, worker: _Worker, task: bytes) -> Any:
        try:
            answer = worker.exchange(task)
        except EOFError, OSError:
            self._ask_all_to_stop(self._why_stopped or worker.describe_death())
            raise BrokenExecutor(self._why_stopped) from None
        reply: Reply = cloudpickle.loads(answer)
        if reply.error is not None:
            raise reply.error from WorkerTraceback(f"\n{reply.traceback}")
        return reply.value

    def _end_threads(self) -> None:
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            while thread.is_alive():  # on Windows an untimed wait ignores Ctrl-C
                thread.join(POLL_SECONDS)

    def _ask_all_to_stop(self, reason: str) -> None:
        with self._lock:
            self._why_stopped = self._why_stopped or reason
            for worker in self._workers:
                worker.ask_to_stop()

    def _stop(self) -> None:
        try:
            self._ask_all_to_stop("the pool was stopped")
            deadline = time.monotonic() + GRACE_SECONDS
            for worker in self._workers:
                worker.wait(deadline)
        finally:  # a second Ctrl-C cuts the wait short
            with interrupts_deferred():
                for worker in self._workers:
                    worker.kill()
                self._end_threads()
                for worker in self._workers:
                    worker.close_pipes()


@contextlib.contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """Start processes with Ctrl-C blocked, or one that is still loading would print a traceback."""
    if sys.platform == "win32":
        yield
        return
    from loky.backend import resource_tracker

    # loky starts these two helpers with its first process, and starting one unblocks the signal.
    resource_tracker.ensure_running()
    multiprocessing.resource_tracker.ensure_running()
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
