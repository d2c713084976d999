"""Compares every naming method: on whole episodes, on the labelled scenes, and for time and memory.

    python benchmarks/naming.py episodes|scenes|speed [--data FOLDER] [--episodes FOLDER] [--models DIR]

Episodes are "real tracks, stand-in faces", so their figures cannot be set beside the paper's. The first run
describes their faces, which takes some minutes more. The scenes are model-labelled.
"""

import argparse
import os
import resource
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from episodes import Casting, Episode, cast_episode, episode_folders, read_episode
from msgspec.structs import replace
from naming_measures import (
    Contestant,
    average_precision,
    calibration_error,
    contestants,
    curve,
    joined,
    outcomes,
    programme_of,
    share,
)
from scenes import analysed, header, row, scene_dialogue, scored
from threadpoolctl import threadpool_limits

from onscreen.naming.namer import Namer
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Programme
from onscreen.vision.models.finding import find_models

TUNING = ["bbt-s01e01", "buffy-s05e01"]
SEASON = 22
TRACKS = 2000
AT_THRESHOLD = "Precision", "Main cast named", "Extras named", "Calibration"


def cast(folder: Path, split: bool, draw: int, args: argparse.Namespace) -> Episode:
    episode = read_episode(folder)
    casting = Casting(half=int(folder.name not in args.tuning), split=split, draw=draw)
    cast_episode(episode, args.data / "faces", find_models(args.models), casting, args.cache)
    return episode


def at_threshold(tracks: np.recarray) -> list[str]:
    shares = tracks.right[tracks.named], tracks.named[tracks.main], tracks.named[tracks.extra]
    return [*map(share, shares), f"{calibration_error(tracks):.3f}"]


def on_episodes(args: argparse.Namespace) -> None:
    everyone = contestants("embedding" in find_models(args.models).identities)
    entrants = [each for each in everyone if not args.methods or each.method in args.methods]
    results: dict[tuple[bool, bool], dict[Contestant, list]] = defaultdict(lambda: defaultdict(list))
    by_draw = defaultdict(list)
    for draw, folder in product(args.draws, episode_folders(args.episodes)):
        for split in (True,) if args.split_only else (True, False):
            episode = cast(folder, split, draw, args)
            for each in entrants:
                tracks = outcomes(episode, each.name(programme_of(episode), people=False))
                results[folder.name in args.tuning, split][each].append(tracks)
                if each == entrants[0] and split and folder.name not in args.tuning:
                    by_draw[draw].append(tracks)
    # With no episode left out of tuning, the detailed columns fall back on the tuning ones.
    reported = results[False, True] or results[True, True]
    print("Real tracks, stand-in faces. AP is the mean over episodes; the rest is for reporting, split.")
    groups = [(False, True), (False, False), (True, True), (True, False)]
    titles = [
        f"AP: {'tuning' if tuning else 'reporting'}, {'split' if s else 'unsplit'}" for tuning, s in groups
    ]
    header("Method", "Descriptors", "Settings", *titles, *AT_THRESHOLD)
    for each in entrants:
        means = [
            f"{np.mean([average_precision(tracks) for tracks in own]):.3f}"
            if (own := results[group].get(each))
            else "-"
            for group in groups
        ]
        tracks = joined(reported[each])
        row(*each, *means, *at_threshold(tracks))
    print(f"\n{len(tracks)} tracks: {tracks.tested.sum()} tested for AP, and {tracks.extra.sum()} of extras.")
    header("The default, by draw", *AT_THRESHOLD)
    for draw, own in by_draw.items():
        row(draw, *at_threshold(joined(own)))
    draw_curves({each: joined(own) for each, own in reported.items()}, args.curves)
    print(f"Curves: {args.curves}")


def draw_curves(results: dict[Contestant, np.recarray], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = {"with embedding": ["with embedding"], "no embedding": ["no embedding"]}
    panels["the paper's descriptors"] = ["HOG only", "its own"]
    methods = list(dict.fromkeys(each.method for each in results))
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    for axes, (title, choices) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
        for each, tracks in results.items():
            if each.descriptors in choices:
                tuned = each.settings == "tuned"
                style = {"color": f"C{methods.index(each.method)}", "linestyle": "-" if tuned else ":"}
                recall, precision = curve(tracks)
                axes.step(
                    [0, *recall], [*precision[:1], *precision], label=each.method if tuned else None, **style
                )
        axes.set(title=title, xlabel="recall", xlim=(0, 1), ylim=(0.3, 1.01))
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="lower left")
    figure.supylabel("precision")
    figure.suptitle("Real tracks, stand-in faces; split photos. Dotted: at the paper's settings.")
    figure.savefig(path, dpi=100)


def on_scenes(args: argparse.Namespace) -> None:
    folders = sorted(path.parent for path in (args.data / "scenes").glob("*/faces.csv"))
    header("Scene", "Detector", "Faces", "Found", "Profiles found", "Mixed tracks")
    texts = []
    for folder in folders:
        dialogue = scene_dialogue(folder)
        for detector in ("auto", "hog") if dialogue.lines else ("auto",):
            models = find_models(args.models, detector)
            analysis = analysed(folder, models)
            programme = Programme.of(analysis, dialogue, folder.name)
            score = scored(folder, analysis, dialogue, Namer().name([programme])[0][0])
            profiles = f"{found:.1%}" if (found := score.coverage_by_view.get("profile")) is not None else "-"
            row(
                folder.name,
                models.detector,
                score.labelled,
                f"{score.coverage:.1%}",
                profiles,
                score.mixed_tracks,
            )
            if dialogue.lines:
                texts.append((f"{folder.name}, {models.detector}", folder, analysis, programme))
    print("\nShares of all labelled faces, named rightly / wrongly, and AP.")
    header("Method", "Descriptors", "Settings", *(title for title, *_ in texts))
    for each in contestants("embedding" in find_models(args.models).identities):
        scores = [scored(f, analysis, p.dialogue, each.name(p)) for _, f, analysis, p in texts]
        row(*each, *(f"{s.named_rightly:.0%} / {s.named_wrongly:.0%}, {s.ap or 0:.2f}" for s in scores))


def long_programme(args: argparse.Namespace) -> Programme:
    """Episodes end to end, until there are `TRACKS` tracks."""
    tracks, mouths, lines, folders = [], [], [], episode_folders(args.episodes)[::-1]
    while len(tracks) < TRACKS:
        folders.append(folders.pop(0))
        episode, offset_s = (
            cast(folders[-1], True, args.draws[0], args),
            tracks[-1].times_s[-1] + 100 if tracks else 0,
        )
        mouths += [
            replace(each, times_s=each.times_s + offset_s, track=each.track + len(tracks))
            for each in episode.analysis.observations
        ]
        tracks += [replace(track, times_s=track.times_s + offset_s) for track in episode.analysis.tracks]
        lines += [
            replace(line, start_s=line.start_s + offset_s, end_s=line.end_s + offset_s, scene=None)
            for line in episode.dialogue.lines
        ]
    return Programme(
        "long", [replace(t, id=n) for n, t in enumerate(tracks[:TRACKS])], Dialogue(lines=lines), mouths
    )


def timed(args: argparse.Namespace, method: str, count: int) -> tuple[float, float]:
    programme = long_programme(args)
    season = [replace(programme, key=str(number)) for number in range(count)]
    with threadpool_limits(1):
        start_s = time.process_time()
        Namer().name(season, method=method)
    return time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def for_speed(args: argparse.Namespace) -> None:
    print("The season repeats one programme, so its memory leaves out the other programmes' own tracks.")
    header("Method", "Programmes", "Tracks", "CPU s", "Peak MB of the process")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for method, count in [(m, n) for n in (1, args.season) for m in ("joint", "mkl")]:
            cpu_s, memory_mb = pool.submit(timed, args, method, count).result()
            row(method, count, count * TRACKS, f"{cpu_s:.1f}", f"{memory_mb:.0f}")


def main() -> None:
    parts = {"episodes": on_episodes, "scenes": on_scenes, "speed": for_speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=os.environ.get("ONSCREEN_DATA", "../shared/data"))
    parser.add_argument("--episodes", type=Path, help="any folder of episodes; by default that of --data")
    parser.add_argument(
        "--tuning", nargs="*", default=TUNING, help="the episodes that settings were tuned on"
    )
    parser.add_argument("--models", type=Path)
    parser.add_argument("--methods", nargs="+", help="for `episodes`; by default all")
    parser.add_argument("--split-only", action="store_true", help="halves the time")
    parser.add_argument("--draws", type=int, nargs="+", default=[0], help="each number casts other stand-ins")
    parser.add_argument("--season", type=int, default=SEASON)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onscreen-benchmarks")
    parser.add_argument("--curves", type=Path, default=Path("naming-curves.png"))
    args = parser.parse_args()
    args.episodes = args.episodes or args.data / "episodes"
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        parts[args.part](args)


if __name__ == "__main__":
    main()
