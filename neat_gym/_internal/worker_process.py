"""The program that each process of a pool runs: do tasks until told to stop, then clean up."""

import contextlib
import faulthandler
import multiprocessing.util
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

import cloudpickle

from neat_gym._internal.interrupts import signal_main_thread
from neat_gym._internal.meter import Meter

GRACE_SECONDS = 5.0
"""How long a worker has to leave its task and clean up, before it is killed."""
POLL_SECONDS = 0.1

worker_meter = Meter()
"""Tasks count their steps on this, and a pool's process passes the count on to its parent."""
_passing_on = threading.Lock()
_shared: dict[str, Any] = {}
_exit_functions: list[Callable[[], object]] = []
# A forked child must not close what belongs to its parent.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_exit_functions.clear)


class Reply(NamedTuple):
    """What a task returned or raised.
    A worker sends one to the pool for each task."""

    value: Any = None
    error: BaseException | None = None
    traceback: str = ""


class _Stop(BaseException):
    """Unwinds a worker's task, and is no `Exception` so that the task does not catch it.
    The worker's SIGTERM handler raises it."""


def at_worker_exit(function: Callable[[], object]) -> None:
    """Call `function` when this process ends. The last one registered is called first."""
    if not _exit_functions:
        # For processes that are not a pool's. Those that multiprocessing starts skip `atexit`,
        # but they run its finalizers, and so does a main program.
        multiprocessing.util.Finalize(None, _run_exit_functions, exitpriority=0)
    _exit_functions.append(function)


def _run_exit_functions() -> None:
    while _exit_functions:
        try:
            _exit_functions.pop()()
        except Exception:  # the others must still run, and there is no caller left to tell
            traceback.print_exc()


def worker_flags() -> Any:
    """In a worker, the bytes that it shares with the other workers and with `pool_flags`."""
    return _shared["flags"]


def serve(tasks: Connection, control: Connection, shared: tuple[Any, Any]) -> NoReturn:
    """Answer each message on `tasks`, until `control` has a message or the parent is gone.

    `shared` is the pool's shared memory: its flags and its count of steps.
    """
    _shared["flags"], _shared["steps"] = shared
    _detach_from_terminal()
    with contextlib.suppress(RuntimeError):  # there may be no stderr
        faulthandler.enable()
    stopping = False

    def interrupt_once(number: int, frame: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise _Stop

    try:
        signal.signal(signal.SIGTERM, interrupt_once)
        # The parent kills a worker that has not said this, since it has nothing to clean up.
        control.send_bytes(b"started")
        if not control.poll():
            threading.Thread(target=_watch_parent, args=(control,), daemon=True).start()
            while not stopping:
                reply = _run_task(tasks.recv_bytes())
                _pass_on_steps()
                if not stopping:  # the task may have caught the interruption
                    tasks.send_bytes(reply)
        stopping = True
    except _Stop, EOFError, OSError:
        stopping = True
    finally:
        _exit()


def _detach_from_terminal() -> None:
    """Leave Ctrl-C to the parent, and lead a process group that holds whatever tasks start."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})


def _run_task(message: bytes) -> bytes:
    try:
        return bytes(cloudpickle.dumps(Reply(cloudpickle.loads(message)())))
    except _Stop:
        raise
    except BaseException as error:
        return _pickled_failure(error)


def _pickled_failure(error: BaseException) -> bytes:
    text = "".join(traceback.format_exception(error))
    try:
        message = cloudpickle.dumps(Reply(error=error, traceback=text))
        cloudpickle.loads(message)  # an exception with its own __init__ often fails only here
    except Exception:
        substitute = RuntimeError(f"{type(error).__name__}: {error}")
        message = cloudpickle.dumps(Reply(error=substitute, traceback=text))
    return bytes(message)


def _pass_on_steps() -> None:
    """Two workers that add at once can lose some, so the parent's count is never too high."""
    with _passing_on:
        steps = worker_meter.steps
        _shared["steps"].value += steps - _shared.get("passed_on", 0)
        _shared["passed_on"] = steps


def _watch_parent(control: Connection) -> None:
    """Interrupt the main thread when it is time to stop, and end the process if that fails."""
    # The pipe closes when the parent dies, unless a fork of the parent still holds it. Windows has
    # no forks, so it does not matter that `getppid` never changes there.
    parent = os.getppid()
    with contextlib.suppress(OSError):
        while not control.poll(POLL_SECONDS) and os.getppid() == parent:
            _pass_on_steps()
    signal_main_thread(signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _exit() -> NoReturn:
    """Clean up, and skip the interpreter's own shutdown, which is slow and waits for threads."""
    try:
        _run_exit_functions()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        if sys.platform != "win32":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.killpg(0, signal.SIGTERM)  # programs that a task started and left running
        os._exit(0)
