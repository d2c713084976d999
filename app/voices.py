"""The subtitles as WebVTT, with a voice span for each known speaker."""

from collections import defaultdict
from collections.abc import Iterable
from html import escape
from typing import TextIO

from ..protocol.dialogue import Line
from .result import Result
from .wording import plain


def write_voices(result: Result, file: TextIO) -> None:
    write_vtt(result.dialogue.lines, file)


def write_vtt(lines: Iterable[Line], file: TextIO) -> None:
    file.write("WEBVTT\n\n")
    for parts in cues_of(lines):
        file.write(f"{timestamp(parts[0].start_s)} --> {timestamp(parts[0].end_s)}\n")
        file.writelines(f"{_voiced(part)}\n" for part in parts)
        file.write("\n")


def cues_of(lines: Iterable[Line]) -> list[list[Line]]:
    """The parts of each cue that has something to show, in order of time."""
    cues: dict[int, list[Line]] = defaultdict(list)
    for line in lines:
        if line.text.strip() and line.end_s > 0:
            cues[line.cue].append(line)
    return sorted(cues.values(), key=lambda parts: parts[0].start_s)


def cue_text(line: Line) -> str:
    """A blank line would end the cue."""
    return "\n".join(filter(None, map(plain, line.text.splitlines())))


def timestamp(time_s: float) -> str:
    seconds, milliseconds = divmod(round(max(time_s, 0) * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"


def _voiced(line: Line) -> str:
    text = escape(cue_text(line), quote=False)  # Escaping `>` also disarms an arrow in the text.
    return f"<v {escape(plain(line.speaker), quote=False)}>{text}</v>" if line.speaker else text
