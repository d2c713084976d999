import hashlib
import logging
import math
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import traceback
from itertools import pairwise

import av
import cv2
import pytest
import stream_servers as servers
from playing import Seen, play
from processes import PATIENCE_S, wait_until
from stream_servers import clip

from onscreen.drivers.camera import Camera, CameraPicture
from onscreen.drivers.streams.items import TRANSPORT_WRAP_S
from onscreen.drivers.streams.stream import Stream
from onscreen.drivers.text_tracks import read_text_track
from onscreen.drivers.video import probe
from onscreen.protocol.errors import InputError


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "clip.ts").write_bytes(clip(2))
    return tmp_path / "clip.ts"


def test_a_file_gives_every_frame_with_both_clocks(recording):
    seen = play(recording)
    assert seen.states == ["connected", "ended"]
    assert [p.pts_s for p in seen.pictures] == pytest.approx([10 + n / 25 for n in range(50)])
    assert seen.times[0] == pytest.approx(0, abs=0.1)
    assert len(seen.sounds) >= 30


def test_a_file_never_plays_ahead_of_its_pace(recording):
    began_s = time.time()
    seen = play(recording, speed=4, most_delay_s=PATIENCE_S)
    assert len(seen.pictures) == 50
    assert all(p.wall_s - began_s >= (p.pts_s - 10) / 4 - 0.01 for p in seen.pictures)


def test_a_slow_reader_skips_to_a_key_frame_and_counts_it(tmp_path):
    (tmp_path / "long.ts").write_bytes(clip(8))
    with Stream(str(tmp_path / "long.ts"), speed=5, most_delay_s=0.3) as stream:
        seen = Seen(stream).until(lambda seen: seen.pictures)
        time.sleep(0.7)  # Not a wait: this is the slowness under test.
        seen.until()
    assert "shed" in seen.states
    assert stream.frames_shed == 200 - len(seen.pictures) > 0
    whole = {p.pts_s: p.decoded.frame.to_ndarray() for p in play(tmp_path / "long.ts").pictures}
    assert all((p.decoded.frame.to_ndarray() == whole[p.pts_s]).all() for p in seen.pictures)


def test_a_pipe_is_read_to_its_end(tmp_path):
    os.mkfifo(pipe := tmp_path / "feed")
    with servers.background(lambda _: pipe.write_bytes(clip(2))):
        seen = play(pipe)
    assert (len(seen.pictures), seen.states[-1]) == (50, "ended")


def test_an_mp4_with_its_index_at_the_end_is_refused_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "feed")
    data = clip(20, start_s=0, form="mp4")
    with servers.background(lambda _: pipe.write_bytes(data)), pytest.raises(InputError, match="MPEG-TS"):
        play(pipe)


def test_time_runs_on_over_jumps_wraps_and_a_new_size():
    parts = clip(1), clip(1, start_s=5000, size=(192, 128)), clip(2, start_s=TRANSPORT_WRAP_S - 1)
    with servers.tcp_server([b"".join(parts)]) as url:
        seen = play(url, lambda seen: "reconnecting" in seen.states)
    assert len(seen.pictures) == 100
    assert max(b - a for a, b in pairwise(seen.times)) < 0.1
    assert (seen.states.count("jumped"), seen.states.count("resized")) == (3, 2)
    assert [round(seen.pictures[n].pts_s) for n in (0, 25, 50, 99)] == [10, 5000, 95443, 1]


def test_a_feed_that_stalls_drops_and_returns():
    go_on, never = threading.Event(), threading.Event()
    with (
        servers.tcp_server([clip(2), go_on, clip(1, start_s=12)], [clip(2, start_s=0.2), never]) as url,
        Stream(url, speed=math.inf, stall_s=0.3, timeout_s=PATIENCE_S) as stream,
    ):
        seen = Seen(stream).until(lambda seen: len(seen.pictures) > 45 and seen.states[-1] == "stalled")
        go_on.set()
        seen.until(lambda seen: len(seen.pictures) > 115)
    states = iter(seen.states)
    assert all(state in states for state in ("connected", "stalled", "resumed", "reconnecting", "connected"))


@pytest.mark.parametrize("ending", ["time-out", "hang-up"])
def test_a_stall_that_ends_in_reconnecting_never_seems_to_resume(ending):
    hang_up, timeout_s = threading.Event(), 3 if ending == "time-out" else PATIENCE_S
    with (
        servers.tcp_server([clip(2), hang_up]) as url,
        Stream(url, speed=math.inf, stall_s=0.2, timeout_s=timeout_s) as stream,
    ):
        seen = Seen(stream).until(lambda seen: len(seen.pictures) > 45 and seen.states[-1] == "stalled")
        pictures, notices = len(seen.pictures), len(seen.states)
        if ending == "hang-up":
            hang_up.set()
        seen.until(lambda seen: "reconnecting" in seen.states)
    assert (len(seen.pictures), seen.states[notices]) == (pictures, "reconnecting")


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_a_secure_camera_with_a_bad_certificate_is_refused_with_the_cause(scheme, tmp_path):
    with (
        servers.site({}, servers.certified(tmp_path)[0]) as (url, _),
        pytest.raises(InputError, match="trusted"),
    ):
        play(url.replace("https", scheme) + "/live/key")


def test_an_mp4_with_its_index_at_the_end_plays_from_a_server_that_takes_ranges():
    with servers.site({"a": clip(20, start_s=0, form="mp4")}) as (url, _):
        assert len(play(f"{url}/a").pictures) == 500


def test_a_camera_that_demands_a_digest_gets_one():
    def digest(*words):
        return hashlib.md5(":".join(words).encode()).hexdigest()

    def needs(request):
        said = dict(re.findall(r'(\w+)="([^"]*)"', request.headers["Authorization"] or ""))
        if said.get("response") == digest(digest("desk", "cam", "pw"), "n", digest("GET", "/a")):
            return True
        request.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Digest realm="cam", nonce="n"\r\n\r\n')
        return False

    with servers.site({"a": clip(1)}, needs=needs) as (url, _):
        assert len(play(url.replace("//", "//desk:pw@") + "/a").pictures) == 25


def test_a_list_of_other_files_is_refused_under_any_name(recording):
    (listing := recording.with_name("innocent.mp4")).write_text("ffconcat version 1.0\nfile clip.ts\n")
    for read in (probe, play):
        with pytest.raises(InputError, match="list of other files"):
            read(listing)


def test_a_silent_connection_is_opened_again():
    hung = threading.Event()
    with servers.tcp_server([clip(2), hung], *[[clip(2)]] * 9) as url, Stream(url, timeout_s=1) as stream:
        seen = Seen(stream).until(lambda seen: "reconnecting" in seen.states)
        hung.set()
        assert seen.until(lambda seen: seen.states.count("connected") == 2)


def test_stopping_from_another_thread_does_not_wait_for_a_silent_source():
    with servers.tcp_server([threading.Event()]) as url, Stream(url, timeout_s=10 * PATIENCE_S) as stream:
        threading.Timer(0.2, stream.stop).start()
        assert list(stream) == []


def test_udp():
    with servers.udp_sender(clip(2), 1) as url:
        assert play(url, lambda seen: len(seen.pictures) > 30).sounds


def test_rtmp():
    with servers.rtmp_server(clip(3, start_s=0, form="flv")) as url:
        seen = play(url, lambda seen: len(seen.pictures) > 50)
    assert seen.sounds
    assert "key" not in str(seen.notices)


def test_rtsp():
    with servers.rtsp_server(clip(3, sound=False)) as url:
        seen = play(url, lambda seen: len(seen.pictures) > 50)
    assert seen.times[45] - seen.times[20] == pytest.approx(1)


@pytest.mark.skipif(not shutil.which("srt-live-transmit"), reason="srt-live-transmit is not installed")
def test_srt():
    url = f"srt://127.0.0.1:{servers.free_port(socket.SOCK_DGRAM)}?passphrase=marmalade-sandwich"
    with servers.udp_sender(clip(2), 1) as udp:
        command = ["srt-live-transmit", "-q", udp.partition("?")[0], f"{url}&mode=listener&adapter=127.0.0.1"]
        with subprocess.Popen(command) as server:
            try:
                seen = play(url, lambda seen: len(seen.pictures) > 30)
            finally:
                server.kill()
    assert seen.sounds
    assert "marmalade" not in str(seen.notices)


def test_live_hls_gives_each_cue_once_and_ends_with_its_playlist(tmp_path):
    playlist = servers.Playlist(tmp_path)
    playlist.add()
    spanning = "00:01.400 --> 00:02.600\n<v Oriel>Mind the café step.\n"
    with (
        servers.folder_server(tmp_path, login="desk:p@ss") as url,
        Stream(url.replace("//", "//desk:p%40ss@") + "/index.m3u8", most_delay_s=PATIENCE_S) as stream,
    ):
        seen = Seen(stream).until(lambda seen: "connected" in seen.states)
        playlist.add(spanning)
        playlist.add(spanning)
        while not seen.until(lambda seen: len(seen.pictures) > 25 * playlist.count - 10).cues:
            playlist.add()
        playlist.add(last=True)
        seen.until()
    assert seen.cues == [(1.4, 2.6, "<v Oriel>Mind the café step.")]
    assert (len(seen.pictures), seen.states[-1]) == (25 * playlist.count, "ended")


def test_https_is_trusted_only_with_a_known_certificate(recording, tmp_path, monkeypatch):
    tls, certificate = servers.certified(tmp_path, "DNS:localhost")
    with servers.folder_server(tmp_path, tls=tls) as url:
        url = url.replace("127.0.0.1", "localhost") + "/clip.ts"
        with pytest.raises(InputError, match="certificate of localhost is not trusted"):
            play(url, lambda seen: seen.pictures)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        seen = play(url, lambda seen: "reconnecting" in seen.states, wait=False)
    assert (len(seen.pictures), seen.states[-1]) == (50, "ended")


def test_a_text_track_arrives_with_its_pictures(tmp_path):
    (tmp_path / "a.mkv").write_bytes(clip(2, start_s=0, form="matroska", sound=False))
    (tmp_path / "a.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nThe tide is out.\n")
    with av.open(tmp_path / "b.mkv", "w") as out:
        sources = [av.open(tmp_path / name) for name in ("a.mkv", "a.srt")]
        copies = [out.add_stream_from_template(source.streams[0]) for source in sources]
        for source, copy in zip(sources, copies, strict=True):
            for packet in source.demux():
                if packet.size:
                    packet.stream = copy
                    out.mux(packet)
    assert play(tmp_path / "b.mkv").cues == [(0.5, 1.5, "The tide is out.")]


@pytest.mark.parametrize("path", ["/missing.m3u8", "/notes.txt", "/clip.ts"])
def test_a_source_that_cannot_work_is_refused_without_its_secrets(recording, path, caplog, capfd):
    (recording.parent / "notes.txt").write_bytes(b"\1" * 5000)
    secret = "hunter" + "2"
    caplog.set_level(logging.DEBUG)
    av.logging.set_level(av.logging.DEBUG)
    try:
        with servers.folder_server(recording.parent, login="a:b" if path == "/clip.ts" else None) as url:
            source = url.replace("//", f"//desk:{secret}@") + f"{path}?token={secret}"
            with pytest.raises(InputError, match=url) as refusal:
                play(source)
    finally:
        av.logging.set_level(None)
    assert secret not in "".join(
        [*traceback.format_exception(refusal.value), caplog.text, *capfd.readouterr()]
    )


def test_a_source_that_is_not_up_yet_is_awaited_unless_told_otherwise():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"rtsp://desk:hunter2@127.0.0.1:{closed.getsockname()[1]}/key"
        seen = play(url, lambda seen: len(seen.notices) == 2)
        with pytest.raises(InputError, match="refused"):
            play(url, wait=False)
    assert seen.states == ["reconnecting"] * 2
    assert "hunter2" not in str(seen.notices)


def test_an_ip_camera_passes_over_old_pictures():
    def newest():
        return [item for item in camera.read(0.1) if isinstance(item, CameraPicture)]

    with (
        servers.mjpeg_server(rate=60) as url,
        Camera(url, newest_only=True, most_delay_s=PATIENCE_S) as camera,
    ):
        (first,) = wait_until(newest, "a picture")
        wait_until(lambda: camera._stream.backlog > 21, "more pictures")
        (later,) = newest()
    assert camera.frames_shed > 20
    assert later.picture.shape == (96, 160, 3)
    assert later.picture.mean() == pytest.approx(
        servers.numbered_picture(camera.frames_shed + 1).mean(), abs=2
    )
    assert later.time_s - first.time_s == pytest.approx(later.wall_s - first.wall_s, abs=0.01)


def test_a_camera_by_number_is_opened_again_when_it_drops(recording, monkeypatch):
    real, asked = cv2.VideoCapture, []
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: asked.append(index) or real(str(recording)))
    seen = play("3", lambda seen: len(seen.pictures) > 60)
    assert asked[:2] == [3, 3]
    assert seen.states[:3] == ["connected", "reconnecting", "connected"]


def test_a_missing_camera_says_what_to_check(monkeypatch):
    real = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: real())
    with Camera("7") as camera, pytest.raises(InputError, match=r"camera 7.*plugged in"):
        camera.read(PATIENCE_S)


@pytest.mark.parametrize(
    "name", ["BigBuckBunny_256x144-24fps.ts", "sintel-captions.ts", "multi-channel-608-captions.ts"]
)
def test_real_captions_over_tcp_are_those_of_the_file(data, name):
    path = data / "broadcast" / name
    with servers.tcp_server([path.read_bytes()]) as url:
        seen = play(url, lambda seen: "reconnecting" in seen.states)
    expected = read_text_track(probe(path), "CC1").cues
    assert [cue.text for cue in seen.cues] == [cue.text for cue in expected]
    assert [cue.start_s for cue in seen.cues] == pytest.approx([cue.start_s for cue in expected], abs=0.1)
    assert not seen.captions[0].final


@pytest.mark.parametrize("name", ["tsduck-025.ts", "tsduck-026.ts", "tsduck-143.ts"])
def test_real_multiplexes_over_tcp_give_the_pictures_of_the_file(data, name):
    path = data / "broadcast" / name
    with servers.tcp_server([path.read_bytes()]) as url:
        seen = play(url, lambda seen: "reconnecting" in seen.states)
    whole = play(path)
    assert len(seen.pictures) == len(whole.pictures) > 0
    assert bool(seen.sounds) == bool(whole.sounds)


def test_real_hls_keeps_its_cues_in_place_over_a_discontinuity(data):
    with servers.folder_server(data / "broadcast" / "hls_webvtt_tos") as url:
        seen = play(f"{url}/index.m3u8")
    assert [cue.start_s for cue in seen.cues] == pytest.approx([0, 2, 6], abs=0.1)
    assert "jumped" in seen.states
    assert seen.times[-1] == pytest.approx(8.5, abs=0.2)
