"""Who is who: what naming is given of a video, the labels that it gives, and the gallery that it learns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from . import Array
from .analysis import Analysis, Observation, Track
from .dialogue import Dialogue, Line

NOT_A_FACE = 0  # As a `TrackLabel.person`.


class Subcluster(Struct, kw_only=True):
    """A person in one pose, light and costume."""

    descriptors: dict[str, Array]
    seconds: float


class Prototype(Struct, kw_only=True):
    """One person as one video showed them."""

    descriptors: dict[str, Array]  # The mean of each kind. Any may be missing.
    weights: dict[str, float]  # How many good sub-clusters each mean is worth,
    counts: dict[str, int]  # and how many it has.
    seconds: float
    # By term and then by name: the log-likelihood ratio, against someone who has no name. It is unweighted.
    evidence: dict[str, dict[str, float]] = {}
    name: str | None = None  # An editor said so. It overrules any evidence.
    role: str = ""  # What a lower third said that they are.
    subclusters: list[Subcluster] = field(default_factory=list, name="looks")  # The few seen longest.

    def total_evidence(self, weights: Mapping[str, float]) -> dict[str, float]:
        """By name. A term that has no weight counts in full."""
        return summed(
            {name: weights.get(term, 1.0) * ratio for name, ratio in ratios.items()}
            for term, ratios in self.evidence.items()
        )

    def respelt(
        self, heard: Callable[[str], str | None], given: Callable[[str], str | None] | None = None
    ) -> "Prototype":
        """With other names in its evidence, and for the name that an editor gave. None drops a name."""
        evidence = {
            term: summed({new: ratio} for old, ratio in ratios.items() if (new := heard(old)))
            for term, ratios in self.evidence.items()
        }
        return replace(self, evidence=evidence, name=self.name and (given or heard)(self.name))


class Spread(Struct, kw_only=True):
    """Sums over pairs of faces, of the logarithm of their squared distance."""

    count: float = 0
    total: float = 0


class DistanceStatistics(Struct, kw_only=True):
    """What one video showed of how far apart each kind of descriptor lies."""

    within: dict[str, Spread] = {}  # Within a track.
    apart: dict[str, Spread] = {}  # Between people.


class Identity(Struct, kw_only=True):
    """A person, over all the videos that showed them."""

    id: int
    prototypes: dict[str, Prototype]  # By source, so that seeing one again replaces what it said before.
    name: str | None = None  # Set only by a user. Otherwise the evidence decides.


class Gallery(Struct, kw_only=True):
    """All that naming has learnt, in a form that adds up over videos. A source is a part of one video."""

    people: list[Identity] = []
    scales: dict[str, DistanceStatistics] = {}  # By source.


class TrackLabel(Struct, kw_only=True):
    person: int  # Tracks of one person share this number, named or not. It counts from 1.
    guess: str | None = None  # The likeliest name, however unlikely.
    confidence: float = 0.0  # The probability that `guess` is right.
    accepted: bool = False
    reasons: dict[str, float] = {}  # What each term adds to the log-odds that its person has that name.
    role: str = ""  # What a lower third, here or in another video, said that the owner of its name is.

    @property
    def name(self) -> str | None:
        return self.guess if self.accepted else None


class TurnLabel(TrackLabel, kw_only=True):
    """Who speaks a line, or a stretch of speech that has no text. Someone only heard has a number too."""

    start_s: float
    end_s: float
    line: int | None = None  # Index into `Dialogue.lines`.
    sureness: float = 1.0  # The probability that it is this person, whatever their name.
    off_screen: bool = False  # They are not seen at the time.


AnyLabel = TypeVar("AnyLabel", bound=TrackLabel)


class Labels(Struct, kw_only=True):
    tracks: list[TrackLabel]  # One for each of `Analysis.tracks`.
    # For each of `Dialogue.lines`, the track seen to speak it. These are the lines that support a name.
    line_tracks: list[int | None]
    # What `mkl` learnt: for each character and kind of descriptor, the weight of each base kernel. A HOG has
    # one for each block, row by row. A character's weights add up to 1.
    kernel_weights: dict[str, dict[str, list[float]]] = {}
    speakers: list[TurnLabel] = []  # In order of time. A line that nothing tells of has none.

    @property
    def people(self) -> list[int]:
        """The number of each face, and then of each speaker."""
        return [label.person for label in (*self.tracks, *self.speakers) if label.person != NOT_A_FACE]

    def renumbered(self, numbers: Mapping[int, int]) -> "Labels":
        def moved(label: AnyLabel) -> AnyLabel:
            return label if label.person == NOT_A_FACE else replace(label, person=numbers[label.person])

        return replace(self, tracks=list(map(moved, self.tracks)), speakers=list(map(moved, self.speakers)))

    def line_speakers(self) -> dict[int, TurnLabel]:
        return {label.line: label for label in self.speakers if label.line is not None}

    def attributed(self, lines: Iterable[Line], numbered: bool = False) -> list[Line]:
        """The dialogue's lines with the speakers that were found. `numbered` adds those without a name."""
        labels, found = self.line_speakers(), []
        for index, line in enumerate(lines):
            if label := labels.get(index):
                number = f"Person {label.person}" if numbered and label.person != NOT_A_FACE else None
                speaker = line.speaker or label.name or number
                line = replace(line, speaker=speaker, off_screen=label.off_screen)
            found.append(line)
        return found


class Corrections(Struct, kw_only=True):
    """What an editor said, as hard constraints. Tracks are given by their `Track.id`."""

    renamed: dict[str, str] = {}  # A name in the text, case-folded, and what to call that person instead.
    names: dict[int, str] = {}  # This track is this person,
    refused: dict[int, list[str]] = {}  # or none of these,
    strangers: list[int] = []  # or nobody with a name,
    not_faces: list[int] = []  # or no face at all.
    together: list[list[int]] = []  # Each group is one person.
    apart: list[tuple[list[int], list[int]]] = []  # Nobody in the first group is anybody in the second.
    elsewhere: dict[str, Prototype] = {}  # How people looked where they were named in other videos.

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__)

    def spelt(self, name: str) -> str:
        return self.renamed.get(name.casefold(), name)


class Programme(Struct):
    """What is named in one go: a video, or the window of a live stream."""

    key: str  # The same whenever this video is named, so that its evidence never counts twice.
    tracks: list[Track]  # In order of their start.
    dialogue: Dialogue
    observations: list[Observation] = []
    corrections: Corrections = field(default_factory=Corrections)

    @classmethod
    def of(
        cls, analysis: Analysis, dialogue: Dialogue, key: str = "", corrections: Corrections | None = None
    ) -> "Programme":
        return cls(key, analysis.tracks, dialogue, analysis.observations, corrections or Corrections())

    @property
    def offers_names(self) -> bool:
        in_text = any(line.speaker or line.mentions for line in self.dialogue.lines)
        return in_text or any(each.name for each in self.observations)

    def respelt(self, spelt: Callable[[str], str]) -> "Programme":
        observations = [replace(o, name=spelt(o.name)) if o.name else o for o in self.observations]
        return replace(self, dialogue=self.dialogue.respelt(spelt), observations=observations)


class Sight(NamedTuple):
    """How to show a person to a user."""

    name: str | None  # What naming last called them.
    thumbnail: bytes  # A square JPEG, or empty.
    quality: float  # Of the thumbnail. The best one is kept.


def sights_of(tracks: Iterable[Track], labels: Iterable[TrackLabel]) -> dict[int, Sight]:
    """Each person's best face, and the name that they bore longest."""
    faces, frames = defaultdict(list), defaultdict(list)
    for track, label in zip(tracks, labels, strict=True):
        faces[label.person] += [(face.quality, face.thumbnail) for face in track.faces if face.thumbnail]
        frames[label.person].append({label.name: len(track.times_s)} if label.name else {})
    sights = {}
    for person, found in faces.items():
        quality, thumbnail = max(found, default=(0.0, b""))
        names = summed(frames[person])
        sights[person] = Sight(max(names, key=names.__getitem__, default=None), thumbnail, float(quality))
    return sights


def speller(spellings: dict[str, str]) -> Callable[[str], str]:
    """`spellings` is by case-folded name. It gains those it lacks, so "McKay" and "Mckay" stay one person."""
    return lambda name: spellings.setdefault(name.casefold(), name)


def summed(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for part in parts:
        for key, value in part.items():
            totals[key] = totals.get(key, 0) + value
    return totals


def combined(parts: Iterable[Prototype]) -> Prototype:
    """One prototype from several of one person. Of roles and of editors' names, the longest seen holds."""
    parts = list(parts)
    weights = summed(part.weights for part in parts)
    totals: dict[str, Array] = {}
    for part in parts:
        for kind, mean in part.descriptors.items():
            totals[kind] = totals.get(kind, 0) + part.weights[kind] * mean.astype("float32")
    terms = dict.fromkeys(term for part in parts for term in part.evidence)
    names = summed({part.name: part.seconds} for part in parts if part.name)
    roles = summed({part.role: part.seconds} for part in parts if part.role)
    return Prototype(
        descriptors={kind: total / weights[kind] for kind, total in totals.items()},
        weights=weights,
        counts={kind: int(count) for kind, count in summed(part.counts for part in parts).items()},
        seconds=sum(part.seconds for part in parts),
        evidence={term: summed(part.evidence.get(term, {}) for part in parts) for term in terms},
        name=max(names, key=names.__getitem__, default=None),
        role=max(roles, key=roles.__getitem__, default=""),
        subclusters=sorted((each for part in parts for each in part.subclusters), key=lambda s: -s.seconds),
    )
