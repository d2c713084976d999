"""Keeps the search index in step with an archive's results."""

import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from ...naming.retrieval import mean_face, quantised, sketches_of
from ...protocol.errors import InputError
from ...store.archive import ANALYSIS, stamp_of, stamps
from ...store.index import IndexedFaces, IndexedLine, IndexedPerson, IndexedVideo, SearchIndex
from ...store.results import Basis, read_stored
from ..exports.timecodes import Timebase
from ..terminal import plain
from .cast import Person
from .result import Result

log = logging.getLogger(__name__)


def refresh_index(index: SearchIndex, root: Path, *, deep: bool) -> None:
    """Reads the results that have come or changed since, and drops those that have gone."""
    known = index.stamps()
    found = stamps(root, known, deep=deep)
    for name in known.keys() - found.keys():
        index.remove(name)
    for name in sorted(name for name, stamp in found.items() if known.get(name) != stamp):
        try:
            analysis, names, _ = read_stored(root / name)
        except InputError as error:
            log.warning("Leaving out %s", plain(str(error)))
            index.remove(name)
        else:
            index_result(index, name, Result.of(root / name, analysis, names), names.basis, found[name])


def index_result(index: SearchIndex, name: str, result: Result, basis: Basis | None, stamp: str) -> None:
    timebase, video = Timebase.of(result), result.analysis.video
    row = IndexedVideo(
        *(name, stamp, stamp_of(result.folder, ANALYSIS), basis.key if basis else ""),
        *(video.path, result.relative_video, result.duration_s, len(result.unnamed)),
        timebase=str(timebase),
        basis=msgspec.msgpack.encode(basis),
    )
    everyone = result.everyone
    # Someone forgotten has no faces, and is no more to be named than an extra is.
    pictured = {track.person for track in result.tracks if result.analysis.tracks[track.id].faces}
    nameless = result.extras | {each.person for each in everyone if each.person not in pictured}
    people = [
        IndexedPerson(
            *(each.person, each.name, each.screen_time_s, each.speaking_time_s, each.confidence),
            *(each.person in nameless, list(appearances_of(each)), each.speech),
        )
        for each in everyone
    ]
    index.put(row, people, list(lines_of(result)), _faces(result), result.records)


def basis_of(video: IndexedVideo) -> Basis | None:
    return msgspec.msgpack.decode(video.basis, type=Basis | None)


def appearances_of(person: Person) -> Iterator[tuple[float, float, float]]:
    """Each with the mean confidence of its tracks."""
    starts_s = np.array([each.start_s for each in person.appearances])
    places = starts_s.searchsorted([track.start_s + 1e-9 for track in person.tracks]) - 1
    seconds = np.array([track.end_s - track.start_s for track in person.tracks])
    trusted_s = np.bincount(places, seconds * [track.confidence for track in person.tracks], len(starts_s))
    confidences = trusted_s / np.bincount(places, seconds, len(starts_s)).clip(1e-9)
    for (start_s, end_s), confidence in zip(person.appearances, confidences.tolist(), strict=True):
        yield start_s, end_s, confidence


def lines_of(result: Result) -> Iterator[IndexedLine]:
    """With whoever the text, the voice or the lips say speaks each."""
    speakers = {id(line): person for person in result.everyone for line in person.lines}
    heard = result.labels.line_speakers()
    for place, line in enumerate(result.dialogue.lines):
        person = speakers.get(id(line))
        name = line.speaker or (person and person.name)
        guessed = heard[place].confidence if place in heard else person.confidence if person else 0.0
        confidence = line.confidence if line.speaker else guessed if name else 0.0
        yield IndexedLine(*line.spoken_s, person and person.person, name, confidence, plain(line.text))


def _faces(result: Result) -> IndexedFaces | None:
    """Each person's mean face. Without an embedding, the frontal HOG has to serve."""
    kind = "embedding" if "embedding" in result.analysis.models else "hog_frontal"
    tracks, means = result.analysis.tracks, {}
    for person in (*result.cast, *result.unnamed):
        if (mean := mean_face((tracks[track.id] for track in person.tracks), kind)) is not None:
            means[person.person] = mean
    if not means:
        return None
    vectors = np.array([*means.values()])
    descriptors = dict(zip(means, map(np.ndarray.tobytes, quantised(vectors)), strict=True))
    return IndexedFaces(result.analysis.models.get(kind, kind), descriptors, sketches_of(vectors).tobytes())
