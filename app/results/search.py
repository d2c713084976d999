"""Searches an archive's index: by person, by company, by words and by photo."""

import heapq
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ...protocol.errors import InputError
from ...protocol.names import folded, suggestion
from ...store import archive
from ...store.index import IndexedPerson, IndexedVideo, SearchIndex
from ..exports.timecodes import Timebase
from ..options import PathLike
from ..terminal import plain

log = logging.getLogger(__name__)

Stretch: TypeAlias = tuple[float, float, float]  # Start, end and confidence.

_MOST_RANKED = 10_000  # Lines. With a limit, the rest of a very common phrase's are not looked at.
_LONGEST_QUERY = 1000


class SearchMatch(NamedTuple):
    video: str  # Its result's folder, below the one that was searched.
    start_s: float
    end_s: float
    name: str | None
    confidence: float  # In the name or, for a photo, that it is the same face.
    timecode_in: str
    timecode_out: str
    person: int | None
    text: str  # The line, in a search for words.
    record: dict[str, str]
    video_file: str  # Where the video was when it was named.


@dataclass(frozen=True)
class Query:
    person: str | int | None = None
    others: Sequence[str | int] = ()
    speaking: bool = False
    said: str | None = None
    # Whom a photo shows: by the index's number of a video and then by person, how sure that is.
    faces: dict[tuple[int, int], float] | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        person: str | int | None,
        others: Sequence[str | int],
        speaking: bool,
        said: str | None,
        faces: dict[tuple[int, int], float] | None,
    ) -> "Query":
        if person is not None and faces is not None:
            raise InputError("the search", "give a person or a photo, not both")
        if person is None and faces is None and said is None:
            if not others:
                raise InputError("the search", "give a person, a photo or some words")
            person, *others = others
        return cls(person, others, speaking, said, faces)


class _Hit(NamedTuple):
    confidence: float
    video: int
    start_s: float
    end_s: float
    person: int | None
    name: str | None
    text: str = ""


class NobodyError(InputError):
    """Nobody in the archive has that name or number."""


def find(
    folder: PathLike,
    *,
    person: str | int | None = None,
    with_: str | int | Iterable[str | int] = (),
    speaking: bool = False,
    said: str | None = None,
    photo: PathLike | None = None,
    limit: int | None = None,
    clips: PathLike | None = None,
    models: PathLike | None = None,
) -> list[SearchMatch]:
    """The stretches of video that fit everything given, best first. It needs no write access.

    `person` or `photo` is who is on screen, or with `said`, who says those words. `with_` are others who
    must be on screen. `clips` is a folder in which to save each match as a video.
    """
    others = [with_] if isinstance(with_, str | int) else list(with_)
    query = Query.of(person, others, speaking, said, None if photo is None else {})
    if limit is not None and limit < 1:
        raise InputError(str(limit), "a limit must be 1 or more")
    path, matches, refusals = Path(folder), [], []
    roots = archive.roots_of(path)
    for root in roots:
        with _index_of(root, path) as index:
            faces = None
            if photo is not None:
                from .photo_search import people_like  # It loads the models.

                faces = people_like(index, Path(photo), Path(models) if models else None)
            only = os.path.relpath(path, root).replace(os.sep, "/") if archive.is_result(path) else None
            try:
                found = search(index, root, replace(query, faces=faces), limit, only)
            except NobodyError as error:
                refusals.append(error)
                continue
        prefix = "" if only or root == path else f"{root.relative_to(path).as_posix()}/"
        matches += [each._replace(video=prefix + each.video) for each in found] if prefix else found
    if len(refusals) == len(roots):
        raise InputError(path, refusals[0].cause)
    matches = sorted(matches, key=lambda each: -each.confidence)[:limit] if len(roots) > 1 else matches
    if clips is not None:
        from ..exports.clips import write_clips

        write_clips(matches, Path(clips))
    return matches


def search(
    index: SearchIndex, root: Path, query: Query, limit: int | None = None, only: str | None = None
) -> list[SearchMatch]:
    """`only` is the one result to look in."""
    who = None if query.person is None else _known(index, root, query.person)
    others = [_known(index, root, each) for each in query.others]
    video = None if only is None else index.number_of(only)
    if query.said is None:
        groups = _seen(index, query, who, others, video)
    else:
        most = _MOST_RANKED if limit and not (others or only or query.faces or query.speaking) else -1
        groups = [(1.0, _heard(index, query, who, others, video, most))]
    hits: list[_Hit] = []
    best: list[float] = []  # The `limit` highest confidences.
    for bound, group in groups:
        if limit and len(best) == limit and best[0] >= bound:
            break
        hits += group
        for hit in group if limit else ():
            (heapq.heappush if len(best) < (limit or 0) else heapq.heappushpop)(best, hit.confidence)
    hits.sort(key=lambda hit: (-round(hit.confidence, 4), hit.start_s - hit.end_s, hit.video, hit.start_s))
    return list(_matches(index, root, hits[:limit]))


def _known(index: SearchIndex, root: Path, who: str | int) -> str | int:
    """A name as the archive spells it, or a person's number."""
    text = plain(str(who))[:_LONGEST_QUERY]
    if isinstance(who, str) and (name := index.spelling(text)):
        return name
    digits = folded(text).removeprefix("person ").removeprefix("#")
    if digits.isdecimal() and len(digits) < 18 and any(islice(index.person(int(digits)), 1)):
        return int(digits)
    nearest = "" if digits.isdecimal() else plain(suggestion(text, index.names()))
    raise NobodyError(root, f"has nobody called or numbered {text}{' ' * bool(nearest)}{nearest}")


def _seen(
    index: SearchIndex, query: Query, who: str | int | None, others: Sequence[str | int], only: int | None
) -> Iterator[tuple[float, list[_Hit]]]:
    """One person in one video at a time, each with a confidence that no later one exceeds."""
    for video, person, sure in _people(index, query, who, only):
        stretches = [(*each[:2], sure) for each in person.appearances] if sure else person.appearances
        bound = max((confidence for _, _, confidence in stretches), default=0.0)
        if query.speaking:
            stretches = _overlaps(stretches, [(*each, 1.0) for each in person.speech])
        for other in others:
            stretches = _overlaps(stretches, _appearances(index, other, video)) if stretches else []
        yield bound, [_Hit(c, video, start_s, end_s, *person[:2]) for start_s, end_s, c in stretches]


def _people(
    index: SearchIndex, query: Query, who: str | int | None, only: int | None
) -> Iterator[tuple[int, IndexedPerson, float | None]]:
    if who is not None:
        yield from ((video, person, None) for video, person in index.person(who, only))
    for (video, number), sure in sorted((query.faces or {}).items(), key=lambda each: -each[1]):
        if only in (None, video):
            yield from ((video, person, sure) for _, person in index.person(number, video))


def _heard(
    index: SearchIndex,
    query: Query,
    who: str | int | None,
    others: Sequence[str | int],
    only: int | None,
    most: int,
) -> list[_Hit]:
    words = query.said or ""
    if len(words) > _LONGEST_QUERY or not any(map(str.isalnum, words)):
        raise InputError(
            repr(words[:40]), f"give some words to look for, of up to {_LONGEST_QUERY} characters"
        )
    hits, seen = [], {}
    for video, line in index.lines(words, who, most):
        confidence = line.confidence if query.faces is None else query.faces.get((video, line.person or 0))
        if confidence is None or only not in (None, video):
            continue
        # With `speaking`, the speaker must be in view too.
        for other in [*others, *[line.name or line.person or 0] * query.speaking]:
            if (video, other) not in seen:
                seen[video, other] = _appearances(index, other, video)
            if not any(
                start_s < line.end_s and line.start_s < end_s for start_s, end_s, _ in seen[video, other]
            ):
                break
        else:
            hits.append(_Hit(confidence, video, line.start_s, line.end_s, line.person, line.name, line.text))
    return hits


def _appearances(index: SearchIndex, who: str | int, video: int) -> list[Stretch]:
    """Someone with no name has no confidence either, and takes none away."""
    found = (person for _, person in index.person(who, video))
    return sorted(
        (*each[:2], each[2] if person.name else 1.0) for person in found for each in person.appearances
    )


def _overlaps(first: Sequence[Stretch], second: Sequence[Stretch]) -> list[Stretch]:
    """Where both hold, with the lower confidence. Each is in order of time, and overlaps itself nowhere."""
    found, a, b = [], 0, 0
    while a < len(first) and b < len(second):
        one, other = first[a], second[b]
        if (start_s := max(one[0], other[0])) + 1e-6 < (end_s := min(one[1], other[1])):
            found.append((start_s, end_s, min(one[2], other[2])))
        a, b = (a + 1, b) if one[1] <= other[1] else (a, b + 1)
    return found


def _matches(index: SearchIndex, root: Path, hits: Sequence[_Hit]) -> Iterator[SearchMatch]:
    videos = index.videos({hit.video for hit in hits}, basis=False)
    timebases = {text: Timebase.parse(text) for text in {video.timebase for video in videos.values()}}
    files = {number: _video_file(root, video) for number, video in videos.items()}
    records = index.records({hit.person for hit in hits if hit.person})
    for confidence, number, start_s, end_s, person, name, text in hits:
        timebase = timebases[videos[number].timebase]
        first, last = timebase.frames((start_s, end_s))
        yield SearchMatch(
            video=videos[number].folder,
            start_s=start_s,
            end_s=end_s,
            name=name,
            confidence=confidence,
            timecode_in=timebase.timecode(first),
            timecode_out=timebase.timecode(last),
            person=person,
            text=text,
            record=records.get(person or 0, {}),
            video_file=files[number],
        )


def _video_file(root: Path, video: IndexedVideo) -> str:
    """Where the video was named, unless it has moved with its result."""
    if video.relative_path and not os.path.exists(video.path):  # noqa: PTH110 (never raises)
        moved = os.path.normpath(f"{os.path.abspath(root)}/{video.folder}/{video.relative_path}")  # noqa: PTH100
        return moved if os.path.isfile(moved) else video.path  # noqa: PTH113
    return video.path


@contextmanager
def _index_of(root: Path, asked: Path) -> Iterator[SearchIndex]:
    """Up to date. Where the archive's own is not, and may not be written, it is a private copy."""
    path, deep = archive.index_path(root), not archive.is_result(asked)
    clock = archive.log_clock(archive.gallery_of(root))
    if (index := SearchIndex.if_whole(path)) is not None:
        with index:
            known = index.stamps()
            if clock in (None, index.settled_at) and archive.stamps(root, known, deep=deep) == known:
                yield index
                return
    from .archive import Archive
    from .indexing import refresh_index

    places = [path, path.parent] if archive.is_archive(root) else []
    may_write = os.access(root, os.W_OK) and all(os.access(each, os.W_OK) for each in places if each.exists())
    with ExitStack() as stack:
        if may_write and clock is not None and os.access(archive.gallery_of(root), os.W_OK):
            opened = stack.enter_context(Archive(root, deep=deep))
            opened.catch_up(progress=True)
            index = opened.index
        else:
            is_kept = may_write and (deep or archive.is_archive(root))
            index = stack.enter_context(
                SearchIndex.opened(path) if is_kept else SearchIndex.private_copy(path)
            )
            refresh_index(index, root, deep=deep)
            if clock is not None and index.settled_at not in (0, clock):
                log.warning("%s: its latest corrections are not in the results yet.", plain(str(root)))
        yield index
