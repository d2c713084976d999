"""How well speaking faces are told from silent ones, through the real stages.

    python benchmarks/speaking.py [--data FOLDER]

A case is one face during one line. Talkers are from the GRID corpus (Cooke et al.); the scenes are
model-labelled, and there a face counts as speaking all through its character's cue.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace
from scenes import header, row, scene_dialogue
from sklearn.metrics import roc_auc_score
from talkers import Staging, Talker, read_talker, write_shot

from onscreen.actors.detector_shard import DetectorShard
from onscreen.actors.frame_source import FrameSource
from onscreen.actors.speaker_detector import SpeakerDetector
from onscreen.actors.track_linker import TrackLinker
from onscreen.app.results.score import comparable, read_truth
from onscreen.drivers.frame_skipping import MAX_STEP_S
from onscreen.drivers.video import probe
from onscreen.naming.paper.exemplars import MOVING_LIPS
from onscreen.protocol.evidence import MOTION, MOUTH, SPEAKING
from onscreen.protocol.messages import Findings, Settings, SpanJob
from onscreen.protocol.records.analysis import SOUND_RATE_HZ, Sound, series_by_frame
from onscreen.vision.crops import MOUTH_CENTRE_PX
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.models.finding import find_models

# Settings were fitted on these. None of their people is in another clip.
TUNING = ("bbaf2n", "bbwg2p", "brbk7n", "inpaint", "lbax4n", "lbbc2a", "lbiq2p", "pbac2p", "sbit2n")
STAGINGS = {
    "two, one silent": Staging(2),
    "three, two silent": Staging(3),
    "three, two silent; small, swaying and noisy": Staging(3, rough=True),
    "three, two mouthing other sentences": Staging(3, mouthing=True),
}


class Footage(NamedTuple):
    runs: list[Findings]  # As they reach the speaker detector.
    cases: list[
        tuple[int, float, float, bool]
    ]  # A track, when a line starts and ends, and whether it speaks it.


class Finder:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._shard = settings, DetectorShard(settings)

    def runs(self, video: Path) -> list[Findings]:
        messages = [SpanJob(span=str(video), video=probe(video), start_s=None, end_s=None)]
        for stage in (FrameSource(self._settings), self._shard, TrackLinker(self._settings)):
            messages = [out for message in messages for out in stage.feed(message)]
        return messages


def staged(talkers: Sequence[Talker], staging: Staging, finder: Finder) -> Iterator[Footage]:
    for index, speaker in enumerate(talkers):
        others = [talkers[(index + 3 * step) % len(talkers)] for step in range(1, staging.people)]
        with tempfile.TemporaryDirectory() as scratch:
            place = write_shot(Path(scratch) / "shot.mkv", speaker, others, staging, index)
            runs = finder.runs(Path(scratch) / "shot.mkv")
        places = {
            t.track: int((t.boxes[0, 0] + t.boxes[0, 2] / 2) * staging.people)
            for r in runs
            for t in r.tracklets
        }
        yield Footage(runs, [(track, *speaker.speech_s, at == place) for track, at in places.items()])


def in_one_video(shots: Sequence[Footage]) -> Footage:
    """The shots one after another, so that the judge can learn how the sound lags, as in a programme."""
    runs, cases, start_s = [], [], 0.0
    for number, shot in enumerate(shots):
        steps = round((shot.runs[-1].info.times_s[-1] + 0.04) * SOUND_RATE_HZ)
        levels_db = np.concatenate([*(run.info.sound.level_db for run in shot.runs), np.full(steps, np.nan)])
        for run in shot.runs:
            first = run.info.sound.first
            stop = steps if run.info.ends_span else first + len(run.info.sound.level_db)
            sound = Sound(first=first + round(start_s * SOUND_RATE_HZ), level_db=levels_db[first:stop])
            info = replace(
                run.info, span="", times_s=run.info.times_s + start_s, ends_span=False, sound=sound
            )
            tracklets = [replace(each, track=100 * number + each.track) for each in run.tracklets]
            runs.append(Findings(info=info, tracklets=tracklets))
        cases += [
            (100 * number + track, start_s + a, start_s + b, speaks) for track, a, b, speaks in shot.cases
        ]
        start_s += steps / SOUND_RATE_HZ
    return Footage(runs, cases)


def in_short_runs(footage: Footage, frames: int = 3) -> Footage:
    """As a live stream arrives: a few frames at a time, with no sound from beyond them."""
    runs, levels_db, heard = [], np.concatenate([run.info.sound.level_db for run in footage.runs]), 0
    offset = footage.runs[0].info.sound.first
    for run in footage.runs:
        for first in range(0, len(run.info.times_s) - 1, frames):
            times_s, tracklets = run.info.times_s[first : first + frames + 1], []
            for each in run.tracklets:
                part = slice(max(first - each.first, 0), max(first + frames + 1 - each.first, 0))
                if len(each.boxes[part]):
                    series = {name: getattr(each, name)[part] for name in ("boxes", "yaw_deg", "mouths")}
                    tracklets.append(replace(each, first=max(each.first - first, 0), **series))
            now = round(times_s[-1] * SOUND_RATE_HZ) - offset
            sound, heard = Sound(first=offset + heard, level_db=levels_db[heard:now]), now
            runs.append(
                Findings(
                    info=replace(run.info, times_s=times_s, ends_span=False, sound=sound), tracklets=tracklets
                )
            )
    return Footage(runs, footage.cases)


def real(folder: Path, finder: Finder) -> Footage:
    runs, people = finder.runs(next(folder.glob("video.*"))), {}
    for face in read_truth(folder / "faces.csv"):
        for run in runs:
            for tracklet in run.tracklets:
                near = np.abs(run.info.times_s[tracklet.frames] - face.time_s) < MAX_STEP_S / 2
                if (box_overlaps(tracklet.boxes[near], np.array([face.box])) > 0.3).any():
                    people[tracklet.track] = face.person
    lines = [line for line in scene_dialogue(folder).lines if line.speaker]
    return Footage(
        runs,
        [(t, *line.spoken_s, comparable(line.speaker) == who) for line in lines for t, who in people.items()],
    )


def best_match_distances(mouths: np.ndarray) -> np.ndarray:
    """Sivic et al. 2009, section 3: what is left after the mouth's best match in the frame before."""
    (x, y), grey = MOUTH_CENTRE_PX, mouths.astype(np.float32) / 255
    matches = [
        cv2.matchTemplate(
            before[y - 8 : y + 10, x - 12 : x + 12], after[y - 5 : y + 7, x - 9 : x + 9], cv2.TM_SQDIFF
        )
        for before, after in pairwise(grey)
    ]
    return np.array([np.nan, *(match.min() for match in matches)])


def judged(footage: Footage) -> Iterator[tuple[bool, float, float, float]]:
    """For each case seen for 0.4 s: the truth, the paper's distance, the exemplars' test and our log-odds."""
    detector, series = SpeakerDetector(None), defaultdict(list)
    for run in footage.runs:
        (done,) = detector.feed(replace(run, tracklets=[replace(each) for each in run.tracklets]))
        pieces = done.stretch().tracks
        measures = (
            series_by_frame(pieces, done.observations, MOUTH, column) for column in (MOTION, SPEAKING)
        )
        for before, after, lips, speaking in zip(run.tracklets, done.tracklets, *measures, strict=True):
            columns = (
                run.info.times_s[after.frames],
                best_match_distances(before.mouths),
                lips,
                speaking,
            )
            series[after.track].append(np.column_stack(columns)[1:])
    for track, start_s, end_s, speaks in footage.cases:
        frames = np.concatenate(series[track])
        times_s, distances, lips, speaking = frames[(frames[:, 0] >= start_s) & (frames[:, 0] < end_s)].T
        if len(times_s) and np.ptp(times_s) >= 0.4:
            yield speaks, distances.mean(), np.mean(lips > MOVING_LIPS), speaking.mean()


def report(title: str, footage: Sequence[Footage]) -> None:
    speaks, *scores = np.array([case for each in footage for case in judged(each)]).T
    beliefs = 1 / (1 + np.exp(-scores[-1]))
    row(
        title,
        f"{int(speaks.sum())} + {int((1 - speaks).sum())}",
        *(f"{roc_auc_score(speaks, score):.3f}" for score in scores),
        f"{beliefs[speaks == 1].mean():.2f} / {beliefs[speaks == 0].mean():.2f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("ONSCREEN_DATA", "../shared/data"))
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    finder = Finder(find_models().settings())
    talkers = [read_talker(path) for path in sorted((data / "talkers").glob("*.mpg"))]
    scores = "AUC: the paper's test", "AUC: over the eyes' change", "AUC: ours", "Mean belief, speaking / not"
    header("Shots", "Speaking + not", *scores)
    for half, tuning in (("left-out talkers", False), ("tuning talkers", True)):
        chosen = [talker for talker in talkers if talker.title.startswith(TUNING) == tuning]
        for title, staging in STAGINGS.items():
            shots = list(staged(chosen, staging, finder))
            report(f"{half}: {title}", [in_one_video(shots)])
            if not tuning:
                report(f"{half}: the same, live", [in_short_runs(in_one_video(shots))])
            if staging.mouthing:
                report(f"{half}: the same, each shot a video of its own", shots)
    for subtitles in sorted((data / "scenes").glob("*/subtitles.*")):
        report(subtitles.parent.name, [real(subtitles.parent, finder)])


if __name__ == "__main__":
    main()
