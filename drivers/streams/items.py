"""What a live source yields."""

from typing import Literal, NamedTuple, TypeAlias

from av.error import ExitError, InvalidDataError

from ...protocol.errors import InputError
from ..captions import RawCue
from ..picture_subtitles import PictureCue
from ..video_decoding import Decoded

TRANSPORT_WRAP_S = 2**33 / 90_000  # An MPEG transport stream's clock starts again after 26.5 hours.


class Arrival(NamedTuple):
    """A `Picture` or `Samples`. Pictures' `time_s` only rises, over jumps and reconnections too."""

    decoded: Decoded
    pts_s: float  # The stream's own clock, or `time_s` where it has none.
    wall_s: float  # Unix time when the last packet that it needed arrived.


class Caption(NamedTuple):
    """Raw text on the clock of `time_s`.

    CEA-608 tells a cue's end only later. So it comes with `final=False` when it appears and as it
    grows, always with the same `start_s`, and once more when it is over. Other text comes once.
    """

    cue: RawCue
    final: bool = True


class PictureCaption(NamedTuple):
    """A subtitle that is still to be read. It comes when it appears, and as `final` when it is over."""

    cue: PictureCue
    final: bool
    stream_index: int


class Notice(NamedTuple):
    """Something for a `status` event. It never holds a URL's secrets."""

    state: Literal[
        "connected",  # At each connection, the first too.
        "stalled",  # Connected, but nothing arrives.
        "resumed",
        "reconnecting",  # The connection failed or dropped, and will be tried again.
        "jumped",  # The stream's clock jumped or wrapped.
        "resized",
        "damaged",
        "shed",  # Pictures were skipped because the reader fell behind.
        "ended",  # The last item of a file, a pipe or a finished playlist.
    ]
    detail: str = ""


Item: TypeAlias = Arrival | Caption | PictureCaption | Notice


def cause_of(error: Exception) -> str:
    """Why a source failed, in words that never quote its URL."""
    if isinstance(error, InputError):
        return error.cause
    if isinstance(error, ExitError):
        return "nothing arrives"
    if isinstance(error, InvalidDataError):
        return "not a video stream"
    return getattr(error, "strerror", None) or type(error).__name__
