"""Mistimes subtitles and retimes them, and counts how often right ones are touched.

    python benchmarks/retiming.py [--data FOLDER] [--models DIR]

The episodes have real lips, cuts and subtitles, but no sound. The real scenes are model-labelled.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from episodes import episode_folders, read_episode
from msgspec.structs import replace
from naming_measures import without
from scenes import analysed, header, row, scene_dialogue, scored

from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.scene import render_scene
from onscreen.naming.namer import Namer
from onscreen.naming.retiming import retime
from onscreen.protocol.records.analysis import SOUND_RATE_HZ, Analysis, Sound
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Programme
from onscreen.vision.models.finding import find_models

# A rate, and the shift of a cue that starts at a given time.
Fault = tuple[float, Callable[[float], float]]
FAULTS: dict[str, Fault] = {
    "right": (1, lambda _: 0),
    "2 s late": (1, lambda _: 2),
    "2 s early": (1, lambda _: -2),
    "x 25/23.976": (25 / 23.976, lambda _: 0),
    "x 23.976/25": (23.976 / 25, lambda _: 0),
}
LONG_FAULTS: dict[str, Fault] = FAULTS | {
    "0.8 s late": (1, lambda _: 0.8),
    "45 s late": (1, lambda _: 45),
    "x 1.001": (1.001, lambda _: 0),
    "x 1.01, which no frame rates explain": (1.01, lambda _: 0),
    "x 25/23.976 and 7 s late": (25 / 23.976, lambda _: 7),
    "two breaks of 2 and 3 minutes": (1, lambda t: 120 * (t > 400) + 180 * (t > 800)),
    "three jumps of 2 to 4 s": (1, lambda t: 2 * (t > 300) + 3 * (t > 600) - 4 * (t > 950)),
    "x 23.976/25 and a break": (23.976 / 25, lambda t: 30 * (t > 700)),
}


def mistimed(dialogue: Dialogue, fault: Fault) -> Dialogue:
    """As in a file, no time is negative."""
    rate, shift_s = fault
    lines = [
        replace(
            line,
            start_s=max(rate * line.start_s + shift_s(line.start_s), 0),
            end_s=max(rate * line.end_s + shift_s(line.start_s), 0),
        )
        for line in dialogue.lines
    ]
    return replace(dialogue, lines=sorted(lines, key=lambda line: line.start_s))


def in_time(dialogue: Dialogue, truth: Dialogue) -> float:
    ends_s = {line.cue: line.end_s for line in truth.lines}
    return float(np.mean([abs(line.end_s - ends_s[line.cue]) <= 0.5 for line in dialogue.lines]))


def clip(
    analysis: Analysis, dialogue: Dialogue, start_s: float, length_s: float
) -> tuple[Analysis, Dialogue]:
    """The subtitles run on past its end."""
    tracks = []
    for track in analysis.tracks:
        kept = slice(*track.times_s.searchsorted((start_s, start_s + length_s)))
        if kept.stop > kept.start:
            tracks.append(replace(track, times_s=track.times_s[kept] - start_s))
    cuts_s = analysis.shot_starts_s - start_s
    levels_db = analysis.sound.level_db[round(start_s * SOUND_RATE_HZ) :][: round(length_s * SOUND_RATE_HZ)]
    part = replace(
        analysis,
        video=replace(analysis.video, duration_s=length_s),
        tracks=tracks,
        observations=[replace(each, times_s=each.times_s - start_s) for each in analysis.observations],
        shot_starts_s=np.append(0, cuts_s[(cuts_s > 0) & (cuts_s < length_s)]),
        sound=replace(analysis.sound, level_db=levels_db),
    )
    later = replace(dialogue, lines=[line for line in dialogue.lines if line.end_s > start_s])
    return part, mistimed(later, (1, lambda _: -start_s))


def spoilt(analysis: Analysis) -> Iterator[tuple[str, Analysis]]:
    """The same video with less to go on. Music and laughter are added to its loudness."""
    levels_db = analysis.sound.level_db
    times_s, top_db = np.arange(len(levels_db)) / SOUND_RATE_HZ, np.nanquantile(levels_db, 0.9)

    def under(noise_db: np.ndarray) -> Analysis:
        mixed_db = 10 * np.log10(10 ** (levels_db / 10) + 10 ** ((top_db + noise_db) / 10))
        return replace(analysis, sound=replace(analysis.sound, level_db=mixed_db.astype(np.float32)))

    mute = replace(analysis, sound=Sound(first=0, level_db=levels_db * np.nan))
    yield "no sound", mute
    yield "no faces", replace(analysis, tracks=[])
    yield "neither", replace(mute, tracks=[])
    for seed in range(20):
        random = np.random.default_rng(seed)
        hiss_db = random.normal(random.uniform(-12, 6), 1.5, len(times_s))
        yield "music", under(hiss_db - 12 * (times_s * random.uniform(1, 3) % 1))
        yield (
            "laughter",
            under(hiss_db - 60 * ((times_s / random.uniform(4, 9) + random.random()) % 1 > 0.35)),
        )


def on_scenes(folders: list[Path], models_folder: Path | None) -> None:
    models = find_models(models_folder)
    touched: dict[str, list[bool]] = {}
    print("Faces named rightly / wrongly, and the share of lines within 0.5 s.")
    header("Scene", "Embedding", *FAULTS)
    for folder in folders:
        analysis, dialogue = analysed(folder, models), scene_dialogue(folder)
        retimed = [retime(mistimed(dialogue, fault), analysis) for fault in FAULTS.values()]
        for embedding in [True] * ("embedding" in models.identities) + [False]:
            tracks = analysis.tracks if embedding else without(analysis.tracks, ["embedding"])
            cells = []
            for each in retimed:
                (labels,) = Namer().name([Programme("", tracks, each, analysis.observations)]).labels
                score = scored(folder, analysis, each, labels)
                cells.append(
                    f"{score.named_rightly:.0%} / {score.named_wrongly:.0%}, {in_time(each, dialogue):.0%}"
                )
            row(folder.name, "with" if embedding else "without", *cells)
        cases = [(title, harder, dialogue) for title, harder in spoilt(analysis)]
        for start_s in range(0, int(analysis.video.duration_s) - 10, 2):
            cases.append(("10 s of it", *clip(analysis, dialogue, start_s, 10)))
        for title, video, text in cases:
            touched.setdefault(title, []).append(retime(text, video) is not text)
    header("Right subtitles of the scenes, with", "Changed")
    for title, changes in touched.items():
        row(title, f"{sum(changes)} of {len(changes)}")


def on_episodes(root: Path) -> None:
    episodes = [read_episode(folder) for folder in episode_folders(root)]
    header("Lines within 0.5 s", *(episode.title for episode in episodes), "Most CPU s")
    for title, fault in LONG_FAULTS.items():
        cells, costs_s = [], []
        for episode in episodes:
            wrong, start_s = mistimed(episode.dialogue, fault), time.process_time()
            cells.append(f"{in_time(retime(wrong, episode.analysis), episode.dialogue):.1%}")
            costs_s.append(time.process_time() - start_s)
        row(title, *cells, f"{max(costs_s):.2f}")

    header(
        "Clips of the episodes", "Right subtitles changed", "2 s late: mended", "2 s late: moved elsewhere"
    )
    for length_s in (30, 120, 600):
        changed, mended, moved = [], [], []
        for episode in episodes:
            for start_s in range(
                0, int(episode.analysis.video.duration_s) - length_s, max(length_s // 2, 30)
            ):
                video, text = clip(episode.analysis, episode.dialogue, start_s, length_s)
                late = mistimed(text, FAULTS["2 s late"])
                retimed = retime(late, video)
                changed.append(retime(text, video) is not text)
                mended.append(
                    bool(text.lines) and in_time(replace(retimed, lines=retimed.lines[:10]), text) > 0.8
                )
                moved.append(retimed is not late and not mended[-1])
        row(f"{length_s} s", *(f"{sum(each)} of {len(each)}" for each in (changed, mended, moved)))
    pairs = [(a, b) for a in episodes for b in episodes if a is not b]
    changed = sum(retime(a.dialogue, b.analysis) is not a.dialogue for a, b in pairs)
    print(f"\nAnother episode's subtitles were changed in {changed} of {len(pairs)} pairs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("ONSCREEN_DATA", "../shared/data"))
    parser.add_argument("--models", type=Path)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        rendered = render_scene(DEMO_SCENE, Path(scratch) / "rendered").video.parent
        real = sorted(path.parent for path in (args.data / "scenes").glob("*/subtitles.*"))
        on_scenes([*real, rendered], args.models)
    on_episodes(args.data / "episodes")


if __name__ == "__main__":
    main()
