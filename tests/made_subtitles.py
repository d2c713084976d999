"""Writes subtitles as pictures. Blu-ray's format is written here, and FFmpeg makes the others from it."""

import struct
import subprocess
from itertools import groupby

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def write_sup(path, cues, size=(1280, 720), font=None, fill=255, outline=0, box=False):
    """`cues` are (start_s, end_s, text). Sixteen levels of brightness, each with sixteen of opacity."""
    font = font or ImageFont.load_default(size[1] / 18)
    palette = b"".join(bytes([n, 16 + (n >> 4) * 219 // 15, 128, 128, (n & 15) * 17]) for n in range(256))
    with path.open("wb") as file:

        def segment(time_s, kind, data):
            file.write(struct.pack(">2sIIBH", b"PG", round(time_s * 90_000), 0, kind, len(data)) + data)

        for number, (start_s, end_s, text) in enumerate(cues):
            numbers = _drawn(text, font, fill, outline, box)[:, : size[0]]
            height, width = numbers.shape
            x, y = (size[0] - width) // 2, size[1] * 19 // 20 - height
            window = struct.pack(">BB4H", 1, 0, x, y, width, height)
            segment(
                start_s,
                0x16,
                struct.pack(">HHBHBBBBHBBHH", *size, 16, 2 * number, 128, 0, 0, 1, 0, 0, 0, x, y),
            )
            segment(start_s, 0x17, window)
            segment(start_s, 0x14, bytes(2) + palette)
            data = struct.pack(">HH", width, height) + b"".join(map(_run_lengths, numbers.tolist()))
            data = len(data).to_bytes(3) + data
            for at in range(0, len(data), 60_000):
                flags = 0x80 * (at == 0) | 0x40 * (at + 60_000 >= len(data))
                segment(start_s, 0x15, bytes([0, 0, 0, flags]) + data[at : at + 60_000])
            segment(start_s, 0x80, b"")
            segment(end_s, 0x16, struct.pack(">HHBHBBBB", *size, 16, 2 * number + 1, 0, 0, 0, 0))
            segment(end_s, 0x17, window)
            segment(end_s, 0x80, b"")
    return path


def mux(video, sup, target, codec):
    """The video, with the subtitles as `dvdsub`, `dvbsub` or a `copy`."""
    ends = ["-fix_sub_duration"] * (codec != "copy")
    options = f"-map 1:v -map 1:a? -map 0 -c copy -c:s {codec} -max_interleave_delta 0".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-copyts", *ends, "-i", sup, "-i", video, *options, target],
        check=True,
    )
    return target


def _drawn(text, font, fill, outline, box):
    style = {"font": font, "align": "center", "stroke_width": 0 if outline is None else round(font.size / 14)}
    left, top, right, bottom = map(
        int, ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, **style)
    )
    image = Image.new(
        "LA",
        (right - left + 16, bottom - top + 16),
        (fill if outline is None and not box else outline or 0, 255 * box),
    )
    stroke_fill = None if outline is None else (outline, 255)
    ImageDraw.Draw(image).text((8 - left, 8 - top), text, (fill, 255), stroke_fill=stroke_fill, **style)
    brightness, opacity = np.array(image).transpose(2, 0, 1)
    return np.where(opacity >= 16, brightness & 0xF0 | opacity >> 4, 0)


def _run_lengths(row):
    runs = [(number, len(list(run))) for number, run in groupby(row)]
    return b"".join(
        bytes([number] * count) if number and count < 4 else struct.pack(">BHB", 0, 0xC000 | count, number)
        for number, count in runs
    ) + bytes(2)
