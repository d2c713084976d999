"""The outcome of naming several videos, and its report: screen time per character and episode."""

import base64
import csv
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ...protocol.csv_text import safe_cell
from ...protocol.errors import OnscreenError
from ...protocol.whole_file import writing_whole
from ...store.results import REPORT
from ..results.overlay import best_thumbnails
from ..results.report import template
from ..results.result import Result, load
from .file_names import read_name

_COLUMNS = ("name", "episode", "screen_time_s", "share", "speaking_time_s", "confidence")
_MARKS = {"csv": ",".join(_COLUMNS), "html": "<title>Season · who is on screen"}  # Of files that we wrote.


@dataclass(frozen=True)
class Season:
    folders: dict[Path, Path]  # The result folder of each video that was named.
    failures: dict[Path, OnscreenError]  # Why each of the others was not.
    report: Path | None  # season.html, with season.csv beside it. None for a single video.

    def results(self) -> Iterator[Result]:
        """Opens one at a time, as a whole season's may not fit in memory."""
        return map(load, self.folders.values())


class _Episode(NamedTuple):
    folder: Path
    duration_s: float
    unnamed: int


class _Part(NamedTuple):
    screen_time_s: float
    speaking_time_s: float
    confidence: float


@dataclass
class _Character:
    name: str
    parts: dict[int, _Part] = field(default_factory=dict)  # By episode.
    face: str = ""  # A JPEG in Base64, from their largest part.

    @property
    def screen_time_s(self) -> float:
        return sum(part.screen_time_s for part in self.parts.values())


class SeasonReport:
    """Keeps only the totals of each result that it is given."""

    def __init__(self) -> None:
        self._episodes: list[_Episode] = []
        self._characters: dict[str, _Character] = {}

    def add(self, result: Result) -> None:
        for person in [*result.cast, *result.unseen]:
            character = self._characters.setdefault(person.title, _Character(person.title))
            if all(person.screen_time_s > part.screen_time_s for part in character.parts.values()):
                character.face = base64.b64encode(
                    b"".join(best_thumbnails(result, person.tracks, 1))
                ).decode()
            part = _Part(person.screen_time_s, person.speaking_time_s, person.confidence)
            character.parts[len(self._episodes)] = part
        self._episodes.append(_Episode(result.folder, result.duration_s, len(result.unnamed)))

    def write(self, out: Path, failures: Mapping[Path, OnscreenError]) -> Path:
        characters = sorted(self._characters.values(), key=lambda each: (-each.screen_time_s, each.name))
        page = season_page(out)
        _replace(page.with_suffix(".csv"), self._table(characters))
        _replace(page, self._page(out, page.stem, characters, failures))
        return page

    def _table(self, characters: list[_Character]) -> str:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(_COLUMNS)
        for character in characters:
            for index, (screen_s, speaking_s, confidence) in character.parts.items():
                episode = self._episodes[index]
                figures = screen_s, screen_s / (episode.duration_s or 1), speaking_s, confidence
                table.writerow(
                    [
                        safe_cell(character.name),
                        safe_cell(episode.folder.name),
                        *(f"{x:.3f}" for x in figures),
                    ]
                )
        return text.getvalue()

    def _page(
        self, out: Path, stem: str, characters: list[_Character], failures: Mapping[Path, OnscreenError]
    ) -> str:
        shares = (
            part.screen_time_s / (self._episodes[index].duration_s or 1)
            for character in characters
            for index, part in character.parts.items()
        )
        return template("season.html").render(
            stem=stem,
            episodes=self._episodes,
            headings=_headings([episode.folder.name for episode in self._episodes]),
            links=[f"./{quote(os.fsencode(e.folder.relative_to(out) / REPORT))}" for e in self._episodes],
            seen=[character for character in characters if character.screen_time_s],
            unseen=[character for character in characters if not character.screen_time_s],
            top_share=max(shares, default=0) or 1,
            failures={video: str(error).removeprefix(f"{video}: ") for video, error in failures.items()},
        )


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
    with writing_whole(path) as file:
        file.write(text.encode(errors="replace"))
