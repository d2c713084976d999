"""Cuts the matches of a search out of their videos."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...protocol.errors import InputError
from ...protocol.whole_file import writing_whole
from ..terminal import counted, plain, progress_bar
from .drawn_video import write_clip

if TYPE_CHECKING:
    from ..results.search import SearchMatch

log = logging.getLogger(__name__)


def write_clips(matches: Sequence["SearchMatch"], folder: Path) -> list[Path]:
    """One MP4 for each, numbered in their order. A video that cannot be read does not stop the others."""
    written, failures = [], dict[str, InputError]()
    digits = max(len(str(len(matches))), 3)
    total_s = sum(match.end_s - match.start_s for match in matches)
    with progress_bar("Cutting", total_s, total_s > 600) as advance:
        for rank, match in enumerate(matches, 1):
            if match.video_file in failures:
                continue
            stem = re.sub(r"[^\w.-]+", "_", match.video)[-50:]
            path = folder / f"{rank:0{digits}}-{stem}-{match.start_s:.3f}.mp4"
            try:
                video = clip_source(match.video_file, match.video)
                folder.mkdir(parents=True, exist_ok=True)
                with writing_whole(path) as file:
                    write_clip(video, match.start_s, match.end_s, file)
                written.append(path)
            except InputError as error:
                failures[match.video_file] = error
            except OSError as error:
                raise InputError(folder, f"cannot be written ({error.strerror})") from error
            advance(match.end_s - match.start_s)
    if failures:
        *others, last = failures.values()
        for error in others:
            log.error("%s", plain(str(error)))
        lost = f"{counted(len(matches) - len(written), 'clip')} of {len(matches)} could not be cut"
        raise InputError(last.subject, f"{last.cause} ({lost})")
    return written


def clip_source(video_file: str, result: str) -> Path:
    if not Path(video_file).is_absolute():
        raise InputError(result, "was named from a stream, so it has no video")
    if not Path(video_file).is_file():
        raise InputError(video_file, "the video is no longer here: run `onscreen name` on it where it is now")
    return Path(video_file)
