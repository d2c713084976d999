"""Which faces to ask an editor about: first those whose answer should fix the most screen time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import NOT_A_FACE, Corrections, Labels, TrackLabel
from .corrections import said_of_tracks
from .propagation import Who

FACES_SHOWN = 12  # As many as can be checked at a glance,
_WITH_MAYBES = 24  # and with those that are only to be looked through.
_PLAUSIBLE = 0.35  # A name this likely is proposed,
_POSSIBLE = 0.01  # and one this likely is worth a look.
HAS_A_NAME = 0.6  # The chance that someone whom nothing names has a name all the same,
_WALK_ON_S = 30.0  # which is half that for someone who is seen this long.
_EVEN_RESEMBLANCE, _RESEMBLANCE_SCALE = 0.2, 0.07
_RESEMBLANCE_SHARE = 0.3  # Of a name's chance. The rest is what the namer thinks.
_UNSEEN_ERRORS = 0.003  # The share of sure names that are wrong.
_BIT_PART_LINES = 1.0  # A name that rests on so few lines is as likely a stand-in, such as "Man".
_BIT_PART_SHARE = 0.005  # The same, in a short clip.
_SETTLED_BELOW = 0.05


@dataclass(frozen=True)
class Question:
    """Who are these? One track stands for each sub-cluster, the weightiest first."""

    tracks: list[int]
    suggestion: str | None
    gain_s: float  # The screen time that an answer is expected to put right.
    covered_s: float  # All that it speaks for.
    maybe: list[int] = field(
        default_factory=list
    )  # Others who could be the `suggestion`, but are less likely.


class _Face(NamedTuple):
    gain_s: float
    seconds: float
    track: int
    is_proposed: bool = True


def find_questions(
    tracks: Sequence[Track],
    dialogue: Dialogue,
    labels: Labels,
    subcluster_of: Array,
    corrections: Corrections,
    resemblances: Mapping[str, Array],
    passed_over: Collection[int] = (),
) -> list[Question]:
    """`resemblances` is from the corrector. Tracks that are `passed_over` count as answered."""
    said = said_of_tracks(corrections, len(tracks))
    # What was answered for one track of a sub-cluster has reached the rest, unless they turned out to differ.
    keys = [
        (subcluster, label.person, label.name)
        for subcluster, label in zip(subcluster_of.tolist(), labels.tracks, strict=True)
    ]
    answered = {
        key for key, word in zip(keys, said, strict=True) if isinstance(word.identity, str) or word.nameless
    }
    answered.update(keys[track] for track in passed_over)
    subclusters = defaultdict(list)
    for track, key in zip(tracks, keys, strict=True):
        if key not in answered and key[1] != NOT_A_FACE:
            subclusters[key].append(track)

    lines = Counter(line.speaker for line in dialogue.lines)
    confirmed = set(corrections.names.values())
    seconds = [float(track.times_s[-1] - track.times_s[0]) + 0.04 for track in tracks]
    seen_s: dict[int, float] = defaultdict(float)
    for label, own_s in zip(labels.tracks, seconds, strict=True):
        seen_s[label.person] += own_s
    topics: dict[tuple[Who, bool], list[_Face]] = defaultdict(list)
    for members in subclusters.values():
        label, own_s = labels.tracks[members[0].id], sum(seconds[track.id] for track in members)
        track = max(members, key=lambda track: max((face.quality for face in track.faces), default=0)).id
        if label.name:
            doubt = _doubt(
                label, lines[label.name] if label.name not in confirmed else 0, len(dialogue.lines)
            )
            topics[label.name, doubt < _SETTLED_BELOW].append(_Face(doubt * own_s, own_s, track))
            continue
        refused = {name for member in members for name in said[member.id].refused}
        chances = _chances(label, {name: float(each[track]) for name, each in resemblances.items()}, refused)
        likeliest = max(chances, key=chances.__getitem__, default=None)
        for name, chance in chances.items():
            if chance >= _POSSIBLE:
                is_proposed = name == likeliest and chance >= _PLAUSIBLE
                topics[name, False].append(_Face(chance * own_s, own_s, track, is_proposed))
        has_a_name = HAS_A_NAME * seen_s[label.person] / (seen_s[label.person] + _WALK_ON_S)
        topics[label.person, False].append(
            _Face((1 - sum(chances.values())) * has_a_name * own_s, own_s, track)
        )

    questions = []
    for (topic, _), found in topics.items():
        found.sort(reverse=True)
        proposed = [face for face in found if face.is_proposed][:FACES_SHOWN] or found[:1]
        others = [
            face for face in found if face not in proposed and isinstance(topic, str) and not face.is_proposed
        ]
        others = others[: _WITH_MAYBES - len(proposed)]
        questions.append(
            Question(
                tracks=[face.track for face in proposed],
                suggestion=topic if isinstance(topic, str) else None,
                gain_s=float(sum(face.gain_s for face in proposed + others)),
                covered_s=sum(face.seconds for face in proposed),
                maybe=[face.track for face in others],
            )
        )
    return sorted(questions, key=lambda question: -question.gain_s)


def _chances(
    label: TrackLabel, resemblances: Mapping[str, float], refused: Collection[str]
) -> dict[str, float]:
    """That an unnamed face has each name."""
    odds = {
        name: float(np.exp((near - _EVEN_RESEMBLANCE) / _RESEMBLANCE_SCALE))
        for name, near in sorted(resemblances.items())
        if name not in refused
    }
    chances = {name: _RESEMBLANCE_SHARE * each / (1 + sum(odds.values())) for name, each in odds.items()}
    if label.guess and label.guess not in refused:
        chances[label.guess] = chances.get(label.guess, 0) + (1 - _RESEMBLANCE_SHARE) * label.confidence
    return chances


def _doubt(label: TrackLabel, lines: int, all_lines: int) -> float:
    """The probability that a name is wrong."""
    bit_part = 1 / (1 + (lines / min(_BIT_PART_LINES, all_lines * _BIT_PART_SHARE)) ** 1.5) if lines else 0
    return max(1 - label.confidence, _UNSEEN_ERRORS, bit_part)
