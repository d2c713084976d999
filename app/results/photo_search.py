"""Finds the people of an archive whom a photo shows."""

import logging
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...actors.photos import PhotoReader
from ...naming.retrieval import match_confidences, nearest_sketches, sketches_of
from ...protocol.errors import InputError
from ...store.index import SearchIndex
from ...vision.models.finding import find_models

log = logging.getLogger(__name__)

_COMPARED = 15_000  # People. In a larger archive, they are chosen by their sketches.
_COHORT = 2000
_LEAST_CONFIDENCE = 0.01


def people_like(index: SearchIndex, photo: Path, models: Path | None) -> dict[tuple[int, int], float]:
    """By the index's number of a video and by person, how sure it is that the photo shows them."""
    reader, identities = _reader(models)
    face, makers = reader.read(photo), index.makers()
    kind = "embedding" if identities.get("embedding") in makers else "hog_frontal"
    maker = identities.get(kind, kind)
    if makers and maker not in makers:
        raise InputError(photo, f"the videos were named with {makers[0]}: give its folder with --models")
    if kind not in face.descriptors:
        raise InputError(photo, "without a face embedding, it must show the face from the front")
    if others := [each for each in makers if each != maker]:
        log.warning("Videos that were named with %s are not searched.", ", ".join(others))
    elif makers and kind != "embedding":
        log.warning("Without a face embedding, a photo finds little but the scene that it is from.")
    query = face.descriptors[kind].astype(np.float32)
    rows, count = nearest_sketches(sketches_of(query[None])[0], index.sketches(maker), _COMPARED, _COHORT)
    found = index.descriptors(rows.tolist())
    if not found:
        return {}
    videos, people, blobs = zip(*found, strict=True)
    theirs = np.frombuffer(b"".join(blobs), np.int8).reshape(len(found), -1)

    def seconds(row: int) -> float:
        return sum(each.screen_time_s for _, each in index.person(people[row], videos[row]))

    sampled = _COHORT if count > _COMPARED else 0
    confidences = match_confidences(query, theirs, np.array(people), sampled, count, seconds)
    return {
        (videos[n], people[n]): float(confidences[n])
        for n in np.flatnonzero(confidences >= _LEAST_CONFIDENCE)
    }


@lru_cache(1)
def _reader(models: Path | None) -> tuple[PhotoReader, dict[str, str]]:
    found = find_models(models, evidence=())
    return PhotoReader(found.settings()), found.identities
