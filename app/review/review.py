"""Corrects the names in one result or a whole archive. Each correction is a decision in the log."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ...naming.review_queue import Question, find_questions
from ...protocol.errors import InputError
from ...protocol.names import folded
from ...protocol.records.decisions import Decision, DecisionKind
from ...protocol.records.identities import Corrections
from ...store import gallery_edits
from ...store.archive import ANALYSIS, is_result, roots_of, stamp_of
from ...store.gallery_edits import tidy_name
from ...store.results import check_writable
from ..batch.file_names import natural_order
from ..results.archive import Archive, Need
from ..results.cast import Person
from ..results.corrections import Decider, anchor
from ..results.indexing import basis_of
from ..results.result import Result
from ..terminal import counted, plain

_DONE = {
    "name": "Named {tracks} {name}",
    "refuse": "Marked {tracks} as not {name}",
    "stranger": "Marked {tracks} as an extra",
    "not_a_face": "Marked {tracks} as not a face",
    "together": "Merged {tracks} into one person",
    "split": "Split off {tracks}",
    "rename": "Renamed {old_name} to {name}",
    "call": "Named person {person} {name}",
    "merge": "Merged person {person} into person {into}",
    "record": "Changed the record of person {person}",
}


@dataclass(frozen=True, eq=False)
class State:
    """One result as it now stands."""

    result: Result
    edition: str  # Track numbers hold only within one.
    decisions: list[Decision]
    decider: Decider

    @cached_property
    def corrections(self) -> Corrections:
        return self.decider.resolver.resolve(self.decisions)

    @cached_property
    def questions(self) -> list[Question]:
        return self.questions_without(())

    def questions_without(self, tracks: Iterable[int]) -> list[Question]:
        result, said, corrector = self.result, self.corrections, self.decider.corrector
        passed = [*tracks, *self.decider.resolver.erased(self.decisions)]
        likeness = corrector.resemblances(result.labels)
        return find_questions(
            result.analysis.tracks,
            result.dialogue,
            result.labels,
            corrector.subcluster_of,
            said,
            likeness,
            passed,
        )


class Review:
    """Each correction is on the disk when its method returns, and `onscreen.load` shows it from then on.
    `save`, and the end of a `with` block, bring the whole folder and its gallery up to date.

    `video` is one of `videos`, and may be left out where there is only one. Tracks are given by `id`.
    """

    def __init__(self, folder: str | os.PathLike[str], gallery: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder)
        root, *others = roots_of(self.folder)
        if others:
            raise InputError(
                folder, f"holds several output folders: review one at a time, such as {others[0]}"
            )
        if is_one := is_result(self.folder):
            check_writable(self.folder)
        with ExitStack() as stack:
            self.archive = archive = stack.enter_context(
                Archive(root, Path(gallery) if gallery else None, deep=not is_one)
            )
            own = [archive.name_of(self.folder)] if is_one else []
            for name in own:
                archive.derivation(name)  # A damaged result is refused, with the cause.
            archive.refresh()
            self.videos = own or sorted(archive.index.stamps(), key=natural_order)
            if not self.videos:
                raise InputError(folder, "holds no results that can be read: make some with `onscreen name`")
            if Need.ADOPTING in archive.needs().values():
                archive.catch_up(progress=True)
            self._close = stack.pop_all().close
        self._log, self._known = archive.gallery.log, set(self.videos)
        self._lock = threading.RLock()
        self._state: State | None = None
        self._last_asked: str | None = None
        self._untaught: set[str] = set()  # Corrected here, and perhaps not yet learnt by the gallery.
        self._work: Iterator[str] | None = None
        self._settled_at: int | None = None  # The log's clock when nothing was left to do.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def result(self, video: str | None = None) -> Result:
        return self.state(video).result

    def questions(self, video: str | None = None) -> list[Question]:
        """What is most worth answering, best first."""
        return self.state(video).questions

    def name(
        self, tracks: Iterable[int], name: str, video: str | None = None, *, but: Iterable[int] = ()
    ) -> None:
        """These tracks are this person, and those in `but` are not."""
        name, but = self._spelt(name, video), list(but)
        refusal = [self._about("refuse", but, video, name)] if but else []
        self._apply(video, self._about("name", tracks, video, name), *refusal)

    def not_this_person(self, tracks: Iterable[int], name: str, video: str | None = None) -> None:
        self._apply(video, self._about("refuse", tracks, video, self._spelt(name, video)))

    def not_in_cast(self, tracks: Iterable[int], video: str | None = None) -> None:
        """These are extras, and get no name."""
        self._apply(video, self._about("stranger", tracks, video))

    def not_a_face(self, tracks: Iterable[int], video: str | None = None) -> None:
        self._apply(video, self._about("not_a_face", tracks, video))

    def split(self, tracks: Iterable[int], video: str | None = None) -> None:
        """These tracks of one person are somebody else, as yet unnamed."""
        tracks, result = set(tracks), self.result(video)
        decision = self._about("split", tracks, video)
        for person in (*result.cast, *result.unnamed):
            if tracks < (own := {track.id for track in person.tracks}):
                decision.others = [anchor(result.analysis.tracks[track]) for track in sorted(own - tracks)]
                decision.name = person.name or ""
                return self._apply(video, decision)
        raise InputError("split", "needs some, but not all, of one person's tracks")

    def merge(
        self, who: str | int, into: str | int, video: str | None = None, *, everywhere: bool = True
    ) -> None:
        """Each is a name, or an unnamed person's number. Two names merge as in `rename`."""
        first, second = self._person(who, video), self._person(into, video)
        if first is second:
            raise InputError(str(who), "cannot be merged with themselves")
        if first.name and second.name:
            self.rename(first.name, second.name, None if everywhere else self._key(video))
        elif name := first.name or second.name:
            tracks = [track.id for person in (first, second) if not person.name for track in person.tracks]
            self.name(tracks, name, video)
        else:
            self._apply(video, self._about("together", [t.id for t in first.tracks + second.tracks], video))

    def rename(self, old: str, new: str, video: str | None = None) -> None:
        """On faces and lines, in one video or else everywhere. To take another's name is to merge."""
        gallery, new = self.archive.gallery, tidy_name(new)
        if not (known := self._spelling(old, video, here=video is not None)):
            raise InputError(self.folder, f"has nobody called {plain(old)}")
        taken = self._spelling(new, video) if folded(new) != folded(known) else None
        decisions = [Decision(kind="rename", old_name=known, name=taken or new, merges=bool(taken))]
        if video is not None:
            self._apply(video, *decisions)
        elif known != new:
            if taken:
                self._teach()
            theirs, heirs = gallery.numbers_named(known), gallery.numbers_named(new) if taken else []
            if len(theirs) == len(heirs) == 1:
                decisions.append(Decision(kind="merge", person=theirs[0], into=heirs[0]))
            self._log.add(decisions)

    def name_person(self, person: int, name: str) -> None:
        """Names someone in every video, by their number. To take another's name is to merge."""
        gallery, name = self.archive.gallery, tidy_name(name)
        if not 0 < person <= gallery.last_number or self._log.ledger.heir(person) != person:
            raise InputError(self.folder, f"has nobody numbered {person}")
        name = self._spelling(name, None) or name
        heir = next(iter(gallery.numbers_named(name)), person)
        merging = [Decision(kind="merge", person=person, into=heir)] if heir != person else []
        self._log.add([Decision(kind="call", person=heir, name=name), *merging])

    @property
    def last_step(self) -> int | None:
        """The decision that `undo` would take back: the last that holds in any of these videos."""
        index = self.archive.index
        for step, key in self._log.steps():
            if not key or any(copy.folder in self._known for copy in index.copies(key)):
                return step
        return None

    @property
    def last_done(self) -> str | None:
        """What `undo` would take back, in words."""
        return _in_words(self._log.step(step)) if (step := self.last_step) else None

    def undo(self) -> str | None:
        """Takes back the last correction, even one of an earlier review, and says what it was."""
        with self._lock:
            gone = gallery_edits.undo(self.archive.gallery, step) if (step := self.last_step) else []
            for each in gone:
                self._untaught.update(
                    copy.folder for copy in self.archive.index.copies(each.video) if each.video
                )
            return _in_words(gone) if gone else None

    def save(self) -> None:
        self.archive.catch_up(progress=True)
        self._untaught.clear()
        if self.archive.failed:
            raise next(iter(self.archive.failed.values()))

    def close(self) -> None:
        try:
            self.save()
        finally:
            self._close()

    def catch_up(self) -> bool:
        """Does for one video what `save` does for all. False if there was nothing to do."""
        if self._work is None:
            if (clock := self._log.clock) == self._settled_at:
                return False
            self._work, self._settled_at = self.archive.catching_up(), clock
        if next(self._work, None) is None:
            self._work = None
            self.archive.write_season()
        return True

    @property
    def is_settled(self) -> bool:
        return self._work is None and self._log.clock == self._settled_at

    def state(self, video: str | None = None) -> State:
        key, archive = self._key(video), self.archive
        with self._lock:
            if key != self._last_asked:  # It has yet to hear of what was said in the others.
                self._teach(but=key)
                if (need := archive.needs(key).get(key, Need.DECIDING)) in (Need.ADOPTING, Need.NAMING):
                    archive.update(key, need)
                self._last_asked = key
            each = archive.derivation(key)
            if each.basis.gallery != self._log.id:
                archive.catch_up()
                each = archive.derivation(key)
            with each.lock:
                each.decide(archive.gallery)
                result, state = each.result, self._state
                if not (state and state.result.labels is result.labels and state.decider is each.decider):
                    edition = stamp_of(each.folder, ANALYSIS).replace(" ", "-")
                    state = self._state = State(result, edition, each.decisions, each.decider)
            return state

    def names(self) -> list[str]:
        """All in the archive and its gallery, for an editor to choose from."""
        names = [each.name for each in self.archive.gallery.names().values()]
        names += self.archive.index.names() if self.is_settled else []
        return sorted({folded(name): name for name in names}.values())

    def _teach(self, but: str | None = None) -> None:
        for key in sorted(self._untaught - {but}):
            self._untaught.discard(key)
            if self.archive.needs(key):
                self.archive.update(key, Need.TEACHING)

    def _apply(self, video: str | None, *decisions: Decision) -> None:
        key = self._key(video)
        with self._lock:
            scope = self.archive.derivation(key).basis.key
            self._log.add([replace(each, video=scope) for each in decisions])
            self._untaught.add(key)

    def _about(
        self, kind: DecisionKind, tracks: Iterable[int], video: str | None, name: str = ""
    ) -> Decision:
        analysis, chosen = self.result(video).analysis, sorted(set(tracks))
        if not chosen or chosen[0] < 0 or chosen[-1] >= len(analysis.tracks):
            cause = f"give one or more track numbers from 0 to {len(analysis.tracks) - 1}"
            raise InputError(self._key(video), cause)
        faces = [anchor(analysis.tracks[track]) for track in chosen]
        return Decision(kind=kind, duration_s=analysis.video.duration_s, faces=faces, name=name)

    def _key(self, video: str | None) -> str:
        if video is None and len(self.videos) == 1:
            return self.videos[0]
        if video is None or video not in self._known:
            raise InputError(self.folder, f"give one of its videos, such as {self.videos[0]}")
        return video

    def _person(self, who: str | int, video: str | None) -> Person:
        result, name = self.result(video), self._spelt(who, video) if isinstance(who, str) else None
        for person in (*result.unnamed, *result.cast, *result.unseen):
            if person.name == name if name else person.person == who:
                return person
        raise InputError(self._key(video), f"has nobody called or numbered {who}")

    def _spelt(self, name: str, video: str | None) -> str:
        """As the archive already spells it, so that typing in lower case makes no second person."""
        return self._spelling(name, self._key(video)) or tidy_name(name)

    def _spelling(self, name: str, video: str | None, *, here: bool = False) -> str | None:
        """None if nobody has that name: in the video, or unless `here`, anywhere."""
        wanted, gallery = folded(plain(name)), self.archive.gallery
        for key in dict.fromkeys(
            filter(None, [video or self._last_asked, *(() if here else self._untaught)])
        ):
            result = self.result(key)
            own = [
                person.title
                for person in (*result.cast, *result.unseen)
                if folded(plain(person.title)) == wanted
            ]
            if own:
                return min(own, key=lambda each: each != name)
        if here:
            return None
        if numbers := gallery.numbers_named(wanted):
            return gallery.names()[numbers[0]].name
        # The index lags behind the log, so it may have a name that has since been changed, or its old form.
        ledger, index = self._log.ledger, self.archive.index
        for then in {wanted, *(folded(each.old_name) for each in ledger.renames)}:
            for number, person in islice(index.person(then), 1):
                basis = basis_of(index.videos([number])[number])
                if folded(now := ledger.since(person.name or "", basis.seen_at if basis else 0)) == wanted:
                    return now
        return None


def _in_words(step: Sequence[Decision]) -> str:
    decision, last = step[0], step[-1]
    if decision.kind == "call" and last.kind == "merge":  # The name was someone's already.
        decision = replace(decision, person=last.person)
    names = {"name": plain(decision.name), "old_name": plain(decision.old_name)}
    numbers = {"person": decision.person, "into": decision.into}
    return _DONE[decision.kind].format(tracks=counted(len(decision.faces), "track"), **names, **numbers)
