"""`onscreen live` from Python, through the whole pipeline in one process."""

import math
import socket
import threading
import time
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
import zmq
from on_air import lasting_stalls  # noqa: F401
from processes import wait_until
from replays import transport_stream
from stream_servers import Playlist, clip, folder_server, tcp_server

import onscreen
from onscreen.app.cli import main
from onscreen.app.live.session import Live
from onscreen.app.results.result import load_all
from onscreen.naming.identities import whole_prototype
from onscreen.protocol.errors import OnscreenError
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.store import gallery_edits
from onscreen.store.gallery import GalleryFile

pytestmark = pytest.mark.usefixtures("lasting_stalls")
FLAT_OUT = {"engine": "inline", "speed": math.inf}
CAST = {"Marit", "Idris", "Anselm"}


def events_of(sources, **options):
    with Live(sources, **FLAT_OUT | options) as live:
        return list(live)


def of_kind(kind, events):
    return [event for event in events if event.kind == kind]


def states(events):
    return {event.state for event in of_kind("status", events)}


def evidence(gallery):
    with GalleryFile(gallery) as opened:
        return {person.id: whole_prototype(person).evidence for person in opened.load({}).people}


@pytest.fixture(scope="module")
def aired(demo_scene, tmp_path_factory):
    """The events of the demo scene with its text, and the folder with its gallery and its log."""
    folder = tmp_path_factory.mktemp("aired")
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script}
    return events_of(demo_scene.video, **text, gallery=folder / "people.db", out=folder / "log"), folder


@pytest.fixture
def gallery(aired, tmp_path):
    (tmp_path / "people.db").write_bytes((aired[1] / "people.db").read_bytes())
    return tmp_path / "people.db"


def test_every_frame_shot_line_and_track_has_its_events(aired):
    events, _ = aired
    assert np.diff([event.time_s for event in of_kind("faces", events)]) == pytest.approx([0.04] * 459)
    assert [event.shot for event in of_kind("shot", events)] == list(range(6))
    assert [event.speaker for event in of_kind("speech", events)][:3] == ["Marit", "Idris", "Marit"]
    lives = defaultdict(list)
    for event in events:
        if event.kind == "label" and event.state != "update":
            lives[event.track].append(event.state)
        elif event.kind == "faces":
            assert {face.track for face in event.faces} <= {*lives}
    assert list(lives.values()) == [["new", "end"]] * 9
    assert {"connected", "running", "ended"} <= states(events)


def test_the_log_is_an_ordinary_result_with_the_corrected_names(aired, demo_scene, tmp_path):
    score = onscreen.score(aired[1] / "log", demo_scene.truth)
    assert (score.coverage, score.named_rightly, score.mixed_tracks) == (1, 1, 0)
    assert main(["export", str(aired[1] / "log"), "--format", "rttm", "--out", str(tmp_path / "a.rttm")]) == 0
    assert "Anselm" in (tmp_path / "a.rttm").read_text()


def test_a_replay_is_named_from_the_gallery_and_leaves_it_as_it_was(demo_scene, gallery):
    before = evidence(gallery)
    labels = of_kind("label", events_of(demo_scene.video, gallery=gallery))
    starts_s = {label.track: label.time_s for label in labels if label.state == "new"}
    named_s = {label.track: label.time_s for label in reversed(labels) if label.name}
    assert {label.name for label in labels} == {None, *CAST}
    assert len(named_s) == 8
    assert max(time_s - starts_s[track] for track, time_s in named_s.items()) < 0.5
    assert evidence(gallery) == before


def test_a_transport_stream_is_logged_in_folders_that_roll_while_an_editor_renames(
    demo_scene, gallery, tmp_path
):
    data, renamed = transport_stream(demo_scene.video), threading.Event()
    with (
        tcp_server([data[: len(data) // 2], renamed, data[len(data) // 2 :]]) as url,
        Live(f"studio={url}", **FLAT_OUT, gallery=gallery, out=tmp_path / "log", roll_s=8) as live,
        GalleryFile(gallery) as edited,
    ):
        names = set()
        for event in live:
            if event.kind == "label" and event.name == "Idris" and "Idris" not in names:
                gallery_edits.rename(edited, "Marit", "Marit Holm")
                wait_until(lambda: live._link.edits, "the run to notice")
                renamed.set()
            if event.kind == "status" and event.state == "reconnecting":
                live.stop()
            names.add(getattr(event, "name", None))
    assert names == {None, "Marit Holm", *CAST}
    results = load_all(tmp_path / "log")
    assert [round(result.duration_s) for result in results] == [8, 8, 2]
    assert {person.name for person in results[-1].cast} == {"Anselm", "Marit Holm"}


def test_someone_forgotten_on_air_leaves_the_log_the_gallery_and_the_events(demo_scene, tmp_path):
    data, forgotten, later = transport_stream(demo_scene.video), threading.Event(), []
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script}
    with (
        tcp_server([data[: len(data) // 2], forgotten, data[len(data) // 2 :]]) as url,
        Live(f"studio={url}", **FLAT_OUT, **text, out=tmp_path / "log") as live,
    ):
        for event in live:
            if event.kind == "status" and event.state == "stalled" and not forgotten.is_set():
                if main(["forget", str(tmp_path / "log"), "Marit"]) == 0:
                    wait_until(lambda: live._link.edits, "the run to notice")
                    forgotten.set()
            elif event.kind == "status" and event.state == "reconnecting":
                live.stop()
            elif forgotten.is_set() and event.time_s > 12:
                later.append(event)
    assert "Anselm" in str(later)
    assert "Marit" not in f"{later} {live.roster.members()}"
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"Marit" in path.read_bytes()] == []


def test_stalls_drops_jumps_and_a_new_size_each_give_a_status_and_time_runs_on():
    resumed, events = threading.Event(), []
    first = [clip(2), resumed, clip(1, start_s=500)]
    with (
        tcp_server(first, [clip(1), clip(1, start_s=11, size=(192, 112))]) as url,
        Live(url, **FLAT_OUT) as live,
    ):
        for event in live:
            events.append(event)
            if event.kind == "status" and event.state == "stalled":
                resumed.set()
            if event.kind == "status" and event.state == "resized":
                live.stop()
    assert {"stalled", "resumed", "jumped", "reconnecting", "resized", "ended"} <= states(events)
    assert all(a.time_s < b.time_s for a, b in pairwise(of_kind("faces", events)))


def test_hls_with_a_password_gives_speech_from_its_tags_and_never_the_password(tmp_path, caplog, capfd):
    (served := tmp_path / "served").mkdir()
    playlist = Playlist(served)
    playlist.add("00:00.200 --> 00:00.900\n<v Ines>The ferry is late.\n\n")
    playlist.add("00:01.100 --> 00:01.800\nTOBIAS: It always is.\n\n", last=True)
    caplog.set_level("DEBUG", "onscreen")
    with folder_server(served, "desk:s3cret") as url:
        source = url.replace("//", "//desk:s3cret@") + "/index.m3u8?key=s3cret"
        events = events_of(source, out=tmp_path / "kept", gallery=tmp_path / "kept" / "people.db")
    assert [(each.speaker, each.track) for each in of_kind("speech", events)] == [
        ("Ines", None),
        ("Tobias", None),
    ]
    kept = b"".join(path.read_bytes() for path in (tmp_path / "kept").rglob("*") if path.is_file())
    assert b"Tobias" in kept
    assert "s3cret" not in f"{events} {caplog.text} {capfd.readouterr()} {kept}"


def test_it_says_when_it_has_nothing_to_name_people_by(gallery, tmp_path, caplog):
    (tmp_path / "bars.ts").write_bytes(clip(1))
    caplog.set_level("INFO", "onscreen")
    events_of(tmp_path / "bars.ts", gallery=gallery)
    assert "names can come only from" not in caplog.text
    events_of(tmp_path / "bars.ts")
    assert "names can come only from" in caplog.text


def test_real_captions_become_speech(data):
    speech = of_kind("speech", events_of(data / "broadcast" / "sintel-captions.ts"))
    assert speech
    assert len({(each.start_s, each.text) for each in speech}) == len(speech)


def test_a_pipeline_that_falls_behind_sheds_and_counts_every_frame(tmp_path):
    (tmp_path / "bars.ts").write_bytes(clip(4))
    events = []
    with Live(tmp_path / "bars.ts", engine="inline") as live:
        for event in live:
            if event.kind == "shot" and event.shot == 0:
                time.sleep(2.5)
            events.append(event)
    shed = of_kind("status", events)[-1].frames_shed
    assert "shed" in states(events)
    assert shed > 25
    assert shed + len(of_kind("faces", events)) == 100


def test_a_malformed_request_gives_a_status_and_stops_nothing():
    with (
        tcp_server([clip(1), threading.Event()]) as url,
        Live(url, **FLAT_OUT, publish=FREE_ENDPOINT) as live,
    ):
        host, _, port = live.endpoint.rpartition(":")
        with zmq.Context() as context, context.socket(zmq.REQ) as asker:
            asker.connect(f"{host}:{int(port) + 1}")
            asker.send(b"\xc1 not msgpack")
            asker.recv_multipart()
        assert any(event.kind == "status" and event.state == "rejected" for event in live)


def test_one_bad_source_ends_alone_and_is_reported_last(tmp_path):
    (tmp_path / "bars.ts").write_bytes(clip(1))
    events = []
    with (
        folder_server(tmp_path) as url,
        pytest.raises(OnscreenError, match="1 of 2"),
        Live([tmp_path / "bars.ts", f"{url}/gone.ts"], **FLAT_OUT) as live,
    ):
        for event in live:
            events.append(event)
    assert len(of_kind("faces", events)) == 25
    assert "failed" in states(events)


@pytest.mark.parametrize("fault", ["source", "subtitles", "gallery", "port", "speed"])
def test_bad_input_is_refused_in_one_line(fault, demo_scene, tmp_path, capsys):
    (bad := tmp_path / "bad.bin").write_bytes(bytes(range(256)) * 8)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = {
            "source": [bad],
            "port": [demo_scene.video, "--web", taken.getsockname()[1]],
            "speed": [demo_scene.video, "--speed", 0],
        }.get(fault, [demo_scene.video, f"--{fault}", bad])
        assert main(["live", *map(str, arguments), "--publish", "off"]) == 2
    errors = capsys.readouterr().err
    assert errors.splitlines()[-1].startswith("onscreen: ")
    assert "Traceback" not in errors
