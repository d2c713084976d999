"""Corrects the names in one result or a season."""

import os
import threading
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from ...naming.review_queue import Question
from ...protocol.errors import InputError
from ...store.corrections import Correction, Kind
from ...store.results import check_writable, keyed_results
from ..batch.file_names import natural_order
from ..batch.season import SeasonReport, season_page
from ..results.cast import Person
from ..results.corrections import anchor
from ..results.result import Result, load
from ..terminal import counted, plain
from .gallery_update import GalleryUpdate, pass_on_names
from .sheet import Sheet, State

_MOST_LOADED = 4  # Videos. An episode takes about 100 MB.
_LONGEST_NAME = 200
_DONE = {
    "name": "Named {tracks} {name}",
    "refuse": "Marked {tracks} as not {name}",
    "stranger": "Marked {tracks} as an extra",
    "not_a_face": "Marked {tracks} as not a face",
    "together": "Merged {tracks} into one person",
    "split": "Split off {tracks}",
    "rename": "Renamed {old_name} to {name}",
}


class Review:
    """Each correction is on the disk when its method returns, and `onscreen.load` shows it from then on.
    `save`, and the end of a `with` block, bring the tables, the reports and the gallery up to date.

    `video` is one of `videos`, and may be left out where there is only one. Tracks are given by `id`.
    """

    def __init__(self, folder: str | os.PathLike[str], gallery: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder)
        found = keyed_results(self.folder)
        self.sheets = {key: Sheet(found[key]) for key in sorted(found, key=natural_order)}
        self.videos = list(self.sheets)
        for sheet in self.sheets.values():
            check_writable(sheet.folder)
        self._carrier = GalleryUpdate(Path(gallery)) if gallery else None
        self._loaded: dict[Sheet, None] = {}  # The last used comes last.
        self._lock, self._saving = threading.RLock(), threading.RLock()
        self._touched = {key for key, sheet in self.sheets.items() if sheet.history}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def result(self, video: str | None = None) -> Result:
        return self.state(video).result

    def questions(self, video: str | None = None) -> list[Question]:
        """What is most worth answering, best first."""
        return self.state(video).questions

    def name(
        self, tracks: Iterable[int], name: str, video: str | None = None, *, but: Iterable[int] = ()
    ) -> None:
        """These tracks are this person, and those in `but` are not."""
        name, but = self._spelt(name, video), list(but)
        refusal = [self._about("refuse", but, video, name)] if but else []
        self._apply(video, self._about("name", tracks, video, name), *refusal)

    def not_this_person(self, tracks: Iterable[int], name: str, video: str | None = None) -> None:
        self._apply(video, self._about("refuse", tracks, video, self._spelt(name, video)))

    def not_in_cast(self, tracks: Iterable[int], video: str | None = None) -> None:
        """These are extras, and get no name."""
        self._apply(video, self._about("stranger", tracks, video))

    def not_a_face(self, tracks: Iterable[int], video: str | None = None) -> None:
        self._apply(video, self._about("not_a_face", tracks, video))

    def split(self, tracks: Iterable[int], video: str | None = None) -> None:
        """These tracks of one person are somebody else, as yet unnamed."""
        tracks, result = set(tracks), self.result(video)
        correction = self._about("split", tracks, video)
        for person in (*result.cast, *result.unnamed):
            if tracks < (own := {track.id for track in person.tracks}):
                correction.others = [anchor(result.analysis.tracks[track]) for track in own - tracks]
                correction.name = person.name or ""
                return self._apply(video, correction)
        raise InputError("split", "needs some, but not all, of one person's tracks")

    def merge(
        self, who: str | int, into: str | int, video: str | None = None, *, everywhere: bool = True
    ) -> None:
        """Each is a name, or an unnamed person's number. Two names merge as in `rename`."""
        first, second = self._person(who, video), self._person(into, video)
        if first is second:
            raise InputError(str(who), "cannot be merged with themselves")
        if first.name and second.name:
            self.rename(first.name, second.name, None if everywhere else self._key(video))
        elif name := first.name or second.name:
            self.name(
                [track.id for person in (first, second) if not person.name for track in person.tracks],
                name,
                video,
            )
        else:
            self._apply(video, self._about("together", [t.id for t in first.tracks + second.tracks], video))

    def rename(self, old: str, new: str, video: str | None = None) -> None:
        """On faces and lines, in one video or else everywhere. To take another's name is to merge."""
        sheets = [self.sheets[self._key(video)]] if video is not None else list(self.sheets.values())
        if not (known := next(self._matching(old, sheets), None)):
            raise InputError(self.folder, f"has nobody called {plain(old)}")
        old, new = known, _tidied(new)
        if new.casefold() != old.casefold():
            new = next(self._matching(new, sheets), new)
        with self._lock:
            step = self._next_step()
            for sheet in sheets if new != old else ():
                sheet.add(
                    [Correction(step=step, kind="rename", old_name=old, name=new, everywhere=video is None)]
                )

    @property
    def last_done(self) -> str | None:
        """What `undo` would take back, in words."""
        last = self._last()
        return last and _DONE[last.kind].format(
            tracks=counted(len(last.faces), "track"), name=plain(last.name), old_name=plain(last.old_name)
        )

    def undo(self) -> str | None:
        """Takes back the last correction, even one of an earlier review, and says what it was."""
        with self._lock:
            last, done = self._last(), self.last_done
            for sheet in self.sheets.values():
                if last and any(correction.step == last.step for correction in sheet.history):
                    sheet.take_back(last.step)
            return done

    def save(self) -> None:
        while self.catch_up():
            pass

    def close(self) -> None:
        with self._saving:
            for key, sheet in self.sheets.items():
                sheet.behind &= key in self._touched or bool(sheet.history)
            self.save()
            if self._carrier:
                self._carrier.carry_names(self._history(), merging=True)
            if any(sheet.rewritten for sheet in self.sheets.values()) and season_page(self.folder).exists():
                season = SeasonReport()
                for sheet in self.sheets.values():
                    season.add(load(sheet.folder))
                season.write(self.folder, {})

    def catch_up(self) -> bool:
        """Does for one video what `save` does for all. False if there was nothing to do."""
        with self._saving:
            key = next((key for key, sheet in self.sheets.items() if sheet.behind), None)
            if key is None:
                return False
            sheet = self.sheets[key]
            try:
                sheet.behind = False  # First, so that a correction made meanwhile sets it again.
                self._bring_up_to_date(key)
            except KeyboardInterrupt:
                sheet.behind = True  # Ctrl-C ends the review, and `close` must then finish this.
                raise
            return True

    def _bring_up_to_date(self, key: str) -> None:
        sheet, state = self.sheets[key], self.state(key)
        sheet.save()
        sheet.gain_s = state.questions[0].gain_s if state.questions else 0
        if sheet.history:
            self._touched.add(key)
        if self._carrier and key in self._touched:
            self._carrier.carry_names(self._history(), merging=False)
            self._carrier.carry_faces(state)

    def state(self, video: str | None = None) -> State:
        sheet = self.sheets[self._key(video)]
        with self._lock:
            self._loaded.pop(sheet, None)
            self._loaded[sheet] = None
            for old in list(self._loaded)[:-_MOST_LOADED]:
                del self._loaded[old]
                old.unload()
        return sheet.state()

    def _apply(self, video: str | None, *corrections: Correction) -> None:
        key = self._key(video)
        with self._lock:
            step = self._next_step()
            for correction in corrections:
                correction.step = step
            self.sheets[key].add(list(corrections))
            self._touched.add(key)
            if len(self.sheets) > 1:
                pass_on_names(key, self.state(key), self.sheets, step)

    def _about(self, kind: Kind, tracks: Iterable[int], video: str | None, name: str = "") -> Correction:
        analysis, chosen = self.result(video).analysis, sorted(set(tracks))
        if not chosen or chosen[0] < 0 or chosen[-1] >= len(analysis.tracks):
            cause = f"give one or more track numbers from 0 to {len(analysis.tracks) - 1}"
            raise InputError(self._key(video), cause)
        faces = [anchor(analysis.tracks[track]) for track in chosen]
        return Correction(step=0, kind=kind, duration_s=analysis.video.duration_s, faces=faces, name=name)

    def _key(self, video: str | None) -> str:
        if video is None and len(self.videos) == 1:
            return self.videos[0]
        if video is None or video not in self.sheets:
            raise InputError(self.folder, f"give one of its videos, such as {self.videos[0]}")
        return video

    def _person(self, who: str | int, video: str | None) -> Person:
        result, name = self.result(video), self._spelt(who, video) if isinstance(who, str) else None
        for person in (*result.unnamed, *result.cast, *result.unseen):
            if person.name == name if name else person.person == who:
                return person
        raise InputError(self._key(video), f"has nobody called or numbered {who}")

    def _spelt(self, name: str, video: str | None) -> str:
        """As the video already spells it, so that typing in lower case makes no second person."""
        return next(self._matching(name, [self.sheets[self._key(video)]]), _tidied(name))

    def _matching(self, name: str, sheets: Sequence[Sheet]) -> Iterator[str]:
        wanted = _normal(name).casefold()
        for sheet in sheets:
            matches = [each for each in sheet.names() if _normal(each).casefold() == wanted]
            yield from sorted(matches, key=lambda each: each != name)

    def _history(self) -> list[Correction]:
        return [correction for sheet in self.sheets.values() for correction in sheet.history]

    def _last(self) -> Correction | None:
        made = (correction for correction in self._history() if correction.kind != "likeness")
        return max(made, key=lambda correction: correction.step, default=None)

    def _next_step(self) -> int:
        """A time, so that reviews of different folders agree on the order."""
        return max([time.time_ns(), *(correction.step + 1 for correction in self._history())])


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", plain(name))


def _tidied(name: str) -> str:
    tidy = _normal(name)
    if not 0 < len(tidy) <= _LONGEST_NAME:
        raise InputError("the name", f"must have from 1 to {_LONGEST_NAME} characters")
    return tidy
