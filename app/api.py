"""The Python API for naming videos. The commands are thin layers over it. `NameOptions` has the options."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol.errors import InputError, OnscreenError
from .batch.file_names import Role
from .batch.job import BatchJob, check_options
from .batch.manifest import read_manifest
from .batch.pairing import find_episodes
from .batch.season import Season
from .options import NameOptions, PathLike
from .results.result import Result


class Pairing(NamedTuple):
    video: Path
    subtitles: Path | None = None
    inside: str | None = None  # Which of the video's own tracks serves as its subtitles.
    script: Path | None = None
    error: OnscreenError | None = None  # Why it cannot be named.


def name(video: PathLike, *, again: bool = False, **options: Any) -> Result:
    """Names the faces in a video, and saves the result in `out/<video stem>/`.

    Without text, people are still tracked and grouped. A video that this folder already holds is
    not decoded again, and is named again only if its text or the options have changed, or with `again`.
    Raises `InputError` for a file that cannot be used.
    """
    if Path(video).is_dir():
        raise InputError(video, "it is a folder: use `name_all`")
    results: list[Result] = []
    season = _run(video, None, options, again).name(results.append)
    return results[0] if results else next(season.results())


def name_all(
    videos: PathLike | Iterable[PathLike] = (),
    *,
    manifest: PathLike | None = None,
    again: bool = False,
    on_result: Callable[[Result], object] = lambda _: None,
    **options: Any,
) -> Season:
    """Names videos, and folders of them, from the evidence of all. `on_result` gets each as it is saved.

    A video whose files and options are as they were last time is left alone, unless `again`.
    A video that fails is logged and left in `Season.failures`. If it is the only one, its error is raised.
    """
    return _run(videos, manifest, options, again).name(on_result)


def pair(
    videos: PathLike | Iterable[PathLike] = (),
    *,
    manifest: PathLike | None = None,
    **options: Any,
) -> list[Pairing]:
    """The text that `name_all` would use for each video. It writes nothing."""
    run = _run(videos, manifest, options)
    paired = [
        Pairing(entry.path, entry.text.subtitles, entry.text.inside, entry.text.script)
        for entry in run.pair()
    ]
    return paired + [Pairing(video, error=error) for video, error in run.failures.items()]


def _run(
    videos: PathLike | Iterable[PathLike],
    manifest: PathLike | None,
    given: dict[str, Any],
    again: bool = False,
) -> BatchJob:
    options = NameOptions(**given)
    paths = [Path(video) for video in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    if not paths and not manifest:
        raise InputError("name", "give a video, a folder or a manifest")
    check_options(options)
    texts: dict[Role, Path] = {
        role: path for role in ("subtitles", "script") if (path := getattr(options, role))
    }
    listed = read_manifest(Path(manifest)) if manifest else []
    return BatchJob(
        find_episodes(paths, listed, texts, options.out, search=options.search), options, again=again
    )
