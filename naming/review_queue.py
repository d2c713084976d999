"""Which faces to ask an editor about: first those whose answer should fix the most screen time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import NOT_A_FACE, Corrections, Labels, TrackLabel
from .corrections import said_of_tracks
from .propagation import Who

FACES_SHOWN = 12  # As many as can be checked at a glance.
_PLAUSIBLE = 0.15  # A guess this likely is worth proposing.
_HAS_A_NAME = 0.6  # The chance that someone whom nothing names has a name all the same.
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


def find_questions(
    tracks: Sequence[Track],
    dialogue: Dialogue,
    labels: Labels,
    subcluster_of: Array,
    corrections: Corrections,
) -> list[Question]:
    said = said_of_tracks(corrections, len(tracks))
    # What was answered for one track of a sub-cluster has reached the rest, unless they turned out to differ.
    keys = [
        (subcluster, label.person, label.name)
        for subcluster, label in zip(subcluster_of.tolist(), labels.tracks, strict=True)
    ]
    answered = {
        key for key, word in zip(keys, said, strict=True) if isinstance(word.identity, str) or word.nameless
    }
    subclusters = defaultdict(list)
    for track, key in zip(tracks, keys, strict=True):
        if key not in answered and key[1] != NOT_A_FACE:
            subclusters[key].append(track)

    lines = Counter(line.speaker for line in dialogue.lines)
    confirmed = set(corrections.names.values())
    topics: dict[tuple[Who, bool], list[tuple[float, float, int]]] = defaultdict(list)
    for members in subclusters.values():
        label = labels.tracks[members[0].id]
        doubt = _doubt(label, lines[label.name] if label.name not in confirmed else 0, len(dialogue.lines))
        seconds = sum(float(track.times_s[-1] - track.times_s[0]) + 0.04 for track in members)
        clearest = max(members, key=lambda track: max((face.quality for face in track.faces), default=0))
        topic = label.guess if label.guess and label.confidence >= _PLAUSIBLE else label.person
        topics[topic, doubt < _SETTLED_BELOW].append((doubt * seconds, seconds, clearest.id))

    questions = []
    for (topic, _), found in topics.items():
        gains_s, seconds, shown = zip(*sorted(found, reverse=True)[:FACES_SHOWN], strict=True)
        questions.append(
            Question(list(shown), topic if isinstance(topic, str) else None, sum(gains_s), sum(seconds))
        )
    return sorted(questions, key=lambda question: -question.gain_s)


def _doubt(label: TrackLabel, lines: int, all_lines: int) -> float:
    """The probability that the label is wrong, where leaving a character unnamed is wrong too."""
    if not label.name:
        return label.confidence + (1 - label.confidence) * _HAS_A_NAME
    bit_part = 1 / (1 + (lines / min(_BIT_PART_LINES, all_lines * _BIT_PART_SHARE)) ** 1.5) if lines else 0
    return max(1 - label.confidence, _UNSEEN_ERRORS, bit_part)
