"""Runs `Live` on a thread, while a test acts as its operator."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from functools import partial
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from processes import PATIENCE_S, wait_until

from onscreen.actors import stream_source
from onscreen.app.live.session import Live
from onscreen.protocol.errors import OnscreenError


@pytest.fixture
def lasting_stalls(monkeypatch):
    """A silent source stays `stalled` for as long as a test needs, and is not connected anew meanwhile."""
    monkeypatch.setattr(stream_source, "Stream", partial(stream_source.Stream, timeout_s=10 * PATIENCE_S))


class Operator:
    def __init__(self, live):
        self.live, self.site, self.events = live, live.site, []

    def of(self, topic, after=0):
        return [event for event in self.events[after:] if event.topic.startswith(topic)]

    def await_event(self, topic, after=0, **fields):
        def find():
            return [e for e in self.of(topic, after) if all(getattr(e, k) == v for k, v in fields.items())]

        return wait_until(find, f"{topic} {fields}")[0]

    def ask(self, path, body=None, headers=None):
        """The status, and the answer. With a body it is a POST, which by default has the token."""
        if body is not None and headers is None:
            headers = {"Authorization": f"Bearer {self.site.token}"}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            answer = urlopen(Request(self.site.origin + path, data, headers or {}))
        except HTTPError as refusal:
            answer = refusal
        with answer:
            text = answer.read().decode()
            return answer.status, json.loads(text) if "json" in answer.headers["Content-Type"] else text


@contextmanager
def on_air(sources=(), **options):
    def listen():
        with suppress(OnscreenError):  # A source's failure is also an event.
            for event in live:
                operator.events.append(event)

    with Live(sources, **{"engine": "inline", "speed": math.inf, "web": 0} | options) as live:
        operator, thread = Operator(live), threading.Thread(target=listen)
        thread.start()
        try:
            yield operator
        finally:
            live.stop()
            thread.join()
