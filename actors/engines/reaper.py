"""Runs a command, and leaves none of its descendants and none of its folder behind.

    python -m onscreen.actors.engines.reaper FOLDER COMMAND...

The command is given this process's id as its last argument.
It cleans up when its standard input has a byte or ends, when its parent dies, or when the command
ends. In the last case it prints why. It is a small process in a session of its own, so that neither
Ctrl-C nor a kill -9 of the caller, nor whatever Ray is doing at that moment, can stop it halfway.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def keep(folder: Path, command: list[str]) -> None:
    parent = os.getppid()
    stop: SimpleQueue[object] = SimpleQueue()  # Unlike an event, it is safe in a signal handler.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.put(None))
    if sys.platform == "linux":
        # Orphans become our children, so none escapes, and their CPU time is counted as the caller's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    threading.Thread(target=lambda: stop.put(os.read(0, 1)), daemon=True).start()
    try:
        with (folder / "log").open("w+", encoding="utf-8", errors="replace") as log:
            # On Windows, a process hangs as it starts if it inherits a pipe that another is reading.
            child = subprocess.Popen(
                [*command, str(os.getpid())], cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            # A fork of the caller may hold the pipe open after the caller's death.
            while os.getppid() == parent:
                with suppress(Empty):
                    stop.get(timeout=0.2)
                    break
                if child.poll() is not None:
                    log.seek(0)
                    last_words = log.read().strip().rpartition("\n")[2]
                    why = last_words if child.returncode == 1 else "Ray's driver was killed"
                    sys.stdout.buffer.write(why.encode()[:2000])
                    break
    finally:
        end_descendants()
        shutil.rmtree(folder, ignore_errors=True)


def end_descendants() -> None:
    # None of them holds anything worth saving. One may start another as it is killed, hence the loop.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)


if __name__ == "__main__":
    keep(Path(sys.argv[1]), sys.argv[2:])
