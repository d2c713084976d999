"""Ray's driver, and a private Ray on this machine, as their caller sees them.

Ray runs in other processes altogether. The caller thus keeps its signal handlers, its environment
and any Ray of its own, and never pays for importing Ray.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...protocol.errors import OnscreenError
from .threads import worker_environment

# A socket's path may have 103 bytes, and ours and Ray's own names take the rest.
_LONGEST_TEMP_BYTES = 20
_HOUR_MS = 3_600_000
# Ray reads each of these from a variable RAY_<name>. None is needed for safety or for a right result.
_PRIVATE_TUNING = {
    "enable_metrics_collection": 0,
    "task_events_report_interval_ms": 0,
    # By default Ray kills actors when other programs fill the memory, and gives way to those programs.
    "memory_monitor_refresh_ms": 0,
    "worker_niceness": 0,
    # A busy or suspended machine is not a dead one.
    "health_check_period_ms": _HOUR_MS,
    "worker_register_timeout_seconds": 600,
    "agent_register_timeout_ms": 600_000,
}


@contextmanager
def private_folder() -> Iterator[Path]:
    """Only this user can enter it, which is what guards the sockets inside."""
    too_long = os.name == "posix" and len(tempfile.gettempdirb()) > _LONGEST_TEMP_BYTES
    folder = tempfile.mkdtemp(prefix="onscreen-", dir="/tmp" if too_long else None)
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class LocalRay:
    """Starts the actors of the plan that is posted in the folder. Unless `private`, on a cluster."""

    def __init__(self, folder: Path, *, private: bool = True) -> None:
        python = [sys.executable, "-P", "-m"]
        driver = [*python, f"{__package__}.ray_driver", str(folder)]
        self._reaper = subprocess.Popen(
            [*python, f"{__package__}.reaper", str(folder), *driver],
            env=_private_environment(folder) if private else _cluster_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._why = ""

    def check(self) -> None:
        """Raises if Ray itself has died."""
        if self._reaper.poll() is not None:
            self.close()
            raise OnscreenError(f"the Ray engine stopped: {self._why or 'it was told to end, or killed'}")

    def close(self) -> None:
        assert self._reaper.stdout is not None
        if not self._reaper.stdout.closed:
            with suppress(BrokenPipeError):
                self._why = self._reaper.communicate(b".")[0].decode(errors="replace")


def _driver_settings() -> dict[str, str]:
    return {
        **worker_environment(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would ship the current folder.
    }


def _cluster_environment() -> dict[str, str]:
    # The driver takes the address of its node, so it need not look up a route to find its own.
    return {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **os.environ, **_driver_settings()}


def _private_environment(folder: Path) -> dict[str, str]:
    # Unless its home folder holds this file, Ray's head asks cloud metadata services where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    # The user's own Ray settings are for their own Ray: an address, a Redis, a token, hooks.
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("RAY_")}
    return {
        **kept,
        **_driver_settings(),
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "RAY_TMPDIR"), str(folder)),
        **{f"RAY_{name}": str(value) for name, value in _PRIVATE_TUNING.items()},
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only.
        # Other users of the machine can reach loopback. Given here, the token is never written down.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
