"""A pipeline of worker processes, one for each core. Each takes a span through a whole chain of its own.

Threads wait for each other's turn at the interpreter, and Ray takes seconds to start and copies every frame.
Here only reports leave a worker, so this is the fastest way through files on one machine. It cannot serve a
chain whose last stage must see every span, as in `live`.
"""

import os
import pkgutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import msgpack
import psutil
from msgspec import Struct

from ...protocol.messages import Failure
from ...protocol.transport import encoding
from .pipeline import UNFINISHED, HostedStage, Layout, Packed, Restart, pass_down
from .threads import keep_freed_memory, usable_cores, worker_environment

_WORKER_BYTES = 10**9  # The most that one takes, with speech recognition.


class _Setup(Struct):
    layout: Layout
    settings: Packed


def _write(pipe: IO[bytes], record: Struct | None) -> None:
    """No record says that a job is done."""
    msgpack.pack(encoding.encode(record) if record else [], pipe)
    pipe.flush()


def _read(pipe: Any) -> Iterator[list[bytes]]:
    return msgpack.Unpacker(pipe.raw, max_buffer_size=0)  # Unbuffered, so as not to wait for more.


class _Worker:
    """Puts each message's frames in `made`, and None when its process has ended."""

    def __init__(self, setup: _Setup, made: SimpleQueue[tuple["_Worker", list[bytes] | None]]) -> None:
        self.span: str | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | worker_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the caller, which then ends its workers.
        )
        self._listener = threading.Thread(target=self._listen, args=(made,), daemon=True)
        self._listener.start()
        self.send(setup)

    def send(self, record: Struct) -> None:
        assert self._process.stdin
        with suppress(OSError):  # Its listener tells of its death.
            _write(self._process.stdin, record)

    def close(self) -> None:
        self._process.kill()
        self._listener.join()
        with suppress(OSError), self._process:
            pass

    def _listen(self, made: SimpleQueue[tuple["_Worker", list[bytes] | None]]) -> None:
        for frames in _read(self._process.stdout):
            made.put((self, frames))
        made.put((self, None))


class ProcessPipeline:
    """A worker starts when there is a job for it."""

    def __init__(self, layout: Layout, settings: Struct) -> None:
        self._setup, self._kinds = _Setup(layout, Packed.of(settings)), pkgutil.resolve_name(layout.messages)
        self._made: SimpleQueue[tuple[_Worker, list[bytes] | None]] = SimpleQueue()
        self._workers: list[_Worker] = []
        self._waiting: deque[Any] = deque()
        self._unfinished: set[str] = set()
        self.resize(layout.sources or min(usable_cores(), psutil.virtual_memory().available // _WORKER_BYTES))

    def has_room(self) -> bool:
        return sum(worker.span is not None for worker in self._workers) < self._wanted

    def submit(self, job: Any, *, alone: bool = False) -> None:
        self._unfinished.add(job.span)
        self._waiting.append(job)
        self._dispatch()

    def resize(self, sources: int) -> None:
        self._wanted = max(sources, 1)

    def tell(self, message: Struct) -> None:
        raise TypeError("each worker has a last stage of its own, so there is no one to tell")

    def receive(self, timeout_s: float) -> Any:
        self._dispatch()
        try:
            worker, frames = self._made.get(timeout=timeout_s)
        except Empty:
            return None
        if worker not in self._workers:
            return None
        if frames:
            return encoding.decode(frames, self._kinds)
        span, worker.span = worker.span, None
        if frames is None:
            self._dismiss(worker)
        if span not in self._unfinished:
            return None
        self.finish(span)
        if frames is None:
            return Restart(stage="worker process", lost=[span], last=True)
        return Failure(span=span, subject=None, cause=UNFINISHED)

    def finish(self, span: str) -> None:
        self._unfinished.discard(span)

    def cancel(self, span: str) -> None:
        self.finish(span)
        self._waiting = deque(job for job in self._waiting if job.span != span)
        for worker in [worker for worker in self._workers if worker.span == span]:
            self._dismiss(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._dismiss(worker)

    def _dismiss(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.close()

    def _dispatch(self) -> None:
        while self._waiting and self.has_room():
            if not (worker := next((each for each in self._workers if each.span is None), None)):
                self._workers.append(worker := _Worker(self._setup, self._made))
            job = self._waiting.popleft()
            worker.span = job.span
            worker.send(job)


def _serve(jobs: Iterator[list[bytes]], reports: IO[bytes]) -> None:
    setup = encoding.decode(next(jobs), _Setup)
    kinds, settings = pkgutil.resolve_name(setup.layout.messages), setup.settings.unpack()
    stages = [HostedStage(link, settings, kinds) for link in setup.layout.chain]
    for frames in jobs:
        for message in pass_down(encoding.decode(frames, kinds), stages):
            _write(reports, message)
            if isinstance(message, Failure) and message.span:
                for hosted in stages:
                    hosted.abandon([message.span])
        for hosted in stages:
            list(hosted.tidy())
        _write(reports, None)


if __name__ == "__main__":
    own_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not be taken for a report.
    keep_freed_memory()
    with suppress(BrokenPipeError, StopIteration):  # The caller has died.
        _serve(_read(sys.stdin.buffer), own_output)
    os._exit(0)
