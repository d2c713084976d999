import numpy as np
import pytest
from heads import frame, write_video
from model_files import needs_makers_package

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
