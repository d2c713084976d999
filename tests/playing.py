"""Reads a stream, and sorts what came."""

import math
import time
from itertools import pairwise

from processes import PATIENCE_S

from onscreen.drivers.streams.items import Arrival, Caption, Notice
from onscreen.drivers.streams.stream import Stream
from onscreen.drivers.video_decoding import DecodedSound, Picture


class Seen:
    """Reads a stream until a condition holds, and sorts what came."""

    def __init__(self, stream):
        self.stream = stream
        self.pictures, self.sounds, self.captions, self.notices = [], [], [], []

    def until(self, condition=lambda seen: False):
        deadline = time.monotonic() + PATIENCE_S
        while not (condition(self) or self.stream.ended):
            assert time.monotonic() < deadline, self.notices
            for item in self.stream.read(0.1):
                match item:
                    case Arrival(Picture()):
                        self.pictures.append(item)
                    case Arrival(DecodedSound()):
                        self.sounds.append(item)
                    case Caption():
                        self.captions.append(item)
                    case Notice():
                        self.notices.append(item)
        assert all(a < b for a, b in pairwise(self.times))
        return self

    @property
    def times(self):
        return [picture.decoded.time_s for picture in self.pictures]

    @property
    def states(self):
        return [notice.state for notice in self.notices]

    @property
    def cues(self):
        return [caption.cue for caption in self.captions if caption.final]


def play(source, condition=lambda seen: False, **options):
    with Stream(str(source), **{"speed": math.inf, **options}) as stream:
        return Seen(stream).until(condition)
