"""Names a window of tracks by the ordinary method, keeping numbers and names steady from call to call."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..protocol.live_messages import OnAirDecision, TrackAnswer, TrackQuestion
from ..protocol.names import folded
from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Programme,
    Prototype,
    TrackLabel,
    TurnLabel,
    combined,
)
from .identities import keep_numbers, video_of
from .live_gallery import LiveGallery, pooled_scales

_WINDOW = "window"
_HELD_CONFIDENCE = 0.5  # A name that is on air stays there until it is less likely than not.


class WindowNames(NamedTuple):
    labels: list[TrackLabel]
    prototypes: dict[int, Prototype]  # What the window shows of each person.
    scales: DistanceStatistics
    speakers: Sequence[TurnLabel] = ()  # Only their names hold outside the window, and not their numbers.


def name_window(
    window: Programme, told: Sequence[TrackLabel], gallery: LiveGallery, pins: Sequence[OnAirDecision | None]
) -> WindowNames:
    """For each track, `told` has its label so far, and `pins` an operator's word. No gallery is changed."""
    if not window.tracks:
        return WindowNames([], {}, DistanceStatistics())
    rulings = gallery.rulings
    window = replace(window.respelt(rulings.spelt), key=_WINDOW)
    names = {line.speaker for line in window.dialogue.lines} | {each.name for each in window.observations}
    held = [rulings.heir(pin.person if pin else label.person) for label, pin in zip(told, pins, strict=True)]
    known = gallery.shortlist(window.tracks, held, names - {None})
    (named,), after = gallery.namer.name([window], known)

    votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for track, old, new in zip(window.tracks, told, named.tracks, strict=True):
        votes[new.person][old.person] += len(track.times_s)
    settled = {person.id: person.id for person in known.people}
    # A programme has one character of each name. Whoever had it before, and is not here, is this person.
    here = votes.keys() & settled.keys()
    absent = {name: number for number, name in gallery.names().items() if number not in here}
    for label in named.tracks:
        if label.person not in settled and label.name in absent:
            settled[label.person] = absent.pop(label.name)
    numbers = keep_numbers(votes, settled, gallery.new_person, barred=gallery.identities.people)
    labels = [replace(label, person=numbers[label.person]) for label in named.tracks]
    owners = absent | {label.name: label.person for label in labels if label.name}
    for old, label in zip(told, labels, strict=True):
        if (
            not label.accepted
            and old.name
            and label.guess == old.name
            and label.confidence >= _HELD_CONFIDENCE
        ):
            label.accepted, label.person = True, owners.setdefault(old.name, label.person)
    labels = [rulings.label(label, pin) for label, pin in zip(labels, pins, strict=True)]
    _give_way(window.tracks, labels, told, pins, gallery)
    # A face and its voice. A stranger who is only heard has no number here, and is not kept.
    shown: defaultdict[int, list[Prototype]] = defaultdict(list)
    for person in (person for person in after.people if person.id in numbers):
        shown[numbers[person.id]] += [
            p for source, p in person.prototypes.items() if video_of(source) == _WINDOW
        ]
    prototypes = {
        number: _without(combined(parts), rulings.refused(number))
        for number, parts in shown.items()
        if any(part.descriptors for part in parts)
    }
    scales = pooled_scales(each for source, each in after.scales.items() if video_of(source) == _WINDOW)
    return WindowNames(labels, prototypes, scales, named.speakers)


def _give_way(
    tracks: Sequence[Track],
    labels: list[TrackLabel],
    told: Sequence[TrackLabel],
    pins: Sequence[OnAirDecision | None],
    gallery: LiveGallery,
) -> None:
    """Whoever shares the screen with a face that an operator has named is someone else."""
    for pinned in (index for index, pin in enumerate(pins) if pin and pin.kind == "name"):
        (start_s, end_s), said = tracks[pinned].times_s[[0, -1]], labels[pinned]
        for index, (track, label) in enumerate(zip(tracks, labels, strict=True)):
            is_them = label.person == said.person or (label.name is not None and label.name == said.name)
            if is_them and not pins[index] and track.times_s[0] < end_s and start_s < track.times_s[-1]:
                person = told[index].person
                labels[index] = TrackLabel(person=gallery.new_person() if person == said.person else person)


def _without(prototype: Prototype, names: Collection[str]) -> Prototype:
    evidence = {
        term: {n: r for n, r in each.items() if n not in names} for term, each in prototype.evidence.items()
    }
    return replace(prototype, evidence=evidence) if names else prototype


def answer(
    question: TrackQuestion, track: Track, person: int, on_air: Mapping[int, str], gallery: LiveGallery
) -> TrackAnswer:
    """Whom a track is to be learnt as, which is now taken for `person`. `on_air` has the windows' names.

    A stranger keeps their number, and takes the name with all their faces. Someone who has another name
    keeps that, and only this face parts from them, unless the question is about the whole person.
    """
    names, rulings = gallery.names() | dict(on_air), gallery.rulings
    if (pin := rulings.pin(question.source, question.track)) and pin.stranger:
        names.pop(person := pin.stranger, None)  # This word takes the place of that one.
    in_use = {folded(name): name for name in names.values()}
    name = in_use.get(folded(question.name)) or rulings.spelt(question.name)
    if (
        question.whole
        and question.kind == "name"
        and names.get(person, name) != name
        and gallery.is_given(person)
    ):
        refusal = f"A user gave the name {names[person]}: undo that, or use `onscreen gallery rename`."
        return TrackAnswer(number=question.number, refusal=refusal)
    is_stranger = (question.whole or person not in names) and person not in rulings.forgotten
    own = person if is_stranger else None
    if question.kind == "name":
        owners = sorted(
            (n for n in names if names[n] == name), key=lambda n: (n != person, n != question.owner)
        )
        own = next(iter(owners), question.owner) or own
    own = own or gallery.new_person()
    stranger = person if question.kind == "name" and is_stranger else 0
    said = {"source": question.source, "track": question.track, "person": own, "stranger": stranger}
    alone = gallery.namer.name([Programme(_WINDOW, [track], Dialogue())], Gallery()).gallery.people
    prototypes = [each for found in alone for each in found.prototypes.values() if each.descriptors]
    best = max((face for face in track.faces if face.thumbnail), key=lambda face: face.quality, default=None)
    return TrackAnswer(
        number=question.number,
        decision=OnAirDecision(kind=question.kind, name=name, **said),
        prototype=prototypes[0] if prototypes else None,
        thumbnail=best.thumbnail if best else b"",
        quality=best.quality if best else -1.0,
        next_person=gallery.next_person,
    )
