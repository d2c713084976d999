"""Carries corrections into a gallery, from which they reach videos that are named later."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from ...naming.joint import relearn, video_of
from ...protocol.programme import Programme
from ...store import gallery_edits
from ...store.corrections import Correction
from ...store.gallery import Gallery, sights_of
from ...store.results import read_fingerprint
from .sheet import State


class Carrier:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._renamed: dict[int, Correction] = {}
        Gallery.check_writable(path)
        Gallery(path, create=True).close()

    def carry_faces(self, state: State) -> None:
        """Replaces what the gallery has from this video, so a correction that is undone leaves it too."""
        analysis = state.source.analysis
        # The video may be gone, but its key is the fingerprint's second word. A live log has neither.
        words = read_fingerprint(state.result.folder).split()
        key = words[1] if len(words) > 1 else hashlib.sha256(bytes(state.result.folder.resolve())).hexdigest()
        with Gallery(self._path) as gallery, gallery.writing():
            dialogue = gallery.respelt(state.names.dialogue)
            programme = Programme(key, analysis.tracks, dialogue, state.corrections)
            before = gallery.load(analysis.models)
            labels, after = relearn(programme, before)
            sights = sights_of(analysis.tracks, labels)
            numbers = gallery.save(before, after, analysis.models, sights)
            # A gallery lists people by the last name that they had, even when that was taken back.
            for person in after.people:
                nameless = person.id in sights and not sights[person.id].name
                if nameless and {*map(video_of, person.portraits)} == {key}:
                    gallery.rows("UPDATE people SET called = NULL WHERE id = ?", numbers.get(person.id))

    def carry_names(self, corrections: Iterable[Correction], *, merging: bool) -> None:
        """A gallery cannot part two people again, so `merging` should wait until undoing is over."""
        renames = {each.step: each for each in corrections if each.kind == "rename" and each.everywhere}
        with Gallery(self._path) as gallery, gallery.writing():
            for step in sorted(self._renamed.keys() - renames.keys(), reverse=True):
                undone = self._renamed.pop(step)
                _rename(gallery, undone.name, undone.old_name, merging=False)
            for step, each in sorted(renames.items()):
                if step not in self._renamed and _rename(gallery, each.old_name, each.name, merging=merging):
                    self._renamed[step] = each


def _rename(gallery: Gallery, old: str, new: str, *, merging: bool) -> bool:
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
