import cv2
import numpy as np
import pytest
from heads import frame, write_video
from model_files import dlib_folder, needs_makers_package

import onscreen


@needs_makers_package
@pytest.mark.parametrize("quarter_turns", [1, -1])
def test_a_face_that_lies_on_its_side_is_found_where_it_is(quarter_turns, tmp_path):
    def centre(picture, title):
        write_video(tmp_path / f"{title}.mp4", [np.ascontiguousarray(picture)] * 30)
        [track] = onscreen.name(tmp_path / f"{title}.mp4", out=tmp_path / title).analysis.tracks
        return track.boxes[10, :2] + track.boxes[10, 2:] / 2

    upright = np.pad(frame((3, 0, 0)), ((20, 220), (20, 140), (0, 0)), "edge")
    x, y = centre(upright, "upright")
    expected = (y, 1 - x) if quarter_turns == 1 else (1 - y, x)
    assert centre(np.rot90(upright, quarter_turns), "lying") == pytest.approx(expected, abs=0.04)


@needs_makers_package
def test_someone_who_enters_is_found_from_the_next_key_frame_on(tmp_path):
    first, second = frame((3, 0, 0)), frame((4, 0, 0))
    alone, both = np.hstack([first, np.full_like(first, first[0, 0])]), np.hstack([first, second])
    fading = [cv2.addWeighted(alone, 1 - share, both, share, 0) for share in np.linspace(0, 1, 6)]
    write_video(tmp_path / "video.mp4", [alone] * 29 + fading + [both] * 40)
    stays, enters = onscreen.name(tmp_path / "video.mp4", out=tmp_path / "out").analysis.tracks
    assert len(stays.times_s) == 75
    assert len(enters.times_s) >= 40


@needs_makers_package
def test_a_familiar_face_is_described_less(tmp_path):
    face, models = frame((3, 0, 0)), dlib_folder()
    write_video(tmp_path / "video.mp4", [face] * 75 + [np.zeros_like(face)] * 10 + [face] * 75)
    first, again = onscreen.name(tmp_path / "video.mp4", out=tmp_path / "out", models=models).analysis.tracks
    assert len(first.faces) > len(again.faces) == 1
