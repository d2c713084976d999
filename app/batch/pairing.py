"""Finds the videos that a user means, and the subtitles and scripts that could be each one's."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...protocol.errors import InputError
from ...store.archive import is_result
from ...store.claims import place_of
from .file_names import (
    FileName,
    Role,
    Words,
    home_of,
    is_generic,
    is_kind_folder,
    natural_order,
    read_name,
    role_of,
    words_of,
)

_BY_NAME, _BY_NUMBER, _ALONE = range(3)  # How well a text's name fits a video, from best to worst.
_ARTICLES = {"the", "a", "an"}


@dataclass(frozen=True)
class Candidate:
    path: Path
    tags: Words = ()  # What its name adds to the video's, such as a language.
    rival: Path | None = None  # Another video that it fits as well.


@dataclass(eq=False)
class Episode:
    """A video, with the text that was given for it, or else the files that fit it best."""

    video: Path
    given: dict[Role, Path | None] = field(default_factory=dict)  # None: do not look for one.
    found: dict[Role, list[Candidate]] = field(default_factory=dict)


def find_episodes(
    paths: Sequence[Path],
    listed: Sequence[Episode],
    texts: dict[Role, Path],
    out: Path,
    *,
    search: bool = True,
) -> list[Episode]:
    """`paths` are videos and folders, and `listed` comes from a manifest.

    `texts` has, for subtitles and for scripts, one video's file or a folder to look in.
    """
    episodes = {place_of(episode.video): episode for episode in listed}
    nearby: set[Path] = set()
    for path in paths:
        videos = [path]
        if path.is_dir():
            files = list(_walk(path, out))
            nearby.update(map(_absolute, files))
            videos = sorted((file for file in files if role_of(file) == "video"), key=natural_order)
            if not videos:
                raise InputError(path, "holds no videos (name the file itself if its ending is unusual)")
        for video in videos:
            episodes.setdefault(place_of(video), Episode(video))
    for folder in {_absolute(episode.video).parent for episode in episodes.values()}:
        nearby.update(_around(folder, out))

    matcher = _Matcher({_absolute(episode.video) for episode in episodes.values()}, nearby)
    for role in ("subtitles", "script"):
        place = texts.get(role)
        if place and not place.is_dir():
            if len(episodes) > 1:
                cause = f"one file cannot be the {role} of {len(episodes)} videos"
                raise InputError(place, f"{cause}: give a folder, or use --manifest")
            next(iter(episodes.values())).given[role] = place
        elif place or search:
            files = map(_absolute, _walk(place, out)) if place else nearby
            found = matcher.match(sorted(file for file in files if role_of(file) == role), role, bool(place))
            for episode in episodes.values():
                episode.found[role] = found.get(_absolute(episode.video), [])
    return list(episodes.values())


class _Matcher:
    """Each text goes to the video that it fits best, even to one that is not being named."""

    def __init__(self, wanted: set[Path], nearby: Iterable[Path]) -> None:
        videos = wanted | {path for path in nearby if role_of(path) == "video"}
        self._names = {video: read_name(video) for video in sorted(videos)}
        # Videos by the words of their name, by their episode number, and by their folder.
        self._by_key: defaultdict[Words | int | Path, list[Path]] = defaultdict(list)
        for video, name in self._names.items():
            self._by_key[name.words].append(video)
            self._by_key[home_of(video.parent)].append(video)
            if name.number:
                self._by_key[name.number.episode].append(video)

    def match(self, texts: Iterable[Path], role: Role, anywhere: bool) -> dict[Path, list[Candidate]]:
        """With `anywhere`, the user gave the texts' folder, so it is no sign of whose they are."""
        fitting: defaultdict[Path, list[tuple[tuple[int, ...], Candidate]]] = defaultdict(list)
        for text in texts:
            name = read_name(text)
            home = home_of(text.parent)
            # A text among videos is for one of those.
            owned = self._by_key.get(home) if not anywhere else None
            fits = [
                ((rank, _steps(home, home_of(video.parent)), *order), video, tags)
                for video, (rank, *order), tags in self._fits(text, name, role)
                if not owned or home_of(video.parent) == home
            ]
            best = min((fit for fit, _, _ in fits), default=None)
            owners = {video: tags for fit, video, tags in fits if fit == best}
            for video, tags in owners.items():
                rival = next((other for other in owners if not self._are_versions(video, other)), None)
                fitting[video].append(((best or ())[:3], Candidate(text, tags, rival)))
        return {
            video: [candidate for fit, candidate in found if fit == min(fit for fit, _ in found)]
            for video, found in fitting.items()
        }

    def _fits(self, text: Path, name: FileName, role: Role) -> Iterator[tuple[Path, tuple[int, ...], Words]]:
        """Each video that it could be for, how well it fits (less is better), and the tags that it adds."""
        tags = name.words[len(name.bare) :]
        for length in range(max(len(name.bare), 1), len(name.words) + 1):
            for video in self._by_key.get(name.words[:length], ()):
                if _may_agree(name, self._names[video]):
                    yield video, (_BY_NAME, 0, -length), name.words[length:]
        for video in self._by_key.get(name.number.episode, ()) if name.number else ():
            if _may_agree(name, theirs := self._names[video]):
                other_title = bool(name.title and theirs.title and name.title != theirs.title)
                if not other_title or _may_be_one_title(name.title, theirs.title):
                    yield video, (_BY_NUMBER, other_title, name.title != theirs.title), tags
        if is_generic(name, role):
            if len(alone := self._by_key.get(home_of(text.parent), ())) == 1:
                yield alone[0], (_ALONE, 0, 0), tags
            for video in self._by_key.get(words_of(text.parent.name), ()):
                yield video, (_ALONE, 0, 0), tags  # As in Subs/<the video's name>/English.srt.

    def _are_versions(self, first: Path, second: Path) -> bool:
        """Two encodings of one episode share its text."""
        a, b = self._names[first], self._names[second]
        same_episode = a.number is not None and (a.number, a.title) == (b.number, b.title)
        return first.parent == second.parent and (a.words == b.words or same_episode)


def _may_agree(first: FileName, second: FileName) -> bool:
    """False if they state different seasons."""
    return len({name.number.season for name in (first, second) if name.number} - {None}) < 2


def _may_be_one_title(first: Words, second: Words) -> bool:
    """One may be the other with more words, without its spaces, or as initials: "Buffy", "BtVS"."""
    if is_kind_folder(" ".join(first)) or is_kind_folder(" ".join(second)):  # As in "Transcript 1x01".
        return True

    def spellings(title: Words) -> set[str]:
        title = tuple(word for word in title if not re.fullmatch(r"(19|20)\d\d", word)) or title
        forms = title, title[title[0] in _ARTICLES :]
        initials = {"".join(word[0] for word in form) for form in forms if len(form) > 1}
        return {"".join(form) for form in forms if form} | initials

    shorter, longer = sorted(({*first} - _ARTICLES, {*second} - _ARTICLES), key=len)
    return shorter <= longer or bool(spellings(first) & spellings(second))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link's text is beside the link)


def _steps(first: Path, second: Path) -> int:
    """How many folders up and down lie between the two."""
    return len({first, *first.parents} ^ {second, *second.parents})


def _around(folder: Path, out: Path) -> Iterator[Path]:
    """The files in a folder, and those in folders such as "Subs" within it or beside it."""
    for place in {folder, home_of(folder)}:
        _, children, files = next(os.walk(place), ("", [], []))
        yield from (place / name for name in files if not name.startswith("."))
        for child in filter(is_kind_folder, children):
            yield from (path for path in _walk(place / child, out, depth=1) if role_of(path) != "video")


def _walk(top: Path, out: Path, depth: int = 100) -> Iterator[Path]:
    """Leaves out hidden files, and our own output."""
    seen = {out.resolve()} - {top.resolve()}
    for parent, children, files in os.walk(top, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen or is_result(folder):
            children.clear()
            continue
        seen.add(folder.resolve())
        deeper = len(folder.parts) - len(top.parts) < depth
        children[:] = sorted(child for child in children if deeper and not child.startswith((".", "@eaDir")))
        yield from (folder / name for name in files if not name.startswith("."))
