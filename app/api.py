"""The Python API. The commands are thin layers over it."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec.structs import replace

from ..actors.analysing import analyse_video, fingerprint
from ..actors.engines.opening import open_engine
from ..dialogue.reading import read_dialogue
from ..drivers.video import probe
from ..protocol.analysis import VideoInfo
from ..protocol.dialogue import Dialogue
from ..protocol.errors import InputError
from ..protocol.messages import NamingJob
from ..protocol.programme import Programme
from ..store.results import check_writable, load_analysis
from ..vision.models.finding import find_models
from .progress import progress_bar
from .result import Result
from .saving import save_result

PathLike: TypeAlias = str | os.PathLike[str]
EngineChoice: TypeAlias = Literal["auto", "inline", "ray"]

# Ray takes some seconds to start, which a video of this much work pays back on two cores.
_RAY_FROM_PIXEL_SECONDS = 1280 * 720 * 240


def name(
    video: PathLike,
    *,
    subtitles: PathLike | None = None,
    script: PathLike | None = None,
    out: PathLike = "onscreen-out",
    models: PathLike | None = None,
    engine: EngineChoice = "auto",
    progress: bool = False,
) -> Result:
    """Names the faces in a video, and saves the result in `out/<video stem>/`.

    Without text, people are still tracked and grouped. A video that this folder already holds is
    named again without being decoded. Raises `InputError` for a file that cannot be used.
    """
    info = probe(Path(video))
    if script and not subtitles:
        raise InputError(script, "a script has no times of its own: give the subtitles too")
    dialogue = read_dialogue(Path(subtitles), Path(script) if script else None) if subtitles else Dialogue()
    folder = Path(out) / Path(video).stem
    check_writable(folder)
    found = find_models(Path(models) if models else None)
    inputs = fingerprint(info, found.identities)
    stored = load_analysis(folder, inputs)
    if engine == "auto":
        engine = "inline" if stored else _fastest_engine(info)
    with open_engine(engine, found.settings()) as running:
        if stored:
            analysis = replace(stored, video=info)
        else:
            with progress_bar(Path(video).name, info.duration_s, shown=progress) as advance:
                analysis = analyse_video(running, info, found.identities, advance)
        (labels,) = running.name(NamingJob(programmes=[Programme(inputs, analysis.tracks, dialogue)])).labels
    return save_result(folder, analysis, dialogue, labels, inputs)


def _fastest_engine(video: VideoInfo) -> Literal["inline", "ray"]:
    work = max(video.width_px * video.height_px, 960 * 540) * video.duration_s
    return "ray" if work >= _RAY_FROM_PIXEL_SECONDS and (os.cpu_count() or 1) > 1 else "inline"
