"""Who speaks when, from cues as they arrive. Nothing here sees a cue before its time."""

import math
from bisect import insort
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ..protocol.live_messages import LineUpdate, Origin
from ..protocol.records.dialogue import VideoTiming
from .reading import load_aligner
from .records import Cue
from .subtitles import read_cues

_CONTEXT_CUES = 32  # A short line is placed by those before it, and a name tag holds for a long speech.
_REVISED_CUES = 6  # Later words can show whose an earlier line was.
_ABANDONED_S = 3.0  # A cue that has not grown for this long is complete.
_LETTERS_PER_S = 8  # Slow speech. A live caption stays up until the next, however long that is.


class Transcript:
    """With `subtitles`, cues come from that file as their times pass, and a stream's own are ignored."""

    def __init__(
        self,
        subtitles: Path | None = None,
        script: Path | None = None,
        aliases: Path | None = None,
        timing: VideoTiming | None = None,
        cast: Path | None = None,
    ) -> None:
        self._aligner = load_aligner(script, aliases=aliases, cast=cast)
        self._origin: Origin = "file" if subtitles else "captions"
        self._coming = deque(
            sorted(self._best_language(read_cues(subtitles, timing)[0])) if subtitles else ()
        )
        self._cues: list[Cue] = []
        self._showing: Cue | None = None
        self._grown_s: float | None = None
        self._from_s = -math.inf
        self._changed_s: float | None = None  # The start of the first cue that is news.

    def skip_to(self, time_s: float) -> None:
        """Cues that ended before this time only help to place the later ones."""
        while self._coming and self._coming[0].end_s < time_s:
            self._add(self._coming.popleft())
        self._changed_s, self._from_s = None, self._coming[0].start_s if self._coming else -math.inf

    def hear(self, cue: Cue | tuple[float, float, str], final: bool, now_s: float) -> None:
        """Takes a stream's caption. One that is not `final` comes again, with the same start."""
        if self._origin == "file":
            return
        start_s, end_s, text = cue
        longest_s = start_s + 2 + len(text) / _LETTERS_PER_S
        if self._showing and self._showing.start_s == start_s:
            if self._showing.text != text:
                self._origin = "typed"
            self._cues = [each for each in self._cues if each is not self._showing]
        cue = Cue(start_s, min(end_s, longest_s) if final else longest_s, text)
        self._showing, self._grown_s = (None, None) if final else (cue, now_s)
        self._add(cue)

    def take(self, now_s: float) -> LineUpdate | None:
        """The latest lines, if anything has changed."""
        while self._coming and self._coming[0].start_s <= now_s:
            self._add(self._coming.popleft())
        if self._showing and self._grown_s is not None and now_s > self._grown_s + _ABANDONED_S:
            self._grown_s = None
            self._note(self._showing)
        if self._changed_s is None:
            return None
        from_s = min(self._changed_s, self._cues[-_REVISED_CUES:][0].start_s)
        from_s, self._changed_s = max(from_s, self._cues[0].start_s, self._from_s), None
        dialogue = self._aligner.align(self._cues)
        lines = [line for line in dialogue.lines if line.start_s >= from_s]
        return LineUpdate(
            from_s=from_s,
            dialogue=replace(dialogue, lines=lines, notes=[], cues=[]),
            origin=self._origin,
            growing_s=self._showing.start_s if self._showing and self._grown_s is not None else None,
        )

    def _add(self, cue: Cue) -> None:
        insort(self._cues, cue)
        del self._cues[:-_CONTEXT_CUES]
        self._note(cue)

    def _note(self, cue: Cue) -> None:
        self._changed_s = cue.start_s if self._changed_s is None else min(self._changed_s, cue.start_s)

    def _best_language(self, tracks: list[list[Cue]]) -> list[Cue]:
        def named_lines(cues: Iterable[Cue]) -> int:
            return sum(bool(line.speaker) for line in self._aligner.align(cues).lines)

        return max(tracks, key=named_lines) if len(tracks) > 1 else tracks[0]
