"""The thread that waits for a source: it connects, stamps each packet's arrival, and connects again."""

import math
import queue
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import av.logging
from av import error as av_errors

from ...protocol.errors import InputError, OnscreenError
from .feeds import Feed, Packet, WantedText, connected
from .items import Notice, cause_of
from .sources import Source

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 5.0
_BACKLOG_BYTES = 2**26
_PACKET_OVERHEAD_BYTES = 1024
_UNPACED_BACKLOG = 64
_CATCH_UP = 1.05  # Bursts are played out a little fast, so that no delay builds up.
_REPEAT_S = 30.0  # A playlist opened again starts at a segment that we may have had.
# Trying again cannot help a source that has never worked and fails like this.
_HOPELESS = (
    InputError,
    av_errors.InvalidDataError,
    av_errors.ProtocolNotFoundError,
    av_errors.HTTPBadRequestError,  # RTSP's answers have these types too.
    av_errors.HTTPUnauthorizedError,
    av_errors.HTTPForbiddenError,
    av_errors.HTTPNotFoundError,
)


class ArrivedPacket(NamedTuple):
    packet: Packet
    wall_s: float
    steady_s: float  # The same moment on a clock that is never set.


class Opened(NamedTuple):
    feed: Feed


@dataclass
class Closing:
    """The feed's packets point into its container, which stays open until the taker sets `done`."""

    done: threading.Event = field(default_factory=threading.Event)


Message: TypeAlias = ArrivedPacket | Opened | Closing | Notice | Exception | None


class _Pace:
    """Says when each picture is due. A jump in the stamps takes no time."""

    def __init__(self, speed: float, *, slips: bool) -> None:
        self._speed, self._slips = speed, slips
        self._stamp_s: float | None = None
        self._due_s = 0.0

    def wait_s(self, stamp_s: float) -> float:
        now_s = time.monotonic()
        if self._stamp_s is None:
            self._due_s = now_s
        elif 0 < (step_s := stamp_s - self._stamp_s) <= 2:
            self._due_s += step_s / self._speed
        self._stamp_s = stamp_s
        if self._slips:  # What comes late is not hurried through to make up the time.
            self._due_s = max(self._due_s, now_s - 0.1)
        return self._due_s - now_s


class PacketReceiver(threading.Thread):
    def __init__(
        self, source: Source, speed: float, timeout_s: float, wait: bool, text: WantedText | None
    ) -> None:
        super().__init__(name=f"stream-{source.name}", daemon=True)
        self.stopping = threading.Event()  # Read no more.
        self.released = threading.Event()  # The taker will not touch a feed again.
        self.pictures_dropped = 0
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._source, self._speed, self._timeout_s = source, speed, timeout_s
        self._wait, self._text = wait, text
        self._bytes_in = self._bytes_out = 0  # Each has one writer.
        self._room = threading.Semaphore(_UNPACED_BACKLOG)
        self._has_worked = self._was_live = False
        self._last_stamp_s: float | None = None

    @property
    def backlog(self) -> int:
        return self._messages.qsize()

    def take(self, timeout_s: float) -> Message:
        try:
            message = self._messages.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(message, ArrivedPacket):
            self._bytes_out += message.packet.size + _PACKET_OVERHEAD_BYTES
            if self._speed == math.inf:
                self._room.release()
        return message

    def stop(self) -> None:
        self.stopping.set()
        self._room.release()
        self._messages.put(None)

    def run(self) -> None:
        try:
            # FFmpeg's messages quote URLs. PyAV drops them by default, but a program may ask for them.
            with av.logging.Capture() as self._ffmpeg_messages:
                self._keep_connected()
        except Exception as error:
            self._messages.put(error)

    def _keep_connected(self) -> None:
        source, wait_s = self._source, _FIRST_WAIT_S
        while not self.stopping.is_set():
            began_s, recorded, failure = time.monotonic(), False, None
            cause = "the source hung up"
            try:
                with connected(source, self._timeout_s, self._text) as feed:
                    recorded = feed.recorded
                    if not (recorded and self._was_live):  # Or else the broadcast is over: no replay.
                        self._was_live = not recorded
                        self._play(feed)
                    if recorded or source.kind == "pipe":
                        self._messages.put(Notice("ended"))
                        return
            except (av_errors.FFmpegError, OSError, InputError) as error:
                cause = cause_of(error)
                if not self._has_worked and (
                    isinstance(error, _HOPELESS) or source.kind != "network" or not self._wait
                ):
                    failure = InputError(source.shown, cause)
                elif recorded or source.kind == "pipe":
                    failure = OnscreenError(f"{source.shown}: it broke off: {cause}")
            if failure:
                raise failure  # Out here, it is not chained to an error that quotes the URL.
            self._ffmpeg_messages.clear()
            if time.monotonic() - began_s > _LONGEST_WAIT_S:
                wait_s = _FIRST_WAIT_S
            if self._messages.qsize() < _UNPACED_BACKLOG:
                self._messages.put(Notice("reconnecting", f"{source.shown}: {cause}; again in {wait_s:g} s."))
            self.stopping.wait(wait_s)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)

    def _play(self, feed: Feed) -> None:
        self._has_worked = True
        self._messages.put(Opened(feed))
        try:
            self._forward(feed)
        finally:
            self._messages.put(closing := Closing())
            while not (closing.done.wait(0.05) or self.released.is_set()):
                pass

    def _forward(self, feed: Feed) -> None:
        unpaced = self._speed == math.inf
        pace = None
        if (feed.recorded or feed.bursty) and not unpaced:
            pace = _Pace(self._speed * (_CATCH_UP if feed.bursty else 1), slips=self._source.kind != "file")
        had_s = self._last_stamp_s if feed.bursty else None
        for packet in feed.packets():
            if had_s is not None:
                if packet.stamp_s is None or 0 <= had_s - packet.stamp_s < _REPEAT_S:
                    continue
                had_s = None
            if packet.stamp_s is not None:
                self._last_stamp_s = packet.stamp_s
                if pace and (wait_s := pace.wait_s(packet.stamp_s)) > 0:
                    self.stopping.wait(wait_s)
            if unpaced:
                self._room.acquire()
            if self.stopping.is_set():
                return
            self._ffmpeg_messages.clear()
            if unpaced or self._bytes_in - self._bytes_out < _BACKLOG_BYTES:
                self._bytes_in += packet.size + _PACKET_OVERHEAD_BYTES
                self._messages.put(ArrivedPacket(packet, time.time(), time.monotonic()))
            else:
                self.pictures_dropped += packet.is_picture
