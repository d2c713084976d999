"""Each feature for files, through the command line and through Python, on a video and on ten times that."""

import csv
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pysubs2
from archive import cut_face
from measuring import ONSCREEN, measure
from videos import looped

import onscreen
from onscreen.app import gallery
from onscreen.app.exports import FORMATS
from onscreen.app.labelled import train_naming
from onscreen.dialogue.reading import read_dialogue
from onscreen.drivers.video import probe

TEXT_EXPORTS = [format for format in FORMATS if format != "mp4"]


def feature_rows(data: Path, models: Path, work: Path) -> Iterator[list[object]]:
    work = work / "features"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    yield ["CPU s", "Command, 34 s", "Python, 34 s", "Command, x10", "Python, x10"]
    small, large = (dict(_features(_clip(data, work, times), models)) for times in (1, 10))
    for title in small:
        yield [title, *small[title], *large[title]]
    for title, line in {"`--help`": ["--help"], "`demo`": ["demo", "--out", work / "demo"]}.items():
        yield [title, f"{measure([*ONSCREEN, *line]).cpu_s:.2f}", "", "", ""]


def _clip(data: Path, work: Path, times: int) -> Path:
    """`office` so many times over, with its subtitles, a script and its labels beside it."""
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
    cues.save(str(video.with_name("subtitles.srt")))
    script = "".join(f"{line.speaker}: {line.text}\n" for line in lines)
    video.with_name("script.txt").write_text(script * times, "utf-8")
    with (scene / "faces.csv").open() as source, video.with_name("faces.csv").open("w") as target:
        labels = list(reader := csv.DictReader(source))
        table = csv.DictWriter(target, reader.fieldnames)
        table.writeheader()
        for turn in range(times):
            table.writerows(each | {"time_s": float(each["time_s"]) + turn * length_s} for each in labels)
    return video


def _cpu_s() -> float:
    """Of this process, and of the workers that it has waited for."""
    return sum(os.times()[:4])


def _features(video: Path, models: Path) -> Iterator[tuple[str, list[str]]]:
    ours, theirs = video.with_name("python"), video.with_name("command")
    truth, text = (
        video.with_name("faces.csv"),
        (video.with_name("subtitles.srt"), video.with_name("script.txt")),
    )

    def both(line: list[object], call: Callable[[], object]) -> list[str]:
        command_s, start_s = measure([*ONSCREEN, *line]).cpu_s, _cpu_s()
        call()
        return [f"{command_s:.2f}", f"{_cpu_s() - start_s:.2f}"]

    def flags(options: dict[str, object]) -> list[object]:
        return [part for key, value in options.items() for part in (f"--{key}", value)]

    def name(**options: object) -> list[str]:
        line = ["name", video, "--models", models, "--out", theirs, *flags(options)]
        return both(line, lambda: onscreen.name(video, models=models, out=ours, **options))

    def find(**query: object) -> list[str]:
        return both(["find", theirs, *flags(query)], lambda: onscreen.find(ours, **query))

    def export(kind: str) -> list[str]:
        file = video.with_name("exports") / f"export.{kind}"
        return both(
            ["export", theirs, "--format", kind, "--out", file], lambda: onscreen.export(ours, kind, file)
        )

    yield "`name`", name()
    yield "`name`, with nothing changed", name()
    lead, track = (
        (result := onscreen.load(ours)).cast[0].name,
        result.analysis.tracks[result.cast[0].tracks[0].id],
    )
    photo = cut_face(video, track.times_s[0], track.boxes[0], video.with_name("face.png"))
    yield "`align`", both(["align", *text], lambda: read_dialogue(*text))
    yield "`score`", both(["score", theirs, truth], lambda: onscreen.score(ours, truth))
    yield "`gallery list`", both(["gallery", "list", theirs], lambda: gallery.list_people(ours))
    yield "`find --person`", find(person=lead)
    yield "`find --said`", find(said="the")
    yield "`find --photo`", find(photo=photo, models=models)
    yield "`find --person --clips`", find(person=lead, clips=video.with_name("clips"))
    yield "`export`, the slowest text format", max(map(export, TEXT_EXPORTS), key=lambda pair: float(pair[0]))
    yield "`export --format mp4`", export("mp4")
    yield (
        "`gallery rename`",
        both(["gallery", "rename", theirs, lead, "Ada"], lambda: gallery.rename(ours, lead, "Ada")),
    )
    yield "`forget`", both(["forget", theirs, "Ada"], lambda: onscreen.forget(ours, "Ada"))
    yield "`name` again, by `mkl`", name(method="mkl")
    yield "`name --detector hog`", name(detector="hog")
    line = ["train", "naming", video.parent, "--models", models, "--out", theirs / "fitted"]
    yield "`train naming`", both(line, lambda: train_naming([video.parent], [models], ours / "fitted"))
