"""The failures that users see as one line, with no traceback."""

from os import PathLike


class OnscreenError(Exception):
    """A failure that we can explain. The command exits with 1."""


class InputError(OnscreenError):
    """The user's file, address or option cannot be used. The command exits with 2."""

    def __init__(self, subject: str | PathLike[str], cause: str) -> None:
        super().__init__(str(subject), cause)
        self.subject = str(subject)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}"


class PictureSubtitlesError(InputError):
    """The subtitles are there, but not as text. Much video has such, and is fine to track without."""


class ProtocolError(OnscreenError):
    """A peer sent, or a file holds, bytes that are not the message they should be."""
