"""Point tracks and linking, on textured squares whose paths are known."""

import cv2
import numpy as np
import pytest

from onscreen.actors.classifier import Classifier
from onscreen.actors.detector_shard import DetectorShard
from onscreen.actors.speaker_detector import SpeakerDetector
from onscreen.actors.track_linker import TrackLinker
from onscreen.protocol.evidence import MOTION, MOUTH
from onscreen.protocol.messages import Pictures, Run, RunInfo, Settings
from onscreen.protocol.records.analysis import Sound, VideoInfo, series_by_frame
from onscreen.vision.detection import Detections
from onscreen.vision.face_search import FaceSearch
from onscreen.vision.timeline import as_analysis

SIZE, SIDE, FRAMES = np.array([320, 200]), 48, 41
FEATURES = np.array([[0.3, 0.35], [0.7, 0.35], [0.5, 0.55], [0.35, 0.75], [0.65, 0.75]])


def analyse(corners, unseen=lambda square, frame: False, score=0.9, order=(0, 1), confidence=None, step=1):
    """The tracks of squares at `corners[square][frame]`, in two runs with a key every five that they hold."""
    random = np.random.default_rng(0)
    textures = [cv2.resize(random.integers(0, 255, (8, 8), np.uint8), (SIDE, SIDE)) for _ in corners]
    pictures = np.full((FRAMES, *SIZE[::-1]), 90, np.uint8)
    for texture, path in zip(textures, corners, strict=True):
        for picture, corner in zip(pictures, path, strict=True):
            if corner is not None:
                picture[corner[1] :, corner[0] :][:SIDE, :SIDE] = texture

    class KnownPlaces:
        def reduction_for(self, picture, smallest):
            return 1

        def detect(self, picture, reduction):
            frame = int(picture[0, 0, 0])
            seen = [path[frame] for n, path in enumerate(corners) if path[frame] and not unseen(n, frame)]
            at = np.array(seen, float).reshape(-1, 2)
            boxes = np.column_stack([at, np.full_like(at, SIDE)]) / np.tile(SIZE, 2)
            confidences = confidence and np.full(len(at), confidence(frame))
            return Detections(
                boxes,
                (at[:, None] + FEATURES * SIDE) / SIZE,
                np.full(len(at), score),
                0 * at[:, 0],
                confidences,
            )

    shard = DetectorShard.__new__(DetectorShard)
    shard._search = FaceSearch(KnownPlaces())
    shard._pose, shard._guests, shard._cuts_bands = None, [], False
    settings = Settings(detector_path="", embedder_path=None)
    linker, speaker, classifier = TrackLinker(settings), SpeakerDetector(settings), Classifier(settings)
    for index in order:
        every = np.arange(20 * index, 20 * index + 21)
        frames = every[::step]
        silence = Sound(first=0, level_db=np.empty(0, np.float32))
        info = RunInfo(
            span="", index=index, times_s=frames / 25, starts_shot=False, ends_span=index == 1, sound=silence
        )
        info.between_s = (np.setdiff1d(every, frames) / 25).tolist()
        colour = [np.full((*SIZE[::-1], 3), frame, np.uint8) for frame in frames[::5]]
        (found,) = shard.feed(
            Run(
                info=info,
                pictures=Pictures(
                    grey=list(pictures[frames]), keys=list(range(0, len(frames), 5)), colour=colour
                ),
            )
        )
        for linked in linker.feed(found):
            *_, last = classifier.feed(*speaker.feed(linked))
    return as_analysis(last.stretch, VideoInfo(path="", duration_s=2), {})[0]


def follow(*arguments, **options):
    return analyse(*arguments, **options).tracks


def swaying(x, y):
    return [(x + 2 * frame, y + round(12 * np.sin(frame / 3))) for frame in range(FRAMES)]


def test_frames_that_no_stage_sees_get_boxes_and_lips_from_their_neighbours():
    path = [None] * 7 + swaying(20, 30)[7:]
    analysis = analyse([path], step=2)
    (track,) = analysis.tracks
    assert track.times_s == pytest.approx(np.arange(7, FRAMES) / 25)
    np.testing.assert_allclose(track.boxes[1:, :2] * SIZE, path[8:], atol=1.5)
    assert np.isfinite(series_by_frame([track], analysis.observations, MOUTH, MOTION)[0][2:]).all()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_boxes_follow_the_motion_between_key_frames_whichever_run_comes_first(order):
    paths = [swaying(20, 30), swaying(150, 110)]
    tracks = follow(paths, order=order)
    assert len(tracks) == 2
    for track, path in zip(tracks, paths, strict=True):
        np.testing.assert_allclose(track.boxes[:, :2] * SIZE, path, atol=1)


@pytest.mark.parametrize("missed", [{10}, {20}, {5, 10}, {15, 20}])
def test_points_carry_a_track_over_missed_detections(missed):
    (track,) = follow([swaying(20, 30)], unseen=lambda _, frame: frame in missed)
    np.testing.assert_allclose(track.boxes[:, :2] * SIZE, swaying(20, 30), atol=1.5)


def test_a_face_is_followed_back_to_where_it_appeared():
    (track,) = follow([[None] * 7 + swaying(20, 30)[7:]])
    assert track.times_s[0] == 7 / 25


def test_a_face_hidden_for_a_moment_keeps_its_track_with_no_hole():
    (track,) = follow([[None if 12 <= frame <= 27 else (100, 60) for frame in range(FRAMES)]])
    assert len(track.times_s) == FRAMES


def test_a_face_that_takes_over_elsewhere_is_another_track():
    first, second = (
        [(x, 60) if (frame < 18) == early else None for frame in range(FRAMES)]
        for x, early in ((40, True), (200, False))
    )
    assert [len(track.times_s) for track in follow([first, second])] == [18, 23]


def test_a_track_of_weak_detections_is_false():
    assert follow([swaying(20, 30)], score=0.55) == []


def test_a_track_whose_features_mostly_fit_badly_is_false_however_well_it_scores():
    assert follow([swaying(20, 30)], score=0.99, confidence=lambda frame: 0.99 if frame == 35 else 0.6) == []
    assert len(follow([swaying(20, 30)], confidence=lambda frame: 0.4 if frame == 35 else 0.9)) == 1
