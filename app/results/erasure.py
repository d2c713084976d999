"""Takes the people who are forgotten out of one result."""

from collections.abc import Callable, Collection, Container, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ...protocol.evidence import MOUTH, VOICE
from ...protocol.lower_thirds import LOWER_THIRD_FRAME
from ...protocol.records.analysis import Analysis, Observation
from ...protocol.records.decisions import Decision, Ledger
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import AnyLabel, Labels, TrackLabel
from ...store.results import Names
from .corrections import Resolver

T = TypeVar("T")


def erased(
    analysis: Analysis, names: Names, decisions: Sequence[Decision]
) -> tuple[Analysis, Names, dict[int, int]]:
    """Also gives the tracks that were theirs, each with its person. What holds nothing of them is not copied.

    Their boxes stay, as someone with no name.
    """
    ledger = Ledger(decisions)
    if not ledger.forgettings:
        return analysis, names, {}
    automatic, shown = names.labels, (names.corrected or names).labels
    everyone = (*automatic.tracks, *automatic.speakers)
    barred = {name for name in {label.guess for label in everyone} if name and ledger.is_forgotten(name)}
    people = {person for person in {*automatic.people, *shown.people} if ledger.heir(person) is None}
    people |= {label.person for label in everyone if label.name in barred}
    tracks = Resolver(analysis).erased(decisions)
    tracks |= {track: label.person for track, label in enumerate(shown.tracks) if label.person in people}

    def unlabelled(labels: Labels) -> Labels:
        def one(label: AnyLabel) -> AnyLabel:
            is_theirs = label.person in people or label.guess in barred
            if is_theirs:
                return replace(label, guess=None, confidence=0.0, accepted=False, reasons={}, role="")
            return replace(label, role=ledger.redacted(label.role)) if label.role else label

        faces = [
            TrackLabel(person=tracks[track] or label.person) if track in tracks else one(label)
            for track, label in enumerate(labels.tracks)
        ]
        weights = {name: own for name, own in labels.kernel_weights.items() if not ledger.is_forgotten(name)}
        return replace(labels, tracks=faces, speakers=list(map(one, labels.speakers)), kernel_weights=weights)

    speakers = {line.speaker for line in names.dialogue.lines}
    speakers = {name for name in speakers if name and ledger.is_forgotten(name)}
    speech_s = [line.spoken_s for line in names.dialogue.lines if line.speaker in speakers]
    speech_s += [(label.start_s, label.end_s) for label in shown.speakers if label.person in people]
    cleaned = replace(
        names,
        dialogue=_unspoken(names.dialogue, ledger),
        labels=unlabelled(automatic),
        adopted=names.adopted and unlabelled(names.adopted),
    )
    # What was corrected is derived again, and its numbers are kept for that.
    is_changed = (cleaned.dialogue, cleaned.labels, cleaned.adopted) != (
        names.dialogue,
        automatic,
        names.adopted,
    )
    if names.corrected and is_changed:
        cleaned.corrected = replace(names.corrected, steps=[-1])
    others = {label.name for label in cleaned.labels.tracks if label.name}
    return faceless(analysis, tracks, ledger, speech_s, others), cleaned if is_changed else names, tracks


def faceless(
    analysis: Analysis,
    tracks: Collection[int],
    ledger: Ledger,
    speech_s: Sequence[tuple[float, float]] = (),
    others: Container[str] = (),
) -> Analysis:
    """Without these tracks' thumbnails and descriptors, the voice of that speech, or a forgotten name.

    `others` are the names of other people, which stay whole.
    """

    seen_s = [analysis.tracks[track].times_s[[0, -1]].tolist() for track in tracks]
    # The frame of a lower third shows everyone who was in view.
    times_s = {VOICE: speech_s, LOWER_THIRD_FRAME: seen_s}

    def redact(text: str) -> str:
        return text if text in others else ledger.redacted(text)

    def is_theirs(seen: Observation) -> bool:
        during = times_s.get(seen.kind, ())
        return (
            (seen.track in tracks and seen.kind != MOUTH)
            or bool(seen.name and (ledger.is_forgotten(seen.name) or redact(seen.name) != seen.name))
            or any(start_s <= seen.end_s and seen.start_s <= end_s for start_s, end_s in during)
        )

    observations = [_redacted(each, redact) for each in analysis.observations if not is_theirs(each)]
    notes = _redacted(analysis.notes, ledger.redacted)
    is_same = len(observations) == len(analysis.observations) and notes is analysis.notes
    is_same = is_same and all(
        new is old for new, old in zip(observations, analysis.observations, strict=True)
    )
    if is_same and not any(analysis.tracks[track].faces for track in tracks):
        return analysis
    kept = [replace(track, faces=[]) if track.id in tracks else track for track in analysis.tracks]
    return replace(analysis, tracks=kept, observations=observations, notes=notes)


def _unspoken(dialogue: Dialogue, ledger: Ledger) -> Dialogue:
    """Other speakers keep their names, even one such as "Ann Lee" when "Ann" is forgotten."""
    speakers = {line.speaker for line in dialogue.lines}.union(*dialogue.scene_casts)
    kept = {name for name in speakers if name and not ledger.is_forgotten(name)}
    lines = [
        line if line.speaker in kept or not line.speaker else replace(line, speaker=None, confidence=0.0)
        for line in dialogue.lines
    ]
    lines = [
        replace(
            line, mentions=tuple(each for each in line.mentions if ledger.redacted(each.name) == each.name)
        )
        for line in lines
    ]
    casts = [[name for name in cast if name in kept] for cast in dialogue.scene_casts]
    dialogue = replace(dialogue, lines=lines, scene_casts=casts)
    return _redacted(dialogue, lambda text: text if text in kept else ledger.redacted(text))


def _redacted(value: T, redact: Callable[[str], str]) -> T:
    """Every string in a record, so that no new field can keep a name. What is unchanged is not copied."""
    new: Any = value
    if isinstance(value, str):
        new = text if (text := redact(value)) != value else value
    elif isinstance(value, list | tuple):
        parts = [_redacted(each, redact) for each in value]
        new = value if all(a is b for a, b in zip(parts, value, strict=True)) else type(value)(parts)
    elif isinstance(value, dict):
        old = list(value.items())
        new = value if (items := _redacted(old, redact)) is old else dict(items)
    elif isinstance(value, Struct):
        old = [getattr(value, name) for name in value.__struct_fields__]
        if (parts := _redacted(old, redact)) is not old:
            new = replace(value, **dict(zip(value.__struct_fields__, parts, strict=True)))
    return new
