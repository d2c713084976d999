"""Any live source as timed pictures, sound, captions and notices.

with Stream(parse_source("studio=rtsp://camera.example/main")) as stream:
    for item in stream:
        match item:
            case Arrival(Picture() as picture, pts_s, wall_s): ...
            case Caption(cue, final): ...
            case Notice(state, detail): ...
"""

import math
import time
from collections.abc import Iterator
from typing import Self

from ...protocol.errors import InputError
from ..video_decoding import Picture
from .feeds import Feed, WantedText
from .items import Arrival, Caption, Item, Notice, PictureCaption
from .receiver import ArrivedPacket, Closing, Message, Opened, PacketReceiver
from .sources import Source, parse_source

_LONGEST_SHEDDING_S = 10.0  # Some streams mark no key frames.
# When a stalled source is given up or hangs up, FFmpeg lets go of the pictures that it was holding.
# They are no sign of life, so a stall ends only with more than these, or if no end follows them.
_MOST_LEFT_OVER, _END_FOLLOWS_S = 3, 0.25
_MOST_HELD = 100  # Packets of sound, which may come back without the picture.


class Stream:
    """Connects at the first read. One thread reads and closes it, and decodes as it reads; any may `stop`.

    Files, finished playlists and pipes play at `speed` times their own pace and then end. With
    `math.inf`, any source waits for the reader, and nothing is shed. Otherwise a reader more than
    `most_delay_s` behind skips to a fresh key frame, without decoding; `frames_shed` counts that.

    A live source is reported as stalled after `stall_s`, and opened again after `timeout_s`, for
    ever. Reading raises InputError only if the source has never worked, and either cannot (a missing
    file or camera, a wrong password, not a video) or `wait` is False.

    Text comes from HLS WebVTT, or else a subtitle track, or else this CEA-608 channel; None reads no text.
    `language` chooses among several, and is by default that of the sound.
    """

    def __init__(
        self,
        source: Source | str,
        *,
        speed: float = 1.0,
        most_delay_s: float = 2.0,
        stall_s: float = 2.0,
        timeout_s: float = 10.0,
        wait: bool = True,
        caption_channel: int | None = 1,
        language: str | None = None,
    ) -> None:
        self.source = parse_source(source) if isinstance(source, str) else source
        if not speed > 0:
            raise InputError(str(speed), "a speed must be above zero")
        self.ended = False  # Nothing more will come: it is over, has failed or was stopped.
        self._unpaced = speed == math.inf
        self._most_delay_s, self._stall_s = most_delay_s, stall_s
        text = None if caption_channel is None else WantedText(caption_channel, language)
        self._receiver = PacketReceiver(self.source, speed, timeout_s, wait, text)
        self._feed: Feed | None = None
        self._heard_s = 0.0
        self._stalled = False
        self._since_stall: list[ArrivedPacket] = []
        self._last: tuple[float, float] | None = None  # The last picture's `time_s`, and when it came.
        self._size: tuple[int, int] | None = None
        self._shedding_since_s: float | None = None
        self._skipped = 0

    @property
    def frames_shed(self) -> int:
        return self._skipped + self._receiver.pictures_dropped

    @property
    def backlog(self) -> int:
        """How many packets have arrived that are not read yet."""
        return self._receiver.backlog

    def read(self, timeout_s: float = 0.5) -> list[Item]:
        """What has come next, or nothing when the time is up or the stream has `ended`."""
        if self._receiver.ident is None and not self.ended:
            self._receiver.start()
        deadline_s = time.monotonic() + timeout_s
        while not self.ended:
            message = self._receiver.take(min(max(deadline_s - time.monotonic(), 0), self._stall_s / 4))
            if (items := self._handle(message)) or time.monotonic() >= deadline_s:
                return items
        return []

    def __iter__(self) -> Iterator[Item]:
        while not self.ended:
            yield from self.read()

    def stop(self) -> None:
        """Ends the reading at once, from any thread."""
        self.ended = True
        self._receiver.stop()

    def close(self) -> None:
        """A silent source's socket stays open in the background, until its time-out at most."""
        self.stop()
        self._feed = None
        self._receiver.released.set()
        if self._receiver.ident is not None:
            self._receiver.join(0.5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _handle(self, message: Message) -> list[Item]:
        match message:
            case ArrivedPacket() if self._stalled:
                self._since_stall.append(message)
                return self._check_resumed()
            case ArrivedPacket():
                return self._take_packet(message)
            case Opened(feed):
                self._feed, self._heard_s, self._stalled = feed, time.monotonic(), False
                # Time runs on while the source is away.
                feed.begin(self._last[0] + max(self._heard_s - self._last[1], 0.1) if self._last else 0.0)
                return [Notice("connected", f"{self.source.shown}: {feed.description}.")]
            case Closing(done):
                assert self._feed
                items = [item for late in self._since_stall for item in self._take_packet(late)]
                items += self._feed.flush(time.time())
                self._feed, self._since_stall = None, []
                done.set()
                return (
                    [item for item in items if isinstance(item, Caption | PictureCaption)]
                    if self._stalled
                    else self._checked(items)
                )
            case Notice(state):
                self.ended |= state == "ended"
                if state == "ended" and self._last is None and not self.frames_shed:
                    cause = "it ended without a picture (an MP4 seldom plays as a stream: send MPEG-TS)"
                    raise InputError(self.source.shown, cause)
                return [message]
            case Exception():
                self.ended = True
                raise message
            case None:
                return self._check_resumed() or self._check_stall()

    def _check_resumed(self) -> list[Item]:
        pictures = [each for each in self._since_stall if each.packet.is_picture]
        if not pictures:
            del self._since_stall[:-_MOST_HELD]
            return []
        if len(pictures) <= _MOST_LEFT_OVER and (
            time.monotonic() < pictures[-1].steady_s + _END_FOLLOWS_S or self.backlog
        ):
            return []
        held, self._since_stall, self._stalled = self._since_stall, [], False
        return [Notice("resumed"), *(item for arrived in held for item in self._take_packet(arrived))]

    def _check_stall(self) -> list[Item]:
        if self._feed is None or self._stalled or self.ended:
            return []
        silent_s = time.monotonic() - self._heard_s
        self._stalled = silent_s > self._stall_s * (3 if self._feed.bursty else 1)
        return [Notice("stalled", f"Nothing has arrived for {silent_s:.1f} s.")] if self._stalled else []

    def _take_packet(self, arrived: ArrivedPacket) -> list[Item]:
        assert self._feed
        items: list[Item] = []
        self._heard_s = arrived.steady_s
        now_s, packet = time.monotonic(), arrived.packet
        delay_s = 0.0 if self._unpaced else now_s - arrived.steady_s
        if self._shedding_since_s is None:
            if delay_s > self._most_delay_s:
                self._shedding_since_s = now_s
                items.append(Notice("shed", f"Reading is {delay_s:.1f} s behind; skipping ahead."))
        elif delay_s < self._most_delay_s / 2 and (
            packet.is_key or now_s - self._shedding_since_s > _LONGEST_SHEDDING_S
        ):
            self._shedding_since_s = None
        skip = self._shedding_since_s is not None
        self._skipped += skip and packet.is_picture
        wall_s = time.time() if self._unpaced else arrived.wall_s
        return items + self._checked(self._feed.decode(packet, wall_s, skip=skip))

    def _checked(self, items: list[Item]) -> list[Item]:
        checked: list[Item] = []
        for item in items:
            if isinstance(item, Arrival) and isinstance(picture := item.decoded, Picture):
                if self._last and picture.time_s <= self._last[0]:
                    continue
                self._last = picture.time_s, self._heard_s
                size = picture.frame.width, picture.frame.height
                if self._size not in (None, size):
                    checked.append(Notice("resized", f"The picture is now {size[0]}x{size[1]}."))
                self._size = size
            checked.append(item)
        return checked
