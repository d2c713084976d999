"""Chooses the writer, and where its output goes."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from ...protocol.errors import InputError
from ...protocol.whole_file import writing_whole
from ...store.archive import is_result
from ...store.corrections import CORRECTIONS
from ...store.results import FILES, keyed_results
from ..batch.file_names import home_of, role_of
from ..results.result import Result, load
from . import FORMATS, edit_lists, elan, records, subtitles

_SUFFIXES = {"mot": "txt", "appearances": "appearances.csv", "lines": "lines.csv"}
_OF_SEVERAL = {
    "json": records.write_json,
    "csv": records.write_csv,
    "appearances": records.write_appearances,
    "lines": records.write_lines,
    "rttm": records.write_rttm,
}
_OF_ONE = {
    "vtt": subtitles.write_vtt,
    "srt": subtitles.write_srt,
    "eaf": elan.write_eaf,
    "otio": edit_lists.write_otio,
    "edl": edit_lists.write_edl,
    "mot": records.write_mot,
}
_TIMECODED = ("csv", "appearances", "lines", "otio", "edl")


def export(
    source: Result | str | os.PathLike[str],
    format: str,
    out: str | os.PathLike[str] | None = None,
    *,
    timecode: str | None = None,
    video: str | os.PathLike[str] | None = None,
    font: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> list[Path]:
    """Writes a result, or all those below a folder, and returns the files made.

    `out` is a file, or a folder that gets a file for each video. Without it, standard output is used.
    `timecode` is that of the first frame. For `mp4`, `video` is where the video is now, and `font` is
    a TrueType file to draw the names in.
    """
    if format not in FORMATS:
        raise InputError(format, f"no such format: choose from {', '.join(FORMATS)}")
    if timecode and format not in _TIMECODED:
        raise InputError(timecode, f"{format} has no timecodes: only {', '.join(_TIMECODED)} do")
    if (file := video or font) and format != "mp4":
        raise InputError(file, "is of use only to mp4")
    found = _found(source)
    if video and len(found) > 1:
        raise InputError(video, f"cannot be the video of {len(found)} results: export them one at a time")
    job = _Job(format, timecode, Path(video) if video else None, Path(font) if font else None, progress)
    target = None if out is None else Path(out)
    one_file = len(found) == 1 or format in _OF_SEVERAL
    # A name such as `cast.edl` does not mean a folder.
    as_folder = target is not None and (
        target.is_dir() or str(out).endswith(("/", os.sep)) or not (one_file or target.suffix)
    )
    if target is None or not as_folder:
        if not one_file:
            cause = f"holds {len(found)} results, and {format} holds one: choose one, or give --out FOLDER/"
            raise InputError(str(source), cause)
        job.write(((key, opened()) for key, opened in found.items()), target)
        return [target] if target else []
    written = [target / f"{key}.{_SUFFIXES.get(format, format)}" for key in found]
    for (key, opened), path in zip(found.items(), written, strict=True):
        result = opened()
        _spare_inputs(result, path)
        job.write([(key, result)], path)
    return written


def _spare_inputs(result: Result, path: Path) -> None:
    """Beside `Pilot.mkv`, the name that we would choose may be that of its subtitles, or of a second copy."""
    video = result.video_file
    beside = video and home_of(path.parent.resolve()) == home_of(video.parent.resolve())
    if beside and role_of(path) and path.exists():
        raise InputError(
            path, "lies with the video, and may be an original: delete it, or choose another --out"
        )


def _found(source: Result | str | os.PathLike[str]) -> dict[str, Callable[[], Result]]:
    """Each result by its path below `source`. They are opened one at a time, as an archive may be huge."""
    if isinstance(source, Result):
        return {source.folder.resolve().name: lambda: source}
    return {key: partial(load, folder) for key, folder in keyed_results(Path(source)).items()}


@dataclass(frozen=True)
class _Job:
    format: str
    timecode: str | None
    video: Path | None
    font: Path | None
    progress: bool

    def write(self, results: Iterable[tuple[str, Result]], path: Path | None) -> None:
        results = (self._checked(key, result, path) for key, result in results)
        options: dict[str, Any] = {"timecode": self.timecode} if self.timecode else {}
        with _opened(path) as file:
            if self.format in _OF_SEVERAL:
                with _as_text(file) as text:
                    _OF_SEVERAL[self.format](results, text, **options)
                return
            [(_, result)] = results
            if self.format in _OF_ONE:
                with _as_text(file) as text:
                    _OF_ONE[self.format](result, text, **options)
                return
            if file.isatty():
                raise InputError("mp4", "is not for a terminal: give --out FILE")
            from .drawn_video import write_mp4

            write_mp4(result, file, self.video, self.font, self.progress)

    def _checked(self, key: str, result: Result, path: Path | None) -> tuple[str, Result]:
        if path and path.exists():
            if any(
                video and video.exists() and video.samefile(path) for video in (result.video_file, self.video)
            ):
                raise InputError(path, "is the video itself: choose another --out")
            if path.resolve().name in (*FILES, CORRECTIONS) and is_result(path.resolve().parent):
                raise InputError(path, "is part of a result: choose another --out")
        return key, result


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    """A file appears whole or not at all."""
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():  # A pipe or a device.
        with path.open("wb") as file:
            yield file
    else:
        with ExitStack() as stack:
            try:
                path.resolve().parent.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(writing_whole(path.resolve()))
            except OSError as error:
                raise InputError(path, f"cannot be written ({error.strerror})") from error
            yield file


@contextmanager
def _as_text(file: BinaryIO) -> Iterator[TextIO]:
    text = io.TextIOWrapper(file, encoding="utf-8", errors="replace", newline="")
    try:
        yield text
    finally:
        text.detach()
