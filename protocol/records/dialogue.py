"""What the text says: who speaks when."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class Mention(Struct, frozen=True):
    """A name that is spoken, and whom it points to."""

    name: str
    # "Thanks, Ada"; "I'm Ada"; "over to our reporter Ada"; "Ada said so".
    points: Literal["listener", "speaker", "next", "absent"]


class Line(Struct, kw_only=True):
    """One speaker's part of a subtitle cue."""

    cue: int  # Parts of one cue share this number, and the cue's times.
    start_s: float
    end_s: float
    text: str
    speaker: str | None = None
    confidence: float = 0.0
    # The stretch of the cue that this part probably fills, as fractions: a guess from its length.
    share: tuple[float, float] = (0.0, 1.0)
    spoken: bool = True  # False for sounds, signs and credits.
    off_screen: bool = False  # Marked as a voice-over, or as heard from elsewhere.
    scene: int | None = None  # Index into `Dialogue.scene_casts`.
    mentions: tuple[Mention, ...] = ()  # Only where the text leaves most lines without a speaker.

    @property
    def spoken_s(self) -> tuple[float, float]:
        length_s = self.end_s - self.start_s
        return self.start_s + self.share[0] * length_s, self.start_s + self.share[1] * length_s


class Subtitle(Struct, kw_only=True, omit_defaults=True):
    """A cue as it was supplied, with all its markup, so that it can be delivered again."""

    start_s: float
    end_s: float
    text: str
    cue: int | None = None  # That of its lines.
    syntax: Literal["srt", "vtt"] = "srt"  # SubRip's may have the overrides of ASS, and has no escapes.
    identifier: str = ""
    settings: str = ""  # What follows the times: its position.
    preamble: str = ""  # WebVTT's header, styles, regions and notes that come before it.


class Dialogue(Struct, kw_only=True):
    lines: list[Line] = []  # In order of time.
    scene_casts: list[list[str]] = []  # Who speaks in each scene of the script.
    notes: list[str] = []  # What was corrected, merged or skipped, one sentence each, for the user.
    cues: list[Subtitle] = []
    recognised: bool = False  # The lines come from speech to text.

    def respelt(self, spelt: Callable[[str], str]) -> "Dialogue":
        lines = [
            replace(
                line,
                speaker=line.speaker and spelt(line.speaker),
                mentions=tuple(Mention(spelt(each.name), each.points) for each in line.mentions),
            )
            for line in self.lines
        ]
        casts = [list(dict.fromkeys(map(spelt, cast))) for cast in self.scene_casts]
        return replace(self, lines=lines, scene_casts=casts)


class VideoTiming(Struct, frozen=True):
    """What is known of the video that subtitles are to be placed on."""

    frame_rate: float | None = None  # For the formats that count frames and do not state their rate.
    duration_s: float | None = None
    timecode_s: float = 0.0  # What the tape's clock shows at the video's start.
