"""Hosts the rig's actors, in threads or in Ray, joined by ZeroMQ.

driver -> caller                 with open_rig(setup) as rig:
driver -> recorder <-> caller        for message in rig: ...
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from msgspec import Struct

from ..protocol.errors import InputError, OnscreenError
from ..protocol.rig import CaptureNews, CaptureSetup, CaptureState, Order, RigEnd, RigMessage, RigSetup
from ..protocol.rig_channel import Inbox, Outbox
from ..protocol.transport.channel import local_endpoint
from . import rig_driver, sphere_recorder
from .engines.opening import open_pipeline
from .engines.pipeline import Layout, Link, Pipeline
from .engines.ray_local import private_folder
from .engines.threads import one_thread

log = logging.getLogger(__name__)

WAKE_S = 0.1


class RigPlan(Struct, kw_only=True):
    setup: RigSetup
    capture: CaptureSetup | None
    recorder: str  # Endpoints.
    caller: str


class _Actor:
    """Serves in a thread from the moment it is made, so an actor that Ray replaces just carries on."""

    def __init__(self, plan: RigPlan) -> None:
        self._plan, self._stopping = plan, threading.Event()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)
        self._thread.start()

    def feed(self, message: Any) -> Iterator[Any]:
        yield message

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def _run(self) -> None:
        with closing(Outbox(self._onward())) as outbox:
            try:
                self._serve(outbox)
            except Exception as error:
                log.debug("%s failed", self._thread.name, exc_info=True)
                known = isinstance(error, OnscreenError)
                end = RigEnd(cause=str(error) if known else f"{self._thread.name} failed: {error!r}")
                if isinstance(error, InputError):
                    end = RigEnd(subject=error.subject, cause=error.cause)
                self._deliver(outbox, end)

    def _deliver(self, outbox: Outbox, message: Struct) -> None:
        while not outbox.offer(message, WAKE_S) and not self._stopping.is_set():
            pass

    def _onward(self) -> str:
        return self._plan.caller

    def _serve(self, outbox: Outbox) -> None:
        raise NotImplementedError


class RigDriver(_Actor):
    def _onward(self) -> str:
        return self._plan.recorder if self._plan.capture else self._plan.caller

    def _serve(self, outbox: Outbox) -> None:
        rig_driver.RigDriver(self._plan.setup, outbox, self._stopping).serve()


class SphereRecorder(_Actor):
    def _serve(self, outbox: Outbox) -> None:
        assert self._plan.capture is not None
        with closing(Inbox(self._plan.recorder, RigMessage | Order | RigEnd)) as inbox:
            with closing(sphere_recorder.SphereRecorder(self._plan.capture)) as recorder:
                end = self._record(recorder, inbox, outbox)
            self._deliver(outbox, end)  # Only now is the last of a sequence on the disk.

    def _record(self, recorder: sphere_recorder.SphereRecorder, inbox: Inbox, outbox: Outbox) -> RigEnd:
        while not self._stopping.is_set():
            for news in recorder.feed(inbox.receive(WAKE_S)):
                if isinstance(news, RigEnd):
                    return news
                if isinstance(news, CaptureState):
                    outbox.offer(news)
                else:
                    self._deliver(outbox, news)
        return RigEnd()


class Rig:
    """Gives `RigMessage`s, or `CaptureNews` when capturing, and None at least every `WAKE_S`.

    It ends with a replay or a capture, and raises what an actor could not get past.
    """

    def __init__(self, inbox: Inbox, orders: Outbox | None, pipeline: Pipeline | None) -> None:
        self._pipeline = pipeline
        self._inbox, self._orders, self._lock = inbox, orders, threading.Lock()

    def __iter__(self) -> Iterator[Any]:
        while not isinstance(message := self._inbox.receive(WAKE_S), RigEnd):
            if message is None and self._pipeline:
                self._pipeline.receive(0)  # Has a dead actor replaced, and raises if Ray itself is dead.
            yield message
        if message.cause is not None:
            raise (
                InputError(message.subject, message.cause)
                if message.subject
                else OnscreenError(message.cause)
            )

    def order(self, order: Order) -> bool:
        """Any thread may call it. False if the recorder is not listening."""
        with self._lock:
            return self._orders is not None and self._orders.offer(order, 2)


@contextmanager
def open_rig(setup: RigSetup, capture: CaptureSetup | None = None, engine: str = "inline") -> Iterator[Rig]:
    """Everything has stopped when the block is left. Any engine but "ray" means threads."""
    actors = [RigDriver, *[SphereRecorder] * bool(capture)]
    with ExitStack() as stack:
        if engine == "ray":
            folder = stack.enter_context(private_folder())
            recorder, caller = local_endpoint(folder), local_endpoint(folder)
        else:
            recorder, caller = (f"inproc://{secrets.token_hex(8)}" for _ in range(2))
        inbox = stack.enter_context(closing(Inbox(caller, RigMessage | CaptureNews | RigEnd)))
        plan = RigPlan(setup=setup, capture=capture, recorder=recorder, caller=inbox.endpoint)
        orders = stack.enter_context(closing(Outbox(recorder))) if capture else None
        if engine == "ray":
            chain = tuple(Link(f"{__name__}:{actor.__name__}") for actor in actors)
            pipeline = stack.enter_context(open_pipeline("ray", Layout(chain=chain, sources=1), plan))
        else:
            pipeline = None
            stack.enter_context(one_thread())
            for actor in actors:
                stack.enter_context(closing(actor(plan)))
        yield Rig(inbox, orders, pipeline)
