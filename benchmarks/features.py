"""Each feature for files, through the command line and through Python, on a video and on ten times that."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pysubs2
from measuring import ONSCREEN, measure
from videos import looped

import onscreen
from onscreen.app import gallery
from onscreen.dialogue.reading import read_dialogue
from onscreen.drivers.video import probe

TEXT_EXPORTS = ("vtt", "srt", "json", "csv", "rttm", "eaf", "otio", "edl", "mot")


def feature_rows(data: Path, models: Path, work: Path) -> Iterator[list[object]]:
    work = work / "features"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    yield ["Wall s", "Command, 34 s", "Python, 34 s", "Command, x10", "Python, x10"]
    small, large = (dict(_features(_clip(data, work, times), data, models)) for times in (1, 10))
    for title in small:
        yield [title, *small[title], *large[title]]
    for title, line in {"`--help`": ["--help"], "`demo`": ["demo", "--out", work / "demo"]}.items():
        yield [title, f"{measure([*ONSCREEN, *line]).wall_s:.2f}", "", "", ""]


def _clip(data: Path, work: Path, times: int) -> Path:
    """`office` so many times over, with its subtitles and a script beside it."""
    scene, video = data / "scenes/office", work / f"x{times}" / "video.mkv"
    video.parent.mkdir()
    length_s = probe(scene / "video.mkv").duration_s + 0.04
    looped(scene / "video.mkv", video, length_s * times - 1)
    lines = read_dialogue(scene / "subtitles.srt", scene / "script.html").lines
    cues = pysubs2.SSAFile()
    for turn in range(times):
        for line in lines:
            start_ms, end_ms = (round(1000 * (time_s + turn * length_s)) for time_s in line.spoken_s)
            cues.append(pysubs2.SSAEvent(start_ms, end_ms, line.text))
    cues.save(str(video.with_suffix(".srt")))
    video.with_suffix(".txt").write_text("".join(f"{x.speaker}: {x.text}\n" for x in lines) * times, "utf-8")
    return video


def _features(video: Path, data: Path, models: Path) -> Iterator[tuple[str, list[str]]]:
    ours, theirs = video.with_name("python"), video.with_name("command")
    people, truth = video.with_name("people.db"), data / "scenes/office/faces.csv"
    text = video.with_suffix(".srt"), video.with_suffix(".txt")

    def both(line: list[object], call: Callable[[], object]) -> list[str]:
        command_s, start_s = measure([*ONSCREEN, *line]).wall_s, time.perf_counter()
        call()
        return [f"{command_s:.2f}", f"{time.perf_counter() - start_s:.2f}"]

    def name(**options: object) -> list[str]:
        flags = [part for key, value in options.items() for part in (f"--{key}", value)]
        line = ["name", video, "--models", models, "--out", theirs, *flags]
        return both(line, lambda: onscreen.name(video, models=models, out=ours, **options))

    def export(kind: str) -> list[str]:
        file = video.with_name(f"export.{kind}")
        return both(
            ["export", theirs, "--format", kind, "--out", file], lambda: onscreen.export(ours, kind, file)
        )

    yield "`name`", name()
    yield "`name` again, by `mkl`", name(method="mkl")
    yield "`name` again, with a gallery", name(gallery=people)
    yield "`align`", both(["align", *text], lambda: read_dialogue(*text))
    yield "`score`", both(["score", theirs, truth], lambda: onscreen.score(ours, truth))
    yield "`gallery list`", both(["gallery", "list", people], lambda: gallery.list_people(people))
    yield "`export`, the slowest text format", max(map(export, TEXT_EXPORTS), key=lambda pair: float(pair[0]))
    yield "`export --format mp4`", export("mp4")
    yield "`name --detector hog`", name(detector="hog")
