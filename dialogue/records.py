"""What the readers hand to the aligner."""

from typing import Literal, NamedTuple

from msgspec import Struct

from ..protocol.records.dialogue import Subtitle

LAST_CUE_S = 4.0  # How long a cue shows when nothing ends it.


class Cue(NamedTuple):
    """A subtitle as shown. The text may hold HTML-like tags, WebVTT voices and ASS override tags."""

    start_s: float
    end_s: float
    text: str


class SuppliedCue(Cue):
    """A cue that also has what only an export needs."""

    supplied: Subtitle

    @classmethod
    def of(cls, supplied: Subtitle, text: str) -> "SuppliedCue":
        cue = cls(supplied.start_s, supplied.end_s, text)
        cue.supplied = supplied
        return cue


def as_supplied(cue: tuple[float, float, str]) -> Subtitle:
    return (
        cue.supplied if isinstance(cue, SuppliedCue) else Subtitle(start_s=cue[0], end_s=cue[1], text=cue[2])
    )


class Turn(NamedTuple):
    """A speech as the script writes it, with its label and brackets untouched. No label: a scene heading."""

    label: str | None
    text: str
    doubtful: bool = False  # An unlabelled paragraph: more speech, or action. Only the subtitles can tell.


class ScriptSpeech(Struct):
    speakers: tuple[str, ...]  # One name as a rule; several for a joint line, none for a crowd.
    text: str
    scene: int | None = None
    off_screen: bool = False
    doubtful: bool = False


class Script(Struct):
    speeches: list[ScriptSpeech]
    scene_casts: list[list[str]] = []
    notes: list[str] = []
    source: str = "the script"  # How notes refer to it.


class Part(Struct):
    """What one speaker says in a cue."""

    cue: int
    text: str  # Without markup, sounds or name tags.
    tag: str | None = None  # The speaker, if the subtitles say.
    change: bool = False  # Marked as a new speaker's turn.
    off_screen: bool = False
    # A song or sign is speech only if the script has it.
    kind: Literal["speech", "song", "sign", "sound"] = "speech"
