"""What the readers hand to the aligner."""

from typing import NamedTuple

from msgspec import Struct


class Cue(NamedTuple):
    """A subtitle as shown. The text may hold HTML-like tags, WebVTT voices and ASS override tags."""

    start_s: float
    end_s: float
    text: str


class Turn(NamedTuple):
    """A speech as the script writes it, with its label and brackets untouched. No label: a scene heading."""

    label: str | None
    text: str


class Speech(Struct):
    speakers: tuple[str, ...]  # One name as a rule; several for a joint line, none for a crowd.
    text: str
    scene: int | None = None
    off_screen: bool = False
    # Where in `text` each paragraph starts that might be action. Only the subtitles can tell.
    doubtful_from: int | None = None


class Script(Struct):
    speeches: list[Speech]
    scene_casts: list[list[str]] = []
    notes: list[str] = []
