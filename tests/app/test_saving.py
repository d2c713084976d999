import csv

import made_up
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.app.results.folder import save_result
from onscreen.protocol.csv_text import cell_text, safe_cell
from onscreen.protocol.errors import OnscreenError
from onscreen.protocol.records.dialogue import Dialogue, Line


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@given(st.text("'=+-@ \t\r\na"))
def test_a_safe_cell_is_no_formula_and_reads_back(text):
    assert not safe_cell(text).lstrip().startswith(tuple("=+-@"))
    assert cell_text(safe_cell(text)) == text


def test_the_tables(tmp_path):
    analysis, dialogue, labels = made_up.scene(second='=1+1, "Zoë"\n%s')
    analysis.tracks[1].tilt_deg = analysis.tracks[1].yaw_deg / -4
    save_result(tmp_path, analysis, dialogue, labels, "")
    header, *faces = rows(tmp_path / "faces.csv")
    assert ",".join(header) == "time_s,track,person,name,confidence,view,x,y,w,h,yaw_deg,tilt_deg"
    assert len(faces) == 250 and faces == sorted(faces, key=lambda row: float(row[0]))
    assert faces[51][:6] == ["2.000", "1", "2", '\'=1+1, "Zoë"\n%s', "0.9000", "profile"]
    assert faces[51][-2:] == ["-70.0", "17.5"]
    assert ",".join(faces[-1]) == "9.960,3,3,,0.0000,frontal,0.6000,0.2000,0.2000,0.3000,0.0,"
    assert rows(tmp_path / "tracks.csv")[:2] == [
        ["track", "start_s", "end_s", "person", "name", "confidence"],
        ["0", "0.000", "4.000", "1", "Ines", "0.9000"],
    ]
    assert (tmp_path / "shots.csv").read_text() == "start_s,end_s\n0.000,4.000\n4.000,8.000\n8.000,10.000\n"


def test_the_parts_of_a_cue_stay_in_one_escaped_cue(tmp_path):
    times = {"cue": 0, "start_s": 59.9996, "end_s": 3661.5}
    lines = [Line(**times, speaker="A>B", text="Salt & <b>\n\n--> sea"), Line(**times, text="Who?")]
    save_result(
        tmp_path, made_up.analysis(), Dialogue(lines=lines), made_up.labels(line_tracks=[None] * 2), ""
    )
    assert (tmp_path / "speakers.vtt").read_text() == (
        "WEBVTT\n\n00:01:00.000 --> 01:01:01.500\n<v A&gt;B>Salt &amp; &lt;b&gt;\n--&gt; sea</v>\nWho?\n\n"
    )


def test_one_frame_with_no_faces_and_no_text(tmp_path):
    result = save_result(tmp_path, made_up.analysis(frames=1), made_up.dialogue(), made_up.labels(), "")
    assert len(rows(tmp_path / "faces.csv")) == 1
    assert (tmp_path / "speakers.vtt").read_text().strip() == "WEBVTT"
    assert "No faces" in result.summary() and "No faces" in result.report.read_text(encoding="utf-8")


def test_running_out_of_room_keeps_the_old_result(tmp_path):
    resource = pytest.importorskip("resource")
    folder = save_result(tmp_path / "harbour", *made_up.scene(), "").folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Room for the stored analysis, but not for faces.csv with this name on 150 rows.
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OnscreenError, match="could not save"):
            save_result(folder, *made_up.scene("Long" * 500), "")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert list(tmp_path.iterdir()) == [folder]
