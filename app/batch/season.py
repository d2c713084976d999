"""The outcome of naming several videos, and its report: screen time per character and episode."""

import base64
import csv
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ...protocol.csv_text import safe_cell
from ...protocol.errors import OnscreenError
from ...protocol.whole_file import writing_whole
from ...store.index import IndexedVideo, SearchIndex
from ...store.results import REPORT
from ..results.report import template
from ..results.result import Result, load
from .file_names import natural_order, read_name

_COLUMNS = ("name", "episode", "screen_time_s", "share", "speaking_time_s", "confidence")
_MARKS = {"csv": ",".join(_COLUMNS), "html": "<title>Season · who is on screen"}  # Of files that we wrote.
_MOST_COLUMNS = 60  # With more videos, the page lists the people and the videos apart.
_MOST_ROWS = 200
_MOST_PORTRAITS = 60
_LEADS = 4  # Named beside each video.


@dataclass(frozen=True)
class Season:
    folders: dict[Path, Path]  # The result folder of each video that was named, now or before.
    failures: dict[Path, OnscreenError]  # Why each of the others was not.
    report: Path | None  # season.html, with season.csv beside it. None while the folder has one video.
    unchanged: list[Path] = field(default_factory=list)  # The videos that were left alone.
    updated: list[Path] = field(default_factory=list)  # Earlier results, which took up what was learnt.

    def results(self) -> Iterator[Result]:
        """Opens one at a time, as a whole season's may not fit in memory."""
        return map(load, self.folders.values())


class _Part(NamedTuple):
    screen_time_s: float
    speaking_time_s: float
    confidence: float
    person: int | None


@dataclass
class _Character:
    name: str
    parts: dict[int, _Part] = field(default_factory=dict)  # By episode.
    screen_time_s: float = 0.0
    face: str = ""  # A JPEG in Base64.


def write_season(index: SearchIndex, page: Path, portrait: Callable[[int | None, str], bytes]) -> None:
    """The page and the table of the whole folder. `portrait` gives a person's face in a result."""
    videos = sorted(index.videos(basis=False).items(), key=lambda each: natural_order(each[1].folder))
    places, episodes = {number: place for place, (number, _) in enumerate(videos)}, [v for _, v in videos]
    found: dict[str, _Character] = {}
    for number, person, name, screen_s, speaking_s, confidence in index.parts():
        character = found.get(name.casefold()) or found.setdefault(name.casefold(), _Character(name))
        character.parts[places[number]] = _Part(screen_s, speaking_s, confidence, person)
        character.screen_time_s += screen_s
    characters = sorted(found.values(), key=lambda each: (-each.screen_time_s, each.name))
    seen = [character for character in characters if character.screen_time_s]
    for character in seen[:_MOST_PORTRAITS]:
        place, part = max(character.parts.items(), key=lambda each: (each[1].screen_time_s, -each[0]))
        character.face = base64.b64encode(portrait(part.person, episodes[place].folder)).decode()
    leads: list[list[str]] = [[] for _ in episodes]
    top_share = 0.0
    for character in seen:
        for place, part in character.parts.items():
            top_share = max(top_share, part.screen_time_s / (episodes[place].duration_s or 1))
            if part.screen_time_s and len(leads[place]) < _LEADS:
                leads[place].append(character.name)
    is_wide = len(episodes) > _MOST_COLUMNS
    text = template("season.html").render(
        stem=page.stem,
        episodes=episodes,
        is_wide=is_wide,
        headings=[] if is_wide else _headings([episode.folder for episode in episodes]),
        links=[f"./{quote(os.fsencode(episode.folder))}/{REPORT}" for episode in episodes],
        leads=leads,
        named=len(seen),
        seen=seen[:_MOST_ROWS],
        unseen=characters[len(seen) :][:_MOST_ROWS],
        top_share=top_share or 1,
        failures=index.failures(),
    )
    _replace(page.with_suffix(".csv"), _table(characters, episodes))
    _replace(page, text)


def _table(characters: list[_Character], episodes: list[IndexedVideo]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(_COLUMNS)
    titles = [safe_cell(episode.folder) for episode in episodes]
    for character in characters:
        name = safe_cell(character.name)
        for place, (screen_s, speaking_s, confidence, _) in sorted(character.parts.items()):
            figures = screen_s, screen_s / (episodes[place].duration_s or 1), speaking_s, confidence
            table.writerow([name, titles[place], *(f"{x:.3f}" for x in figures)])
    return text.getvalue()


def season_page(out: Path) -> Path:
    """Where the report is or will be: season.html, with a number if the user has files of that name."""
    stems = (f"season-{number}" if number > 1 else "season" for number in count(1))
    stem = next(stem for stem in stems if all(_is_free(out / f"{stem}.{kind}") for kind in _MARKS))
    return out / f"{stem}.html"


def _headings(labels: list[str]) -> list[str]:
    """Episode numbers, where they tell the videos apart."""
    numbers = [read_name(Path(f"{label}.x")).number for label in labels]
    if None in numbers or len(set(numbers)) < len(numbers):
        return labels
    return [("" if n.season is None else f"S{n.season:02}") + f"E{n.episode:02}" for n in numbers if n]


def _is_free(path: Path) -> bool:
    """A user's manifest may well be called season.csv."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return _MARKS[path.suffix[1:]].encode() in file.read(1000)


def _replace(path: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if not path.exists() or path.read_bytes() != content:
        with writing_whole(path) as file:
            file.write(content)
