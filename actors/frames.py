"""Reduces a span's pictures, and says of each whether it starts a shot."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from math import inf

from av import VideoFrame

from ..drivers.frame_skipping import Skipped
from ..drivers.picture import Reducer
from ..drivers.video_decoding import Picture
from ..protocol.wire import Array
from ..vision.cuts import CutDetector


@dataclass(slots=True)
class Frame:
    time_s: float
    grey: Array
    # Until it is made, this holds the whole decoded frame, so only possible keys should keep it.
    colour: VideoFrame | Array | None
    reducer: Reducer
    resized: bool = False  # Its pictures differ in size from those before.
    follows_cut: bool = False
    skipped_s: float | None = None  # The time of the frame before it, if that is not decoded.

    def make_colour(self) -> Array:
        if isinstance(self.colour, VideoFrame):
            self.colour = self.reducer.colour(self.colour)
        assert self.colour is not None
        return self.colour


class Frames:
    """Feed it pictures in order. Their frames come back as late as the cut detector's `look_ahead`."""

    def __init__(self, look_ahead: int) -> None:
        self.latest_s = -inf  # Of the last picture fed.
        self._reducer: Reducer | None = None
        self._cuts = CutDetector(look_ahead)
        self._undecided: deque[Frame] = deque()

    def feed(self, picture: Picture) -> list[Frame]:
        frame, skipped, fetch = self._reduce(picture), picture.skipped, None
        # A skipped frame is not ours if it comes before the span's first, or the clock has been mended.
        if skipped and -inf < self.latest_s < skipped.time_s < frame.time_s and not frame.resized:
            frame.skipped_s, fetch = skipped.time_s, partial(self._recover, skipped)
        self.latest_s = frame.time_s
        self._undecided.append(frame)
        return self._decided(self._cuts.feed(frame.grey, fetch))

    def flush(self) -> list[Frame]:
        return self._decided(self._cuts.flush())

    def _decided(self, answers: list[bool]) -> list[Frame]:
        frames = [self._undecided.popleft() for _ in answers]
        for frame, follows_cut in zip(frames, answers, strict=True):
            frame.follows_cut = follows_cut
        return frames

    def _reduce(self, picture: Picture) -> Frame:
        before = reducer = self._reducer
        if reducer is None or not reducer.fits(picture.frame, picture.pixel_aspect):
            reducer = self._reducer = Reducer(picture.frame, picture.pixel_aspect)
        resized = before is not None and before.sizes != reducer.sizes
        return Frame(picture.time_s, reducer.grey(picture.frame), picture.frame, reducer, resized)

    def _recover(self, skipped: Skipped) -> Array | None:
        """Puts a skipped frame in its place, for the cut detector to say which shot it is in."""
        place = [each.skipped_s for each in self._undecided].index(skipped.time_s)
        after = self._undecided[place]
        reducer, decoded = after.reducer, skipped.decode()
        if decoded is None or not reducer.fits(decoded, reducer.pixel_aspect):
            return None
        after.skipped_s = None
        self._undecided.insert(place, Frame(skipped.time_s, reducer.grey(decoded), decoded, reducer))
        return self._undecided[place].grey
