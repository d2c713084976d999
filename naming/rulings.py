"""What users have decided, as it bears on the names that go on air.

It is made afresh from the surviving decisions at every change, so that an undo leaves no trace in it.
"""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from ..protocol.live_messages import GalleryEdit, OnAirDecision
from ..protocol.names import folded
from ..protocol.records.decisions import Ledger
from ..protocol.records.dialogue import Line
from ..protocol.records.identities import Prototype, TrackLabel


class Rulings:
    def __init__(self, edit: GalleryEdit) -> None:
        self.ledger = ledger = Ledger(edit.decisions)
        self.names, self._spellings = edit.names, edit.spellings
        self.forgotten = {number for number, heir in ledger.heirs.items() if heir is None}
        self._heirs = {number: heir for number, heir in ledger.heirs.items() if heir}
        self._pins: dict[tuple[str, int], OnAirDecision] = {}
        self._refused: defaultdict[int, set[str]] = defaultdict(set)
        self._nameless: set[int] = set()
        for each in edit.on_air:
            each = replace(each, name=ledger.since(each.name, each.step))
            person = self.heir(each.person)
            if each.kind == "name":
                self._nameless.discard(person)
                self._refused[person].discard(each.name)
                if each.stranger and (stranger := self.heir(each.stranger)) != person:
                    self._heirs |= {n: person for n, heir in self._heirs.items() if heir == stranger}
                    self._heirs[stranger] = person
            elif each.kind == "refuse":
                self._refused[person].add(each.name)
            else:
                self._nameless.add(person)
            pinned = self._pins.get((each.source, each.track))
            if each.kind == "name" or not (pinned and pinned.kind == "name"):
                self._pins[each.source, each.track] = each

    @property
    def joined(self) -> set[int]:
        """Everyone who is one person with someone else."""
        return {*self._heirs, *self._heirs.values()}

    def heir(self, number: int) -> int:
        """The number that this person goes by now."""
        return self._heirs.get(number, number)

    def spelt(self, heard: str) -> str:
        """A text's name as the gallery has it."""
        return self._spellings.get(heard.casefold(), heard)

    def pin(self, source: str, track: int) -> OnAirDecision | None:
        return self._pins.get((source, track))

    def refused(self, person: int) -> set[str]:
        return self._refused.get(person, set())

    def allows(self, person: int, name: str) -> bool:
        return not (
            person in self._nameless
            or person in self.forgotten
            or folded(name) in map(folded, self.refused(person))
            or self.is_forgotten(name)
        )

    def is_forgotten(self, name: str | None) -> bool:
        return bool(name) and self.ledger.is_forgotten(name)

    def label(self, found: TrackLabel, pin: OnAirDecision | None) -> TrackLabel:
        """What goes on air of the label that the namer has found."""
        if pin and pin.kind == "name":
            role = found.role if found.name == pin.name else ""
            found = TrackLabel(
                person=self.heir(pin.person), guess=pin.name, confidence=1.0, accepted=True, role=role
            )
        elif pin and found.person != self.heir(pin.person):
            found = TrackLabel(person=self.heir(pin.person))
        if found.guess and not self.allows(found.person, found.guess):
            return TrackLabel(person=found.person)
        return replace(found, role=self.ledger.redacted(found.role))

    def line(self, line: Line) -> Line:
        """What goes on air of a line."""
        speaker = line.speaker and self.spelt(line.speaker)
        speaker = None if self.is_forgotten(speaker) else speaker
        return replace(line, speaker=speaker, text=self.ledger.redacted(line.text))

    def respeller(self, earlier: "Rulings") -> Callable[[Prototype], Prototype] | None:
        """Brings a prototype's names from those renames to these. None if they are the same."""
        old, new = earlier.ledger, self.ledger
        if [each.step for each in old.renames] == [each.step for each in new.renames]:
            return None
        return lambda prototype: prototype.respelt(
            lambda name: new.shown(old.stored(name, heard=True)), lambda name: new.shown(old.stored(name))
        )
