"""One result under review."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...naming.corrections import Corrector
from ...naming.review_queue import Question, find_questions
from ...protocol.records.identities import Corrections, Programme
from ...store.corrections import Correction, changing_corrections, read_corrections
from ...store.results import ANALYSIS, Names, names_stamp, read_names, read_stored
from ..results.corrections import Resolver, corrected_names
from ..results.folder import RenamedMeanwhileError, save_names
from ..results.result import Result


class StoredNames:
    """What naming left in the folder, and what is worth working out only once about it."""

    def __init__(self, folder: Path) -> None:
        self.stamp = names_stamp(folder)
        self.edition = str((folder / ANALYSIS).stat().st_mtime_ns)  # Track numbers hold only within one.
        self.analysis, self.names = read_stored(folder)
        self.saved_steps = self.names.steps
        self.resolver = Resolver(self.analysis)
        self.corrector = Corrector(Programme.of(self.analysis, self.names.dialogue), self.names.labels)


@dataclass(frozen=True, eq=False)
class State:
    source: StoredNames
    steps: list[int]
    names: Names
    result: Result
    corrections: Corrections

    @cached_property
    def questions(self) -> list[Question]:
        result, subcluster_of = self.result, self.source.corrector.subcluster_of
        return find_questions(
            result.analysis.tracks, result.dialogue, result.labels, subcluster_of, self.corrections
        )


class Sheet:
    """The folder is the truth: what another program does to it shows at the next `state`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history = read_corrections(folder)
        self.behind = True  # Whether the tables, the report or `gain_s` may lag behind the corrections.
        self.rewritten = False
        self.gain_s = 0.0  # That of its best question.
        self._state: State | None = None
        self._lock, self._saving = threading.Lock(), threading.Lock()

    def state(self) -> State:
        with self._lock:
            self.history = history = read_corrections(self.folder)
            steps, state = [correction.step for correction in history], self._state
            source = state.source if state and state.source.stamp == names_stamp(self.folder) else None
            if state is None or source is None or state.steps != steps:
                source = source or StoredNames(self.folder)
                names = source.names
                if steps != source.saved_steps or state is not None:
                    names = corrected_names(
                        source.analysis, names, history, source.resolver, source.corrector
                    )
                result = Result.of(self.folder, source.analysis, names)
                state = self._state = State(source, steps, names, result, source.resolver.resolve(history))
            return state

    def names(self, *, seen: bool = False) -> set[str]:
        """Those on faces and, unless `seen`, on lines. Where it can, it leaves the analysis on the disk."""
        names = None if self._state else read_names(self.folder)
        if names is None or names.steps != [correction.step for correction in self.history]:
            names = self.state().names
        shown = names.corrected or names
        speakers = () if seen else (line.speaker for line in shown.dialogue.lines)
        return {name for name in (*speakers, *(label.name for label in shown.labels.tracks)) if name}

    def add(self, corrections: list[Correction]) -> None:
        with changing_corrections(self.folder) as history:
            history += corrections
        self.history, self.behind = history, True

    def take_back(self, step: int) -> None:
        with changing_corrections(self.folder) as history:
            history[:] = [correction for correction in history if correction.step != step]
        self.history, self.behind = history, True

    def save(self) -> None:
        """Brings the tables and the report up to date."""
        with self._saving, suppress(RenamedMeanwhileError):  # That run has read the corrections itself.
            state = self.state()
            if state.steps != state.source.saved_steps:
                state.source.stamp = save_names(state.result, state.names, state.source.stamp)
                state.source.saved_steps, self.rewritten = state.steps, True

    def unload(self) -> None:
        self._state = None
