"""A pipeline in this process. Each source has a thread, and later stages run within `receive`.

A second stage that has several copies runs on the sources' threads, so that it uses every core.
"""

import pkgutil
import threading
import time
from collections import deque
from queue import Empty, SimpleQueue
from typing import Any

from msgspec import Struct

from ...protocol.messages import Failure
from .pipeline import UNFINISHED, HostedStage, Layout, pass_down
from .threads import usable_cores

_WINDOW = 2
_CLOSING_S = 1.0


class _Source:
    def __init__(self, stages: list[HostedStage], made: SimpleQueue[tuple["_Source", Any]]) -> None:
        self.stages = stages
        self.span: str | None = None
        self.credit = threading.Semaphore(_WINDOW)
        self.thread: threading.Thread | None = None
        self._made = made

    def start(self, job: Any) -> None:
        self.span = job.span
        for hosted in self.stages:
            hosted.prepare()  # Here, since imports from several threads can deadlock.
        self.thread = threading.Thread(target=self._work, args=(job,), daemon=True)
        self.thread.start()

    def _work(self, job: Any) -> None:
        for message in pass_down(job, self.stages):
            self.credit.acquire()
            self._made.put((self, message))
        for hosted in self.stages:
            list(hosted.tidy())
        self._made.put((self, None))


class InlinePipeline:
    def __init__(self, layout: Layout, settings: Struct) -> None:
        kinds = pkgutil.resolve_name(layout.messages)
        threaded = 2 if len(layout.chain) > 2 and layout.chain[1].several and not layout.sources else 1
        own, rest = layout.chain[:threaded], layout.chain[threaded:]
        self._made: SimpleQueue[tuple[_Source, Any]] = SimpleQueue()
        self._new_source = lambda: _Source([HostedStage(link, settings, kinds) for link in own], self._made)
        self._sources: list[_Source] = []
        self._stages = [HostedStage(link, settings, kinds) for link in rest]
        self._waiting: deque[Any] = deque()
        self._told: deque[Struct] = deque()
        self._yielded: deque[Any] = deque()
        self._unfinished: set[str] = set()
        self.resize(layout.copies(usable_cores())[0])

    def has_room(self) -> bool:
        return any(source.span is None for source in self._sources)

    def submit(self, job: Any, *, alone: bool = False) -> None:
        self._unfinished.add(job.span)
        self._waiting.append(job)
        self._dispatch()

    def resize(self, sources: int) -> None:
        self._wanted = max(sources, 1)
        self._dispatch()

    def tell(self, message: Struct) -> None:
        self._told.append(message)

    def receive(self, timeout_s: float) -> Any:
        deadline = time.monotonic() + timeout_s
        for depth, hosted in enumerate(self._stages, 1):
            for last_words in hosted.tidy():
                self._yielded += pass_down(last_words, self._stages[depth:])
        while self._told:
            self._yielded += self._stages[-1].feed(self._told.popleft())
        if self._unfinished:  # Models load while the first frames are decoded. Naming alone needs none.
            for hosted in self._stages:
                hosted.prepare()
        while not self._yielded:
            try:
                source, message = self._made.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                return None
            if message is None:
                span, source.span = source.span, None
                self._dispatch()
                if span not in self._unfinished:
                    return None
                message = Failure(span=span, subject=None, cause=UNFINISHED)
            else:
                source.credit.release()
            self._yielded += pass_down(message, self._stages)
            if not self._yielded and time.monotonic() >= deadline:
                return None
        message = self._yielded.popleft()
        if isinstance(message, Failure) and message.span is not None:
            self.cancel(message.span)
        return message

    def finish(self, span: str) -> None:
        self._unfinished.discard(span)

    def cancel(self, span: str) -> None:
        self.finish(span)
        self._waiting = deque(job for job in self._waiting if job.span != span)
        threaded = [hosted for source in self._sources if source.span == span for hosted in source.stages]
        for hosted in (*threaded, *self._stages):
            hosted.abandon([span])

    def close(self) -> None:
        """A source that is slow to yield is left to end by itself."""
        for source in self._sources:
            if source.span is not None:
                for hosted in source.stages:
                    hosted.abandon([source.span])
                source.credit.release(2 * _WINDOW)
        deadline = time.monotonic() + _CLOSING_S
        for source in self._sources:
            if source.thread:
                source.thread.join(max(deadline - time.monotonic(), 0))

    def _dispatch(self) -> None:
        self._sources += [self._new_source() for _ in range(self._wanted - len(self._sources))]
        for source in [source for source in self._sources if source.span is None]:
            if self._waiting:
                source.start(self._waiting.popleft())
            elif len(self._sources) > self._wanted:
                self._sources.remove(source)
