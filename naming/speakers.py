"""Gives every line its speaker, once the faces are named. Without text, each piece of speech is a line.

The candidates are the people who are seen, the text's speakers and the gallery's voices. `turns.py` chooses
among them. The gallery then learns each speaker's voice, and gains the people who are only heard.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ..dialogue.cast import is_role
from ..dialogue.words import words
from ..protocol.evidence import VOICE
from ..protocol.records import Array
from ..protocol.records.dialogue import Dialogue, Line
from ..protocol.records.identities import NOT_A_FACE, Programme, TrackLabel, TurnLabel, combined
from .association import Associations, associate
from .hints import spoken_names, weigh_mentions
from .identities import Identities, likeliest_name
from .parameters import Parameters
from .turns import TurnEvidence
from .voices import Voices, known_voices, voice_pieces, voices_of, wordless_lines

_SURE = 0.7  # From here a line is given its speaker's name, and teaches their voice.
_NAMED = 0.5  # The least confidence of a name that has been given.
_SURELY_CALLED = 0.9  # For someone unseen to be given a name that is spoken.
_PAUSE_S = 1.0  # The longest that counts as speaking time.
_ONE_WORD = 0.75  # A "No." is too short for voice or lips, which may both be those of the line beside it.
_HEARD_AGAIN = 3.0  # The log-odds at some line, for a voice in the gallery to be a candidate.
_PER_LINE = 2.0  # The evidence that a line in the text gives for the name of someone unseen.


@dataclass
class _Candidate:
    number: int | None = None  # None until someone new is given one.
    name: str | None = None
    confidence: float = 0.0  # In the name.


def voices_source(key: str) -> str:
    """Under which the gallery keeps the voices of a programme."""
    return f"{key}#voices"


def find_speakers(
    programme: Programme,
    associations: Associations,
    tracks: Sequence[TrackLabel],
    people: Identities,
    parameters: Parameters,
) -> list[TurnLabel]:
    """`tracks` have the numbers of `people`, who gain this programme's voices."""
    source, pieces, lines = voices_source(programme.key), voice_pieces(programme), programme.dialogue.lines
    if wordless := not any(line.spoken for line in lines):
        lines = wordless_lines(pieces)
        associations = associate(replace(programme, dialogue=Dialogue(lines=lines)), parameters)
    if not (rows := [row for row, line in enumerate(lines) if line.spoken]):
        return []
    candidates, shown = _seen(associations, tracks, len(lines))
    lines = [lines[row] for row in rows]
    voices = voices_of(lines, pieces)
    known = _add_unseen(candidates, people, lines, voices, parameters)
    speaks, in_view = np.pad(shown[:, rows], ((0, 0), (0, 0), (0, len(candidates) - shown.shape[2])))
    columns = {each.name: column for column, each in enumerate(candidates) if each.name}
    given = np.array([columns.get(line.speaker or "", -1) for line in lines])
    if not (candidates or voices.worths.any()):
        return []
    named = np.array([each.name is not None for each in candidates], bool)
    beliefs, trust, voices = TurnEvidence(lines, voices, known, speaks, in_view, named, given).solve()

    candidates += [_Candidate() for _ in trust[len(candidates) :]]
    best, sure = beliefs.argmax(axis=1), beliefs.max(axis=1)
    _name_the_heard(candidates, shown.shape[2], lines, beliefs)
    learnt = voices.pooled((beliefs * np.where(beliefs >= _SURE, 1, 0.05)).T)
    for column in dict.fromkeys(best[sure > 0].tolist()):
        each = candidates[column]
        if learnt.worths[column] > 0 and (trust[column] >= _SURE or each.number is None):
            prototype = learnt.prototype(column)
            if each.name and column >= shown.shape[2] and (count := int((given == column).sum())):
                prototype.evidence = {VOICE: {each.name: _PER_LINE * count}}
            each.number = people.add(each.number, source, prototype)

    # A face that has no name, and seems to speak, could be theirs.
    labels, seen = [], speaks @ ~named > 0.5
    for at in np.flatnonzero(sure).tolist():
        line, column = lines[at], int(best[at])
        each, belief = candidates[column], float(sure[at] * trust[column])
        if not line.speaker and len(words(line.text)) == 1:
            belief *= _ONE_WORD
        accepted = bool(line.speaker) or (belief >= _SURE and each.confidence >= _NAMED)
        labels.append(
            TurnLabel(
                # A named person's number would be as good as the name. The caller renumbers those below 0.
                person=(each.number or NOT_A_FACE) * (-1 if each.name and not accepted else 1),
                guess=each.name,
                confidence=line.confidence if line.speaker else round(belief * each.confidence, 4),
                accepted=accepted,
                sureness=round(belief, 4),
                start_s=line.spoken_s[0],
                end_s=line.spoken_s[1],
                line=None if wordless else rows[at],
                off_screen=line.off_screen
                or not (seen[at] or (column < in_view.shape[1] and in_view[at, column] > 0)),
            )
        )
    return _whole_turns(labels) if wordless else labels


def _whole_turns(pieces: list[TurnLabel]) -> list[TurnLabel]:
    """Joins a speaker's pieces of speech over their short pauses."""
    turns = pieces[:1]
    for piece in pieces[1:]:
        last = turns[-1]
        if (last.person, last.name) == (piece.person, piece.name) and piece.start_s < last.end_s + _PAUSE_S:
            last.end_s, last.off_screen = piece.end_s, last.off_screen and piece.off_screen
        else:
            turns.append(piece)
    return turns


def with_speakers(lines: Sequence[Line], labels: Sequence[TurnLabel]) -> list[Line]:
    """A live caption that names nobody gets the name of whoever speaks at its middle, if that is sure."""
    found = []
    for line in lines:
        middle_s = sum(line.spoken_s) / 2
        label = next((each for each in labels if each.start_s <= middle_s < each.end_s), None)
        if label and label.name and not line.speaker:
            line = replace(line, speaker=label.name, confidence=label.confidence, off_screen=label.off_screen)
        found.append(line)
    return found


def follow_faces(
    people: Identities, key: str, before: Sequence[TrackLabel], after: Sequence[TrackLabel]
) -> None:
    """Moves a programme's voices in the gallery to whom an editor has given most of their faces."""
    source, became = voices_source(key), defaultdict(Counter)
    for old, new in zip(before, after, strict=True):
        became[old.person][new.person] += 1
    voices = defaultdict(list)
    for number, person in people.people.items():
        if source in person.prototypes:
            voices[max(became[number], key=became[number].__getitem__, default=number)].append(
                person.prototypes[source]
            )
    people.withdraw(source)
    for number in voices.keys() - {NOT_A_FACE}:
        people.add(number, source, combined(voices[number]))


def _name_the_heard(candidates: list[_Candidate], first: int, lines: Sequence[Line], beliefs: Array) -> None:
    """Offers the spoken names that no face has to those, from `first` on, who are only heard."""
    names = sorted(set(spoken_names(lines)) - {each.name for each in candidates})
    if not names or first == len(candidates):
        return
    spans_s = np.array([line.spoken_s for line in lines]).T
    evidence = weigh_mentions(lines, names, beliefs, spans_s, beliefs.argmax(axis=1))
    # Faces were offered these names already, but still compete for them.
    odds = np.exp(evidence.clip(max=30)) * np.minimum(beliefs.sum(axis=0) / 2, 1)[:, None] / len(names)
    shares = odds / (1 + odds.sum(axis=0) + odds.sum(axis=1, keepdims=True) - odds)
    for each, row in zip(candidates[first:], shares[first:], strict=True):
        if each.name is None and row.max() >= _SURELY_CALLED:
            each.name, each.confidence = names[int(row.argmax())], float(row.max())


def _seen(
    associations: Associations, tracks: Sequence[TrackLabel], line_count: int
) -> tuple[list[_Candidate], Array]:
    """Who has a name or moving lips, and (2, lines, those people) whether they speak, and are in view."""
    faces: defaultdict[str | int, list[int]] = defaultdict(list)
    for track, label in enumerate(tracks):
        if label.person != NOT_A_FACE:
            faces[label.name or label.person].append(track)
    speaks = associations.weight * associations.speaks
    most = np.zeros(len(tracks))
    np.maximum.at(most, associations.track, speaks)
    candidates, column_of = [], np.full(len(tracks), -1)
    for who, own in faces.items():
        if isinstance(who, str) or most[own].max() > 0.3:
            column_of[own] = len(candidates)
            number = Counter(tracks[track].person for track in own).most_common(1)[0][0]
            name = who if isinstance(who, str) else None
            candidates.append(_Candidate(number, name, max(tracks[t].confidence for t in own) * bool(name)))
    shown = np.zeros((2, line_count, len(candidates) + 1))
    for table, values in zip(shown, (speaks, associations.weight), strict=True):
        np.add.at(table, (associations.line, column_of[associations.track]), values)
    return candidates, shown[..., :-1].clip(0, 1)


def _add_unseen(
    candidates: list[_Candidate], people: Identities, lines: Sequence[Line], voices: Voices, p: Parameters
) -> Voices:
    """Adds the text's other speakers, and whom the gallery knows by ear. Returns everyone's known voice."""
    names = {each.name for each in candidates}
    said = dict.fromkeys(line.speaker for line in lines if line.speaker and line.speaker not in names)
    candidates += [_Candidate(name=name, confidence=1.0) for name in said]
    numbers = [
        n
        for n, each in people.people.items()
        if any(VOICE in part.descriptors for part in each.prototypes.values())
    ]
    known = known_voices(list(map(people.whole, numbers)), voices.sums.shape[1])
    heard = voices.against(known).max(axis=0) > _HEARD_AGAIN
    owners = []
    for index, number in enumerate(numbers):
        name = called = likeliest_name(whole := people.whole(number), p, p.has_name)
        # One line is too little to name a voice by, but the next text's speaker of that name is the same.
        if not (name or whole.seconds) and (once := likeliest_name(whole, p, 0)) in said:
            called = None if is_role(once) else once
        same = (
            k for k, one in enumerate(candidates) if one.number == number or (called and one.name == called)
        )
        column = next(same, None)
        if column is None and heard[index]:
            column = len(candidates)
            candidates.append(_Candidate(number, name, 0.99 * bool(name)))
        if column is not None:
            candidates[column].number = candidates[column].number or number
            owners.append((column, index))
    shares = np.zeros((len(candidates), len(numbers)))
    for column, index in owners:
        shares[column, index] = 1
    return known.pooled(shares)
