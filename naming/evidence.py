"""What the lines say about each track's name.

A line says that at most one face in view is its speaker. Lips say which, and only softly, since reaction
shots and voice-overs are common. As a log-likelihood ratio, it adds up over a person's tracks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..protocol.analysis import Track
from ..protocol.dialogue import Dialogue, Line
from ..protocol.wire import Array

_OFF_SCREEN_ODDS = 0.35  # Against a face in view whose lips say nothing either way.
_VOICE_OVER_ODDS = 20.0
_SURE_AFTER_S = 1.0  # Lips seen for less than this count for less.
_TURNED = 0.6  # Odds that a face in full profile is the speaker, against one that faces the camera.
_MISHAP = 0.15  # A wrong speaker, a mistimed cue or hidden lips.
_SCENE_S = 30.0
_SPEAKS = 0.2  # Enough to overrule a mark that the line is heard from elsewhere.

# How likely someone is to be in view: 1 during their line, fading over this time,
_NEAR_S = 16.0
_LISTED = 0.3  # plus this in a scene where the script has them speak,
_SILENT = 0.06  # plus this anywhere.
_PRESENCE = 0.6  # Its weight beside the lips.
_BIT_PART_LINES = 4


@dataclass(frozen=True)
class Sightings:
    """A row for each track that is in view during each line."""

    line: Array
    track: Array
    weight: Array  # How much of the line it is in view for, 0 to 1.
    speaks: Array  # The probability, from the picture and sound alone, that it is the one speaking.


def find_sightings(tracks: Sequence[Track], lines: Sequence[Line]) -> Sightings:
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks]).reshape(-1, 2).T
    rows: list[Array] = [np.empty((0, 4))]
    for number, line in enumerate(lines):
        start_s, end_s = line.spoken_s
        in_view = np.flatnonzero((starts_s < end_s) & (ends_s > start_s))
        if not line.spoken or end_s <= start_s or len(in_view) == 0:
            continue
        lows_s, highs_s = np.maximum(starts_s[in_view], start_s), np.minimum(ends_s[in_view], end_s)
        seen_s = highs_s - lows_s
        shown = [tracks[index] for index in in_view.tolist()]
        lips = np.array([_mean_speaking(track, start_s, end_s) for track in shown])
        odds = np.exp(lips * np.sqrt(np.minimum(1, seen_s / _SURE_AFTER_S)))
        odds *= _prominence(shown, lows_s, highs_s)
        # Faces compete only for the time that they share.
        shared_s = (np.minimum.outer(highs_s, highs_s) - np.maximum.outer(lows_s, lows_s)).clip(0)
        rivals = shared_s @ odds / np.maximum(seen_s, 1e-6)
        speaks = odds / (
            np.maximum(rivals, odds) + (_VOICE_OVER_ODDS if line.off_screen else _OFF_SCREEN_ODDS)
        )
        rows.append(
            np.column_stack([np.full(len(in_view), number), in_view, seen_s / (end_s - start_s), speaks])
        )
    line_numbers, track_numbers, weight, speaks = np.concatenate(rows).T
    return Sightings(line_numbers.astype(int), track_numbers.astype(int), weight, speaks)


def name_evidence(
    sightings: Sightings, lines: Sequence[Line], names: Sequence[str], track_count: int
) -> Array:
    """(tracks, names) log-likelihood of each name, over that of someone with no lines."""
    columns = {name: column for column, name in enumerate(names)}
    speakers = np.array([columns.get(line.speaker or "", -1) for line in lines], int)
    trust = np.array([line.confidence * (not line.off_screen) for line in lines])
    # A face that speaks is only as telling as its line's speaker is rare, here in this scene.
    chance = _local_shares(lines, speakers)[sightings.line]
    speaks = sightings.speaks
    ratio = np.log((speaks / chance + _MISHAP) / (1 - speaks + _MISHAP))
    evidence = np.zeros((track_count, len(names) + 1))
    np.add.at(
        evidence,
        (sightings.track, speakers[sightings.line]),
        ratio * sightings.weight * trust[sightings.line],
    )
    return evidence[:, :-1]


def speaking_tracks(
    sightings: Sightings, lines: Sequence[Line], names: Sequence[str | None]
) -> list[int | None]:
    """For each line, the track that is seen to speak it, given each track's name."""
    tracks: list[int | None] = [None] * len(lines)
    for row in np.argsort(sightings.weight * sightings.speaks, kind="stable").tolist():
        line, track = int(sightings.line[row]), int(sightings.track[row])
        heard = lines[line].speaker and not (lines[line].off_screen and sightings.speaks[row] < _SPEAKS)
        if heard and names[track] == lines[line].speaker:
            tracks[line] = track
    return tracks


def _mean_speaking(track: Track, start_s: float, end_s: float) -> float:
    first, stop = track.times_s.searchsorted((start_s, end_s))
    return float(track.speaking[first:stop].sum() / max(stop - first, 1))


def _prominence(tracks: Sequence[Track], lows_s: Array, highs_s: Array) -> Array:
    """The camera favours the speaker: a small face in the background, or one turned away, seldom is."""
    middles = [
        min(int(track.times_s.searchsorted(time_s)), len(track.times_s) - 1)
        for track, time_s in zip(tracks, (lows_s + highs_s) / 2, strict=True)
    ]
    heights = np.array([track.boxes[at, 3] for track, at in zip(tracks, middles, strict=True)])
    turns = np.array([abs(track.yaw_deg[at]) for track, at in zip(tracks, middles, strict=True)])
    salience = heights * np.interp(turns, (45, 80), (1, _TURNED))
    together = np.minimum.outer(highs_s, highs_s) >= np.maximum.outer(lows_s, lows_s)
    return salience / (together * salience).max(axis=1)


def _local_shares(lines: Sequence[Line], speakers: Array) -> Array:
    """For each line, the share of the lines round it that have the same speaker."""
    times_s = np.array([line.start_s for line in lines])
    shares = np.ones(len(lines))
    everyone_s = np.sort(times_s[speakers >= 0])
    for speaker in np.unique(speakers[speakers >= 0]):
        own_s = times_s[speakers == speaker]
        own, everyone = (
            pool.searchsorted(own_s + _SCENE_S) - pool.searchsorted(own_s - _SCENE_S)
            for pool in (np.sort(own_s), everyone_s)
        )
        shares[speakers == speaker] = (own + 1) / (everyone + 3)
    return shares


def presence_evidence(
    starts_s: Array, ends_s: Array, owners: Array, dialogue: Dialogue, names: Sequence[str]
) -> Array:
    """(owners, names) log-likelihood ratios: whoever is seen in a scene probably speaks in it, at some point.

    `owners` says whose each track is. An owner counts once for each scene's length that it is seen in.
    """
    lines = [line for line in dialogue.lines if line.speaker and not line.off_screen]
    evidence = np.zeros((owners.max() + 1, len(names)))
    if not lines:
        return evidence
    line_starts_s, line_ends_s = np.array([(line.start_s, line.end_s) for line in lines], np.float32).T
    gaps_s = np.maximum(line_starts_s - ends_s[:, None], starts_s[:, None] - line_ends_s).clip(0)
    speakers = np.array([line.speaker for line in lines])
    heard = np.exp(
        -np.array([gaps_s[:, speakers == name].min(axis=1, initial=1e4) for name in names]).T / _NEAR_S
    )
    casts = [dialogue.scene_casts[line.scene] if line.scene is not None else () for line in lines]
    listed = np.array([[name in cast for name in names] for cast in casts])[gaps_s.argmin(axis=1)]
    present = heard + _LISTED * listed + _SILENT
    ratios = np.log(present / present.mean(axis=0))
    # A bit part is seen in one scene only, but so is every extra there.
    part = np.minimum(1, np.array([(speakers == name).sum() for name in names]) / _BIT_PART_LINES)
    ratios = np.minimum(ratios, ratios * part)
    scenes = (starts_s // _SCENE_S).astype(int) * len(evidence) + owners
    _, scene_of, repeats = np.unique(scenes, return_inverse=True, return_counts=True)
    np.add.at(evidence, owners, _PRESENCE * ratios / repeats[scene_of, None])
    return evidence
