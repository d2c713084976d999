"""A stage between two channels: what each Ray actor runs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ...protocol.channel import Receiver, Sender, local_endpoint
from .chain import Link
from .hosting import HostedStage
from .plan import Plan

# Messages under way to each receiver. Those that several copies share are the ones with whole frames.
_SHARED_WINDOW = 2
_WINDOW = 8


class StageActor:
    def __init__(self, link: Link, plan: Plan, folder: Path) -> None:
        os.chdir(plan.working_folder)
        self._hosted = HostedStage(link, plan.settings)
        self._inbox = Receiver(local_endpoint(folder))

    def endpoint(self) -> str:
        return self._inbox.endpoint

    def serve(self, endpoints: list[str], shared: bool) -> NoReturn:
        outbox = Sender(endpoints, _SHARED_WINDOW if shared else _WINDOW)
        # Models load while the first frames are decoded. An error comes again with the first
        # message, and then fails that message's span.
        with suppress(Exception):
            _ = self._hosted.stage
        while True:
            message = self._inbox.receive(timeout_s=5.0)
            if message is None:
                outbox.credit()  # Raises if the last message was dropped, which no one would notice.
                continue
            for made in self._hosted.feed(message):
                outbox.send(made)
            self._inbox.acknowledge()
