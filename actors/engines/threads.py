"""How a process that hosts stages is set up.

Each numerical library gets one thread: sums then come out the same in any engine, on any machine.
ONNX Runtime is not set here, as its sessions each take their own setting.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

# Read by each library as it loads.
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}
_MALLOC_OPTIONS = {-1: 2**26, -2: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def worker_environment() -> dict[str, str]:
    """The variables with which another Python imports what this one does."""
    return ONE_THREAD | {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)}


def keep_freed_memory() -> None:
    """glibc would hand each run's pictures back to the kernel, and fault them in again for the next."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limits the libraries that are loaded and those that load meanwhile. Restores the former."""
    with ExitStack() as undo:
        undo.enter_context(threadpool_limits(1))
        if cv2 := sys.modules.get("cv2"):
            undo.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        for name, value in ONE_THREAD.items():
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield
