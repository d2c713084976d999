"""Who was seen and heard and for how long, also as a table for a terminal."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import NamedTuple

from ...protocol.records.dialogue import Dialogue, Line
from ...protocol.records.identities import NOT_A_FACE, Labels, TurnLabel
from ..terminal import counted, length, plain

_MOST_UNSEEN = 8


class Interval(NamedTuple):
    """From `start_s` up to, but not including, `end_s`."""

    start_s: float
    end_s: float


@dataclass(frozen=True)
class NamedTrack:
    """One face through consecutive frames. It ends when its last frame leaves the screen."""

    id: int
    shot: int
    start_s: float
    end_s: float
    person: int
    name: str | None
    confidence: float  # 0 when unnamed


@dataclass(frozen=True)
class Person:
    name: str | None
    person: int | None  # None for a speaker in the text of whom neither face nor voice is known.
    screen_time_s: float
    speaking_time_s: float
    confidence: float  # The mean over their tracks, weighted by length.
    tracks: list[NamedTrack] = field(repr=False)
    appearances: list[Interval] = field(repr=False)
    speech: list[Interval] = field(repr=False)
    lines: list[Line] = field(repr=False)  # All that they say,
    support: list[Line] = field(repr=False)  # and those that they are seen to say, on which the name rests.

    @property
    def title(self) -> str:
        return self.name or f"Person {self.person}"


class Company(NamedTuple):
    """Two people, and when both are on screen."""

    first: Person
    second: Person
    together_s: float
    appearances: list[Interval]


def gather_people(tracks: Sequence[NamedTrack], dialogue: Dialogue, labels: Labels) -> list[Person]:
    """Everyone seen or heard, by falling screen time. Tracks group by name, or else by `person`.

    Someone whom only some of their tracks name, as happens on air, is still listed once.
    """
    names = {track.person: track.name for track in tracks if track.name}
    owners = {track.id: track.name or names.get(track.person) or track.person for track in tracks}
    seen: dict[str | int, list[NamedTrack]] = defaultdict(list)
    for track in tracks:
        seen[owners[track.id]].append(track)

    heard: dict[str | int, list[tuple[Line, bool]]] = defaultdict(list)
    speakers = labels.line_speakers()
    for index, (line, speaking) in enumerate(zip(dialogue.lines, labels.line_tracks, strict=True)):
        face = None if speaking is None else owners.get(speaking)
        # Where neither the text nor a voice says who it is, the face that was seen to speak gets the line.
        who = (
            line.speaker
            or ((label := speakers.get(index)) and (label.name or names.get(label.person) or label.person))
            or face
        )
        if line.spoken and who is not None:
            heard[who].append((line, who == face))

    turns: dict[str | int, list[TurnLabel]] = defaultdict(list)
    for label in labels.speakers:
        if label.person != NOT_A_FACE:
            turns[label.name or names.get(label.person) or label.person].append(label)
    people = [
        _person(who, seen.get(who, []), heard.get(who, []), turns.get(who, []))
        for who in seen | heard | turns
    ]
    return sorted(people, key=lambda person: (-person.screen_time_s, -person.speaking_time_s))


def stretches(people: Sequence[Person]) -> list[tuple[Interval, list[int]]]:
    """Each stretch in which the same people, at least one, are on screen, with their places in `people`."""
    changes: dict[float, set[int]] = defaultdict(set)
    for index, person in enumerate(people):
        for interval in person.appearances:
            for time_s in interval:
                changes[round(time_s, 6)] ^= {index}
    found, shown = [], set()
    for start_s, end_s in pairwise(sorted(changes)):
        shown ^= changes[start_s]
        if shown:
            found.append((Interval(start_s, end_s), sorted(shown)))
    return found


def find_company(people: Sequence[Person]) -> list[Company]:
    """Who appears with whom, longest first."""
    shared = defaultdict(list)
    for interval, shown in stretches(people):
        for pair in combinations(shown, 2):
            shared[pair].append(interval)
    pairs = [
        Company(people[first], people[second], total_s(intervals), merged(intervals))
        for (first, second), intervals in shared.items()
    ]
    return sorted(pairs, key=lambda pair: -pair.together_s)


def total_s(intervals: Iterable[Interval]) -> float:
    return sum(end_s - start_s for start_s, end_s in intervals)


def merged(intervals: Iterable[Interval], gap_s: float = 1e-6) -> list[Interval]:
    """The union of the intervals, with gaps up to `gap_s` closed."""
    union: list[Interval] = []
    for start_s, end_s in sorted(intervals):
        if union and start_s <= union[-1].end_s + gap_s:
            union[-1] = Interval(union[-1].start_s, max(end_s, union[-1].end_s))
        elif end_s > start_s:
            union.append(Interval(start_s, end_s))
    return union


def _person(
    who: str | int, tracks: list[NamedTrack], lines: list[tuple[Line, bool]], turns: list[TurnLabel]
) -> Person:
    # A union, so that a mirror or a split screen does not count twice.
    appearances = merged(Interval(track.start_s, track.end_s) for track in tracks)
    wordless = (Interval(turn.start_s, turn.end_s) for turn in turns if turn.line is None)
    speech = merged([*(Interval(*line.spoken_s) for line, _ in lines), *wordless])
    longest = max(tracks or turns, key=lambda each: each.end_s - each.start_s, default=None)
    tracked_s = sum(track.end_s - track.start_s for track in tracks)
    trusted_s = sum(track.confidence * (track.end_s - track.start_s) for track in tracks)
    return Person(
        name=who if isinstance(who, str) else None,
        person=longest.person if longest else None,
        screen_time_s=total_s(appearances),
        speaking_time_s=total_s(speech),
        confidence=trusted_s / tracked_s if tracked_s else 0.0,
        tracks=tracks,
        appearances=appearances,
        speech=speech,
        lines=[line for line, _ in lines],
        support=[line for line, seen in lines if seen],
    )


def summarise(
    title: str, duration_s: float, shots: int, cast: list[Person], unnamed: list[Person], unseen: list[Person]
) -> str:
    tracks = sum(len(person.tracks) for person in cast + unnamed)
    lines = [
        f"{plain(title)}: {length(duration_s)}, {counted(shots, 'shot')}, {counted(tracks, 'face track')}"
    ]
    if cast:
        rows = [("Name", "On screen", "Share", "Speaking", "Tracks", "Confidence")]
        rows += [
            (
                plain(person.title),
                length(person.screen_time_s),
                f"{person.screen_time_s / duration_s:.0%}",
                length(person.speaking_time_s),
                str(len(person.tracks)),
                f"{person.confidence:.2f}",
            )
            for person in cast
        ]
        lines += _aligned(rows)
    else:
        lines.append("  Nobody was named." if unnamed else "  No faces were found.")
    if unnamed:
        shown_s = total_s(merged(interval for person in unnamed for interval in person.appearances))
        lines.append(
            f"  Unnamed: {counted(len(unnamed), 'person', 'people')}, on screen for {length(shown_s)}"
        )
    if unseen:
        names = ", ".join(plain(person.title) for person in unseen[:_MOST_UNSEEN])
        more = f" and {len(unseen) - _MOST_UNSEEN} more" if len(unseen) > _MOST_UNSEEN else ""
        lines.append(f"  Heard, but matched to no face: {names}{more}")
    return "\n".join(lines)


def _aligned(rows: list[tuple[str, str, str, str, str, str]]) -> list[str]:
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(["", name + " " * (widths[0] - _columns(name)), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    ]


def _columns(text: str) -> int:
    """Its width in a terminal, where East Asian letters take two columns and accents none."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
