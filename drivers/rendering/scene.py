"""Writes a scene as the files of a real programme, with the truth to score a result against."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import pysubs2

from ...protocol.csv_text import safe_cell
from .filming import FilmedFace, FilmedFrame, film
from .screenplay import Scene
from .voices import SAMPLE_RATE_HZ, Soundtrack, speak

# With one thread, the video does not depend on the number of cores.
_X264 = {"preset": "superfast", "crf": "20", "threads": "1"}


@dataclass(frozen=True)
class RenderedScene:
    video: Path
    subtitles: Path
    script: Path
    truth: Path
    """faces.csv: `time_s,person,view,x,y,w,h`. A frame with no face has a row with its time alone."""
    cuts: Path


def render_scene(scene: Scene, folder: Path | str, label_step_s: float = 1.0) -> RenderedScene:
    """Writes the five files into `folder`. The truth labels one frame in every `label_step_s`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files = RenderedScene(
        *(folder / name for name in ("video.mp4", "subtitles.srt", "script.txt", "faces.csv", "cuts.csv"))
    )
    sound = speak(scene)
    people = _people(scene)
    step = max(round(label_step_s * scene.frames_per_s), 1)
    labels: list[list[str]] = []

    def labelled_frames() -> Iterator[FilmedFrame]:
        for number, frame in enumerate(film(scene, sound)):
            if number % step == step // 2:
                labels.extend(_labels(frame, people))
            yield frame

    _write_video(files.video, scene, labelled_frames(), sound)
    _write_csv(files.truth, "time_s,person,view,x,y,w,h", labels)
    cuts = [[f"{frames.start / scene.frames_per_s:.3f}", "cut"] for frames in scene.shot_frames[1:]]
    _write_csv(files.cuts, "time_s,kind", cuts)

    lines = sorted(scene.lines, key=lambda line: line.start_s)
    subtitles = pysubs2.SSAFile()
    subtitles.extend(pysubs2.SSAEvent(round(x.start_s * 1000), round(x.end_s * 1000), x.text) for x in lines)
    subtitles.save(str(files.subtitles))
    files.script.write_text("".join(f"{x.speaker.upper()}: {x.text}\n" for x in lines), encoding="utf-8")
    return files


def _write_video(path: Path, scene: Scene, frames: Iterable[FilmedFrame], sound: Soundtrack) -> None:
    with av.open(str(path), "w") as container:
        rate = Fraction(scene.frames_per_s).limit_denominator(1001)
        video = container.add_stream("libx264", rate=rate, options=_X264)
        assert isinstance(video, av.VideoStream)
        video.codec_context.width, video.codec_context.height = scene.size
        audio = container.add_stream("aac", rate=SAMPLE_RATE_HZ, layout="mono")
        samples = av.AudioFrame.from_ndarray(sound.samples[None], format="fltp", layout="mono")
        samples.sample_rate, samples.pts = SAMPLE_RATE_HZ, 0
        container.mux([*audio.encode(samples), *audio.encode()])
        for number, frame in enumerate(frames):
            planes = cv2.cvtColor(frame.picture, cv2.COLOR_BGR2YUV_I420).astype("uint8", copy=False)
            picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            picture.pts = number
            container.mux(video.encode(picture))
        container.mux(video.encode())


def _people(scene: Scene) -> dict[str, str]:
    """Each character's label. Nothing in the files could name one who has no line and no strap."""
    speakers = {line.speaker for line in scene.lines}
    speakers |= {each.name for each in scene.cast for strap in scene.straps if each.name in strap.rows[0]}
    extras = [character.name for character in scene.cast if character.name not in speakers]
    return {name: name for name in speakers} | {name: f"person{n}" for n, name in enumerate(extras, 1)}


def _labels(frame: FilmedFrame, people: dict[str, str]) -> list[list[str]]:
    rows = []
    for index, face in enumerate(frame.faces):
        box = _intersection(face.box, (0, 0, 1, 1))
        if box[2] and box[3]:
            view = _view(face, frame.faces[index + 1 :])
            rows.append([safe_cell(people[face.name]), view, *(f"{value:.4f}" for value in box)])
    return [[f"{frame.time_s:.3f}", *row] for row in rows or [[""] * 6]]


def _view(face: FilmedFace, nearer: list[FilmedFace]) -> str:
    """`other`, which scores ignore, for a face that is turned away, half out of view or behind another."""

    def share_in(box: tuple[float, ...]) -> float:
        _, _, width, height = _intersection(face.box, box)
        return width * height / (face.box[2] * face.box[3])

    turn_deg = abs((face.yaw_deg + 180) % 360 - 180)
    if turn_deg > 100 or share_in((0, 0, 1, 1)) < 0.6 or any(share_in(x.box) > 0.3 for x in nearer):
        return "other"
    return "frontal" if turn_deg < 45 else "profile"


def _intersection(a: tuple[float, ...], b: tuple[float, ...]) -> tuple[float, float, float, float]:
    left, top = max(a[0], b[0]), max(a[1], b[1])
    right, bottom = min(a[0] + a[2], b[0] + b[2]), min(a[1] + a[3], b[1] + b[3])
    return left, top, max(right - left, 0), max(bottom - top, 0)


def _write_csv(path: Path, header: str, rows: list[list[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])
