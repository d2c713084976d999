"""Whether the run behind a page is going, stalled or over. app/pages/base.js shows it.

A page names its run in what it asks, so it also learns when another run has taken over the address.
"""

import math
import secrets
import time

from flask import Flask

_SILENT_S = 3.0


class RunState:
    """Any thread may use it. `serve` ends it, as finished or failed, unless the page's owner has."""

    def __init__(self) -> None:
        self.id = secrets.token_hex(8)
        self._ending: tuple[str, str] | None = None
        self._trouble: str | None = None
        self._silence = math.inf, ""  # When it counts as a stall, and what is said then.

    @staticmethod
    def of(app: Flask) -> "RunState":
        return app.config["RUN"]

    def alive(self, if_silent: str = "", within_s: float = _SILENT_S) -> None:
        """Work has moved on. From now on, a longer silence is a stall, which `if_silent` explains."""
        self._silence, self._trouble = (time.monotonic() + within_s, if_silent), None

    def stall(self, detail: str) -> None:
        """Until the next `alive`."""
        self._trouble = detail

    def finish(self, detail: str = "") -> None:
        self._ending = self._ending or ("finished", detail)

    def fail(self, detail: str) -> None:
        self._ending = self._ending or ("failed", detail)

    def now(self) -> tuple[str, str]:
        """The state, and its detail."""
        (due_s, if_silent), trouble = self._silence, self._trouble
        if self._ending:
            return self._ending
        if trouble is not None:
            return "stalled", trouble
        return ("stalled", if_silent) if time.monotonic() > due_s else ("going", "")
