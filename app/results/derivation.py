"""Derives one result, and its share of the gallery, from the facts: its analysis, its text and the log.

There are two steps. *Naming* runs the namer against the gallery, and knows nothing of the video's own
decisions. *Deciding* applies the log to what naming gave. So an undo only repeats the second step.
"""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from ...naming import season
from ...naming.corrections import as_decided, respelt_labels, unmerged
from ...naming.gallery_update import shown_by
from ...naming.straps import offers_names
from ...protocol.names import folded
from ...protocol.records.analysis import Analysis
from ...protocol.records.decisions import Decision, Ledger, bare
from ...protocol.records.identities import Gallery, Labels, Programme, sights_of, speller
from ...store import gallery_edits
from ...store.archive import gallery_of, stamp_of
from ...store.corrections import read_corrections
from ...store.gallery import GalleryFile
from ...store.gallery_shortlist import shortlist
from ...store.results import Basis, Names, read_stored
from .corrections import ABOUT_FACES, Decider, anchor, concerning, is_applied, names_in, people_in
from .erasure import erased, faceless
from .folder import LIVE, write_result
from .result import Result

JOINT = "joint"


@dataclass(eq=False)
class Derivation:
    """One result in memory."""

    folder: Path
    analysis: Analysis
    names: Names
    basis: Basis
    fingerprint: str
    stamp: str | None = None  # Of the folder, if all this was read from it.
    written: tuple[object, ...] = ()  # What its tables and report were made from.
    is_analysis_saved: bool = False
    decisions: list[Decision] = field(default_factory=list)  # Those that concern it, as of `decide`.
    lock: threading.RLock = field(default_factory=threading.RLock)

    @classmethod
    def read(cls, folder: Path) -> "Derivation":
        stamp = stamp_of(folder)
        analysis, names, fingerprint = read_stored(folder)
        basis = names.basis or first_basis(folder, analysis, fingerprint)
        read = cls(folder, analysis, names, replace(basis), fingerprint, stamp, is_analysis_saved=True)
        read.written = read._shown()
        return read

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.analysis, self.names)

    @property
    def result(self) -> Result:
        return Result.of(self.folder, self.analysis, replace(self.names, basis=self.basis))

    def change(self, analysis: Analysis, names: Names) -> None:
        if analysis is not self.analysis or names.dialogue is not self.names.dialogue:
            self.__dict__.pop("decider", None)
        self.is_analysis_saved &= analysis is self.analysis
        self.analysis, self.names = analysis, names

    def decide(self, gallery: GalleryFile) -> None:
        """Applies the log, in memory."""
        log, key = gallery.log, self.basis.key
        with self.lock:
            clock = log.clock
            for _ in range(2):  # A decision can bring in a person, of whom others speak.
                self.decisions = concerning(log.ledger, log.read(key), self.names)
                self._erase(gallery)
                if not is_applied(self.names, self.decisions):
                    owner = partial(gallery.owner, but=key)
                    self.names = self.decider.decided(self.names, self.decisions, owner, gallery.spare_number)
            self._erase(gallery)
            self.basis.seen_at = clock
            if log.ledger.forgettings:
                is_gone = log.ledger.is_forgotten
                self.basis.standings = [(n, each) for n, each in self.basis.standings if not is_gone(each)]

    def teach(self, gallery: GalleryFile, *, anyway: bool = False) -> None:
        """Has the gallery hold this video's people as they were decided."""
        with self.lock:
            basis, analysis, names, decisions = self.basis, self.analysis, self.names, self.decisions
            seen_at = basis.seen_at
        steps = sorted({each.step for each in decisions if each.kind in (*ABOUT_FACES, "erased")})
        # The gallery may be ahead of the result, if a program was killed between the two.
        is_due = (
            steps != basis.taught or gallery.log.changed_at(basis.key).get(basis.key, 0) > basis.taught_at
        )
        if not (anyway or is_due):
            return
        ledger, key = gallery.log.ledger, basis.key
        said, automatic = (
            self.decider.resolver.resolve(decisions),
            as_decided(names.labels, ledger, ledger.stored),
        )
        labels = names.corrected.labels if names.corrected else automatic
        automatic, labels = (unmerged(each, names.labels, ledger) for each in (automatic, labels))
        called = season.names_of(labels)
        unchanged = {
            person: ledger.shown(name)
            for person, name in season.names_of(automatic).items()
            if called.get(person) == bare(said.spelt(name))
        }
        pairs = zip(automatic.tracks, labels.tracks, strict=True)
        moved = {
            (old.person, new.person)
            for old, new in pairs
            if not old.name and new.person not in (0, old.person)
        }
        before = after = Gallery()
        # Worked out first, since no decision can be logged while the gallery is being written.
        if basis.learnt or steps:
            programme = Programme.of(analysis, names.dialogue, key, said)
            before = gallery.load(analysis.models, gallery.rows_of(key))
            after = shown_by(
                programme.respelt(ledger.shown), labels, automatic, unchanged, before, self.decider.namer
            )
        with gallery.writing():
            standings, had = gallery.standings(), gallery.people_in(key)
            if basis.learnt or steps:
                claims = season.claims_of(after, key, called | unchanged)
                same = {person.id: person.id for person in after.people}
                gallery.save(before, after, analysis.models, None, same, claims, gallery.last_number)
                gallery.picture(key, sights_of(analysis.tracks, labels.tracks), had)
                gallery.doubt({person for person, _ in moved ^ {*basis.moved}})
            elif basis.method != JOINT and basis.taught:
                gallery.withdraw(key)
            now, known = gallery.standings(), dict(basis.standings)
        # What it has itself just taught is no reason to name it again.
        known |= {n: now.get(n, "") for n in known if now.get(n, "") != standings.get(n, "")}
        basis.standings, basis.taught, basis.taught_at = sorted(known.items()), steps, seen_at
        basis.moved = sorted(moved)

    def save(self) -> Result:
        """Writes the files that have changed."""
        with self.lock:
            analysis, decisions, shown, basis = self.analysis, self.decisions, self._shown(), self.basis
            basis.names = sorted(names_in(decisions, self.names))
            basis.people = sorted(people_in(self.names))
            basis.steps = sorted({each.step for each in decisions if not each.video})
            names, is_new = replace(self.names, basis=replace(basis)), not self.is_analysis_saved
        result = Result.of(self.folder, analysis, names)
        self.stamp = write_result(
            *(result, names, decisions),
            fingerprint=self.fingerprint if is_new else None,
            tables=is_new or shown != self.written,
            stamp=self.stamp,
        )
        self.written, self.is_analysis_saved = shown, analysis is self.analysis
        self.names.basis = names.basis
        return result

    def _shown(self) -> tuple[object, ...]:
        result = self.result
        return result.dialogue, result.labels, result.extras, result.season_link, result.records

    def _erase(self, gallery: GalleryFile) -> None:
        analysis, names, tracks = erased(self.analysis, self.names, self.decisions)
        found: dict[int, list[int]] = defaultdict(list)
        for track in tracks.keys() - self.decider.resolver.erased(self.decisions).keys():
            found[tracks[track]].append(track)
        scope = Decision(kind="erased", video=self.basis.key, duration_s=analysis.video.duration_s)
        # Where their faces were, so that another analysis of the video does not bring them back.
        if marks := [
            replace(scope, person=person, faces=[anchor(analysis.tracks[track]) for track in sorted(own)])
            for person, own in found.items()
        ]:
            gallery.log.add(marks)
            self.decisions = concerning(gallery.log.ledger, gallery.log.read(self.basis.key), names)
        self.change(analysis, names)


def first_basis(folder: Path, analysis: Analysis, fingerprint: str) -> Basis:
    """For a result that no archive has seen. Its video's key is the second word of its fingerprint."""
    words = fingerprint.split()
    place = os.fsencode(f"{folder.resolve().name} {analysis.video.path}")
    key = words[1] if len(words) > 1 else hashlib.sha256(place).hexdigest()[:32]
    return Basis(gallery="", key=key, method=LIVE if fingerprint == LIVE else JOINT)


def name_together(gallery: GalleryFile, group: Sequence[Derivation], *, keeps_text: bool) -> None:
    """Runs the namer on videos of one method and one set of models, and saves what the gallery learns.

    With `keeps_text`, a video that is seen again without its text keeps what that once showed.
    """
    log, method, models = gallery.log, group[0].basis.method, group[0].analysis.models
    clock, ledger, spelt, last = log.clock, log.ledger, speller(gallery.spellings()), gallery.last_number
    programmes, earlier = [], []
    for each in group:
        gone = each.decider.resolver.erased(log.read(each.basis.key))
        analysis = faceless(each.analysis, gone, Ledger()) if gone else each.analysis
        # Only the case of a name follows the gallery here. Renames come with the decisions.
        dialogue = each.names.dialogue.respelt(
            lambda name: spelt(name) if ledger.shown(name) == name else name
        )
        each.change(analysis, replace(each.names, dialogue=dialogue))
        programmes.append(Programme.of(analysis, dialogue, each.basis.key).respelt(spelt))
        earlier.append(each.names.labels)
    keys = {programme.key for programme in programmes}
    held = before = Gallery()
    withdrawn: Collection[str] = ()
    learns = method == JOINT and all(each.basis.learnt for each in group)
    if method == JOINT:
        heard = {line.speaker for each in programmes for line in each.dialogue.lines}
        heard |= {seen.name for each in programmes for seen in each.observations}
        people = {person for labels in earlier for person in labels.people}
        rows = shortlist(gallery, models, keys, season.sample_faces(programmes), filter(None, heard), people)
        held = before = gallery.load(models, rows)
        kept = [each for each in programmes if not offers_names(each) and season.has_heard(held, each.key)]
        if kept and keeps_text and len(group) > 1:  # The namer learns nothing from such a video.
            for each in group:
                name_together(gallery, [each], keeps_text=keeps_text)
            return
        learns &= not (kept and keeps_text)
        if withdrawn := keys if learns or all(map(offers_names, programmes)) else ():
            before = season.without_videos(held, keys, gallery.enrolled())

    def barred(number: int) -> bool:
        if ledger.heir(number) != number:
            return ledger.heir(number) is None
        return gallery.seen_elsewhere(number, withdrawn)

    labels, after, numbers = season.name_group(
        programmes, earlier, before, group[0].decider.namer, method, barred
    )
    with gallery.writing():
        gallery.reserve_up_to(max(numbers.values(), default=0))
        if learns:
            had = {key: gallery.people_in(key) for key in keys}
            called = [season.names_of(each) for each in labels]
            claims = {}
            for programme, names in zip(programmes, called, strict=True):
                claims |= season.claims_of(after, programme.key, names)
            sights = [sights_of(p.tracks, each.tracks) for p, each in zip(programmes, labels, strict=True)]
            everyone = {person: sight for each in sights for person, sight in each.items()}
            numbers |= gallery.save(held, after, models, everyone, numbers, claims, last)
            for programme, shown in zip(programmes, sights, strict=True):
                pictures = {numbers[own]: sight for own, sight in shown.items() if own in numbers}
                gallery.picture(programme.key, pictures, had[programme.key])
        numbers = _with_the_rest(gallery, labels, numbers, by_name=method != JOINT)
        standings = gallery.standings()
        for each, own in zip(group, labels, strict=True):
            own = unmerged(respelt_labels(own.renumbered(numbers), ledger.stored), each.names.labels, ledger)
            if adopted := each.names.adopted:
                speakers = {line.speaker for line in each.names.dialogue.lines if line.speaker}
                own, adopted = season.overlaid(adopted, own, speakers, gallery.spare_number)
            corrected = each.names.corrected and replace(each.names.corrected, steps=[-1])
            each.names = replace(each.names, labels=own, corrected=corrected, adopted=adopted)
            each.basis = replace(each.basis, gallery=log.id, named_at=clock, learnt=learns)
            each.basis.taught, each.basis.taught_at = [], clock
            each.basis.standings = [(person, standings.get(person, "")) for person in sorted(set(own.people))]
    for each in group:
        each.decide(gallery)
        is_other = each.names.adopted or any(ledger.heir(n) != n for n in each.names.labels.people)
        each.teach(gallery, anyway=learns and bool(is_other))  # Other than the namer had it.


def _with_the_rest(
    gallery: GalleryFile, labels: Iterable[Labels], numbers: dict[int, int], *, by_name: bool
) -> dict[int, int]:
    """Numbers for those whom the gallery has not learnt."""
    numbers = dict(numbers)
    for each in labels:
        for person, name in season.names_of(each).items() if by_name else ():
            if len(found := gallery.numbers_named(name)) == 1:
                numbers[person] = found[0]
        numbers |= {
            person: gallery.spare_number() for person in dict.fromkeys(each.people) if person not in numbers
        }
    return numbers


def import_decisions(gallery: GalleryFile, folder: Path) -> None:
    """Takes into the log what a result of 0.1, or from another gallery's archive, brings with it."""
    if not (brought := read_corrections(folder)):
        return
    stranger = Derivation.read(folder)
    shown, decisions = stranger.names.corrected or stranger.names, []
    heard = {folded(line.speaker) for line in stranger.names.dialogue.lines if line.speaker}
    scope = {"video": stranger.basis.key, "duration_s": stranger.analysis.video.duration_s}
    for each in brought:
        # Another gallery's numbers mean nothing here.
        tracks = [t for t, label in zip(stranger.analysis.tracks, shown.labels.tracks, strict=True)
                  if label.person == each.person]  # fmt: skip
        if each.kind == "call" and tracks:
            decisions.append(replace(each, kind="name", person=0, faces=list(map(anchor, tracks)), **scope))
        elif each.kind in (*ABOUT_FACES, "erased", "rename") or each.digests:
            merges = each.merges or (each.everywhere and {folded(each.name), folded(each.old_name)} <= heard)
            decisions.append(replace(each, video=each.video and stranger.basis.key, person=0, merges=merges))
    with gallery.writing():
        new = gallery.log.adopt(decisions)
        gallery_edits.take_back_renames(gallery, [each for each in new if each.everywhere])


def adopt(gallery: GalleryFile, stranger: Derivation, *, keeps_text: bool) -> None:
    """Gives a result that was made elsewhere this gallery's numbers. Its names stay as they are."""
    names, basis, last = stranger.names, stranger.basis, gallery.last_number
    records = dict(names.corrected.records) if names.corrected else {}
    was = (names.corrected or names).labels.tracks
    stranger.basis = basis = replace(basis, gallery=gallery.log.id, inputs="", learnt=basis.method == JOINT)
    # A number can stay if the gallery has never given it out, or if the result was named with this gallery.
    people, known = set(names.labels.people), gallery.people_in(basis.key)
    own = known if 2 * len(people & known) > len(people | known) else set()
    fresh = names.labels.renumbered({person: person * (person > last or person in own) for person in people})
    if basis.method == JOINT:
        stranger.names = replace(names, labels=fresh, adopted=names.labels, corrected=None, basis=None)
        name_together(gallery, [stranger], keeps_text=keeps_text)
    else:
        gallery.reserve_up_to(max(fresh.people, default=0))
        numbers = _with_the_rest(gallery, [names.labels], {n: n for n in fresh.people}, by_name=True)
        stranger.names = replace(names, labels=names.labels.renumbered(numbers), corrected=None, basis=None)
        stranger.basis = replace(basis, standings=[], taught=[])
    now = (stranger.names.corrected or stranger.names).labels.tracks
    numbers = {old.person: new.person for old, new in zip(was, now, strict=True)}
    for person, fields in records.items():
        if person in numbers and numbers[person] not in gallery.log.ledger.records:
            gallery.log.add([Decision(kind="record", person=numbers[person], fields=fields)])


def save_live(folder: Path, analysis: Analysis, names: Names) -> Result:
    """Saves a folder of the as-run log, whose numbers are already those of the archive's gallery."""
    with GalleryFile(gallery_of(folder.parent)) as gallery:
        ledger = gallery.log.ledger
        basis = replace(first_basis(folder, analysis, LIVE), gallery=gallery.log.id)
        dialogue = names.dialogue.respelt(partial(ledger.stored, heard=True))
        names = replace(names, dialogue=dialogue, labels=respelt_labels(names.labels, ledger.stored))
        derivation = Derivation(folder, analysis, names, basis, LIVE)
        derivation.decide(gallery)
        return derivation.save()
