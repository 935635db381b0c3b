"""Worker processes that never outlive the program."""

import functools
import os
import signal
import threading
import time
from typing import Any

PARENT_CHECK_SECONDS = 0.2
ONE_THREAD_EACH = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


@functools.cache
def usable_cores() -> int:
    """The cores this process may use, container limits included."""
    import loky

    return int(loky.cpu_count())


def process_pool(workers: int) -> Any:
    """A loky executor, needing no `__main__` guard. End it by `shutdown(kill_workers=True)`."""
    import loky

    return loky.ProcessPoolExecutor(
        workers, initializer=_follow_parent, initargs=(os.getpid(),), env=ONE_THREAD_EACH
    )


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone, even if it was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
