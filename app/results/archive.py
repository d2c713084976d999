"""An output folder with its gallery and its index. `catch_up` makes all that is derived follow the facts."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...actors.engines.threads import one_thread
from ...protocol.errors import InputError, OnscreenError
from ...protocol.names import folded
from ...store import archive
from ...store.gallery import GalleryFile
from ...store.index import IndexedVideo, SearchIndex
from ...store.results import FILES, Basis
from ...store.whole_folder import locked, recover_all
from ..batch.file_names import natural_order
from ..batch.season import season_page, write_season
from ..terminal import plain, progress_bar
from .folder import JOINT, LIVE, SavedMeanwhileError
from .indexing import basis_of, index_result, refresh_index
from .overlay import best_thumbnails
from .result import Result, load

# The methods are imported only where a result is derived, so that SciPy can load beside the decoding.
if TYPE_CHECKING:
    from .derivation import Derivation

log = logging.getLogger(__name__)

_MOST_LOADED = 4  # Videos. An episode takes about 100 MB.
_MOST_NAMINGS = 3  # Of one video while the log stands still. Two videos could otherwise take turns for ever.
_MANY = 10  # Results, for which there is a progress bar.


class Need(IntEnum):
    """What a result lacks. Lower ones are met first, since they tell the gallery what the others need."""

    ADOPTING = 0
    TEACHING = 1
    NAMING = 2
    DECIDING = 3


class Archive:
    """Without `gallery`, it has the one that the folder remembers. With `deep`, subfolders are searched."""

    def __init__(self, root: Path, gallery: Path | None = None, *, deep: bool = False) -> None:
        self.root, self._deep = root, deep
        path = gallery or archive.gallery_of(root)
        self.has_own_gallery = path.resolve() == archive.own_gallery(root).resolve()
        if not gallery and not self.has_own_gallery and not path.is_file():
            raise InputError(
                root, f"its gallery, {path}, is gone: put it back, or say where it is with --gallery"
            )
        GalleryFile.check_writable(path)
        GalleryFile.check_writable(archive.index_path(root).with_suffix(".new"))  # That is, its folder.
        with ExitStack() as stack:
            self.gallery = stack.enter_context(GalleryFile(path, create=True))
            self.index = stack.enter_context(SearchIndex.opened(archive.index_path(root)))
            archive.remember_gallery(root, path)
            self.gallery.add_folder(root)
            self._close = stack.pop_all().close
        self._loaded: dict[str, Derivation] = {}  # The last used comes last.
        self._namings: Counter[tuple[str, int]] = Counter()
        self._loading, self._turn = threading.Lock(), threading.RLock()
        self._has_turn = False
        self.failed: dict[str, OnscreenError] = {}  # The results that could not be brought up to date.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Programs and threads derive one at a time. Adding to the log waits for nobody."""
        with self._turn, ExitStack() as stack:
            if not self._has_turn:
                stack.enter_context(locked(self.root / archive.HOME))
                # Naming multiplies many small matrices, over which more threads only spin.
                stack.enter_context(one_thread())
                stack.callback(setattr, self, "_has_turn", False)
                self._has_turn = True
            yield

    def name_of(self, folder: Path) -> str:
        return Path(os.path.relpath(folder, self.root)).as_posix()

    def derivation(self, name: str) -> "Derivation":
        """The folder is the truth: if another program has saved it, it is read again."""
        from .derivation import Derivation

        with self._loading:
            loaded = self._loaded.pop(name, None)
            if loaded is None or loaded.stamp != archive.stamp_of(self.root / name):
                loaded = Derivation.read(self.root / name)
            self._loaded[name] = loaded
            for old in list(self._loaded)[:-_MOST_LOADED]:
                del self._loaded[old]
            return loaded

    def refresh(self) -> None:
        with self.turn():
            recover_all(self.root, FILES)
            refresh_index(self.index, self.root, deep=self._deep)

    def catch_up(
        self,
        *,
        progress: bool = False,
        updated: Callable[[str], object] = lambda _: None,
        season: bool = True,
    ) -> None:
        """Brings the results, the gallery, the index and the season in line with the facts and each other."""
        with self.turn():
            for name in self.catching_up(progress=progress):
                updated(name)
            if season:
                self.write_season()

    def catching_up(self, *, progress: bool = False) -> Iterator[str]:
        """The same for the results alone, one at a time. Yields each as it is done."""
        self.refresh()
        clock = self.gallery.log.clock
        while needs := self.needs():
            first = min(needs.values())  # What these change may add to the needs of the rest.
            names = sorted((name for name, need in needs.items() if need == first), key=natural_order)
            for name in names if first == Need.ADOPTING else ():
                from .adoption import import_decisions

                with self._apart(name):
                    import_decisions(self.gallery, self.root / name)
            with progress_bar(
                "Updating", len(names), progress and len(names) >= _MANY, timed=False
            ) as advance:
                for name in (name for name in names if name not in self.failed):
                    self.update(name, first)
                    advance(1)
                    yield name
            clock = self.gallery.log.clock
        self.index.settled_at = clock

    def unreadable(self) -> set[str]:
        known = self.index.stamps()
        return archive.stamps(self.root, known, deep=self._deep).keys() - known.keys()

    def needs(self, only: str | None = None) -> dict[str, Need]:
        """The results that lag behind the log or the gallery. It reads none of them."""
        log = self.gallery.log
        videos = [*filter(None, [self.index.video(only)])] if only else list(self.index.videos().values())
        own, clock, ledger, standings = log.id, log.clock, log.ledger, self.gallery.standings()
        changed_at, undone, written_at = log.changed_at(), log.undone(), log.written_at()
        # When a decision last spoke of a name, a person or everyone.
        touched: dict[str | int | None, int] = {}
        for each in ledger.decisions:
            subjects = [None] if each.kind == "forget" else [folded(each.old_name), each.person, each.into]
            touched |= {at: max(written_at.get(each.step, clock), touched.get(at, 0)) for at in subjects}
        undone_steps, page = {each.step for each in undone if not each.video}, self._page()

        def need(video: IndexedVideo, basis: Basis | None) -> Need | None:
            if basis is None or basis.gallery != own:
                return Need.ADOPTING
            if max(changed_at.get(basis.key, 0), touched.get(None, 0)) > basis.seen_at:
                return Need.TEACHING
            is_stale = any(
                standings.get(person, "") != standing and ledger.heir(person)
                for person, standing in basis.standings
            ) or any(each.step <= basis.named_at < each.at and each.video != basis.key for each in undone)
            if is_stale and basis.method == JOINT and self._namings[video.folder, clock] < _MOST_NAMINGS:
                return Need.NAMING
            last = max((touched[each] for each in touched.keys() & {*basis.names, *basis.people}), default=0)
            is_moved = basis.season != _link(video.folder, page) and basis.method != LIVE
            return (
                Need.DECIDING if last > basis.seen_at or undone_steps & {*basis.steps} or is_moved else None
            )

        needs = ((video.folder, need(video, basis_of(video))) for video in videos)
        return {name: need for name, need in needs if need is not None and name not in self.failed}

    def update(self, name: str, need: Need) -> None:
        from .adoption import adopt
        from .automatic_names import name_together

        with self.turn(), self._apart(name):
            try:
                each = self.derivation(name)
                with each.lock:
                    if each.basis.gallery != self.gallery.log.id:
                        adopt(self.gallery, each, keeps_text=self.keeps_text([each.basis.key]))
                    elif need == Need.NAMING:
                        self._namings[name, self.gallery.log.clock] += 1
                        name_together(self.gallery, [each], keeps_text=self.keeps_text([each.basis.key]))
                each.decide(self.gallery)
                each.teach(self.gallery)
                self.save(each)
            except SavedMeanwhileError:
                self.refresh()
            except BaseException:
                self._loaded.pop(name, None)  # It may be half changed.
                raise

    def save(self, each: "Derivation", *, is_season: bool = False) -> Result:
        name = self.name_of(each.folder)
        each.basis.season = _link(name, self._page(is_season))
        result = each.save()
        index_result(self.index, name, result, each.names.basis, each.stamp or "")
        return result

    def left_behind(self, key: str) -> Path | None:
        """The result of this content, if its video is no longer where it was."""
        gone = (video for video in self.index.copies(key) if not os.path.lexists(video.path))
        return next((folder for video in gone if (folder := self.root / video.folder).exists()), None)

    def keeps_text(self, keys: Collection[str]) -> bool:
        """Whether the gallery may know these videos' text from elsewhere: another folder, or a copy here."""
        return not self.has_own_gallery or any(len(self.index.copies(key)) > 1 for key in keys)

    def write_season(self, *, is_season: bool = False) -> Path | None:
        with self.turn():
            if page := self._page(is_season):
                write_season(self.index, page, self.portrait)
            return page

    def portrait(self, person: int | None, name: str) -> bytes:
        """A JPEG of someone in the result `name`, or nothing."""
        if person and (jpeg := self.gallery.thumbnail(person)):
            return jpeg
        with suppress(InputError):
            result = load(self.root / name)
            return b"".join(best_thumbnails(result, [t for t in result.tracks if t.person == person], 1))
        return b""

    def _page(self, is_season: bool = False) -> Path | None:
        """One video is no season, unless it is what is left of one."""
        page = season_page(self.root)
        return page if is_season or page.exists() or self.index.is_season() else None

    @contextmanager
    def _apart(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # One damaged result must not hold up the rest.
            log.debug("%s failed", name, exc_info=True)
            self.failed[name] = error if isinstance(error, OnscreenError) else OnscreenError(repr(error))
            log.error("Could not update %s: %s", plain(name), plain(str(self.failed[name])))


def _link(name: str, page: Path | None) -> str:
    return "../" * (name.count("/") + 1) + page.name if page else ""


def archives_of(gallery: Path) -> Iterator[Archive]:
    """Each folder that uses this gallery, open in its turn. One that cannot be reached is logged."""
    with GalleryFile(gallery) as opened:
        roots = opened.folders()
    for root in roots:
        if not archive.is_archive(root):
            log.debug("%s is gone", root)
        elif archive.gallery_of(root).resolve() == gallery.resolve():
            try:
                each = Archive(root)
            except InputError as error:
                log.warning("Not brought up to date: %s", plain(str(error)))
                continue
            with each:
                yield each
