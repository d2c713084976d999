"""The subtitles as WebVTT, with a voice span for each known speaker."""

from collections import defaultdict
from html import escape
from typing import TextIO

from ..protocol.dialogue import Line
from .result import Result
from .wording import plain


def write_voices(result: Result, file: TextIO) -> None:
    file.write("WEBVTT\n\n")
    cues: dict[int, list[Line]] = defaultdict(list)
    for line in result.dialogue.lines:
        if line.text.strip() and line.end_s > 0:
            cues[line.cue].append(line)
    for parts in sorted(cues.values(), key=lambda parts: parts[0].start_s):
        file.write(f"{_timestamp(parts[0].start_s)} --> {_timestamp(parts[0].end_s)}\n")
        file.writelines(f"{_voiced(part)}\n" for part in parts)
        file.write("\n")


def _voiced(line: Line) -> str:
    # A blank line would end the cue. Escaping `>` also disarms an arrow in the text.
    text = escape("\n".join(filter(None, map(plain, line.text.splitlines()))), quote=False)
    return f"<v {escape(plain(line.speaker), quote=False)}>{text}</v>" if line.speaker else text


def _timestamp(time_s: float) -> str:
    seconds, milliseconds = divmod(round(max(time_s, 0) * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
