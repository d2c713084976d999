"""Builders of small invented records."""

import cv2
import numpy as np
from msgspec.structs import replace

from onscreen.naming.namer import Namer
from onscreen.protocol.evidence import MOUTH
from onscreen.protocol.records.analysis import Analysis, DescribedFace, Observation, Sound, Track, VideoInfo
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import Labels, TrackLabel

RATE = 25
LEFT = (0.1, 0.2, 0.2, 0.3)
RIGHT = (0.6, 0.2, 0.2, 0.3)


class TalkingTrack(Track, kw_only=True):
    """A track with its mouth's series at hand, for a test to change. `mouths` makes them observations."""

    lips: np.ndarray
    speaking: np.ndarray


def mouths(tracks):
    return [
        Observation(
            kind=MOUTH,
            start_s=float(each.times_s[0]),
            end_s=float(each.times_s[-1]),
            track=each.id,
            times_s=each.times_s,
            values=np.column_stack([each.lips, each.speaking]),
        )
        for each in tracks
        if isinstance(each, TalkingTrack)
    ]


def observed(programme):
    return replace(programme, observations=programme.observations or mouths(programme.tracks))


def name_made_up(programmes, gallery=None, method="joint"):
    """The labels and the gallery."""
    return Namer().name(list(map(observed, programmes)), gallery, method)


def thumbnail(seed=0):
    back, hair = np.random.default_rng(seed).integers(30, 200, (2, 3)).tolist()
    picture = np.full((96, 96, 3), back, np.uint8)
    cv2.circle(picture, (48, 42), 32, hair, -1)
    cv2.ellipse(picture, (48, 54), (25, 32), 0, 0, 360, (150, 180, 225), -1)
    return cv2.imencode(".jpg", picture)[1].tobytes()


def track(first, count, box=LEFT, *, yaw_deg=0.0, shot=0, faces=1, frame_times_s=None):
    """A still face in `count` frames from frame `first`. `analysis` gives it its id."""
    frames = np.arange(first, first + count)
    times_s = frames / RATE if frame_times_s is None else np.asarray(frame_times_s, float)[frames]
    face = DescribedFace(
        time_s=float(times_s[0]),
        yaw_deg=yaw_deg,
        quality=0.8,
        descriptors={"embedding": np.random.default_rng(first).random(128, np.float32)},
        thumbnail=thumbnail(first),
    )
    return TalkingTrack(
        id=0,
        shot=shot,
        times_s=times_s,
        boxes=np.tile(np.float32(box), (count, 1)),
        yaw_deg=np.full(count, yaw_deg, np.float32),
        lips=np.zeros(count, np.float32),
        speaking=np.zeros(count, np.float32),
        faces=[face] * faces,
    )


def analysis(tracks=(), *, frames=250, frame_times_s=None, cuts_s=(), path="harbour.mkv", notes=()):
    times_s = np.arange(frames) / RATE if frame_times_s is None else np.asarray(frame_times_s, float)
    for index, each in enumerate(tracks):
        each.id = index
    return Analysis(
        video=VideoInfo(
            path=path,
            width_px=1280,
            height_px=720,
            duration_s=float(times_s[-1]) + 1 / RATE,
            frame_rate=(RATE, 1),
            start_pts_s=0.0,
            has_sound=False,
        ),
        frame_times_s=times_s,
        shot_starts_s=np.array([0.0, *cuts_s]),
        tracks=list(tracks),
        observations=mouths(tracks),
        sound=Sound(first=0, level_db=np.zeros(0, np.float32)),
        models={"detector": "made up"},
        notes=list(notes),
    )


def dialogue(*lines):
    """One cue for each (start_s, end_s, speaker, text)."""
    return Dialogue(
        lines=[
            Line(
                cue=cue,
                start_s=start_s,
                end_s=end_s,
                speaker=speaker,
                text=text,
                confidence=float(bool(speaker)),
            )
            for cue, (start_s, end_s, speaker, text) in enumerate(lines)
        ]
    )


def labels(*who, line_tracks=(), confidence=0.9):
    """For each track a name, or the number of an unnamed person."""
    names = list(dict.fromkeys(each for each in who if isinstance(each, str)))
    tracks = [
        TrackLabel(person=1 + names.index(each), guess=each, confidence=confidence, accepted=True)
        if isinstance(each, str)
        else TrackLabel(person=each, guess="Nobody", confidence=0.2)
        for each in who
    ]
    return Labels(tracks=tracks, line_tracks=list(line_tracks))


def scene(first="Ines", second="Tobias"):
    """Ten seconds in three shots: two named people, an extra (person 3), and a voice on the radio."""
    tracks = [
        track(0, 100),
        track(50, 50, RIGHT, yaw_deg=-70.0),
        track(100, 50, shot=1),
        track(200, 50, RIGHT, shot=2),
    ]
    lines = dialogue(
        (0.5, 2.0, first, "The ferry is late."),
        (2.5, 3.5, second, "It always is."),
        (6.0, 8.0, "Radio", "Fog until noon."),
    )
    named = labels(first, second, first, 3, line_tracks=[0, 1, None])
    return analysis(tracks, cuts_s=[4.0, 8.0], notes=["One damaged frame was skipped."]), lines, named


CROWD = ("Ines", "Tobias", "extra", "Ines", "Tobias", "porter")


def crowd(seed=0, speakers=("Ines", "Tobias")):
    """48 tracks of two seconds, on which track n shows `CROWD[n % 6]` in one of four looks.

    Ines and Tobias speak, as `speakers`. The same four people are in every seed.
    """
    people = {who: np.random.default_rng(list(who.encode())).normal(size=128) for who in CROWD}
    random, tracks, lines = np.random.default_rng(seed), [], []
    looks = {
        (who, look): face + 0.65 * random.normal(size=128)
        for who, face in people.items()
        for look in range(4)
    }
    for index, who in enumerate(CROWD * 8):
        first = index // 3 * 100 + (0, 50, 75)[index % 3]  # The silent ones are seen with both speakers.
        each = track(first, 50, RIGHT if index % 3 == 2 else LEFT, faces=2)
        look = looks[who, index // 12]
        each.faces = [
            replace(face, descriptors={"embedding": np.float32(look + 0.2 * random.normal(size=128))})
            for face in each.faces
        ]
        each.speaking[:] = 3 if index % 3 < 2 else -3
        tracks.append(each)
        if index % 3 < 2:
            lines.append(
                (float(each.times_s[2]), float(each.times_s[-2]), speakers[index % 3], f"Line {index}.")
            )
    return analysis(tracks, frames=1625), dialogue(*lines)
