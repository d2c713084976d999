"""Builds small video files, and reads them back through the frame source."""

from fractions import Fraction

import av
import cv2
import numpy as np

from onscreen.actors.frame_source import FrameSource, plan_spans
from onscreen.drivers.video import probe
from onscreen.protocol.messages import Settings, SpanJob

RATE_HZ = 48000
SOUND_CODECS = {".mpg": "mp2", ".avi": "mp2", ".mxf": "pcm_s16le", ".webm": "libopus"}


def scenery(seed, size=(160, 96)):
    """A smooth random picture, different for each seed."""
    blobs = np.random.default_rng(seed).integers(30, 200, (9, 16), np.uint8)
    return cv2.resize(blobs, size, interpolation=cv2.INTER_CUBIC)


def drifting(index, size=(160, 96)):
    return np.roll(scenery(0, size), index, axis=1)


def marked(_, size=(160, 96)):
    """Dark, with a white square whose centre is a quarter of the way across and down."""
    picture = np.full(size[::-1], 40, np.uint8)
    half = size[1] // 8
    picture[size[1] // 4 - half : size[1] // 4 + half, size[0] // 4 - half : size[0] // 4 + half] = 255
    return picture


def mark_in(picture):
    """The white mark's centre as fractions, and its width over its height."""
    x, y, w, h = cv2.boundingRect((np.atleast_3d(picture)[..., 0] > 150).astype(np.uint8))
    return (x + w / 2) / picture.shape[1], (y + h / 2) / picture.shape[0], w / h


def tone(times_s, hz=1000):
    return 0.5 * np.sin(2 * np.pi * hz * times_s)


def beeps(times_s):
    """Loud in the first half of every second."""
    return tone(times_s) * (times_s % 1 < 0.5)


def write_video(
    path,
    *,
    count=50,
    rate=25,
    times_s=None,
    start_s=0,
    paint=drifting,
    size=(160, 96),
    codec="libx264",
    options=None,
    pix_fmt="yuv420p",
    sounds=({},),
    prepare=None,
    edit=None,
    muxer=None,
):
    """Each of `sounds` may give `wave`, `layout`, `language` and `disposition`.

    `prepare(container, stream)` may add packets to write first; `edit(packet)` replaces a picture's.
    """
    with av.open(f"file:{path}", "w", options=muxer or {}) as container:
        usual = {"g": "12", "bf": "2"} | ({"preset": "veryfast"} if "x26" in codec else {})
        shape = {"width": size[0], "height": size[1], "pix_fmt": pix_fmt}
        stream = container.add_stream(codec, rate, usual | (options or {}), **shape)
        stream.codec_context.thread_count = 1
        base = stream.codec_context.time_base = Fraction(1, 1000) if times_s else 1 / Fraction(rate)
        times_s = times_s or [index / rate for index in range(count)]
        tracks = [_add_sound(container, SOUND_CODECS.get(path.suffix, "aac"), sound) for sound in sounds]
        first = (prepare(container, stream) if prepare else None) or []
        packets = []
        for index, time_s in enumerate(times_s):
            picture = paint(index, size)
            frame = av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "bgr24")
            frame = frame.reformat(format=pix_fmt, dst_color_range="MPEG")
            frame.pts, frame.time_base = round((start_s + time_s) / base), base
            packets += stream.encode(frame)
        packets = [edit(packet) if edit else packet for packet in packets + stream.encode()]
        for track, sound in zip(tracks, sounds, strict=True):
            wave = sound.get("wave", beeps)(np.arange(round((times_s[-1] + 0.1) * RATE_HZ)) / RATE_HZ)
            layout = track.codec_context.layout
            samples = np.broadcast_to(wave, (layout.nb_channels, wave.shape[-1]))
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32, "C"), "fltp", layout.name)
            frame.rate, frame.time_base, frame.pts = RATE_HZ, Fraction(1, RATE_HZ), round(start_s * RATE_HZ)
            packets += track.encode(frame) + track.encode()
        container.mux(sorted(first + packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _add_sound(container, codec, sound):
    options = {"aac_coder": "fast"} if codec == "aac" else {}
    track = container.add_stream(codec, RATE_HZ, layout=sound.get("layout", "mono"), options=options)
    track.metadata["language"] = sound.get("language", "und")
    track.disposition = sound.get("disposition", 0)
    return track


def read_span(video, start_s=None, end_s=None):
    source = FrameSource(Settings(detector_path="", embedder_path=None))
    return list(source.feed(SpanJob(span="span", video=video, start_s=start_s, end_s=end_s)))


def read(path):
    return read_span(probe(path))


def read_spans(path, span_s):
    video = probe(path)
    return [read_span(video, *bounds) for bounds in plan_spans(video, span_s)]


def frames_of(runs):
    """Grey pictures by time, in order."""
    return {
        time_s: grey for run in runs for time_s, grey in zip(run.info.times_s, run.pictures.grey, strict=True)
    }


def times_of(runs):
    """Of every frame, also those between the ones that are looked at."""
    return np.unique([time_s for run in runs for time_s in (*run.info.times_s, *run.info.between_s)])


def levels_of(runs):
    """Loudness by step."""
    sounds = [run.info.sound for run in runs]
    return {sound.first + index: level for sound in sounds for index, level in enumerate(sound.level_db)}


def notes_of(runs):
    return " ".join(note for run in runs for note in run.info.notes)
