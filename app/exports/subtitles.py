"""WebVTT and SubRip: who says what, or, where there is no text, who is on screen."""

import re
from typing import TextIO

from ...protocol.records.dialogue import Line
from ..results import tables
from ..results.cast import stretches
from ..results.result import Result
from ..terminal import plain

# SubRip has no escapes. An invisible word joiner keeps players from obeying tags, overrides and arrows.
_MARKUP = re.compile(r"<(?=\s*/?\s*[A-Za-z])|\{(?=\\|\w:)|\\(?=[Nnh])|--(?=>)")


def write_vtt(result: Result, file: TextIO) -> None:
    tables.write_vtt(_lines(result), file)


def write_srt(result: Result, file: TextIO) -> None:
    for number, parts in enumerate(tables.cues_of(_lines(result)), 1):
        start, end = (tables.timestamp(t).replace(".", ",") for t in (parts[0].start_s, parts[0].end_s))
        text = "\n".join((f"{plain(p.speaker)}: " if p.speaker else "") + tables.cue_text(p) for p in parts)
        text = _MARKUP.sub("\\g<0>\u2060", text)
        file.write(f"{number}\n{start} --> {end}\n{text}\n\n")


def _lines(result: Result) -> list[Line]:
    cast = result.cast
    return result.dialogue.lines or [
        Line(cue=cue, start_s=start_s, end_s=end_s, text=", ".join(cast[index].title for index in shown))
        for cue, ((start_s, end_s), shown) in enumerate(stretches(cast))
    ]
