import made_up
import pytest

import onscreen
from onscreen.app.results.folder import save_result
from onscreen.app.results.result import Result, load
from onscreen.protocol.errors import InputError


def test_a_saved_result_answers_who_and_when(tmp_path):
    save_result(tmp_path / "harbour", *made_up.scene(), "")
    result = load(str(tmp_path))
    cast = [(each.name, each.screen_time_s, each.speaking_time_s, len(each.tracks)) for each in result.cast]
    assert cast == [("Ines", 6, 1.5, 2), ("Tobias", 2, 1, 1)]
    assert [(each.person, each.confidence) for each in result.unnamed] == [(3, 0)]
    assert [each.name for each in result.unseen] == ["Radio"]
    assert result.shots == [(0, 4), (4, 8), (8, pytest.approx(10))]
    assert result.appearances("INES") == [(0, 6)] and result.appearances("Radio") == []
    assert [(face.name, face.view) for face in result.on_screen(3.99)] == [
        ("Ines", "frontal"),
        ("Tobias", "profile"),
    ]
    assert [face.track for face in result.on_screen(4)] == [2]
    assert not any(result.on_screen(time_s) for time_s in (-1, 6, 10.01, float("nan")))
    assert result.report.is_file()


def test_load_asks_which_of_several(tmp_path):
    for name in "ab":
        save_result(tmp_path / name, *made_up.scene(), "")
    with pytest.raises(InputError, match="2 results"):
        load(tmp_path)


def test_screen_time_follows_real_frame_times_and_counts_a_mirror_once(tmp_path):
    times_s = [0, 0.1, 0.2, 2.2, 2.3, 2.4]
    tracks = [made_up.track(1, 2, box, frame_times_s=times_s) for box in (made_up.LEFT, made_up.RIGHT)]
    analysis = made_up.analysis(tracks, frame_times_s=times_s)
    result = Result(tmp_path, analysis, made_up.dialogue(), made_up.labels("Ines", "Ines"))
    assert result.cast[0].screen_time_s == pytest.approx(2.1)
    assert len(result.on_screen(2.0)) == 2


def test_the_summary_cannot_drive_a_terminal(tmp_path):
    lines = Result(tmp_path, *made_up.scene("\x1b[2JIn\nes\x9b\u202e\udce9")).summary().split("\n")
    assert all(line.isprintable() for line in lines)
    assert lines[3].split() == ["Tobias", "2.0", "s", "20%", "1.0", "s", "1", "0.90"]
    assert "1 person" in lines[4] and "Radio" in lines[5]


def test_a_person_whom_only_some_tracks_name_is_listed_once(tmp_path):
    analysis, dialogue, labels = made_up.scene()
    labels.tracks[2].accepted = False
    result = save_result(tmp_path / "harbour", analysis, dialogue, labels, "")
    assert [(each.person, each.screen_time_s) for each in result.cast + result.unnamed] == [
        (1, pytest.approx(6)),
        (2, pytest.approx(2)),
        (3, pytest.approx(2)),
    ]
    with onscreen.Review(result.folder) as review:  # An archive parts the doubtful track from her.
        assert len({(track.person, track.name) for track in review.result().tracks}) == 4
        assert len({track.person for track in review.result().tracks}) == 4
