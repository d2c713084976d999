"""Decides which of the names that were read in the picture are lower thirds, and whose each is.

The words are only a part of it. A lower third lies under a face, on a plate or with a role, comes and goes
within a shot, and stands where the programme's others do. A credit has neither plate nor role. A logo, a sign
or a programme's title stays over one face after another. None of that depends on the language.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz import fuzz

from ..dialogue.lexicon import unstroked
from ..dialogue.name_straps import DOUBTFUL_WORDING, display_role, role_odds, same_person_as
from ..protocol.evidence import MOTION, MOUTH, SPEAKING
from ..protocol.lower_thirds import LOWER_THIRD, LOWER_THIRD_FRAME, PLATE, WORDING
from ..protocol.records import Array
from ..protocol.records.analysis import Observation, Track, series_by_frame
from ..protocol.records.identities import Programme, TrackLabel

_LOOK_S = 1.7  # Text that was there is seen within this time.
_JOINED_S = 2.5
_LONG_S = 15.0  # Few lower thirds stay longer.
_MISREAD = 80  # The least similarity, in percent, of two readings of one name.

# Log-odds that a name in the picture names someone in view.
_PRIOR, _MOST_WORDING = -3.5, 3.5
_PLATE, _COMES_OR_GOES, _HOUSE_STYLE, _IN_SCRIPT = 2.5, 1.0, 1.5, 2.0
_BESIDE_FACE, _HIGH_UP, _SMALL, _STAYS, _OVER_OTHERS = -1.5, -3.0, -2.0, -1.0, -6.0
_AT_THE_EDGE = -4.0  # Graphics keep a margin, and a sign that the frame cuts off does not.
_SURE = 1.5
_LIKELY_WORDING = 1.5  # With less and no role, it may be a misread piece of a headline.

# Log-odds that it is one face's and not another's.
_LIPS, _ABOVE, _PLACED_ABOVE, _BELOW = 2.0, 0.7, 6.0, -2.0
_HAS_ANOTHER = -3.0  # Less than lips can say, so that a listener does not get what the speaker cannot have.
_SURE_FACE = 0.85
_MOVING = 1.25  # Of a mouth, against its head.


@dataclass
class LowerThird:
    """One showing of a name."""

    name: str
    role: str
    start_s: float
    end_s: float
    box: tuple[float, float, float, float]
    frame: bytes = b""  # A JPEG, or empty.
    odds: float = 0.0  # Log-odds that it names someone in view.
    is_plausible: bool = False  # It lies on a plate, and its words may well be a name.
    track: int = 0  # The likeliest to be named, as a place in the programme's tracks,
    share: float = 0.0  # and the probability that it is this face and no other.
    rivals: dict[int, float] = field(default_factory=dict)  # The same, for other people's tracks.

    @property
    def is_sure(self) -> bool:
        return self.odds >= _SURE and self.share >= _SURE_FACE

    def probabilities(self) -> dict[int, float]:
        """That it names each track."""
        shares = self.rivals | {self.track: self.share}
        return {track: float(share / (1 + np.exp(-self.odds))) for track, share in shares.items()}


def find_straps(programme: Programme, person_of: Sequence[int] | None = None) -> list[LowerThird]:
    """Those over the programme's tracks, in order of time. `person_of` joins tracks that look the same."""
    showings = _showings([each for each in programme.observations if each.kind == LOWER_THIRD])
    if not showings or not programme.tracks:
        return []
    faces = _Faces(programme, range(len(programme.tracks)) if person_of is None else person_of)
    frames = [each for each in programme.observations if each.kind == LOWER_THIRD_FRAME]
    straps = [_strap(showing, frames) for showing in showings]
    _give_out(straps, faces)
    straps = [strap for strap in straps if strap.share]
    _merge_misreadings(straps, faces.person_of)

    by_name = defaultdict(list)
    for strap in straps:
        by_name[strap.name].append(strap)
    speakers = {line.speaker for line in programme.dialogue.lines if line.speaker}
    for name, own in by_name.items():
        speaker = same_person_as(name, speakers, others=by_name.keys() - {name})
        shared = _OVER_OTHERS * faces.stays_over_others(own)
        shared += _IN_SCRIPT * (speaker is not None and " " in speaker)
        for strap in own:
            strap.name, strap.odds = speaker or name, strap.odds + shared + faces.layout_odds(strap)
    sure = [strap for strap in straps if strap.odds >= _SURE and strap.is_plausible]
    for strap in (each for each in straps if each.is_plausible):
        strap.odds += _HOUSE_STYLE * any(_stand_alike(strap, s) for s in sure if s.name != strap.name)
    return straps


def offers_names(programme: Programme) -> bool:
    """As `Programme.offers_names`, except that credits and logos do not count."""
    others = [each for each in programme.observations if each.kind not in (LOWER_THIRD, LOWER_THIRD_FRAME)]
    unwritten = Programme("", [], programme.dialogue, others)
    return unwritten.offers_names or any(strap.is_sure for strap in find_straps(programme))


def misreadings(programme: Programme, labels: Sequence[TrackLabel]) -> dict[str, str]:
    """Each name that was read under a face whose label spells it a little otherwise, with that spelling."""
    names = {label.name for label in labels}
    pairs = ((strap.name, labels[strap.track].name) for strap in find_straps(programme) if strap.is_sure)
    return {read: name for read, name in pairs if name and read not in names and read_alike(read, name)}


def _give_out(straps: list[LowerThird], faces: "_Faces") -> None:
    """Where the picture leaves a face in doubt, those who have had lower thirds of their own give way."""
    several = [any(_are_side_by_side(strap, other) for other in straps) for strap in straps]
    for strap, is_one_of_several in zip(straps, several, strict=True):
        faces.choose(strap, is_one_of_several)
    owned = [(each.name, faces.person_of[each.track]) for each in straps if each.is_sure]
    for strap, is_one_of_several in zip(straps, several, strict=True):
        if owned and 0 < strap.share < _SURE_FACE:
            taken = {person for name, person in owned if not read_alike(name, strap.name)}
            faces.choose(strap, is_one_of_several, taken)


def _showings(looks: list[Observation]) -> list[list[Observation]]:
    showings: list[list[Observation]] = []
    going: list[list[Observation]] = []
    for look in sorted(looks, key=lambda each: each.start_s):
        going = [showing for showing in going if showing[-1].end_s + _JOINED_S >= look.start_s]
        own = next((each for each in going if read_alike(each[-1].name or "", look.name or "")), None)
        if own is None:
            showings.append(own := [])
            going.append(own)
        own.append(look)
    return showings


def _strap(showing: list[Observation], frames: list[Observation]) -> LowerThird:
    name = Counter(look.name or "" for look in showing).most_common(1)[0][0]
    best = max((look for look in showing if look.name == name), key=lambda look: len(look.text))
    assert best.values is not None and best.box
    strap = LowerThird(name, display_role(best.text), showing[0].start_s, showing[-1].end_s, best.box)
    wording = float(best.values[WORDING])
    strap.odds = _PRIOR + min(wording, _MOST_WORDING)
    strap.odds += _PLATE * float(best.values[PLATE]) + role_odds(best.text, wording)
    strap.is_plausible = bool(best.values[PLATE]) and wording >= (
        DOUBTFUL_WORDING if best.text else _LIKELY_WORDING
    )
    for frame in frames:
        if frame.name == name and strap.start_s <= frame.end_s <= strap.end_s and frame.values is not None:
            strap.frame = frame.values.tobytes()
    return strap


def read_alike(one: str, other: str) -> bool:
    return one == other or fuzz.ratio(unstroked(one), unstroked(other)) >= _MISREAD


def _merge_misreadings(straps: list[LowerThird], person_of: Sequence[int]) -> None:
    """The spelling seen longest wins. Over different faces, Mark and Mary Low stay two people."""
    seconds, people = Counter[str](), defaultdict(set)
    for strap in straps:
        seconds[strap.name] += round(strap.end_s - strap.start_s) + 1
        people[strap.name].add(person_of[strap.track])
    outlines = {name: re.sub("rn", "m", unstroked(name)).replace("l", "i") for name in seconds}
    ranked = [name for name, _ in seconds.most_common()]
    for strap in straps:
        strap.name = next(
            name
            for name in ranked
            if outlines[name] == outlines[strap.name]
            or (people[name] & people[strap.name] and read_alike(name, strap.name))
        )


def _are_side_by_side(one: LowerThird, other: LowerThird) -> bool:
    at_once = one.start_s < other.end_s and other.start_s < one.end_s
    return at_once and one is not other and abs(one.box[1] - other.box[1]) < one.box[3]


def _stand_alike(one: LowerThird, other: LowerThird) -> bool:
    (x, y, w, h), (other_x, other_y, other_w, other_h) = one.box, other.box
    aligned = min(abs(x - other_x), abs(x + w / 2 - other_x - other_w / 2)) < 0.015
    return aligned and abs(y - other_y) < h / 3 and abs(h - other_h) < h / 3


class _Faces:
    def __init__(self, programme: Programme, person_of: Sequence[int]) -> None:
        self.person_of, self._tracks = person_of, programme.tracks
        self._mouths = {each.track: each for each in programme.observations if each.kind == MOUTH}
        self._starts_s, self._ends_s = np.array([track.times_s[[0, -1]] for track in self._tracks]).T

    def choose(self, strap: LowerThird, is_one_of_several: bool, taken: Container[int] = ()) -> None:
        """Faces compete while they share the picture. Of several shots, the first and the longest count."""
        shown = self._in_view(strap.start_s, strap.end_s)
        if not len(shown):
            return
        lows_s = np.maximum(self._starts_s[shown], strap.start_s)
        highs_s = np.minimum(self._ends_s[shown], strap.end_s)
        seen_s = np.maximum(highs_s - lows_s, 1e-3)
        odds = np.exp([self._face_odds(self._tracks[at], strap, is_one_of_several) for at in shown])
        odds *= np.exp([_HAS_ANOTHER * (self.person_of[at] in taken) for at in shown])
        together_s = (np.minimum.outer(highs_s, highs_s) - np.maximum.outer(lows_s, lows_s)).clip(0)
        np.fill_diagonal(together_s, seen_s)
        shares = odds * seen_s / (together_s @ odds)
        people = np.array([self.person_of[at] for at in shown])
        same = people[:, None] == people
        person_s, whole_s = same @ seen_s, max(strap.end_s - strap.start_s, 1e-3)
        is_first = same @ (lows_s <= lows_s.min()) > 0
        held = np.minimum(person_s / np.where(is_first, min(whole_s, 2) / 2, 0.7 * whole_s), 1)
        shares = (same @ (shares * seen_s)) / person_s * held
        best = int(np.lexsort((seen_s, shares + 0.1 * is_first))[-1])
        strap.track, strap.share = int(shown[best]), float(shares[best])
        strap.rivals = dict(zip(shown[~same[best]].tolist(), shares[~same[best]].tolist(), strict=True))

    def layout_odds(self, strap: LowerThird) -> float:
        (_, y, _, h), face = strap.box, _box_during(self._tracks[strap.track], strap)
        return float(
            _COMES_OR_GOES * self._comes_or_goes(strap)
            + _BESIDE_FACE * (y + h < face[1] + 0.8 * face[3])
            + _HIGH_UP * (y + h < 0.35)
            + _SMALL * (h < 0.03 or strap.box[2] < 0.07)
            + _AT_THE_EDGE * (min(strap.box[0], 1 - strap.box[0] - strap.box[2]) < 0.01)
            + _STAYS * (strap.end_s - strap.start_s > _LONG_S)
        )

    def stays_over_others(self, straps: list[LowerThird]) -> bool:
        """Whether these showings of one name outlast the face, or come only with the picture behind them."""
        for strap in straps:
            shown = self._in_view(strap.start_s, strap.end_s)
            own = [at for at in shown if self.person_of[at] == self.person_of[strap.track]]
            own_s = np.minimum(self._ends_s[own], strap.end_s) - np.maximum(
                self._starts_s[own], strap.start_s
            )
            if strap.end_s - strap.start_s > max(_LONG_S, own_s.sum() / 0.7):
                return True
        people = {self.person_of[strap.track] for strap in straps}
        return len(people) > 2 and 2 * sum(map(self._comes_or_goes, straps)) < len(straps)

    def _in_view(self, start_s: float, end_s: float) -> Array:
        return np.flatnonzero((self._starts_s < end_s) & (self._ends_s > start_s))

    def _comes_or_goes(self, strap: LowerThird) -> bool:
        before_s, after_s = (
            strap.start_s - self._starts_s[strap.track],
            self._ends_s[strap.track] - strap.end_s,
        )
        return bool(max(before_s, after_s) > _LOOK_S)

    def _face_odds(self, track: Track, strap: LowerThird, is_one_of_several: bool) -> float:
        x, y, w, h = _box_during(track, strap)
        left, top, width, height = strap.box
        is_above = y + h / 2 < top and abs(x + w / 2 - left - width / 2) < max(width / 2 + w, 0.18)
        speaks = self._speaks(track, strap)
        prominence = 3 * float(np.log(h)) + _BELOW * (y + h / 2 > top + height)
        # Most straps begin at the left or are centred, whoever they name. Any other was put under its face.
        if is_one_of_several or left > 0.5:
            placed = is_above * (_PLACED_ABOVE - 3 * max(top - y - h, 0))
            return prominence + placed + speaks * (0.1 if is_one_of_several else 0.5)
        return prominence + _ABOVE * is_above + _LIPS * speaks

    def _speaks(self, track: Track, strap: LowerThird) -> float:
        """Log-odds. Of two who both talk, the livelier or the better heard is hardly likelier to be named."""
        mouth = [self._mouths[track.id]] if track.id in self._mouths else []
        # A strap follows the first words by a second or so.
        during = (track.times_s >= strap.start_s - 1) & (track.times_s <= strap.end_s)
        if not during.any():
            return 0.0
        speaking, motion = (
            series_by_frame([track], mouth, MOUTH, each)[0][during] for each in (SPEAKING, MOTION)
        )
        is_moving = np.mean(motion > _MOVING) > 0.5
        return float(np.clip(speaking.mean(), 0.75 if is_moving else -2, 1))


def _box_during(track: Track, strap: LowerThird) -> Array:
    at = track.times_s.searchsorted((strap.start_s + strap.end_s) / 2)
    return track.boxes[min(at, len(track.boxes) - 1)]
