"""The pages in a browser, and the commands that read a result, on 45 minutes of video and on ten times that.

    python benchmarks/review.py DATA --models DIR [--work FOLDER]

The result is the programme `dialogues`, repeated. A page's time includes that of the browser.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from archive import part_of, saved
from measuring import ONSCREEN, measure
from playwright.sync_api import sync_playwright
from scenes import header, row

import onscreen
from onscreen.actors.engines.threads import one_thread
from onscreen.app.exports import FORMATS
from onscreen.app.review.page import ReviewPage
from onscreen.app.web import serve

ANSWERS = 5
EPISODE_S = 45 * 60
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def cpu_s() -> float:
    """Of this process and the browser."""
    total_s = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            total_s += sum(process.cpu_times()[:4])
    return total_s


def page_costs_s(result: onscreen.Result) -> Iterator[tuple[str, float]]:
    with (
        sync_playwright() as driver,
        onscreen.Review(result.folder) as review,
        serve(ReviewPage(review).app, private=True) as site,
    ):
        tab = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        tab.set_default_timeout(600_000)
        tab.wait_for_timeout(3000)  # Chromium goes on starting after it says that it is ready.

        def cost_s(action: Callable[[str], object], argument: str, outcome: str) -> float:
            start_s = cpu_s()
            action(argument)
            tab.wait_for_selector(outcome)
            tab.evaluate(PAINTED)
            return cpu_s() - start_s

        yield "The report opens", cost_s(tab.goto, result.report.as_uri(), "#cast")
        yield "The review page opens", cost_s(tab.goto, site.url, "#tiles button")
        keys = ("y" if review.questions()[0].suggestion else "x" for _ in range(ANSWERS))
        answers_s = [
            cost_s(tab.keyboard.press, key, f"body[data-corrections='{count}']")
            for count, key in enumerate(keys, 1)
        ]
        yield "An answer shows, at the median", float(np.median(answers_s))
        start_s = cpu_s()
        review.save()
        yield "The files follow the answers", cpu_s() - start_s
        yield "The page of people opens", cost_s(tab.goto, f"{site.origin}/people", "#named .card")
        search = f"{site.origin}/search?person={result.cast[0].name}"
        yield "The search page shows a name", cost_s(tab.goto, search, "#found li")


def command_costs_s(result: onscreen.Result) -> Iterator[tuple[str, float]]:
    def cost_s(command: str, *words: object) -> float:
        return measure([*ONSCREEN, command, result.folder, *words]).cpu_s

    for format in (each for each in FORMATS if each != "mp4"):
        yield f"`export --format {format}`", cost_s("export", "--format", format)
    yield "`find --person`", cost_s("find", "--person", result.cast[0].name)
    yield "`forget`", cost_s("forget", result.cast[0].name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds programmes/")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--work", type=Path, help="keeps the programme's analysis, for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        video, work = args.data / "programmes/dialogues/video.mp4", args.work or Path(scratch)
        real, columns = onscreen.name(video, out=work / "dialogues", models=args.models), {}
        for times in (1, 10):
            repeats = times * round(EPISODE_S / real.duration_s)
            result = saved(Path(scratch, f"x{times}", "long"), *part_of(real, 0, np.inf, repeats))
            size = f"{result.duration_s / 60:.0f} minutes, {len(result.tracks):,} tracks"
            columns[size] = dict([*page_costs_s(result), *command_costs_s(result)])
    header("CPU s", *columns)
    for what in next(iter(columns.values())):
        row(what, *(f"{costs_s[what]:.2f}" for costs_s in columns.values()))


if __name__ == "__main__":
    main()
