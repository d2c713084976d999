"""What the text says: who speaks when."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace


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

    @property
    def spoken_s(self) -> tuple[float, float]:
        length_s = self.end_s - self.start_s
        return self.start_s + self.share[0] * length_s, self.start_s + self.share[1] * length_s


class Dialogue(Struct, kw_only=True):
    lines: list[Line] = []  # In order of time.
    scene_casts: list[list[str]] = []  # Who speaks in each scene of the script.
    notes: list[str] = []  # What was corrected, merged or skipped, one sentence each, for the user.

    def respelt(self, spelt: Callable[[str], str]) -> "Dialogue":
        lines = [replace(line, speaker=line.speaker and spelt(line.speaker)) for line in self.lines]
        casts = [list(dict.fromkeys(map(spelt, cast))) for cast in self.scene_casts]
        return replace(self, lines=lines, scene_casts=casts)


class VideoTiming(Struct, frozen=True):
    """What is known of the video that subtitles are to be placed on."""

    frame_rate: float | None = None  # For the formats that count frames and do not state their rate.
    duration_s: float | None = None
    timecode_s: float = 0.0  # What the tape's clock shows at the video's start.
