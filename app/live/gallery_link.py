"""Between the classifier and the gallery's file: it saves what is learnt, and passes on what users decide.

It also keeps all of that for a classifier that replaces a dead one. The classifier numbers new people from
a block that is reserved in the gallery, so `person` is the same number everywhere.
"""

import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from ...naming.live_gallery import with_delta, with_edit
from ...naming.rulings import Rulings
from ...protocol.live_messages import (
    ON_AIR_KINDS,
    ON_AIR_PREFIX,
    GalleryDelta,
    GalleryEdit,
    LoadGallery,
    OnAirDecision,
    TrackAnswer,
)
from ...protocol.records.decisions import Decision, folded
from ...protocol.records.identities import Gallery, Identity, Sight
from ...store import gallery_edits
from ...store.gallery import PHOTO_PREFIX, GalleryFile

_BLOCK = 1000  # Of numbers. The next is reserved when half are used.
_RULING_KINDS = "rename", "merge", "forget"


@dataclass(eq=False)
class _Made:
    """A decision of this run. It takes effect at once, and gets its step in the log when it is saved."""

    decision: Decision
    source: str
    sight: Sight
    first_step: int
    replaced: list["_Made"]  # Earlier ones that it contradicts. They come back if it is undone.
    logged: bool = False


class GalleryLink:
    """Any thread may use it, but `save` and `undo` may wait for the disk. `edits` are for the classifier."""

    def __init__(self, gallery: GalleryFile | None, models: Mapping[str, str]) -> None:
        self.edits: deque[GalleryEdit] = deque()
        self.rulings = Rulings(GalleryEdit())
        self.owners: dict[str, int] = {}  # Who has each name in the file, by its folded form.
        self._gallery, self._models = gallery, models
        self._lock, self._saving = threading.RLock(), threading.RLock()
        self._edition: object = None
        self._filed = self._edit = GalleryEdit()  # As the file has it, and with what is not in it yet.
        self._logged: dict[int, Decision] = {}  # Those on air, of any run, by step.
        self._made: list[_Made] = []
        self._undone: list[int] = []  # Steps that are still to be taken out of the log.
        self._sights: dict[int, Sight] = {}  # Not saved yet.
        self._block = gallery.reserve_numbers(_BLOCK) if gallery else range(1, 2**53)
        self._next_person = self._block.start
        self._learnt = self._saved = Gallery()
        if gallery:
            with gallery.writing():  # So that the people and the decisions are of one moment.
                self.rulings = Rulings(GalleryEdit(decisions=gallery.log.ledger.decisions))
                self._learnt = self._saved = gallery.load(models)
                self._read_edits(gallery)
            self.edits.clear()

    @property
    def people(self) -> int:
        return len(self._learnt.people)

    @property
    def names(self) -> list[str]:
        return sorted(set(self._filed.spellings.values()))

    @property
    def decisions(self) -> list[OnAirDecision]:
        """Those made on air, in this run or an earlier one, in order."""
        return self._edit.on_air

    def load(self) -> LoadGallery:
        with self._lock:
            return LoadGallery(gallery=self._learnt, edit=replace(self._edit, first_person=self._next_person))

    def count(self, next_person: int) -> None:
        """The classifier has used the numbers below this."""
        with self._lock:
            self._next_person = max(self._next_person, next_person)

    def learn(self, delta: GalleryDelta, sights: Mapping[int, Sight]) -> None:
        with self._lock:
            self._learnt = with_delta(self._learnt, delta, but=self.rulings.forgotten)
            if self._gallery:
                sights = {**self._sights, **sights}
                self._sights = {p.id: sights[p.id] for p in self._learnt.people if p.id in sights}

    def decide(self, answer: TrackAnswer) -> int:
        """Returns a step, by which `step_of` and `undo` know it."""
        said = answer.decision
        assert said
        with self._lock:
            self.count(answer.next_person)
            decision = Decision(
                step=max([time.time_ns(), *(each.step + 1 for each in self.decisions[-1:])]),
                kind=said.kind,
                video=answer.key,
                name=said.name,
                person=said.person,
                into=said.stranger,
                prototype=answer.prototype,
                models=dict(self._models),
                track=said.track,
            )
            replaced = [each for each in self._made if _contradicts(said, each)]
            for each in replaced:
                self._take_back(each)
            self._made.append(
                _Made(
                    decision,
                    said.source,
                    Sight(None, answer.thumbnail, answer.quality),
                    decision.step,
                    replaced,
                )
            )
            self._tell()
        return decision.step

    def step_of(self, first_step: int) -> int | None:
        """Its step in the log, or None while it is not there."""
        with self._lock:
            return next(
                (m.decision.step for m in self._made if m.first_step == first_step and m.logged), None
            )

    def undo(self, step: int) -> bool:
        """Whether there was such a decision. The next `save` takes it out of the file."""
        with self._lock:
            if made := next((m for m in self._made if step in (m.first_step, m.decision.step)), None):
                self._take_back(made)
                self._made += [each for each in made.replaced if self._may_stay(each.decision)]
            elif step in self._logged and step not in self._undone:
                self._undone.append(step)
            else:
                return False
            self._tell()
        return True

    def save(self) -> None:
        if (gallery := self._gallery) is None:
            return
        with self._saving:
            self.save_decisions()
            self._reserve_numbers(gallery)
            with self._lock:
                learnt, sights = self._learnt, self._sights
            if learnt is not self._saved:
                numbers = {person.id: person.id for person in learnt.people}
                gallery.save(_taught(self._saved), _taught(learnt), self._models, sights, numbers)
                with self._lock:
                    self._saved = learnt
                    self._sights = {n: each for n, each in self._sights.items() if each is not sights.get(n)}

    def save_decisions(self) -> None:
        if (gallery := self._gallery) is None:
            return
        with self._saving:
            for step in list(self._undone):
                gallery_edits.undo(gallery, step)
                with self._lock:
                    self._logged.pop(step, None)
                    self._undone.remove(step)
            for made in [each for each in self._made if not each.logged]:
                step = gallery_edits.correct_on_air(gallery, made.decision, made.sight)
                with self._lock:
                    made.decision = self._logged[step] = replace(made.decision, step=step)
                    made.logged = True
                    if made not in self._made:  # It was undone meanwhile.
                        self._take_back(made)
            self._read_edits(gallery)

    def close(self) -> None:
        self.save()
        if self._gallery and self._next_person < self._block.stop:
            self._gallery.release_numbers(range(self._next_person, self._block.stop))

    def _take_back(self, made: _Made) -> None:
        self._made = [each for each in self._made if each is not made]
        if made.logged:
            self._undone.append(made.decision.step)
            made.logged = False

    def _may_stay(self, decision: Decision) -> bool:
        return decision.person not in self.rulings.forgotten and not self.rulings.is_forgotten(decision.name)

    def _reserve_numbers(self, gallery: GalleryFile) -> None:
        while self._next_person > self._block.stop - _BLOCK // 2:
            block = gallery.reserve_numbers(_BLOCK)
            with self._lock:
                if block.start != self._block.stop:  # Another program has numbered people meanwhile.
                    self.count(block.start)
                    self._filed = replace(self._filed, first_person=block.start)
                    self._tell()
                self._block = block

    def _read_edits(self, gallery: GalleryFile) -> None:
        if (edition := gallery.edition) == self._edition:
            return
        decisions, names = gallery.log.read(), gallery.names()
        filed = replace(
            self._filed,
            decisions=[each for each in decisions if not each.video and each.kind in _RULING_KINDS],
            names=gallery.given_names(in_review=False),
            spellings=gallery.spellings(),
        )
        logged = {
            each.step: each for each in decisions if each.track is not None and each.kind in ON_AIR_KINDS
        }
        held = {source for person in self._saved.people for source in person.prototypes}
        photos = [Identity(id=n, prototypes={s: p}) for n, s, p in gallery.photos(self._models, but=held)]
        with self._lock:
            is_news = (
                bool(photos) or filed != self._filed or logged.keys() != {d.step for d in self.decisions}
            )
            self._edition, self._filed, self._logged = edition, filed, logged
            self.owners = {folded(each.name): number for number, each in sorted(names.items(), reverse=True)}
            # Another program may have undone it, or forgotten its person.
            self._made = [each for each in self._made if not each.logged or each.decision.step in logged]
            if is_news:
                self._tell(photos)

    def _tell(self, photos: list[Identity] | None = None) -> None:
        """Makes the edit that says everything as it now stands."""
        sources = {each.decision.step: each.source for each in self._made}
        decisions = {step: each for step, each in self._logged.items() if step not in self._undone}
        decisions |= {each.decision.step: each.decision for each in self._made}
        on_air = [_on_air(decisions[step], sources.get(step, "")) for step in sorted(decisions)]
        self._edit = replace(self._filed, on_air=on_air)
        before, self.rulings = self.rulings, Rulings(self._edit)
        held = {source for person in self._learnt.people for source in person.prototypes}
        faces = photos or []
        for each in on_air:
            decision = decisions[each.step]
            if each.face_source not in held and decision.prototype and decision.models == self._models:
                name = self.rulings.ledger.since(each.name, each.step) if each.kind == "name" else None
                prototype = replace(decision.prototype, name=name)
                faces.append(Identity(id=each.person, prototypes={each.face_source: prototype}))
        edit, is_saved = replace(self._edit, faces=faces), self._saved is self._learnt
        self._learnt = with_edit(self._learnt, edit, before, self.rulings)
        self._saved = self._learnt if is_saved else with_edit(self._saved, edit, before, self.rulings)
        self._sights = {number: sight._replace(name=None) for number, sight in self._sights.items()}
        self.edits.append(edit)


def _taught(gallery: Gallery) -> Gallery:
    """Without photos and the faces of decisions, which only users put into the file or take out of it."""
    theirs = PHOTO_PREFIX, ON_AIR_PREFIX
    people = (
        replace(
            person, prototypes={s: each for s, each in person.prototypes.items() if not s.startswith(theirs)}
        )
        for person in gallery.people
    )
    return replace(gallery, people=[person for person in people if person.prototypes])


def _on_air(decision: Decision, source: str) -> OnAirDecision:
    assert decision.track is not None and decision.kind in ON_AIR_KINDS
    said = {
        "kind": decision.kind,
        "name": decision.name,
        "person": decision.person,
        "stranger": decision.into,
    }
    return OnAirDecision(step=decision.step, source=source, track=decision.track, **said)


def _contradicts(new: OnAirDecision, made: _Made) -> bool:
    """Or repeats. One face must not stay in the gallery under two names."""
    old = made.decision
    if (made.source, old.track) != (new.source, new.track):
        return False
    return folded(old.name) == folded(new.name) if "refuse" in (old.kind, new.kind) else True
