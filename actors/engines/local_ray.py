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
from .threads import ONE_THREAD

# A socket's path may have 103 bytes, and ours and Ray's own names take the rest.
_LONGEST_TEMP_BYTES = 20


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
        self._keeper = subprocess.Popen(
            [*python, f"{__package__}.keeper", str(folder), *driver],
            env=_environment(folder) if private else {**os.environ, **_python_settings()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._why = ""

    def check(self) -> None:
        """Raises if Ray itself has died."""
        if self._keeper.poll() is not None:
            self.close()
            raise OnscreenError(f"the Ray engine stopped: {self._why or 'it was told to end, or killed'}")

    def close(self) -> None:
        assert self._keeper.stdout is not None
        if not self._keeper.stdout.closed:
            with suppress(BrokenPipeError):
                self._why = self._keeper.communicate(b".")[0].decode(errors="replace")


def _python_settings() -> dict[str, str]:
    return {**ONE_THREAD, "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)}


def _environment(folder: Path) -> dict[str, str]:
    # The user's own Ray settings are for their own Ray: an address, a Redis, a token, hooks.
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("RAY_")}
    return {
        **kept,
        **_python_settings(),
        "TMPDIR": str(folder),
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only.
        # Other users of the machine can reach loopback. Given here, the token is never written down.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
