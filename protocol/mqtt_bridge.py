"""Passes a publisher's events on to an MQTT broker as JSON. docs/events.md lists the topics.

Nothing queues here. While the broker is away or slow the bridge stops reading, and afterwards it catches up
from the publisher's history like any subscriber. So the publisher is never held up.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from .events import KINDS, Event, Label, Status, as_dict
from .subscriber import Gap, Subscriber
from .transport.mqtt import Broker

_SAMPLES = ("faces", "pose", "sensor", "status")  # The next soon replaces one that is lost, so QoS 0 serves.
_SILENT_S = 5.0  # Every source has a status at least once a second.
_DOUBTFUL_S = 5.0  # A broker that dies may take with it what it answered for this lately.
_TURN_S = 0.02
_TEND_EVERY_S = 0.005  # Events come in bursts, and tending costs more than sending one.


@dataclass
class _Screen:
    labels: dict[int, Label] = field(default_factory=dict)
    state: str = "starting"
    heard_s: float = field(default_factory=time.monotonic)

    def summary(self, source: str) -> dict[str, Any]:
        labels = [] if self.state == "lost" else [self.labels[track] for track in sorted(self.labels)]
        fields = ("track", "person", "name", "confidence")
        return {
            "source": source,
            "state": self.state,
            "names": list(dict.fromkeys(label.name for label in labels if label.name)),
            "people": [{name: getattr(label, name) for name in fields} for label in labels],
        }


class _Present:
    """Who is on each screen now. It has its own subscription, which never waits for the broker."""

    def __init__(self, subscribe: Callable[[], Subscriber]) -> None:
        self.screens: dict[str, _Screen] = {}
        self._subscribe, self.subscriber = subscribe, subscribe()

    def follow(self) -> None:
        while (item := self.subscriber.receive(0)) is not None:
            if isinstance(item, Gap):  # The end of a label may be in it, so the state is asked for anew.
                self.subscriber.close()
                self.subscriber = self._subscribe()
                self.screens = {source: _Screen(state="lost") for source in self.screens}
            else:
                self._see(self.screens.setdefault(item.source, _Screen()), item)
        for screen in self.screens.values():
            if screen.state not in Status.OVER and time.monotonic() > screen.heard_s + _SILENT_S:
                screen.state = "lost"

    def _see(self, screen: _Screen, event: Event) -> None:
        screen.heard_s = time.monotonic()
        if isinstance(event, Status) and event.state in Status.LASTING:
            screen.state = event.state
            if event.state in Status.OVER:
                screen.labels.clear()
        elif isinstance(event, Label):
            if event.state == "end":
                screen.labels.pop(event.track, None)
            elif event.state == "new" or event.track in screen.labels or self.subscriber.is_state(event):
                screen.labels[event.track] = event
                screen.state = "running" if screen.state == "lost" else screen.state


class MqttBridge:
    """`subscribe(topics, replay)` opens a subscription. The bridge closes those, and the broker."""

    def __init__(
        self,
        subscribe: Callable[[Sequence[str], bool], Subscriber],
        broker: Broker,
        topics: Sequence[str] = (),
        *,
        replay: bool = True,
    ) -> None:
        self._subscriber = subscribe(topics, replay)
        self._present = _Present(lambda: subscribe(["label.", "status."], False))
        self._broker, self._prefixes = broker, tuple(topics) or ("",)
        self._connections, self._tended_s = 0, -math.inf
        self._retained: dict[str, dict[str, Any]] = {}  # By source.
        self._lately: dict[str, deque[tuple[float, Event]]] = {}  # By topic: what was sent surely, and when.
        self._answered_s = -math.inf  # The broker had everything that was sent by then.

    @property
    def answered(self) -> bool:
        """Whether the publisher has been reached."""
        return self._present.subscriber.answered or self._subscriber.answered

    @property
    def ended(self) -> bool:
        return self._subscriber.ended

    def turn(self, *, reading: bool = True) -> Event | Gap | None:
        """Passes on one event or gap at most, and returns it. It waits only for a moment."""
        is_flowing = reading and self._broker.has_room
        if not is_flowing or time.monotonic() > self._tended_s + _TEND_EVERY_S:
            self._tend(0 if is_flowing else _TURN_S)
        item = self._subscriber.receive(_TURN_S) if reading and self._broker.has_room else None
        if isinstance(item, Gap):
            self._report(item, "publisher")
        elif item is not None:
            self._send(item)
        return item

    def flush(self) -> None:
        """Waits until the broker has all that was passed on."""
        while not self._broker.has_all:
            self.turn(reading=False)

    def close(self) -> None:
        """Nobody is left on screen in a retained message."""
        self._present.follow()
        for screen in self._present.screens.values():
            screen.state = screen.state if screen.state in Status.OVER else "lost"
        if self._broker.connected:
            self._retain()
        self._broker.close()
        self._present.subscriber.close()
        self._subscriber.close()

    def _tend(self, wait_s: float) -> None:
        """Hears the broker's answers, and keeps the retained messages up to date."""
        broker = self._broker
        broker.turn(wait_s)
        self._present.follow()
        if broker.connected and broker.connections != self._connections:
            self._greet()
        self._tended_s = time.monotonic()
        if broker.has_all:
            self._answered_s = self._tended_s
        if broker.has_room:
            self._retain()

    def _greet(self) -> None:
        """A broker that has restarted may have lost anything, and has been sent some events twice."""
        self._connections, self._retained = self._broker.connections, {}
        self._broker.send("available", b"online", retain=True)
        for sent in self._lately.values():
            first = sent[0][1]
            self._report(Gap(first.topic, first.epoch, first.seq, None), "broker")

    def _send(self, event: Event) -> None:
        surely = event.kind not in _SAMPLES
        self._broker.send(f"{event.source}/{event.kind}", msgspec.json.encode(as_dict(event)), surely=surely)
        if surely:
            sent = self._lately.setdefault(event.topic, deque())
            sent.append((time.monotonic(), event))
            while sent[0][0] < self._answered_s - _DOUBTFUL_S:
                sent.popleft()

    def _report(self, gap: Gap, cause: str) -> None:
        """It is retained, for a client that comes back to the broker later than the bridge did."""
        kind, source, _ = gap.topic.split(".")
        news = msgspec.to_builtins(gap) | {"kind": "gap", "source": source, "cause": cause}
        self._broker.send(f"{source}/gap/{kind}", msgspec.json.encode(news), retain=True)

    def _retain(self) -> None:
        for source, screen in list(self._present.screens.items()):
            wanted = any(f"{kind}.{source}.".startswith(self._prefixes) for kind in KINDS)
            if screen.state == "removed":
                del self._present.screens[source]
                self._retained.pop(source, None)
                self._lately = {t: each for t, each in self._lately.items() if each[0][1].source != source}
                if wanted:
                    self._broker.send(f"{source}/on_screen", b"", retain=True)
            elif wanted and (summary := screen.summary(source)) != self._retained.get(source):
                self._retained[source] = summary
                self._broker.send(f"{source}/on_screen", msgspec.json.encode(summary), retain=True)
