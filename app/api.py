"""The Python API for naming videos. The commands are thin layers over it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypedDict, Unpack

from ..protocol.errors import InputError, OnscreenError
from ..vision.models.finding import DetectorChoice
from .batch.file_names import Role
from .batch.job import BatchJob, Choices, EngineChoice
from .batch.manifest import read_manifest
from .batch.pairing import find_episodes
from .batch.season import Season
from .batch.text import TextOptions
from .results.result import Result

PathLike: TypeAlias = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """What `name`, `name_all` and `pair` take. Each is the option of `onscreen name` with the same name."""

    subtitles: PathLike | None  # One video's file, or a folder to look in.
    script: PathLike | None
    search: bool  # For text beside and inside each video. True by default.
    language: str | None
    aliases: PathLike | None
    frame_rate: float | None
    retime: bool  # True by default.
    gallery: PathLike | None
    out: PathLike
    method: str
    detector: DetectorChoice
    models: PathLike | None
    engine: EngineChoice
    cluster: str | None
    publish: str | None
    keys: PathLike | None
    progress: bool


class Pairing(NamedTuple):
    video: Path
    subtitles: Path | None = None
    inside: str | None = None  # Which of the video's own tracks serves as its subtitles.
    script: Path | None = None
    error: OnscreenError | None = None  # Why it cannot be named.


def name(video: PathLike, **options: Unpack[Options]) -> Result:
    """Names the faces in a video, and saves the result in `out/<video stem>/`.

    Without text, people are still tracked and grouped. A video that this folder already holds is
    named again without being decoded. Raises `InputError` for a file that cannot be used.
    """
    if Path(video).is_dir():
        raise InputError(video, "it is a folder: use `name_all`")
    results: list[Result] = []
    _run(video, None, options).name(results.append)
    return results[0]


def name_all(
    videos: PathLike | Iterable[PathLike] = (),
    *,
    manifest: PathLike | None = None,
    on_result: Callable[[Result], object] = lambda _: None,
    **options: Unpack[Options],
) -> Season:
    """Names videos, and folders of them, from the evidence of all. `on_result` gets each as it is saved.

    A video that fails is logged and left in `Season.failures`. If it is the only one, its error is raised.
    """
    return _run(videos, manifest, options).name(on_result)


def pair(
    videos: PathLike | Iterable[PathLike] = (),
    *,
    manifest: PathLike | None = None,
    **options: Unpack[Options],
) -> list[Pairing]:
    """The text that `name_all` would use for each video. It writes nothing."""
    run = _run(videos, manifest, options)
    paired = [Pairing(entry.path, text.subtitles, text.inside, text.script) for entry, text in run.pair()]
    return paired + [Pairing(video, error=error) for video, error in run.failures.items()]


def _run(videos: PathLike | Iterable[PathLike], manifest: PathLike | None, options: Options) -> BatchJob:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"no such option: {', '.join(sorted(unknown))}")
    paths = [Path(video) for video in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    if not paths and not manifest:
        raise InputError("name", "give a video, a folder or a manifest")
    search = options.get("search", True)
    choices = Choices(
        out=Path(options.get("out", "onscreen-out")),
        text=TextOptions(
            options.get("language"), _path(options.get("aliases")), options.get("frame_rate"), search
        ),
        gallery=_path(options.get("gallery")),
        method=options.get("method", "joint"),
        retime=options.get("retime", True),
        detector=options.get("detector", "auto"),
        models=_path(options.get("models")),
        engine=options.get("engine", "auto"),
        cluster=options.get("cluster"),
        publish=options.get("publish"),
        keys=_path(options.get("keys")),
        progress=options.get("progress", False),
    )
    texts: dict[Role, Path] = {
        role: path for role in ("subtitles", "script") if (path := _path(options.get(role)))
    }
    listed = read_manifest(Path(manifest)) if manifest else []
    return BatchJob(find_episodes(paths, listed, texts, choices.out, search=search), choices)


def _path(path: PathLike | None) -> Path | None:
    return Path(path) if path else None
