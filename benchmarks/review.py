"""What reviewing achieves on the episode benchmark, and how fast it is on 45 minutes and ten times that.

    python benchmarks/review.py DATA --models DIR

An error is a track with a wrong name, or a character's track with none. The simulated editor answers the
first question, ten times over. "One key" gives all its faces one answer, right or not: that of most of
them. "Unticking" first clicks off those that are someone else, as the page asks.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from episodes import Casting, Episode, cast_episode, read_episode
from measuring import measure
from msgspec.structs import replace

from onscreen.app.exports import FORMATS
from onscreen.app.results.folder import save_result
from onscreen.app.results.result import Result
from onscreen.app.review.page import ReviewPage
from onscreen.app.review.review import Review
from onscreen.app.web import serve
from onscreen.naming.namer import Namer
from onscreen.protocol.records.analysis import Analysis
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Programme
from onscreen.vision.models.finding import find_models

TUNING = ("bbt-s01e01", "buffy-s05e01")
REPORTED = ("bbt-s01e03", "buffy-s05e03", "buffy-s05e05")
ANSWERS = 10
LONG_TRACKS, LONG_S = 2000, 45 * 60


def named(folder: Path, analysis: Analysis, dialogue: Dialogue) -> Result:
    (labels,), _ = Namer().name([Programme.of(analysis, dialogue, folder.name)])
    return save_result(folder, analysis, dialogue, labels, "")


def without_embedding(episode: Episode) -> None:
    for track in episode.analysis.tracks:
        for face in track.faces:
            face.descriptors.pop("embedding", None)


def errors(episode: Episode, result: Result) -> np.ndarray:
    """How many tracks are wrong, and for how many seconds."""
    wrong = [
        track.end_s - track.start_s
        for track, person in zip(result.tracks, episode.people, strict=True)
        if track.name not in (episode.names[person] or {None})
    ]
    return np.array([len(wrong), sum(wrong)])


def answer(review: Review, episode: Episode, unticking: bool) -> None:
    question = review.questions()[0]
    votes = Counter(
        episode.people[track] if episode.names[episode.people[track]] else "" for track in question.tracks
    )
    person = votes.most_common(1)[0][0]
    names = episode.names.get(person, set())
    right = [track for track in question.tracks if episode.names[episode.people[track]] == names]
    chosen = right if unticking else question.tracks
    if names:
        name = question.suggestion if question.suggestion in names else min(names)
        review.name(chosen, name, but=set(question.tracks) - set(chosen))
    else:
        review.not_in_cast(chosen)


def gain(episode: Episode, unticking: bool) -> np.ndarray:
    """`errors` before and after."""
    with tempfile.TemporaryDirectory() as scratch:
        result = named(Path(scratch) / episode.title, episode.analysis, episode.dialogue)
        review = Review(result.folder)
        for _ in range(ANSWERS):
            if review.questions():
                answer(review, episode, unticking)
        return np.array([errors(episode, result), errors(episode, review.result())])


def long_episode(episodes: list[Episode], times: int) -> tuple[Analysis, Dialogue]:
    """The episodes end to end, as so many `times` 2,000 tracks squeezed into 45 minutes."""
    tracks, lines, cuts_s, offset_s = [], [], [], 0.0
    length_s = LONG_S * times
    for episode in episodes * times:
        tracks += [replace(track, times_s=track.times_s + offset_s) for track in episode.analysis.tracks]
        lines += [
            replace(
                line,
                start_s=line.start_s + offset_s,
                end_s=line.end_s + offset_s,
                scene=None,
                cue=len(lines) + line.cue,
            )
            for line in episode.dialogue.lines
        ]
        cuts_s += (episode.analysis.shot_starts_s + offset_s).tolist()
        offset_s += episode.analysis.video.duration_s
    tracks = tracks[: LONG_TRACKS * times]
    scale = length_s / max(track.times_s[-1] for track in tracks)
    tracks = [replace(track, id=index, times_s=track.times_s * scale) for index, track in enumerate(tracks)]
    lines = [replace(line, start_s=line.start_s * scale, end_s=line.end_s * scale) for line in lines]
    analysis = replace(
        episodes[0].analysis,
        video=replace(episodes[0].analysis.video, path="long.mkv", duration_s=length_s),
        frame_times_s=np.unique(np.concatenate([track.times_s for track in tracks])),
        shot_starts_s=np.array([cut_s * scale for cut_s in cuts_s if cut_s * scale < length_s]),
        tracks=tracks,
    )
    return analysis, Dialogue(lines=[line for line in lines if line.end_s < length_s])


def clocks_s() -> np.ndarray:
    """The time, and the CPU time of this process and the browser. On a busy machine, trust the second."""
    cpu_s = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            cpu_s += sum(process.cpu_times()[:2])
    return np.array([time.perf_counter(), cpu_s])


def page_times_s(result: Result) -> dict[str, np.ndarray]:
    from playwright.sync_api import sync_playwright

    painted = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as driver, Review(result.folder) as review:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        tab.wait_for_timeout(3000)  # Chromium goes on starting after it says that it is ready.
        start_s = clocks_s()
        tab.goto(result.report.as_uri())
        tab.evaluate(painted)
        times_s, answers_s = {"report opens": clocks_s() - start_s}, []
        with serve(ReviewPage(review).app, private=True) as site:
            tab.goto(site.url)
            for done in range(ANSWERS):
                tab.wait_for_selector("#tiles button")
                start_s = clocks_s()
                tab.keyboard.press("y" if review.questions()[0].suggestion else "x")
                tab.wait_for_selector(f"body[data-corrections='{done + 1}']")
                tab.evaluate(painted)
                answers_s.append(clocks_s() - start_s)
    return times_s | {
        "correction shows, median": np.median(answers_s, axis=0),
        "correction shows, worst": np.max(answers_s, axis=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds episodes/ and faces/")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onscreen-episodes")
    parser.add_argument("--tuning", action="store_true", help="the episodes and people that tuning may see")
    parser.add_argument("--only", choices=["answers", "speed"])
    args = parser.parse_args()
    episodes = [
        read_episode(args.data / "episodes" / title) for title in (TUNING if args.tuning else REPORTED)
    ]
    for episode in episodes:
        casting = Casting(half=int(not args.tuning), split=True)
        cast_episode(episode, args.data / "faces", find_models(args.models), casting, args.cache)

    for times in () if args.only == "answers" else (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            result = named(Path(scratch) / "long", *long_episode(episodes, times))
            times_s = page_times_s(result)
            for format in sorted(set(FORMATS) - {"mp4"}):
                command = [sys.executable, "-m", "onscreen", "export", result.folder, "--format", format]
                cost = measure(command)
                times_s[f"export {format}"] = np.array([cost.wall_s, cost.cpu_s])
        print(
            f"| {len(result.tracks):,} tracks, {45 * times} minutes | Seconds | CPU seconds |\n|---|---|---|"
        )
        print("".join(f"| {what} | {wall:.2f} | {cpu:.2f} |\n" for what, (wall, cpu) in times_s.items()))
    if args.only != "speed":
        print("| Embedding | Editor | Wrong tracks | Removed | Wrong seconds | Removed | By episode |")
        print("|---|---|---|---|---|---|---|")
        for embedding in ("yes", "no"):
            for editor in ("unticking", "one key"):
                gains = np.array([gain(episode, editor == "unticking") for episode in episodes])
                cells = [f"{a:.0f} to {b:.0f} | {1 - b / a:.0%}" for a, b in gains.sum(axis=0).T]
                each = ", ".join(f"{1 - after / before:.0%}" for before, after in gains[:, :, 1])
                print(f"| {embedding} | {editor} | {' | '.join(cells)} | {each} |", flush=True)
            for episode in episodes:
                without_embedding(episode)


if __name__ == "__main__":
    main()
