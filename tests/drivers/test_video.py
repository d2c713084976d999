"""What `probe` accepts and refuses."""

import os
import socket

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition
from made_videos import read, scenery, times_of, write_video

from onscreen.drivers.video import probe
from onscreen.protocol.errors import InputError


def refusal(path):
    with pytest.raises(InputError) as caught:
        probe(path)
    assert caught.value.subject == str(path)
    return caught.value.cause


def add_cover(container, _=None):
    cover = container.add_stream("mjpeg", 1, width=640, height=640, pix_fmt="yuvj420p")
    cover.disposition = Disposition.attached_pic
    frame = av.VideoFrame.from_ndarray(scenery(1, (640, 640)), "gray")
    return cover.encode(frame) + cover.encode()


def test_it_describes_a_video(tmp_path):
    video = probe(write_video(tmp_path / "video.mp4", rate=30, count=60, sounds=[]))
    assert (video.width_px, video.height_px, video.frame_rate, video.has_sound) == (160, 96, (30, 1), False)
    assert (video.duration_s, video.start_pts_s) == pytest.approx((2, 0))


@pytest.mark.parametrize(
    "name", ["épisode 第1話.mkv", "http:odd %03d name?.mp4", os.fsdecode(b"caf\xe9.mp4")]
)
def test_any_name_is_a_file(tmp_path, monkeypatch, name):
    path = write_video(tmp_path / "video.mp4").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(times_of(read(path.relative_to(tmp_path)))) == 50


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "empty"),
        ("notes.txt", b"Some notes on the programme.\n" * 400, "not a video"),
        ("notes.mp4", b"Some notes on the programme.\n" * 400, "not a video"),
        ("lines.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n\n", "not a video"),
        ("noise.mkv", np.random.default_rng(0).bytes(50_000), "not a video"),
        ("photo.jpg", cv2.imencode(".jpg", scenery(0))[1].tobytes(), "still picture"),
        ("photo.png", cv2.imencode(".png", scenery(0))[1].tobytes(), "still picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def test_what_is_no_file_is_refused(tmp_path):
    assert refusal(tmp_path / "missing.mp4") == "no such file"
    assert "folder" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe.ts")
    assert "regular file" in refusal(tmp_path / "pipe.ts")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_an_unreadable_file_is_refused(tmp_path):
    (path := write_video(tmp_path / "video.mp4")).chmod(0)
    assert "permission" in refusal(path)


def test_cover_art_is_no_picture(tmp_path):
    with av.open(str(tmp_path / "song.mp3"), "w") as container:
        track = container.add_stream("mp3", 48000, layout="mono")
        packets = add_cover(container)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.float32), "fltp", "mono")
        frame.rate, frame.pts = 48000, 0
        container.mux(packets + track.encode(frame) + track.encode())
    assert "no moving picture" in refusal(tmp_path / "song.mp3")

    path = write_video(tmp_path / "film.mp4", prepare=add_cover)
    with av.open(str(path)) as container:
        assert len(container.streams.video) == 2
    assert probe(path).width_px == 160
    assert len(times_of(read(path))) == 50


def test_an_mp4_without_its_index_is_refused(tmp_path):
    path = write_video(tmp_path / "video.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "damaged" in refusal(path)


def test_the_size_limit_is_stated(tmp_path):
    path = write_video(tmp_path / "wide.mkv", size=(8200, 16), count=2, sounds=[])
    assert refusal(path) == "its picture is 8200x16; the limit is 8192 pixels a side"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n"),
        ("list.mp4", "ffconcat version 1.0\nfile {url}\n"),
    ],
)
def test_a_playlist_opens_no_address(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"))
        assert "not a video" in refusal(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("name", "size", "start_pts_s"),
    [
        ("scenes/studio/video.ts", (1024, 576), 3883.26),
        ("scenes/bridge/video.mp4", (864, 360), 0),
        ("broadcast/tsduck-025.ts", (1024, 576), 19207.65),
        ("broadcast/tsduck-026.ts", (1920, 1080), 38604.10),
        ("broadcast/tsduck-143.ts", (1920, 1080), 92633.20),
    ],
)
def test_real_files(data, name, size, start_pts_s):
    video = probe(data / name)
    assert (video.width_px, video.height_px) == size
    assert video.start_pts_s == pytest.approx(start_pts_s, abs=0.01)
