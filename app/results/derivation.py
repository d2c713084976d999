"""Derives one result, and its share of the gallery, from the facts: its analysis, its text and the log.

There are two steps. The first (`automatic_names.py`) runs the namer against the gallery, and knows nothing of
the video's own decisions. The second applies the log to what that gave. So an undo repeats only the second.
"""

import hashlib
import os
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from ...naming import season
from ...naming.corrections import as_decided, respelt_labels, unmerged
from ...naming.gallery_update import shown_by
from ...protocol.records.analysis import Analysis
from ...protocol.records.decisions import Decision, bare
from ...protocol.records.identities import Gallery, Programme, sights_of
from ...store.archive import gallery_of, stamp_of
from ...store.gallery import GalleryFile
from ...store.results import FILES, Basis, Names, read_stored
from ...store.whole_folder import recover_all
from .corrections import ABOUT_FACES, Decider, anchor, concerning, is_applied, names_in, people_in
from .erasure import erased
from .folder import JOINT, LIVE, write_result
from .result import Result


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
    _erased: tuple[int, Analysis, Names] | None = None  # What `_erase` last left, and the log's clock then.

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
            # Twice on the log as it stands. A decision can bring in a person of whom others speak, and
            # erasing adds marks.
            passes, clock = 0, log.clock
            while passes < 2:
                self.decisions = concerning(log.ledger, log.read(key), self.names)
                self._erase(gallery, clock)
                if not is_applied(self.names, self.decisions):
                    owner = partial(gallery.owner, but=key)
                    self.names = self.decider.decided(self.names, self.decisions, owner, gallery.spare_number)
                passes, clock = (passes + 1, clock) if (now := log.clock) == clock else (0, now)
            self._erase(gallery, clock)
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
        self.names.timecode = names.timecode = result.timecode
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

    def _erase(self, gallery: GalleryFile, clock: int) -> None:
        """It reads every word, and review asks at each request. So it is done once for each change."""
        last = self._erased
        if last and last[0] == clock and last[1] is self.analysis and last[2] is self.names:
            return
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
        self._erased = clock, analysis, names


def first_basis(folder: Path, analysis: Analysis, fingerprint: str) -> Basis:
    """For a result that no archive has seen. Its video's key is the second word of its fingerprint."""
    words = fingerprint.split()
    place = os.fsencode(f"{folder.resolve().name} {analysis.video.path}")
    key = words[1] if len(words) > 1 else hashlib.sha256(place).hexdigest()[:32]
    return Basis(gallery="", key=key, method=LIVE if fingerprint == LIVE else JOINT)


def save_live(folder: Path, analysis: Analysis, names: Names) -> Result:
    """Saves a folder of the as-run log, whose numbers are already those of the archive's gallery."""
    if not folder.exists():
        recover_all(folder.parent, FILES)
    with GalleryFile(gallery_of(folder.parent)) as gallery:
        ledger = gallery.log.ledger
        basis = replace(first_basis(folder, analysis, LIVE), gallery=gallery.log.id)
        dialogue = names.dialogue.respelt(partial(ledger.stored, heard=True))
        names = replace(names, dialogue=dialogue, labels=respelt_labels(names.labels, ledger.stored))
        derivation = Derivation(folder, analysis, names, basis, LIVE)
        derivation.decide(gallery)
        return derivation.save()
