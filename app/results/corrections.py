"""Turns decisions into constraints on the tracks of an analysis, and into corrected names."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import replace

from ...protocol.names import folded
from ...protocol.records.analysis import Analysis, Track
from ...protocol.records.decisions import Anchor, Decision, Ledger, bare, freed
from ...protocol.records.identities import NOT_A_FACE, Corrections, Programme
from ...store.results import Corrected, Names
from ...vision.geometry import box_overlaps
from ..terminal import counted

if TYPE_CHECKING:
    from ...naming.corrections import Corrector
    from ...naming.namer import Namer

_ANCHOR_STEP_S = 0.2
_ANCHOR_STEPS = 300  # At most.
_SAME_FACE_OVERLAP = 0.3  # Two detectors draw different boxes round one face.
_SAME_BOX_OVERLAP = 0.99
_SAME_VIDEO_S = 1.0
ABOUT_FACES = ("name", "refuse", "stranger", "not_a_face", "together", "split")


class Decider:
    """Applies decisions to one result. It keeps what it works out, so that each further one is quick."""

    def __init__(self, analysis: Analysis, names: Names) -> None:
        self.analysis, self._names = analysis, names
        self.resolver = Resolver(analysis)

    @cached_property
    def corrector(self) -> "Corrector":
        from ...naming.corrections import Corrector  # Reading a result should not wait for SciPy.

        return Corrector(Programme.of(self.analysis, self._names.dialogue), self._names.labels, self.namer)

    @cached_property
    def namer(self) -> "Namer":
        """With the parameters that the video was named with."""
        from ...naming.namer import Namer
        from ...naming.parameters import Parameters

        with suppress(msgspec.DecodeError):  # None were given, or another release wrote them.
            return Namer(msgspec.json.decode(self._names.parameters, type=Parameters))
        return Namer()

    def decided(
        self,
        names: Names,
        decisions: Sequence[Decision],
        owner: Callable[[str], int | None] = lambda _: None,
        new_number: Callable[[], int] | None = None,
    ) -> Names:
        """`names` with the outcome of these decisions. `owner` gives the gallery's number for a name."""
        if not (made := [each for each in decisions if each.kind not in ("likeness", "forget", "erased")]):
            return replace(names, corrected=None)
        from ...naming.corrections import as_decided, number_newcomers

        ledger, said = Ledger(made), self.resolver.resolve(made)
        before = as_decided(names.labels, ledger, ledger.stored)
        dialogue, labels = self.corrector.correct(said, before)
        earlier = names.corrected.numbers if names.corrected else []
        new_number = new_number or count(max([0, *before.people, *earlier]) + 1).__next__
        labels = number_newcomers(labels, before, earlier, owner, new_number, ledger.shown)
        numbers = [label.person for label in labels.tracks]
        labels = as_decided(labels, ledger, str, but=set(before.people))

        steps = {
            each.step: self.resolver.applies(each) for each in made if each.kind in (*ABOUT_FACES, "rename")
        }
        applied, unused = (sum(applies == wanted for applies in steps.values()) for wanted in (True, False))
        notes = [f"The names include {counted(applied, 'correction')} made in review."] if applied else []
        if unused:
            notes.append(
                f"Kept but not used, as this video lacks their faces: {counted(unused, 'correction')}."
            )
        corrected = Corrected(
            replace(dialogue, notes=[*dialogue.notes, *notes]),
            labels,
            [each.step for each in made],
            numbers,
            extras=sorted({labels.tracks[track].person for track in said.strangers}),
            records=[(person, own) for person, own in ledger.records.items() if person in labels.people],
        )
        return replace(names, corrected=corrected)


def concerning(ledger: Ledger, own: Sequence[Decision], result: Names) -> list[Decision]:
    """A video's `own` decisions, and those for every video that touch a name or a person of its result."""
    names, people = names_in(own, result), people_in(result)
    people |= {ledger.heir(person) or person for person in people}
    people |= {old for old, heir in ledger.heirs.items() if heir in people}
    found = list(own)
    for each in ledger.decisions:
        if each.kind == "forget" or each.person in people or folded(each.old_name) in names:
            found.append(each)
            names.update([folded(each.name)] if each.name else [])
    return sorted(found, key=lambda each: each.step)


def names_in(decisions: Iterable[Decision], result: Names) -> set[str]:
    """Case-folded."""
    names: set[str | None] = {each.name for each in decisions}
    names.update(line.speaker for line in result.dialogue.lines)
    names.update(label.guess for label in (*result.labels.tracks, *result.labels.speakers))
    return {folded(bare(name)) for name in names if name}


def people_in(result: Names) -> set[int]:
    people = set(result.labels.people)
    if result.corrected:
        people.update(result.corrected.labels.people, result.corrected.numbers)
    return people - {NOT_A_FACE}


def is_applied(names: Names, decisions: Iterable[Decision]) -> bool:
    """0.1 counted its notes from other videos among the steps."""
    steps = {each.step for each in decisions if each.kind not in ("forget", "erased")}
    return steps == set(names.steps)


def anchor(track: Track) -> Anchor:
    elapsed_s = track.times_s - track.times_s[0]
    _, rows = np.unique(elapsed_s // max(_ANCHOR_STEP_S, elapsed_s[-1] / _ANCHOR_STEPS), return_index=True)
    return Anchor(track.times_s[rows], track.boxes[rows])


class Resolver:
    """Finds the tracks that corrections speak of. A later correction overrules an earlier one."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._starts_s, self._ends_s = (
            np.array([t.times_s[[0, -1]] for t in analysis.tracks]).reshape(-1, 2).T
        )
        self._found: dict[tuple[float, bytes], list[int]] = {}

    def applies(self, decision: Decision) -> bool:
        return decision.kind == "rename" or bool(self._tracks(decision, decision.faces))

    def resolve(self, decisions: Iterable[Decision]) -> Corrections:
        state = Corrections()
        for each in filter(self.applies, decisions):
            tracks = self._tracks(each, each.faces)
            if each.kind == "rename":
                _rename(state, each.old_name, each.name)
                state.renamed[freed(each.old_name, each.step).casefold()] = each.old_name
            elif each.kind == "refuse":
                _refuse(state, tracks, each.name)
            elif each.kind in ABOUT_FACES:
                _place(state, each, tracks, self._tracks(each, each.others))
        return state

    def erased(self, decisions: Iterable[Decision]) -> dict[int, int]:
        """The tracks of people who are forgotten, each with the person's number."""
        found = (each for each in decisions if each.kind == "erased")
        return {track: each.person for each in found for track in self._tracks(each, each.faces)}

    def _tracks(self, correction: Decision, anchors: Iterable[Anchor]) -> list[int]:
        # A video of another length may be another video, or a live log that has grown.
        same_length = abs(correction.duration_s - self._analysis.video.duration_s) <= _SAME_VIDEO_S
        overlap = _SAME_FACE_OVERLAP if same_length else _SAME_BOX_OVERLAP
        found: set[int] = set()
        for each in anchors:
            key = overlap, each.times_s.tobytes() + each.boxes.tobytes()
            if key not in self._found:
                self._found[key] = self._matches(each, overlap)
            found.update(self._found[key])
        return sorted(found)

    def _matches(self, anchor: Anchor, least_overlap: float) -> list[int]:
        """Another analysis may break the face's track in several. Two that pass in front of each other
        overlap too, so each moment goes to the one track that fits it best.
        """
        times_s = anchor.times_s
        near = np.flatnonzero((self._starts_s <= times_s[-1] + 1e-3) & (self._ends_s >= times_s[0] - 1e-3))
        if not len(near):
            return []
        during = (self._starts_s[near, None] <= times_s + 1e-3) & (self._ends_s[near, None] >= times_s - 1e-3)
        overlaps = np.zeros(during.shape)
        for row, index in enumerate(near):
            track = self._analysis.tracks[index]
            at = track.times_s.searchsorted(times_s - 1e-3).clip(max=len(track.times_s) - 1)
            overlaps[row] = box_overlaps(track.boxes[at], anchor.boxes).diagonal() * during[row]
        won = (overlaps >= least_overlap) & (overlaps == overlaps.max(axis=0))
        return near[2 * won.sum(axis=1) > during.sum(axis=1)].tolist()


def _rename(state: Corrections, old: str, new: str) -> None:
    def spelt(name: str) -> str:
        return new if name.casefold() == old.casefold() else name

    state.renamed = {source: spelt(name) for source, name in state.renamed.items()}
    state.renamed.setdefault(old.casefold(), new)
    state.names = {track: spelt(name) for track, name in state.names.items()}
    # Once two people are one, a face that is the first can no longer be "not the second".
    state.refused = {
        track: [spelt(name) for name in names if spelt(name) != state.names.get(track)]
        for track, names in state.refused.items()
    }


def _refuse(state: Corrections, tracks: list[int], name: str) -> None:
    for track in tracks:
        state.refused.setdefault(track, []).append(name)
        if state.names.get(track) == name:
            del state.names[track]
            state.together = [[each for each in group if each != track] for group in state.together]


def _place(state: Corrections, correction: Decision, tracks: list[int], others: list[int]) -> None:
    """Says who these tracks are, in place of whatever was said that goes against it."""
    moved, kind = set(tracks), correction.kind

    def without(group: Iterable[int]) -> list[int]:
        return [track for track in group if track not in moved]

    state.names = {track: state.names[track] for track in without(state.names)}
    state.strangers, state.not_faces = without(state.strangers), without(state.not_faces)
    state.together = [rest for group in state.together if (rest := without(group))]
    if kind in ("name", "together", "split"):
        state.apart = [
            (without(first), second)
            if moved & {*first} and (kind == "name" or moved & {*second})
            else (first, second)
            for first, second in state.apart
        ]
    if kind == "name":
        state.names |= dict.fromkeys(tracks, correction.name)
        for track in moved & state.refused.keys():
            state.refused[track] = [name for name in state.refused[track] if name != correction.name]
    elif kind == "stranger":
        state.strangers += tracks
    elif kind == "not_a_face":
        state.not_faces += tracks
    else:
        state.together.append(tracks)
    if kind == "split":
        state.apart.append((tracks, without(others)))
        for track in tracks if correction.name else ():
            state.refused.setdefault(track, []).append(correction.name)
