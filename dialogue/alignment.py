"""From timed cues, and a script if there is one, to who speaks when."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby

from msgspec.structs import replace

from ..protocol.records.dialogue import Dialogue, Line
from .attribution import Attributor, ScriptPlace, runs_on
from .cast import Cast
from .labels import is_many, read_label
from .markup import MarkedCue, read_captions
from .mentions import mark_mentions
from .parts import Splitter
from .records import LAST_CUE_S, Cue, Part, Script, as_supplied
from .words import alphabet, letters

TAG_CONFIDENCE = 0.98
CARRIED_CONFIDENCE = 0.85
MAX_CARRY_GAP_S = 5.0


class Aligner:
    """Indexes a script once. Each `align` then costs only as much as its cues, and keeps no state.

    For live captions, pass the last dozen cues or so, and take the lines of the newest.
    """

    def __init__(
        self,
        script: Script | None = None,
        aliases: Mapping[str, str] | None = None,
        expected: Sequence[str] = (),
    ) -> None:
        self._expected = expected  # The only names to listen for, if there are any.
        self._script = script or Script([])
        self._attributor = Attributor(script) if script else None
        self._aliases = aliases or {}
        self._cast = {letters(name): name for speech in self._script.speeches for name in speech.speakers}
        self._alphabet = alphabet(" ".join(speech.text for speech in self._script.speeches[:200]))

    def align(self, cues: Iterable[Cue | tuple[float, float, str]]) -> Dialogue:
        cues = list(cues)
        captions = read_captions(Cue(*cue) for cue in cues)
        dialogue = self._dialogue(captions)
        numbers = {caption.source: number for number, caption in enumerate(captions)}
        supplied = (replace(as_supplied(cue), cue=numbers.get(source)) for source, cue in enumerate(cues))
        dialogue.cues = [each for each in supplied if math.isfinite(each.start_s)]
        for each in dialogue.cues:
            if not each.start_s <= each.end_s < math.inf:
                each.end_s = each.start_s + LAST_CUE_S
        spoken = [line for line in dialogue.lines if line.spoken]
        if sum(line.speaker is not None for line in spoken) < len(spoken) / 2:
            dialogue.notes += mark_mentions(spoken, self._expected, self._aliases)
        return dialogue

    def _dialogue(self, captions: list[MarkedCue]) -> Dialogue:
        splitter = Splitter(captions, {**self._aliases, **self._cast}, self._alphabet)
        parts = [part for number, caption in enumerate(captions) for part in splitter.split(number, caption)]
        parts = [part for part in parts if part.text or part.tag]
        sources: list[ScriptPlace | None] = [None] * len(parts)
        if self._attributor:
            parts, sources = self._attributor.attribute(parts)
        lines = [
            self._line(part, captions[part.cue], source) for part, source in zip(parts, sources, strict=True)
        ]
        notes = self._name_from_tags(parts, lines, captions)
        lines = [line for line in lines if line.text]
        for number, group in groupby(lines, lambda line: line.cue):
            _share_out(list(group), captions[number])
        if not any(sources):
            return Dialogue(lines=lines, notes=notes + self._mismatch(lines))
        _fill_scenes(lines)
        spoken = [line for line in lines if line.spoken]
        if (named := sum(line.speaker is not None for line in spoken)) < 0.7 * len(spoken):
            notes.append(f"Only {named} of {len(spoken)} lines were found in {self._script.source}.")
        return Dialogue(lines=lines, scene_casts=self._script.scene_casts, notes=self._script.notes + notes)

    def _line(self, part: Part, caption: MarkedCue, source: ScriptPlace | None) -> Line:
        line = Line(
            cue=part.cue, start_s=caption.start_s, end_s=caption.end_s, text=" ".join(part.text.split())
        )
        line.spoken = part.kind in ("speech", "song") or source is not None
        line.off_screen = part.off_screen
        if source:
            speech = self._script.speeches[source.speech]
            line.scene, line.off_screen = speech.scene, part.off_screen or speech.off_screen
            if len(speech.speakers) == 1:
                line.speaker, line.confidence = speech.speakers[0], round(source.confidence, 3)
        return line

    def _name_from_tags(self, parts: list[Part], lines: list[Line], captions: list[MarkedCue]) -> list[str]:
        """A subtitler watched the programme, so a tag beats the script, unless it is only "MAN"."""
        tags = [part.tag for part in parts if part.tag]
        if not tags:
            return []
        cast = Cast(tags, " ".join(part.text for part in parts), self._aliases)
        # Where >> marks every change of speaker, a name holds until the next mark.
        marks_changes = sum(">>" in row for caption in captions for row in caption.rows) >= len(tags) / 2
        carried: str | None = None
        heard_only = False
        for k, (part, line) in enumerate(zip(parts, lines, strict=True)):
            if part.tag:
                names, read = cast.speakers(part.tag), read_label(part.tag)
                carried = self._cast.get(letters(names[0]), names[0]) if len(names) == 1 else None
                heard_only = part.off_screen
                if read and is_many(read.name) and line.confidence < 0.9:
                    line.speaker, line.confidence = None, 0.0
            elif carried and part.kind != "sound":
                close = line.start_s - lines[k - 1].end_s < MAX_CARRY_GAP_S
                announced = parts[k - 1].kind == "sound" and parts[k - 1].tag is not None
                goes_on = runs_on(parts[k - 1], part) or announced or (marks_changes and not part.change)
                carried = carried if close and goes_on else None
            if not carried or not line.spoken:
                continue
            if line.speaker is None or (part.tag and letters(carried) in self._cast):
                line.speaker, line.confidence = carried, TAG_CONFIDENCE if part.tag else CARRIED_CONFIDENCE
                line.off_screen = line.off_screen or heard_only
        return cast.notes

    def _mismatch(self, lines: list[Line]) -> list[str]:
        if self._attributor is None:
            return []
        same_alphabet = alphabet(" ".join(line.text for line in lines[:200])) == self._alphabet
        cause = "another episode, or a translation" if same_alphabet else "in another language"
        return [f"The subtitles do not match {self._script.source} (is it {cause}?), so it named no lines."]


def _share_out(lines: list[Line], caption: MarkedCue) -> None:
    """Divides a cue's time among its parts: by word times where it has them, else by length."""
    lengths = [len(letters(line.text)) for line in lines]
    # Even a one-word answer takes a moment, with its pause.
    ends = list(accumulate(length + 4 for length in lengths))
    edges = [0.0] + [end / ends[-1] for end in ends]
    stated, length_s = dict(caption.word_times), caption.end_s - caption.start_s
    for k in range(1, len(lines)):
        if (at_s := stated.get(sum(lengths[k:]))) is not None and length_s > 0:
            edges[k] = (at_s - caption.start_s) / length_s
    edges.sort()
    for k, line in enumerate(lines):
        line.share = (round(edges[k], 4), round(edges[k + 1], 4))


def _fill_scenes(lines: list[Line]) -> None:
    """A line that the script lacks still belongs to the scene on both sides of it."""
    last = None
    for k, line in enumerate(lines):
        if line.scene is None:
            continue
        if last is not None and lines[last].scene == line.scene:
            for between in lines[last + 1 : k]:
                between.scene = line.scene
        last = k
