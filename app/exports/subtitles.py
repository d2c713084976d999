"""WebVTT and SubRip: the subtitles with their speakers, or, where there is no text, who is on screen."""

from typing import TextIO

from ...dialogue.delivery import CuePart, Syntax, as_text, deliver
from ...protocol.records.dialogue import Line, Subtitle
from ..results import tables
from ..results.cast import stretches
from ..results.result import Result
from ..terminal import plain


def write_vtt(result: Result, file: TextIO) -> None:
    file.write(_delivered(result, "vtt"))


def write_srt(result: Result, file: TextIO) -> None:
    file.write(_delivered(result, "srt"))


def _delivered(result: Result, syntax: Syntax) -> str:
    dialogue = result.dialogue
    said = [
        CuePart(line.cue, line.text, line.speaker and plain(line.speaker), line.off_screen)
        for line in result.labels.attributed(dialogue.lines, numbered=True)
        if line.spoken or line.speaker
    ]
    # Recognised speech has no cues of its own, nor has a live log or a result of version 0.1.
    cues = dialogue.cues or [
        Subtitle(
            start_s=parts[0].start_s,
            end_s=parts[0].end_s,
            text=as_text("\n".join(map(tables.cue_text, parts)), "vtt"),
            cue=parts[0].cue,
            syntax="vtt",
        )
        for parts in tables.cues_of(dialogue.lines or _who_is_on_screen(result))
    ]
    return deliver(cues, said, syntax, "The words were recognised from the sound." * dialogue.recognised)


def _who_is_on_screen(result: Result) -> list[Line]:
    cast = result.cast
    return [
        Line(cue=cue, start_s=start_s, end_s=end_s, text=", ".join(cast[index].title for index in shown))
        for cue, ((start_s, end_s), shown) in enumerate(stretches(cast))
    ]
