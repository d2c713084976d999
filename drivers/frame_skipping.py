"""Leaves undecoded the frames that nothing is predicted from, and decodes one later if it is wanted."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, cast

import av
from av import VideoFrame
from av.error import FFmpegError
from av.video.codeccontext import VideoCodecContext

# Faces and lips are followed well enough in frames this far apart.
MAX_STEP_S = 0.09

CODECS = frozenset({"h264", "hevc", "mpeg2video", "mpeg4"})
_NEIGHBOURS = 16  # No codec reorders frames further than this.
_MAX_PACKETS_SINCE_KEY = 300  # They are kept, and decoded again to reach a skipped frame.
# Decoding a frame again costs what skipping this many saves.
_REPLAY_COST = 2
_FIRST_CREDIT = 200


class Skipped(NamedTuple):
    time_s: float
    decode: Callable[[], VideoFrame | None]  # None if it is damaged.


class FrameSkipper:
    """Show it each packet before the codec gets it, and each frame that the codec gives.

    Some encoders put cuts on the frames that are skipped. Once going back for those has cost more than
    skipping has saved, it skips no more.
    """

    def __init__(self, codec: VideoCodecContext, tick_s: float, step_s: float) -> None:
        self.has_skipped = False
        self._codec, self._tick_s = codec, tick_s
        self._most_gap_s = min(MAX_STEP_S, 2.5 * step_s)
        self._whole_frames: bool | None = None  # Whether each packet is one. Not known before the first.
        self._credit = _FIRST_CREDIT
        self._decoded_pts: deque[int] = deque(maxlen=_NEIGHBOURS)
        self._before_key: list[av.Packet] = []
        self._since_key: list[av.Packet] = []
        self._offered: dict[int, list[av.Packet]] = {}  # By pts: the packets that lead to that frame.

    def prepare(self, packet: av.Packet) -> None:
        if packet.is_keyframe:
            self._before_key = self._since_key if self._can_replay else []
            self._since_key = []
        pts = packet.pts
        if pts is not None and self._may_skip(pts):
            # In an open group, a frame shown before its key frame is predicted from the group before.
            earlier = self._before_key if pts < (self._since_key[0].pts or 0) else []
            self._offered[pts] = [*earlier, *self._since_key, packet]
            self._codec.skip_frame = "NONREF"  # The codec knows whether another frame needs it.
            return
        self._codec.skip_frame = "DEFAULT"
        if pts is not None:
            self._decoded_pts.append(pts)
        if packet.is_keyframe or self._can_replay:
            self._since_key.append(packet)

    def skipped_before(self, frame: VideoFrame, time_of: Callable[[int], float]) -> Skipped | None:
        # Except in MPEG-2, each field may have a packet of its own.
        in_fields = frame.interlaced_frame and self._codec.name != "mpeg2video"
        self._whole_frames = self._whole_frames is not False and not in_fields
        if frame.pts is None or not self._offered:
            return None
        self._offered.pop(frame.pts, None)
        passed = {pts: self._offered.pop(pts) for pts in list(self._offered) if pts < frame.pts}
        if not passed:
            return None
        self.has_skipped = True
        self._credit += 1
        pts = min(passed)
        return Skipped(time_of(pts), partial(self._replay, passed[pts]))

    @property
    def _can_replay(self) -> bool:
        return 0 < len(self._since_key) < _MAX_PACKETS_SINCE_KEY

    def _may_skip(self, pts: int) -> bool:
        """Only a frame that lies alone between two decoded ones."""
        if not (self._whole_frames and self._credit > 0 and self._can_replay):
            return False
        before = max((each for each in self._decoded_pts if each < pts), default=None)
        after = min((each for each in self._decoded_pts if each > pts), default=None)
        if before is None or after is None or (after - before) * self._tick_s > self._most_gap_s:
            return False
        return not any(before < other < after for other in self._offered)

    def _replay(self, packets: list[av.Packet]) -> VideoFrame | None:
        self._credit -= _REPLAY_COST * len(packets)
        codec = cast(VideoCodecContext, av.CodecContext.create(self._codec.codec))
        codec.extradata, codec.thread_count = self._codec.extradata, 1
        for packet in (*packets, None):
            with suppress(FFmpegError):
                for frame in codec.decode(packet):
                    if frame.pts == packets[-1].pts:
                        return frame
        return None
