"""Pictures come out upright, with square pixels, and with everything in its place."""

import av
import numpy as np
import pytest
from made_videos import mark_in, marked, notes_of, read, times_of, write_video

from onscreen.drivers.picture import Reducer
from onscreen.drivers.video import probe


def assert_mark(run, x=0.25, y=0.25):
    for picture in (run.pictures.grey[0], run.pictures.colour[0]):
        assert picture.dtype == np.uint8
        assert mark_in(picture)[:2] == pytest.approx((x, y), abs=0.01)
        assert mark_in(picture)[2] == pytest.approx(1, abs=0.05)


def short(path, **how):
    return write_video(path, **{"count": 3, "paint": marked, "sounds": []} | how)


@pytest.mark.parametrize(
    ("degrees", "mirrored", "size", "place"),
    [
        (90, False, (96, 160), (0.25, 0.75)),
        (180, False, (160, 96), (0.75, 0.75)),
        (-90, False, (96, 160), (0.75, 0.25)),
        (0, True, (160, 96), (0.75, 0.25)),
        (90, True, (96, 160), (0.75, 0.75)),
    ],
)
def test_rotation(tmp_path, degrees, mirrored, size, place):
    path = short(tmp_path / "v.mp4", prepare=lambda _, s: s.set_display_rotation(degrees, hflip=mirrored))
    video, (run,) = probe(path), read(path)
    assert (video.width_px, video.height_px) == size == run.pictures.grey[0].shape[::-1]
    assert_mark(run, *place)


def squeezed(aspect):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = aspect

    return {
        "paint": lambda i, size: marked(i, (size[0] * aspect, size[1]))[:, ::aspect].copy(),
        "prepare": prepare,
    }


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_anamorphic_pixels(tmp_path, suffix):
    path = short(tmp_path / f"video.{suffix}", count=25, **squeezed(2))
    assert (probe(path).width_px, probe(path).height_px) == (320, 96)
    assert_mark(read(path)[0])


@pytest.mark.parametrize(
    ("size", "grey", "colour"),
    [
        ((3840, 2160), (540, 960), (720, 1280)),
        ((1920, 1080), (540, 960), (720, 1280)),
        ((1280, 720), (360, 640), (720, 1280)),
        ((720, 1280), (640, 360), (1280, 720)),
        ((854, 480), (480, 854), (480, 854)),
        ((322, 242), (242, 322), (242, 322)),
    ],
)
def test_sizes(tmp_path, size, grey, colour):
    (run,) = read(short(tmp_path / "video.mp4", size=size, count=2, options={"preset": "ultrafast"}))
    assert (run.pictures.grey[0].shape, run.pictures.colour[0].shape) == (grey, (*colour, 3))
    assert_mark(run)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("v.mkv", "libx264", "yuv420p10le"),
        ("v.mov", "prores", "yuv422p10le"),
        ("v.avi", "mjpeg", "yuvj422p"),
        ("v.mov", "png", "rgb24"),
        ("v.mkv", "ffv1", "gbrp10le"),
        ("v.avi", "rawvideo", "yuyv422"),
        ("v.avi", "rawvideo", "bgr24"),
    ],
)
@pytest.mark.parametrize("size", [(160, 96), (802, 450)])
def test_pixel_formats(tmp_path, name, codec, pix_fmt, size):
    def orange(index, size):
        picture = np.dstack([marked(index, size)] * 3)
        picture[size[1] // 2 :] = 20, 120, 220
        return picture

    options = {"bf": "0", "strict": "-2"}
    (run,) = read(
        short(tmp_path / name, codec=codec, pix_fmt=pix_fmt, size=size, paint=orange, options=options)
    )
    assert_mark(run)
    assert run.pictures.colour[0][-9, 9].tolist() == pytest.approx([20, 120, 220], abs=14)
    assert int(run.pictures.grey[0][-9, 9]) == pytest.approx(137, abs=5)


def test_hdr_is_read(tmp_path):
    options = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": "smpte2084"}
    assert_mark(read(short(tmp_path / "v.mkv", pix_fmt="yuv420p10le", size=(1600, 900), options=options))[0])


@pytest.mark.parametrize("size", [(320, 240), (1920, 1080)])
def test_interlacing_leaves_no_combs(tmp_path, size):
    def combed(index, size):
        picture = marked(index, size)
        picture[1::2] = np.roll(picture[1::2], size[0] // 2, axis=1)
        return picture

    options = {"flags": "+ildct+ilme", "qmax": "2"}
    (run,) = read(short(tmp_path / "video.ts", codec="mpeg2video", size=size, paint=combed, options=options))
    assert_mark(run)
    for picture in (run.pictures.grey[0], run.pictures.colour[0]):
        assert picture[:, picture.shape[1] // 2 :].max() < 70


def test_fine_stripes_do_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1080, 960))
    frame = av.VideoFrame.from_ndarray(stripes, "gray")
    assert np.ptp(Reducer(frame, 1.0).grey(frame)) < 100


def test_black_bars_stay_part_of_the_picture(tmp_path):
    def letterboxed(index, size):
        picture = marked(index, size)
        picture[:10] = picture[-10:] = 0
        return picture

    assert_mark(read(short(tmp_path / "video.mp4", paint=letterboxed))[0])


@pytest.mark.parametrize(
    ("second", "shape"),
    [({"size": (320, 240)}, (240, 320)), (squeezed(2), (96, 320))],
    ids=["size", "aspect"],
)
def test_a_change_in_mid_stream(tmp_path, second, shape):
    parts = [
        short(tmp_path / "a.ts", count=25, start_s=1),
        short(tmp_path / "b.ts", count=25, start_s=2, **second),
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    before, after = runs = read(path)
    assert times_of(runs) == pytest.approx(np.arange(50) / 25)
    assert {grey.shape for grey in before.pictures.grey} == {(96, 160)}
    assert {grey.shape for grey in after.pictures.grey} == {shape}
    assert after.info.starts_shot
    assert_mark(after)
    assert "changes size at 1.0 s" in notes_of(runs)
