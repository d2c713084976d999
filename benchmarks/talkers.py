"""Cuts clips of single talkers into shots of two or three people, with the sound of one."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

_FPS, _RATE_HZ = 25, 16000
_PANEL_PX = (240, 288)


class Talker(NamedTuple):
    title: str
    frames: list[np.ndarray]
    samples: np.ndarray
    speech_s: tuple[float, float]

    def silent_frames(self) -> list[np.ndarray]:
        """The longer of the pauses round the sentence, played to and fro."""
        start, stop = round(self.speech_s[0] * _FPS) - 5, round(self.speech_s[1] * _FPS) + 5
        pause = max(self.frames[: max(start, 3)], self.frames[stop:], key=len)
        loop = pause + pause[-2:0:-1]
        return [loop[index % len(loop)] for index in range(len(self.frames))]


class Staging(NamedTuple):
    people: int
    mouthing: bool = False  # Whether the others say their own sentences, unheard, at the same time.
    rough: bool = False  # Small, swaying and hard compressed, under noise.


def read_talker(path: Path) -> Talker:
    with av.open(str(path)) as clip:
        pictures = [frame.to_ndarray(format="bgr24") for frame in clip.decode(video=0)]
    with av.open(str(path)) as clip:
        mono = av.AudioResampler("fltp", "mono", _RATE_HZ)
        samples = np.hstack(
            [part.to_ndarray()[0] for frame in clip.decode(audio=0) for part in mono.resample(frame)]
        )
    step = _RATE_HZ // _FPS
    power = np.diff(samples)[: (len(samples) - 1) // step * step].reshape(-1, step).var(axis=1)
    loud = np.flatnonzero(power > power.max() / 100)
    left = (pictures[0].shape[1] - _PANEL_PX[0]) // 2
    frames = [picture[: _PANEL_PX[1], left : left + _PANEL_PX[0]] for picture in pictures]
    return Talker(path.stem, frames, samples, (loud[0] / _FPS, (loud[-1] + 1) / _FPS))


def write_shot(path: Path, speaker: Talker, others: list[Talker], staging: Staging, seed: int) -> int:
    """Returns the speaker's place, counted from the left."""
    random = np.random.default_rng(seed)
    panels = [
        # Sentences start together, so that only their rhythm tells them apart.
        np.roll(other.frames, round((speaker.speech_s[0] - other.speech_s[0]) * _FPS), axis=0)
        if staging.mouthing
        else other.silent_frames()
        for other in others
    ]
    panels.insert(place := int(random.integers(staging.people)), speaker.frames)
    if staging.rough:
        panels = [list(_swaying(frames, random)) for frames in panels]
    samples = speaker.samples + random.normal(
        0, speaker.samples.std() / 3 * staging.rough, len(speaker.samples)
    )
    with av.open(str(path), "w") as output:
        options = {"preset": "veryfast", "crf": "28" if staging.rough else "20", "threads": "1"}
        video = output.add_stream("libx264", rate=_FPS, options=options)
        codec = video.codec_context
        codec.height, codec.width = np.hstack([frames[0] for frames in panels]).shape[:2]
        audio = output.add_stream("pcm_f32le", rate=_RATE_HZ, layout="mono")
        sound = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        sound.sample_rate, sound.pts = _RATE_HZ, 0
        output.mux(audio.encode(sound))
        for number, parts in enumerate(zip(*panels, strict=False)):
            frame = av.VideoFrame.from_ndarray(np.hstack(parts), format="bgr24")
            frame.pts = number
            output.mux(video.encode(frame))
        output.mux(video.encode())
    return place


def _swaying(frames: list[np.ndarray], random: np.random.Generator) -> Iterator[np.ndarray]:
    """At half size, so that a face is about 65 pixels high."""
    rates_hz, phases = random.uniform(0.4, 1.2, 3), random.uniform(0, 2 * np.pi, 3)
    for number, frame in enumerate(frames):
        angle_deg, x, y = np.sin(2 * np.pi * rates_hz * number / _FPS + phases) * (4, 8, 6)
        turn = cv2.getRotationMatrix2D((_PANEL_PX[0] / 2, _PANEL_PX[1]), angle_deg, 1)
        turn[:, 2] += x, y
        swayed = cv2.warpAffine(frame, turn, _PANEL_PX, borderMode=cv2.BORDER_REPLICATE)
        yield cv2.resize(swayed, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
