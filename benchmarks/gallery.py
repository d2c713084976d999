"""How often a gallery knows someone in a video with no text, and how often it names a stranger.

    python benchmarks/gallery.py [--data FOLDER] [--models DIR]

The scenes are model-labelled. The photos are from Celebrities in Frontal-Profile (Sengupta et al. 2016).
"""

import argparse
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scenes import analysed, header, row

from onscreen.actors.photos import PhotoReader, prototype_of, slide_show
from onscreen.app.results.score import read_truth
from onscreen.naming.namer import Namer
from onscreen.protocol.records.analysis import Track
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Gallery, Identity, Programme
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.models.finding import Models, find_models

# The one character who is in two scenes.
SAME_PERSON = {"flat person2": "office rachel"}
ENROLLED = 10

Footage = list[tuple[Track, str | None]]  # Each track with its true person, if it is labelled.


def footage_of(folder: Path, models: Models) -> Footage:
    tracks, people = analysed(folder, models).tracks, {}
    for face, track in product(read_truth(folder / "faces.csv"), tracks):
        near = np.abs(track.times_s - face.time_s) < 0.03
        if (box_overlaps(track.boxes[near], np.array([face.box])) > 0.3).any():
            person = f"{folder.name} {face.person}"
            people[track.id] = SAME_PERSON.get(person, person)
    return [(track, people.get(track.id)) for track in tracks]


def without_text(key: str, footage: Footage) -> Programme:
    return Programme(key, [replace(track, id=n) for n, (track, _) in enumerate(footage)], Dialogue())


def learnt(footage: Footage) -> Gallery:
    """As when a user has named everyone, once each."""
    (labels,), gallery = Namer().name([without_text("first", footage)])
    frames = defaultdict(Counter)
    for (track, person), label in zip(footage, labels.tracks, strict=True):
        if person:
            frames[person][label.person] += len(track.times_s)
    names = {seen.most_common(1)[0][0]: person for person, seen in frames.items()}
    return replace(gallery, people=[replace(each, name=names.get(each.id)) for each in gallery.people])


def outcomes(gallery: Gallery, footage: Footage) -> Iterator[tuple[bool, bool, bool]]:
    """For each labelled track: whether its person is known, is named rightly, and is named wrongly."""
    (labels,), _ = Namer().name([without_text("next", footage)], gallery)
    known = {each.name for each in gallery.people}
    for (_, person), label in zip(footage, labels.tracks, strict=True):
        if person:
            yield person in known, label.name == person, label.name not in (None, person)


def from_photos(folders: Sequence[Path], scenes: Sequence[Footage], models: Models) -> Iterator[tuple]:
    """Three photos enrol a person. Three others are put into a scene, as shots of them or of a stranger."""
    reader = PhotoReader(models.settings())
    photos = {each.name: list(map(reader.read, sorted(each.glob("frontal*"))[:6])) for each in folders}
    people = list(photos)
    for first in range(0, len(people), 2 * ENROLLED):
        gallery = Gallery()
        for number, person in enumerate(people[first : first + ENROLLED], 1):
            prototypes = {f"{person} {n}": prototype_of(face)[0] for n, face in enumerate(photos[person][:3])}
            gallery.people.append(Identity(id=number, name=person, prototypes=prototypes))
        for number, person in enumerate(people[first : first + 2 * ENROLLED]):
            shots = [replace(t, times_s=t.times_s + 100) for t in slide_show(photos[person][3:]).tracks]
            others = [(track, None) for track, _ in scenes[number % len(scenes)]]
            yield from outcomes(gallery, others + [(track, person) for track in shots])


def report(title: str, found: Sequence[tuple]) -> None:
    known, right, wrong = np.array(found).T
    counts = (right[known], wrong[known], wrong[~known])
    row(title, *(f"{each.sum()} of {len(each)}" for each in counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("ONSCREEN_DATA", "../shared/data"))
    parser.add_argument("--models", type=Path)
    args = parser.parse_args()
    models = find_models(args.models)
    scenes = [footage_of(path.parent, models) for path in sorted(args.data.glob("scenes/*/faces.csv"))]
    header("The gallery is from", "Known tracks named rightly", "Named wrongly", "Strangers named")
    halves = [(each[: len(each) // 2], each[len(each) // 2 :]) for each in scenes]
    for title, pairs in (("the scene's first half", halves), ("another scene", permutations(scenes, 2))):
        report(title, [each for first, second in pairs for each in outcomes(learnt(first), second)])
    report("three photos", list(from_photos(sorted((args.data / "faces").glob("[0-9]*")), scenes, models)))


if __name__ == "__main__":
    main()
