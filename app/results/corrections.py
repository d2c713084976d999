"""Turns stored corrections into constraints on the tracks of an analysis, and into corrected names."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from ...protocol.records.analysis import Analysis, Track
from ...protocol.records.identities import Corrections, Programme
from ...store.corrections import Anchor, Correction, read_corrections
from ...store.results import Corrected, Names
from ...vision.geometry import box_overlaps
from ..terminal import counted

if TYPE_CHECKING:
    from ...naming.corrections import Corrector

_ANCHOR_STEP_S = 0.2
_ANCHOR_STEPS = 300  # At most.
_SAME_FACE_OVERLAP = 0.3  # Two detectors draw different boxes round one face.
_SAME_BOX_OVERLAP = 0.99
_SAME_VIDEO_S = 1.0


def stored_corrections(folder: Path, analysis: Analysis) -> Corrections:
    """What was corrected in the result `folder`, which need not exist, for the tracks of `analysis`."""
    return Resolver(analysis).resolve(read_corrections(folder))


def corrected_names(
    analysis: Analysis,
    names: Names,
    corrections: Sequence[Correction],
    resolver: "Resolver | None" = None,
    corrector: "Corrector | None" = None,
) -> Names:
    """`names` with the outcome of these corrections. Pass the last two to reuse what they have worked out."""
    if not corrections:
        return replace(names, corrected=None)
    from ...naming.corrections import Corrector  # Reading a result should not wait for SciPy.

    resolver = resolver or Resolver(analysis)
    corrector = corrector or Corrector(Programme.of(analysis, names.dialogue), names.labels)
    dialogue, labels = corrector.correct(resolver.resolve(corrections))
    made = [each for each in corrections if each.kind != "likeness"]
    applied = len({each.step for each in made if resolver.applies(each)})
    notes = [f"The names include {counted(applied, 'correction')} made in review."] if applied else []
    if unused := len({each.step for each in made}) - applied:
        notes.append(f"Kept but not used, as this video lacks their faces: {counted(unused, 'correction')}.")
    dialogue = replace(dialogue, notes=[*dialogue.notes, *notes])
    return replace(names, corrected=Corrected(dialogue, labels, [each.step for each in corrections]))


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

    def applies(self, correction: Correction) -> bool:
        if correction.kind == "rename":
            return True
        if correction.kind == "likeness":
            return correction.models.get("embedding") == self._analysis.models.get("embedding")
        return bool(self._tracks(correction, correction.faces))

    def resolve(self, corrections: Iterable[Correction]) -> Corrections:
        state = Corrections()
        for correction in filter(self.applies, corrections):
            tracks, name = self._tracks(correction, correction.faces), correction.name
            if correction.kind == "rename":
                _rename(state, correction.old_name, name)
            elif correction.kind == "likeness" and correction.prototype:
                state.elsewhere[name] = correction.prototype
            elif correction.kind == "likeness":
                state.elsewhere.pop(name, None)
            elif correction.kind == "refuse":
                _refuse(state, tracks, name)
            else:
                _place(state, correction, tracks, self._tracks(correction, correction.others))
        return state

    def _tracks(self, correction: Correction, anchors: Iterable[Anchor]) -> list[int]:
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
    state.elsewhere = {spelt(name): prototype for name, prototype in state.elsewhere.items()}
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


def _place(state: Corrections, correction: Correction, tracks: list[int], others: list[int]) -> None:
    """Says who these tracks are, in place of whatever was said that goes against it."""
    moved, kind = set(tracks), correction.kind

    def without(group: Iterable[int]) -> list[int]:
        return [track for track in group if track not in moved]

    state.names = {track: state.names[track] for track in without(state.names)}
    state.strangers, state.not_faces = without(state.strangers), without(state.not_faces)
    state.together = [rest for group in state.together if len(rest := without(group)) > 1]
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
