"""The lower-third reader: reads the steady text that is new, and observes the names in it.

Reading is dear, so each line is read once, quickly, and then known by the edges of its strokes for as long as
it stays, and when it comes back. Only a line that may be a name gets a close look, on the next frame, with
the rows round it. Its name is observed once two readings agree, and from then on at every look that finds it.
Text with no plate is mostly credits, subtitles and signs, so it is not read until it is seen to stay.
"""

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from math import inf

import cv2
import numpy as np
from msgspec.structs import replace
from rapidfuzz.distance import Indel

from ..dialogue.lexicon import unstroked
from ..dialogue.name_straps import NameStrap, may_end_in_name, may_hold_name, read_strap
from ..dialogue.strap_words import PARTICLES, is_credit
from ..protocol.live_messages import LiveInfo
from ..protocol.lower_thirds import ALPHABET_NOTE, LOWER_THIRD, LOWER_THIRD_FRAME
from ..protocol.messages import Findings, Settings, TextBand
from ..protocol.records import Array
from ..protocol.records.analysis import Observation
from ..vision.ocr import ReadLine, find_lines, load_networks, read_line
from ..vision.strips import Rectangle, find_strips, keeps_still, say_the_same, within
from ..vision.text_layout import block_round, lies_on_plate, shared, with_changes_of_colour
from .stage import RunStage

_REMEMBERED_LINES = 48
_MOST_CLOSE_LOOKS = 3
_QUICK_SQUEEZE, _CLOSE_SQUEEZE = 0.7, 1.1
_QUICK_HEIGHTS = 11  # A name begins its row, so this much of a longer one is enough to tell.
_LEAST_HEIGHTS, _CLOSE_HEIGHTS = 2.8, 32
_JUDGED_HEIGHTS, _ILLEGIBLE_HEIGHTS = 3.5, 5.0
_LEAST_CONFIDENCE = 0.85  # An alphabet that the model lacks is read as look-alikes, but less surely.
_UNBROKEN_S = 1.6
_RESTLESS_S, _LONGEST_REST_S = 20.0, 4.0
_CREDITS_S, _MOST_KEYED = 6.0, 3  # More strips than that, all new and with no plate, are a page of credits.
# Of the picture. Graphics keep a margin, so short text at the very edge is a logo or a sign.
_WIDEST_LOGO = 0.2
# In the grey picture.
_MARGINS_PX = 48, 12
_LEAST_HEIGHT_PX = 9
_STRIP_EXCESS_PX, _STRIP_LACK_PX = 12, 3  # At each end, and above and below.


@dataclass(eq=False)
class _Line:
    place: Rectangle  # In the whole grey picture.
    edges: Array
    seen_s: float  # The last look that found it.
    since_s: float  # From when it has not been observed.
    looks: int = 1  # That found it.
    text: str = ""  # Its quick reading.
    close_looks: int = 0  # That are left.
    readings: list[NameStrap] = field(default_factory=list)
    agreed: Observation | None = None
    # If it is on a plate, its width in heights. That is below 0 if it could not be read.
    legible: float = 0.0


@dataclass
class _Screen:
    """What has been read in one span."""

    lines: list[_Line] = field(default_factory=list)
    # Places that hold no words or never keep still, such as a clock's: how long each rests, and until when.
    resting: list[tuple[Rectangle, float, float]] = field(default_factory=list)
    credits_until_s: float = -inf  # Till then, text that is keyed straight onto the picture is not read.
    # Strips that wait for a second look.
    keyed: list[tuple["_Look", Rectangle]] = field(default_factory=list)
    legible: float = 0.0  # Summed over the lines that stayed.
    has_warned: bool = False
    paced: bool = False
    reading: Future[list[Observation]] | None = None


class LowerThirdReader(RunStage[_Screen]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._aside = ThreadPoolExecutor(1, "lower-thirds")

    def new_state(self) -> _Screen:
        return _Screen()

    def observe(self, findings: Findings, state: _Screen) -> Iterator[Observation]:
        yield from self._read(findings, state)
        if state.legible < -_ILLEGIBLE_HEIGHTS and not state.has_warned:
            findings.info.notes, state.has_warned = [*findings.info.notes, ALPHABET_NOTE], True

    def _read(self, findings: Findings, state: _Screen) -> Iterator[Observation]:
        info, bands, findings.bands = findings.info, findings.bands, []
        if isinstance(info, LiveInfo) and info.resume_point:
            state.paced = info.resume_point.paced
            if state.paced:
                self._aside.submit(load_networks)
        if not state.paced:
            for band in bands:
                yield from _Look(band, state).read()
            return
        # On air no label may wait for a reading. Its names leave with a later run.
        if state.reading and (state.reading.done() or info.ends_span):
            yield from state.reading.result()
            state.reading = None
        if bands and not state.reading:
            state.reading = self._aside.submit(_Look(bands[-1], state).read)


class _Look:
    """One band. Places are in the whole grey picture, so that they compare with those of other bands."""

    def __init__(self, band: TextBand, screen: _Screen) -> None:
        self._band, self._screen, self._now_s = band, screen, band.time_s
        self._height_px = len(band.edges) / (band.rows[1] - band.rows[0])
        self._top = round(band.rows[0] * self._height_px)
        self._edges = np.pad(band.edges, ((self._top, 0), (0, 0)))
        self._zoom = band.picture.shape[1] / band.edges.shape[1]
        self._showing: list[_Line] = []

    def read(self) -> list[Observation]:
        lines, keyed, self._screen.keyed = self._screen.lines, self._screen.keyed, []
        for look, strip in keyed:
            if say_the_same(within(look._edges, strip), within(self._edges, strip)):
                look._read_strip(strip)
        showing = self._showing
        showing += [line for line in lines if say_the_same(line.edges, within(self._edges, line.place))]
        for line in showing:
            if self._now_s - line.seen_s > _UNBROKEN_S:
                line.since_s = self._now_s
            line.seen_s, line.looks = self._now_s, line.looks + 1
            self._screen.legible, line.legible = self._screen.legible + line.legible, 0
        for strip in self._new_strips():
            if self._may_have_plate(strip):
                self._read_strip(strip)
            elif self._now_s >= self._screen.credits_until_s:
                self._screen.keyed.append((self, strip))
        if len(self._screen.keyed) > _MOST_KEYED:
            self._screen.keyed, self._screen.credits_until_s = [], self._now_s + _CREDITS_S
        while self._screen.paced and self._screen.keyed:  # On air, a name cannot wait for a second look.
            self._read_strip(self._screen.keyed.pop(0)[1])
        found: dict[tuple[str, str | None], Observation] = {}
        for line in list(showing):
            if line.close_looks and line.since_s < self._now_s and (frame := self._read_closely(line)):
                found[frame.kind, frame.name] = frame
        for line in showing:
            if line.agreed:
                seen = replace(line.agreed, start_s=line.since_s, end_s=self._now_s)
                found[seen.kind, seen.name], line.since_s = seen, self._now_s
        lines.sort(key=lambda line: -line.seen_s)
        del lines[_REMEMBERED_LINES:]
        return list(found.values())

    def _new_strips(self) -> list[Rectangle]:
        unexplained = np.zeros_like(self._edges)
        for left, top, right, bottom in self._band.strips:
            strip = left, self._top + top, right, self._top + bottom
            within(unexplained, strip)[:] = within(self._edges, strip)
        for line in self._showing:
            within(unexplained, line.place)[:] = 0
        resting = [place for place, _, until_s in self._screen.resting if self._now_s < until_s]
        return [new for new in find_strips(unexplained) if all(shared(new, old) < 0.7 for old in resting)]

    def _read_strip(self, strip: Rectangle) -> None:
        if any(shared(strip, line.place) > 0.8 for line in self._showing):
            return  # It was part of a line that another strip led to.
        has_words = False
        for place in self._find_lines(strip, _MARGINS_PX, 1.0):
            known = any(shared(place, line.place) > 0.75 for line in self._showing)
            if known or max(shared(place, strip), shared(strip, place)) < 0.3:
                continue
            if not self._keeps_still(place):
                self._rest(place)
            else:
                text = self._read_quickly(place)
                has_words |= sum(map(str.isalpha, text)) > 2 * sum(map(str.isdigit, text)) + 1
        if not has_words:
            self._remember(strip)
        fleeting = [
            line for line in self._screen.lines if line.looks == 1 and shared(strip, line.place) > 0.5
        ]
        if not has_words or sum(line.seen_s > self._now_s - _RESTLESS_S for line in fleeting) > 3:
            self._rest(strip)

    def _read_quickly(self, place: Rectangle) -> str:
        # A line looks new at each step while it is wiped on or fades in.
        earlier = [
            line
            for line in self._screen.lines
            if line.seen_s > self._now_s - _UNBROKEN_S and shared(line.place, place) > 0.7
        ]
        for part in set(earlier).intersection(self._showing):
            self._showing.remove(part)
            self._screen.lines.remove(part)
        line, (left, top, right, bottom) = self._remember(place), place
        if (
            bottom - top < _LEAST_HEIGHT_PX
            or right - left < _LEAST_HEIGHTS * (bottom - top)
            or self._is_credit(place)
        ):
            return ""
        width = self._edges.shape[1]
        if right - left < _WIDEST_LOGO * width and (left == 0 or right >= width):
            return ""
        reading, has_plate = self._read(place, _QUICK_HEIGHTS, _QUICK_SQUEEZE), self._has_plate(place)
        text, heights = reading.text, min((right - left) / (bottom - top), _QUICK_HEIGHTS)
        if has_plate and heights >= _JUDGED_HEIGHTS:
            line.legible = heights if reading.is_legible(heights) else -heights
        if right - left > _QUICK_HEIGHTS * (bottom - top) and may_end_in_name(text):
            text = self._read(place, 2 * _QUICK_HEIGHTS, _QUICK_SQUEEZE).text
        if is_credit(text) and not has_plate:
            self._screen.credits_until_s = self._now_s + _CREDITS_S
        elif may_hold_name(text):
            line.text, line.close_looks = text, _MOST_CLOSE_LOOKS
            if strap := read_strap([text]):
                line.readings.append(strap)
                alike = [each for each in earlier if any(r.name == strap.name for r in each.readings)]
                line.since_s = min(each.since_s for each in (line, *alike))
        else:
            self._complete_names_above(place)
        return text

    def _read(self, place: Rectangle, most_heights: int, squeeze: float) -> ReadLine:
        left, top, right, bottom = place
        picture = self._picture((left, top, min(right, left + most_heights * (bottom - top)), bottom))
        line = read_line(picture, squeeze)
        # What is behind the letters may change colour in the middle of a name.
        parted = with_changes_of_colour(line, picture)
        strap = read_strap([parted]) if parted != line.text else None
        return (
            line._replace(text=parted) if strap and strap.name.split()[-1].lower() not in PARTICLES else line
        )

    def _complete_names_above(self, place: Rectangle) -> None:
        """A role may come in after its name."""
        for line in self._showing:
            if line.agreed and not line.agreed.text and len(block_round(line.place, [place])) > 1:
                line.close_looks, line.since_s = 1, min(line.since_s, self._now_s - 1e-3)

    def _read_closely(self, line: _Line) -> Observation | None:
        """Returns the frame, if the line's name is now agreed."""
        line.close_looks -= 1
        if self._is_credit(line.place):
            return None
        height = line.place[3] - line.place[1]
        places = self._find_lines(line.place, (3 * height, round(2.6 * height)), min(20 / height, 1.5))
        own = max(places, key=lambda place: shared(line.place, place), default=line.place)
        parts = [
            each
            for each in places
            if shared(each, line.place) > 0.6 and own[1] < sum(each[1::2]) / 2 < own[3]
        ]
        own = min([own, *parts])
        if (
            len(parts) < 2 and own[2] < line.place[2] - height
        ):  # Against a busy picture, it may find only a part this time.
            own = min(own[0], line.place[0]), own[1], line.place[2], own[3]
        rows = block_round(own, [each for each in places if self._keeps_still(each)])
        readings = [[self._read(place, _CLOSE_HEIGHTS, _CLOSE_SQUEEZE) for place in row] for row in rows]
        texts = ["\t".join(each.text for each in row if each.confidence > 0.6) for row in readings]
        strap = read_strap([_with_bar(text, line.text) for text in texts])
        if not strap or readings[strap.row][0].confidence < _LEAST_CONFIDENCE:
            line.close_looks = min(line.close_looks, 1) if strap else 0
            return None
        other = next((each for each in line.readings if _bears_out(each.name, strap.name)), None)
        line.readings.append(strap)
        if not other:
            return None
        # Where they differ only in spaces or accents, the likelier spelling wins. Accents get lost.
        if other.name != strap.name and unstroked(other.name) == unstroked(strap.name):
            best = max(strap, other, key=lambda each: (each.odds, len(each.name.encode())))
            strap = strap._replace(name=best.name, odds=best.odds)
        line.close_looks, place = 0, rows[strap.row][0]
        if place != own:  # A role may come back under another name, so only the name's own row stands for it.
            since_s = line.since_s
            line = next(
                (each for each in self._showing if shared(place, each.place) > 0.75), None
            ) or self._remember(place)
            line.close_looks, line.since_s = 0, min(line.since_s, since_s)
        line.agreed = self._observation(strap, place)
        jpeg = cv2.imencode(".jpg", self._band.frame, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].ravel()
        return replace(line.agreed, kind=LOWER_THIRD_FRAME, text="", values=jpeg)

    def _observation(self, strap: NameStrap, place: Rectangle) -> Observation:
        left, top, right, bottom = (np.array(place) / ((self._edges.shape[1], self._height_px) * 2)).tolist()
        has_plate = self._has_plate(place)
        return Observation(
            kind=LOWER_THIRD,
            start_s=self._now_s,
            end_s=self._now_s,
            name=strap.name,
            text=strap.role if has_plate or not strap.role_leads else "",
            box=(left, top, right - left, bottom - top),
            values=np.array([strap.odds, has_plate], "f4"),
        )

    def _keeps_still(self, place: Rectangle) -> bool:
        edges, grey = within(self._edges, place), cv2.cvtColor(self._picture(place), cv2.COLOR_BGR2GRAY)
        return keeps_still(cv2.resize(grey, edges.shape[::-1], interpolation=cv2.INTER_AREA), edges)

    def _has_plate(self, place: Rectangle) -> bool:
        return lies_on_plate(self._band.picture, self._in_colour(place))

    def _may_have_plate(self, strip: Rectangle) -> bool:
        """A strip is wider than its text, and so may be wider than its plate."""
        left, top, right, bottom = strip
        inset = min(_STRIP_EXCESS_PX, (right - left) // 4)
        return self._has_plate((left + inset, top - _STRIP_LACK_PX, right - inset, bottom + _STRIP_LACK_PX))

    def _is_credit(self, place: Rectangle) -> bool:
        return self._now_s < self._screen.credits_until_s and not self._has_plate(place)

    def _remember(self, place: Rectangle) -> _Line:
        line = _Line(place, within(self._edges, place).copy(), self._now_s, self._now_s)
        self._showing.append(line)
        self._screen.lines.append(line)
        return line

    def _rest(self, strip: Rectangle) -> None:
        """Each time that a place disappoints, it is left alone for twice as long."""
        resting = [each for each in self._screen.resting if self._now_s < each[2] + _LONGEST_REST_S]
        rest_s = 2 * max((rest_s for place, rest_s, _ in resting if shared(strip, place) > 0.5), default=0.25)
        rest_s = min(rest_s, _LONGEST_REST_S)
        self._screen.resting = [*resting, (strip, rest_s, self._now_s + rest_s)]

    def _find_lines(self, place: Rectangle, margins: tuple[int, int], scale: float) -> list[Rectangle]:
        """The whole lines near a place. The search widens if one runs out of it."""
        (across, down), width = margins, self._edges.shape[1]
        top, bottom = max(place[1] - down, self._top), min(place[3] + down, len(self._edges))
        left, right = max(place[0] - across, 0), min(place[2] + across, width)
        while True:
            found = np.array(find_lines(self._picture((left, top, right, bottom)), scale / self._zoom))
            found = (found.reshape(-1, 4) / self._zoom + (left, top) * 2).round().astype(int)
            found = found[(found[:, 2:] > found[:, :2]).all(axis=1)]
            wider = (
                0 if (found[:, 0] <= left).any() else left,
                width if (found[:, 2] >= right).any() else right,
            )
            if wider == (left, right):
                return [(x0, y0, x1, y1) for x0, y0, x1, y1 in found.tolist()]
            left, right = wider

    def _in_colour(self, place: Rectangle) -> Rectangle:
        left, top, right, bottom = (
            round(each * self._zoom) for each in np.subtract(place, (0, self._top) * 2)
        )
        return left, top, right, bottom

    def _picture(self, place: Rectangle) -> Array:
        return within(self._band.picture, self._in_colour(place))


def _with_bar(text: str, earlier: str) -> str:
    """The network often leaves out the bar between a name and a role. It stands if either reading has it."""
    name, bar, _ = earlier.partition(" | ")
    is_lost = bar and text.startswith(f"{name} ") and not re.match(r"[|Il1]? |\W", text[len(name) + 1 :])
    return f"{name} |{text[len(name) :]}" if is_lost else text


def _bears_out(earlier: str, name: str) -> bool:
    """A quick reading often loses a thin letter, or one of two alike."""
    earlier, name = unstroked(earlier), unstroked(name)
    return Indel.distance(earlier, name) == len(name) - len(earlier) <= 2
