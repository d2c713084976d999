"""Long videos made from short ones."""

import csv
from pathlib import Path

import av
import numpy as np
import pysubs2
from av.container import OutputContainer

from onscreen.dialogue.reading import read_dialogue

_SAMPLE_RATE_HZ = 48000


def looped(source: Path, target: Path, duration_s: float) -> Path:
    """Repeats the packets of a clip, so that decoding costs what the clip's own does."""
    with av.open(str(target), "w") as output:
        copies, last_dts, offset_s = {}, {}, 0.0
        while offset_s < duration_s:
            with av.open(str(source)) as clip:
                streams = [*clip.streams.video[:1], *clip.streams.audio[:1]]
                copies = copies or {each.index: output.add_stream_from_template(each) for each in streams}
                for packet in clip.demux(streams):
                    if packet.pts is not None:
                        shift = round(offset_s / packet.time_base)
                        packet.pts += shift
                        # Matroska stores no decoding times, so a clip's first packets come without.
                        index = packet.stream.index
                        guess = last_dts.get(index, packet.pts - 100) + 1
                        packet.dts = last_dts[index] = max(guess, (packet.dts or -(2**40)) + shift)
                        packet.stream = copies[index]
                        output.mux(packet)
                offset_s += clip.duration / av.time_base + 0.04
    return target


def medley(scenes: Path, folder: Path, height_px: int, bits_per_s: int, x264: str) -> Path:
    """All the scenes in a row, as one H.264 video at 25 fps with its subtitles, script and labels."""
    folder.mkdir(parents=True, exist_ok=True)
    subtitles, script, labels, offset_s = pysubs2.SSAFile(), "", [], 0.0
    with av.open(str(folder / "video.mp4"), "w") as output:
        picture = output.add_stream("libx264", rate=25, options={"preset": "veryfast", "x264-params": x264})
        picture.width, picture.height, picture.bit_rate = height_px * 16 // 9, height_px, bits_per_s
        sound = output.add_stream("aac", rate=_SAMPLE_RATE_HZ, layout="mono")
        for scene in sorted(path.parent for path in scenes.glob("*/faces.csv")):
            length_s = _append(next(scene.glob("video.*")), output, picture, sound, offset_s)
            with (scene / "faces.csv").open() as file:
                labels += [row | {"time_s": float(row["time_s"]) + offset_s} for row in csv.DictReader(file)]
            if (scene / "subtitles.srt").exists():
                for line in read_dialogue(scene / "subtitles.srt", next(scene.glob("script.*"))).lines:
                    start_ms, end_ms = (round(1000 * (time_s + offset_s)) for time_s in line.spoken_s)
                    subtitles.append(pysubs2.SSAEvent(start_ms, end_ms, line.text))
                    script += f"{line.speaker}: {line.text}\n" if line.speaker else ""
            offset_s += length_s
        output.mux([*picture.encode(), *sound.encode()])
    subtitles.save(str(folder / "video.srt"))
    (folder / "video.txt").write_text(script, encoding="utf-8")
    with (folder / "faces.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, labels[0])
        table.writeheader()
        table.writerows(labels)
    return folder / "video.mp4"


def _append(
    source: Path, output: OutputContainer, picture: av.VideoStream, sound: av.AudioStream, offset_s: float
) -> float:
    """Returns the length that it added. Pictures are stretched to fill the frame, so labels stay right."""
    count, resampler, samples = (
        0,
        av.AudioResampler("fltp", "mono", _SAMPLE_RATE_HZ),
        [np.zeros((1, 0), "f4")],
    )
    with av.open(str(source)) as clip:
        origin_s = (clip.start_time or 0) / av.time_base
        for frame in clip.decode(*clip.streams.video[:1], *clip.streams.audio[:1]):
            if isinstance(frame, av.AudioFrame):
                samples += [part.to_ndarray() for part in resampler.resample(frame)]
                continue
            time_s = frame.time - origin_s
            while count / 25 < time_s + 0.02:
                planes = frame.to_ndarray(width=picture.width, height=picture.height, format="yuv420p")
                scaled = av.VideoFrame.from_ndarray(planes, "yuv420p")
                scaled.pts = round(offset_s * 25) + count
                output.mux(picture.encode(scaled))
                count += 1
    wanted = count * _SAMPLE_RATE_HZ // 25
    heard = av.AudioFrame.from_ndarray(
        np.hstack([*samples, np.zeros((1, wanted), "f4")])[:, :wanted], "fltp", "mono"
    )
    heard.sample_rate, heard.pts = _SAMPLE_RATE_HZ, round(offset_s * _SAMPLE_RATE_HZ)
    output.mux(sound.encode(heard))
    return count / 25
