"""Carries corrections beyond their own video: into the gallery, and to the rest of a season."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...naming.namer import Namer
from ...protocol.records.identities import Programme, sights_of, speller
from ...store import gallery_edits
from ...store.corrections import Correction
from ...store.gallery import GalleryFile
from ...store.results import read_fingerprint
from .sheet import Sheet, State


class GalleryUpdate:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._renamed: dict[int, Correction] = {}
        GalleryFile.check_writable(path)
        GalleryFile(path, create=True).close()

    def carry_faces(self, state: State) -> None:
        """Replaces what the gallery has from this video, so a correction that is undone leaves it too."""
        analysis = state.source.analysis
        # The video may be gone, but its key is the fingerprint's second word. A live log has neither.
        words = read_fingerprint(state.result.folder).split()
        key = words[1] if len(words) > 1 else hashlib.sha256(bytes(state.result.folder.resolve())).hexdigest()
        with GalleryFile(self._path) as gallery, gallery.writing():
            programme = Programme.of(analysis, state.names.dialogue, key, state.corrections)
            before = gallery.load(analysis.models)
            _, after, (labels,) = Namer().name(
                [programme.respelt(speller(gallery.spellings()))], before, afresh=True
            )
            sights = sights_of(analysis.tracks, labels)
            claims = {
                (p.id, s): sights[p.id].name or ""
                for p in after.people
                if p.id in sights
                for s in p.prototypes
            }
            gallery.save(before, after, analysis.models, sights, claims=claims)

    def carry_names(self, corrections: Iterable[Correction], *, merging: bool) -> None:
        """A gallery cannot part two people again, so `merging` should wait until undoing is over."""
        renames = {each.step: each for each in corrections if each.kind == "rename" and each.everywhere}
        with GalleryFile(self._path) as gallery, gallery.writing():
            for step in sorted(self._renamed.keys() - renames.keys(), reverse=True):
                undone = self._renamed.pop(step)
                _rename(gallery, undone.name, undone.old_name, merging=False)
            for step, each in sorted(renames.items()):
                if step not in self._renamed and _rename(gallery, each.old_name, each.name, merging=merging):
                    self._renamed[step] = each


def _rename(gallery: GalleryFile, old: str, new: str, *, merging: bool) -> bool:
    # By falling screen time, so that each name means the one who has borne it longest.
    numbers = {m.name.casefold(): m.person for m in reversed(gallery_edits.members(gallery)) if m.name}
    number, other = numbers.get(old.casefold()), numbers.get(new.casefold())
    if number is None or (other not in (None, number) and not merging):
        return False
    if other is None or other == number:
        gallery_edits.rename(gallery, number, new)
    else:
        gallery_edits.merge(gallery, number, other)
    return True


def pass_on_names(key: str, state: State, sheets: Mapping[str, Sheet], step: int) -> None:
    """Tells each video that has no face for a name how that person looks, or that the name was taken back."""
    given = defaultdict(list)
    for track, name in state.corrections.names.items():
        given[name].append(track)
    models = state.source.analysis.models
    for sheet in (sheet for other, sheet in sheets.items() if other != key):
        told: dict[str, Correction] = {}
        for each in sheet.history:
            if each.kind == "likeness":
                told[each.name] = each
            elif each.kind == "rename" and each.old_name in told:
                told[each.name] = told.pop(each.old_name)
        told = {name: each for name, each in told.items() if each.prototype}
        prototypes = {name: None for name, each in told.items() if each.origin == key and name not in given}
        news = given.keys() - told.keys()
        news = news and news - sheet.names(seen=True)
        prototypes |= {name: state.source.corrector.prototype(given[name]) for name in news}
        if prototypes:
            sheet.add(
                [
                    Correction(
                        step=step, kind="likeness", name=name, prototype=each, origin=key, models=models
                    )
                    for name, each in prototypes.items()
                ]
            )
