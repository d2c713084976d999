"""Whole episodes as "real tracks, stand-in faces": all is real but the faces, which are photos.

An episode is a folder with tracks.csv, frames.csv.gz, shots.videvents, subtitles.srt and script.txt.
"""

import csv
import gzip
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from rapidfuzz import fuzz
from stand_ins import StandIns

from onscreen.actors.feature_locator import FeatureLocator
from onscreen.actors.file_pipeline import STAGES_VERSION
from onscreen.dialogue.reading import read_dialogue
from onscreen.protocol.evidence import MOUTH
from onscreen.protocol.messages import Findings, RunInfo, Tracklet
from onscreen.protocol.records.analysis import (
    PROFILE_YAW_DEG,
    Analysis,
    DescribedFace,
    Observation,
    Sound,
    Track,
    VideoInfo,
)
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.store.record_file import read_record, write_record
from onscreen.vision.models.finding import Models

SIZE_PX = (1024, 576)
RUN_FRAMES = 50
# The authors' lip measure is on its own scale. These map it to ours; they were fitted on the tuning episodes.
_LIP_FLOOR, _LIP_EVEN, _LIP_WEIGHT = 0.001, 0.0076, 1.5


@dataclass
class Episode:
    title: str
    analysis: Analysis
    dialogue: Dialogue
    people: list[str]  # Each track's true person.
    names: dict[str, set[str]]  # What the script calls each of them. Empty for one who has no line.
    credited: set[str]  # Those whom the labels name, as against the unknown.


class Casting(NamedTuple):
    half: int  # Which half of the photographed people: 0 for tuning, 1 for reporting.
    split: bool  # Whether tracks that speak and tracks that are silent draw on different photos.
    draw: int = 0  # Another number gives other stand-ins.


class _Faces(Struct):
    tracks: list[list[DescribedFace]]


def episode_folders(root: Path) -> list[Path]:
    return sorted(path.parent for path in root.glob("*/frames.csv.gz"))


def read_episode(folder: Path) -> Episode:
    """Its tracks have no faces yet."""
    with (folder / "tracks.csv").open() as file:
        labels = {row["track"]: row for row in csv.DictReader(file)}
    frames = defaultdict(list)
    with gzip.open(folder / "frames.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            frames[row["track"]].append(
                [float(row[k] or "nan") for k in ("t_s", "x", "y", "w", "h", "pan", "lip_diff")]
            )
    cuts = re.findall(r"^\d+ ([\d.]+) ", (folder / "shots.videvents").read_text(), re.MULTILINE)
    shot_starts_s = np.array([0, *map(float, cuts)])
    tracks, mouths, people, credited = [], [], [], set()
    for key, rows in sorted(frames.items(), key=lambda item: item[1][0]):
        table = np.array(rows)
        lips = ((np.abs(table[:, 6]) + _LIP_FLOOR) / _LIP_EVEN).astype(np.float32)
        values, times_s = (
            np.column_stack([lips, np.nan_to_num(_LIP_WEIGHT * np.log(lips))]),
            table[:, 0].copy(),
        )
        when = {"start_s": times_s[0], "end_s": times_s[-1], "times_s": times_s}
        mouths.append(Observation(kind=MOUTH, track=len(tracks), values=values, **when))
        tracks.append(
            Track(
                id=len(tracks),
                shot=int(shot_starts_s.searchsorted(table[0, 0] + 0.02)) - 1,
                times_s=table[:, 0].copy(),
                boxes=(table[:, 1:5] / (SIZE_PX * 2)).astype(np.float32),
                yaw_deg=np.nan_to_num(table[:, 5]).astype(np.float32),
                faces=[],
            )
        )
        identity = labels[key]["identity"]
        people.append(identity if identity != "unknown" else labels[key]["identity_2019"] or f"unknown_{key}")
        credited |= {identity} - {"unknown"}
    times_s = np.unique(np.concatenate([track.times_s for track in tracks]))
    analysis = Analysis(
        video=VideoInfo(
            path=folder.name,
            width_px=SIZE_PX[0],
            height_px=SIZE_PX[1],
            duration_s=float(times_s[-1]) + 1,
            frame_rate=(25, 1),
            start_pts_s=0,
            has_sound=False,
        ),
        frame_times_s=times_s,
        shot_starts_s=shot_starts_s,
        tracks=tracks,
        observations=mouths,
        sound=Sound(first=0, level_db=np.empty(0, np.float32)),
        models={},
        notes=[],
    )
    dialogue = read_dialogue(folder / "subtitles.srt", folder / "script.txt")
    return Episode(folder.name, analysis, dialogue, people, _script_names(tracks, people, dialogue), credited)


def cast_episode(
    episode: Episode, faces: Path, models: Models, casting: Casting, cache: Path, season: Sequence[str] = ()
) -> None:
    """Gives each track faces, through the real descriptor stage.

    The people of the `season` choose their stand-ins first, so that no two episodes give one to two people.
    """
    episode.analysis.models = models.identities
    names = sorted((person, sorted(own)) for person, own in episode.names.items())
    key = repr((casting, models.identities, STAGES_VERSION, names, *season))
    stored = cache / f"{episode.title}-{zlib.crc32(key.encode())}"
    if not stored.exists():
        cache.mkdir(parents=True, exist_ok=True)
        write_record(
            stored,
            _Faces(_describe(episode, StandIns(faces, models.detector_path), models, casting, season)),
            1,
        )
    for track, own in zip(episode.analysis.tracks, read_record(stored, _Faces, 1).tracks, strict=True):
        track.faces = own


def _describe(
    episode: Episode, stand_ins: StandIns, models: Models, casting: Casting, season: Sequence[str]
) -> list[list[DescribedFace]]:
    half, split, draw = casting
    locator = FeatureLocator(models.settings())
    # A character keeps their stand-in from episode to episode, wherever two names do not draw the same one.
    free, actors = stand_ins.people[half::2], {}
    for person in dict.fromkeys([*season, *(person for person, _ in Counter(episode.people).most_common())]):
        wanted = stand_ins.people[half::2][zlib.crc32(person.encode(), draw) % len(stand_ins.people[half::2])]
        actors[person] = free.pop(free.index(wanted) if wanted in free else 0)
    described = []
    for track, person in zip(episode.analysis.tracks, episode.people, strict=True):
        seed = [zlib.crc32(episode.title.encode()), track.id, draw]
        speaks = any(line.speaker in episode.names[person] for line in _lines_during(track, episode.dialogue))
        photos = {}
        for view in ("frontal", "profile"):
            own = stand_ins.photos[actors[person], view]
            own = own[speaks::2] if split else own
            photos[view] = own[np.random.default_rng([*seed, len(view) + ord(view[0])]).integers(len(own))]
        faces = []
        for index, first in enumerate(range(0, len(track.times_s), RUN_FRAMES)):
            keys = range(first, min(first + RUN_FRAMES, len(track.times_s)))
            photo = photos[
                "profile" if np.median(np.abs(track.yaw_deg[keys])) >= PROFILE_YAW_DEG else "frontal"
            ]
            crops = []
            for key in dict.fromkeys((keys[0], keys[-1])):
                height_px = 1.2 * track.boxes[key, 3] * SIZE_PX[1]  # The photos take in some hair.
                crops += stand_ins.film(photo, height_px, float(track.times_s[key]), seed, key)
            (findings,) = locator.feed(_findings(track, index, crops))
            faces += findings.tracklets[0].faces
        described.append(faces)
    return described


def _findings(track: Track, index: int, crops: list) -> Findings:
    nothing = np.empty((0, 2), np.float32)
    silence = Sound(first=0, level_db=nothing[:, 0])
    info = RunInfo(
        span="", index=index, times_s=track.times_s, starts_shot=False, ends_span=False, sound=silence
    )
    tracklet = Tracklet(
        first=0,
        boxes=track.boxes,
        scores=np.ones(len(track.boxes), np.float32),
        yaw_deg=track.yaw_deg,
        first_points=nothing,
        last_points=nothing,
        mouths=None,
        crops=crops,
        track=track.id,
    )
    return Findings(info=info, tracklets=[tracklet])


def _lines_during(track: Track, dialogue: Dialogue) -> list:
    start_s, end_s = track.times_s[[0, -1]].tolist()
    return [line for line in dialogue.lines if line.start_s < end_s and line.end_s > start_s]


def _script_names(tracks: list[Track], people: list[str], dialogue: Dialogue) -> dict[str, set[str]]:
    """Labels and script name people differently: by spelling, or else as a role such as "Waitress".

    A role goes to the person whose time on screen is most its own, if they are seen for half its lines.
    Someone who has a name takes a second only if the two share a word, as a twin's does, or if they are
    seen more than anyone for several of its lines, as a "Man" is before he introduces himself.
    """
    names: dict[str, set[str]] = {person: set() for person in people}
    line_counts = Counter(line.speaker for line in dialogue.lines if line.speaker)
    seen, shown = defaultdict(lambda: defaultdict(set)), Counter(people)
    for track, person in zip(tracks, people, strict=True):
        for line in _lines_during(track, dialogue):
            seen[line.speaker][person].add(id(line))
    for name in line_counts:
        closest = max(names, key=lambda person: fuzz.ratio(person, name.lower()))
        if fuzz.ratio(closest, name.lower()) >= 80:
            names[closest].add(name)
    spelt = set().union(*names.values())
    for name, count in line_counts.most_common():
        if name in spelt:
            continue
        lines = {person: len(own) for person, own in seen[name].items() if 2 * len(own) >= count}
        often = [
            person
            for person in lines
            if not names[person]
            or any(other.lower() in name.lower() for other in names[person])
            or lines[person] == max(lines.values()) >= max(5, 0.8 * count)
        ]
        if often:
            names[max(often, key=lambda person: lines[person] ** 2 / shown[person] ** 0.3)].add(name)
    return names
