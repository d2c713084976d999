"""Reads subtitles and a script into who speaks when."""

from collections.abc import Iterable
from pathlib import Path

from ..protocol.records.dialogue import Dialogue, VideoTiming
from .alignment import Aligner
from .cast import read_aliases
from .mentions import read_cast
from .records import Cue
from .scripts import read_script
from .subtitles import read_cues


def read_dialogue(
    subtitles: Path,
    script: Path | None = None,
    *,
    aliases: Path | None = None,
    cast: Path | None = None,
    timing: VideoTiming | None = None,
) -> Dialogue:
    tracks, notes = read_cues(subtitles, timing)
    aligner = load_aligner(script, aliases=aliases, cast=cast)
    dialogue = max(
        map(aligner.align, tracks), key=lambda found: sum(bool(line.speaker) for line in found.lines)
    )
    if len(tracks) > 1:
        notes.append(
            f"{subtitles.name} has {len(tracks)} languages; used the first with the most named lines."
        )
    dialogue.notes = notes + dialogue.notes
    return dialogue


def dialogue_from_cues(
    cues: Iterable[Cue | tuple[float, float, str]],
    script: Path | None = None,
    *,
    aliases: Path | None = None,
    cast: Path | None = None,
) -> Dialogue:
    """Takes (start_s, end_s, text) as decoders give them: with tags, ASS fields and repeated roll-up rows."""
    return load_aligner(script, aliases=aliases, cast=cast).align(cues)


def load_aligner(
    script: Path | None = None, *, aliases: Path | None = None, cast: Path | None = None
) -> Aligner:
    """Reads and indexes a script once, for many calls of `Aligner.align`."""
    names = read_aliases(aliases) if aliases else {}
    return Aligner(read_script(script, names) if script else None, names, read_cast(cast) if cast else ())
