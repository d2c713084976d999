"""Runs a command and measures every process that it starts."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import psutil

ONSCREEN = (sys.executable, "-m", "onscreen")
_MEMORY_EVERY = 4  # Samples. Reading it takes CPU from the command that is timed.


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    memory_mb: float  # The peak, over all its processes, of the sum of their proportional set sizes.


def measure(command: Sequence[object], every_s: float = 0.25) -> Cost:
    """Descendants are sampled, since Ray's are not always waited for by their parents."""
    start_s, waited_s = time.perf_counter(), _children_cpu_s()
    cpu_s: dict[int, float] = {}
    peak_bytes = 0
    with psutil.Popen(
        [str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as root:
        for sample in count():
            total_bytes = 0
            with contextlib.suppress(psutil.Error):
                for process in [root, *root.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        cpu_s[process.pid] = sum(process.cpu_times()[:2])
                        if sample % _MEMORY_EVERY == 0:
                            total_bytes += process.memory_full_info().pss
            peak_bytes = max(peak_bytes, total_bytes)
            with contextlib.suppress(subprocess.TimeoutExpired):
                errors = root.communicate(timeout=every_s)[1]
                break
    if root.returncode:
        raise RuntimeError(f"{command} failed: {errors.decode()}")
    used_s = max(sum(cpu_s.values()), _children_cpu_s() - waited_s)
    return Cost(time.perf_counter() - start_s, used_s, peak_bytes / 1e6)


def _children_cpu_s() -> float:
    return sum(psutil.Process().cpu_times()[2:4])
