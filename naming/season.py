"""Names the videos of a season a few at a time, against a gallery, and keeps people's numbers steady.

Only one group of videos is in memory at once. The rest of the season is present as the gallery, to which
each group adds.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.identities import NOT_A_FACE, Gallery, Labels, Programme, TrackLabel
from .identities import keep_numbers, video_of
from .namer import Namer

T = TypeVar("T")

GROUP_TRACKS = 4000  # About two episodes, or 150 MB.
_GROUP_VIDEOS = 50  # Each is compared with the people of all the others.
_SAMPLED_FACES = 256


class NamedGroup(NamedTuple):
    labels: list[Labels]
    gallery: Gallery
    numbers: dict[int, int]  # For those of the labels' people who are known, or had a number before.


def groups(videos: Sequence[T], track_count: Callable[[T], int]) -> Iterator[list[T]]:
    group: list[T] = []
    for video in videos:
        if group and (len(group) >= _GROUP_VIDEOS or sum(map(track_count, (*group, video))) > GROUP_TRACKS):
            yield group
            group = []
        group.append(video)
    if group:
        yield group


def sample_faces(programmes: Sequence[Programme]) -> Array:
    """The embeddings of the longest tracks, by which to shortlist the people to compare them with."""
    tracks = sorted((t for each in programmes for t in each.tracks), key=lambda track: -len(track.times_s))
    found = ([f.descriptors["embedding"] for f in t.faces if "embedding" in f.descriptors] for t in tracks)
    means = [np.mean(each, axis=0, dtype=np.float32) for each in found if each]
    return np.array(means[:: max(len(means) // _SAMPLED_FACES, 1)], np.float32)


def without_videos(gallery: Gallery, keys: Collection[str], spared: Container[int] = ()) -> Gallery:
    """As if these videos had never been seen. The `spared` keep their faces if they have no others."""
    people = []
    for person in gallery.people:
        kept = {source: each for source, each in person.prototypes.items() if video_of(source) not in keys}
        if kept or person.id in spared:
            people.append(replace(person, prototypes=kept or person.prototypes))
    scales = {source: each for source, each in gallery.scales.items() if video_of(source) not in keys}
    return Gallery(people=people, scales=scales)


def has_heard(gallery: Gallery, key: str) -> bool:
    """Whether it has evidence of names from this video."""
    prototypes = (each for person in gallery.people for each in person.prototypes.items())
    return any(video_of(source) == key and any(each.evidence.values()) for source, each in prototypes)


def name_group(
    programmes: Sequence[Programme],
    earlier: Sequence[Labels | None],
    gallery: Gallery,
    namer: Namer,
    method: str,
    barred: Callable[[int], bool],
) -> NamedGroup:
    """`earlier` is how each was labelled before. A number that is `barred` is someone else's by now."""
    named = namer.name(programmes, gallery, method)
    known = {person.id: person.id for person in gallery.people}
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for labels, old in zip(named.labels, earlier, strict=True):
        for person, each in votes_of(labels, old).items():
            votes[person].update({number: weight for number, weight in each.items() if not barred(number)})
    numbers = keep_numbers(votes, known, lambda: NOT_A_FACE)
    return NamedGroup(named.labels, named.gallery, {own: number for own, number in numbers.items() if number})


def votes_of(labels: Labels, other: Labels | None) -> dict[int, Counter[int]]:
    """For each person, the numbers that their tracks and lines have in another labelling of the video."""
    votes: dict[int, Counter[int]] = {person: Counter() for person in labels.people}
    if other and len(other.tracks) == len(labels.tracks):
        lines = other.line_speakers()
        heard = [(label, lines[line]) for line, label in labels.line_speakers().items() if line in lines]
        for weight, pairs in ((1000, zip(labels.tracks, other.tracks, strict=True)), (1, heard)):
            for mine, theirs in pairs:
                if NOT_A_FACE not in (mine.person, theirs.person):
                    votes[mine.person][theirs.person] += weight
    return votes


def names_of(labels: Labels) -> dict[int, str]:
    """Each person's name, or the one that most of their labels have."""
    counts = Counter((label.person, label.name) for label in (*labels.tracks, *labels.speakers) if label.name)
    return {person: name or "" for (person, name), _ in reversed(counts.most_common())}


def one_name_each(labels: Labels) -> Labels:
    """0.1 could leave a doubtful track unnamed under a named person's number. It is someone else here."""
    names, spare = names_of(labels), count(max(labels.people, default=0) + 1)
    numbers: dict[tuple[int, str | None], int] = defaultdict(spare.__next__)
    tracks = [
        label
        if label.name == names.get(label.person)
        else replace(label, person=numbers[label.person, label.name])
        for label in labels.tracks
    ]
    return replace(labels, tracks=tracks)


def claims_of(gallery: Gallery, key: str, names: Mapping[int, str]) -> dict[tuple[int, str], str]:
    """By person and source, the names that this video's own evidence bears out.

    A name that came from elsewhere is left out, or it would outlive the evidence for it.
    """
    return {
        (person.id, source): name
        for person in gallery.people
        if (name := names.get(person.id))
        for source, prototype in person.prototypes.items()
        if video_of(source) == key and prototype.total_evidence({}).get(name, 0) > 0
    }


def overlaid(
    kept: Labels, fresh: Labels, heard: Container[str | None], new_number: Callable[[], int]
) -> tuple[Labels, Labels]:
    """Labels that were made elsewhere, with the numbers of a fresh naming and the names that are news.

    A name that the video's text offers is no news: whatever made `kept` has heard it too. It also gives what
    is still to be kept, which is all but the names that now come from the gallery.
    """
    numbers, own, now = keep_numbers(votes_of(kept, fresh), {}, new_number), names_of(kept), names_of(fresh)
    news = {
        p: name
        for p, n in numbers.items()
        if (name := now.get(n)) and name not in heard and own.get(p) not in heard
    }
    taken = {name for person, name in own.items() if person not in news}
    best = {label.person: label for label in fresh.tracks if label.name}
    tracks, left = [], []
    for old, new in zip(kept.tracks, fresh.tracks, strict=True):
        number = numbers.get(old.person, NOT_A_FACE)
        is_news = old.person in news and news[old.person] not in taken and number in best
        tracks.append(
            (new if new.person == number else best[number]) if is_news else replace(old, person=number)
        )
        left.append(TrackLabel(person=old.person) if is_news else old)
    return replace(kept.renumbered(numbers), tracks=tracks), replace(kept, tracks=left)
