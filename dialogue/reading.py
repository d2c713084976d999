"""Reads subtitles and a script into who speaks when."""

import html
import re
from collections import Counter, defaultdict
from pathlib import Path

import pysubs2

from ..protocol.dialogue import Dialogue, Line
from ..protocol.errors import InputError
from .files import decode, parsing, read_bytes
from .matching import Passages, WordIndex
from .records import Script, Speech
from .words import words

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>")


def read_dialogue(subtitles: Path, script: Path | None = None) -> Dialogue:
    lines = _read_lines(subtitles)
    if script is None:
        return Dialogue(lines=lines)
    read = _read_script(script)
    index = WordIndex([words(speech.text) for speech in read.speeches])
    heard = Passages([words(line.text) for line in lines])
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for at, place in enumerate(index.match(heard, index.chains(heard))):
        if place is not None:
            votes[heard.owner[at]][index.owner[place]] += 1
    for number, counts in votes.items():
        line, (best, count) = lines[number], counts.most_common(1)[0]
        share, speech = count / len(words(line.text)), read.speeches[best]
        if share >= 0.5 and speech.speakers:
            line.speaker, line.confidence = speech.speakers[0], 0.7 + 0.29 * share
            line.scene, line.off_screen = speech.scene, speech.off_screen
    return Dialogue(lines=lines, scene_casts=read.scene_casts)


def _read_lines(path: Path) -> list[Line]:
    with parsing(path, "subtitle"):
        events = sorted(pysubs2.SSAFile.from_string(decode(path, read_bytes(path))))
    lines = []
    for cue, event in enumerate(events):
        parts = re.split(r"(?:^|\n)\s*-+", _BRACKETS.sub("", event.plaintext))
        parts = [" ".join(part.split()) for part in parts if part.strip()]
        done, total = 0, sum(map(len, parts))
        for part in parts:
            share = (done / total, (done := done + len(part)) / total)
            lines.append(
                Line(cue=cue, start_s=event.start / 1000, end_s=event.end / 1000, text=part, share=share)
            )
    return lines


def _read_script(path: Path) -> Script:
    text = decode(path, read_bytes(path))
    if re.search(r"<(p|br)\b", text, re.I):
        text = re.sub(r"(?i)<(p|br|div)\b[^>]*>", "\n", text.replace("\n", " "))
        text = html.unescape(re.sub(r"<[^>]*>", "", text))
    script = Script([], [[]])
    for row in text.splitlines():
        if re.match(r"(?i)\W*scene\b", row):
            script.scene_casts.append([])
        elif found := re.match(r"\s*(\w[\w .'’-]{0,30}):(.+)", _BRACKETS.sub("", row)):
            name = found[1].strip().title()
            speakers = () if name in ("All", "Both") else (name,)
            script.speeches.append(Speech(speakers, found[2], len(script.scene_casts) - 1))
            script.scene_casts[-1] += [name for name in speakers if name not in script.scene_casts[-1]]
    if not script.speeches:
        raise InputError(path, "the script names no speakers")
    return script
