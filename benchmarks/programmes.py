"""Names labelled programmes, each with parameters that were fitted without it. This benchmark steers naming.

    python benchmarks/programmes.py [FOLDER...] [--models DIR...] [--photos DIR] [--cache DIR] [--shipped]

A folder is a labelled programme, or holds some, as for `onscreen train naming`. The parameters are fitted
with all the models' analyses at once, as the shipped ones are. `--shipped` uses those instead, which is fair
only on programmes that they never saw. The rows with no embedding withhold that of the first models.

The first half of the people in `--photos` join every fit, as they did the shipped one. The second half make
crowds, which stand in for news: 30 people are seen from one to eight times each, and 10 of them are enrolled
from one other photo, beside 30 who are absent.
"""

import argparse
import os
import random
import tempfile
from collections import Counter
from itertools import permutations
from pathlib import Path

from scenes import header, row
from threadpoolctl import threadpool_limits

from onscreen.actors.photos import PhotoReader, photos_by_person, prototype_of
from onscreen.app.labelled import labelled_folders, read_crowd, read_labelled
from onscreen.naming.appearance import EMBEDDING
from onscreen.naming.fit import fit
from onscreen.naming.labelled import Figures, Labelled, figures
from onscreen.naming.namer import Namer
from onscreen.naming.parameters import shipped_parameters
from onscreen.protocol.records.identities import Gallery, Identity
from onscreen.vision.models.finding import find_models

DATA = Path(os.environ.get("ONSCREEN_DATA", "../shared/data"))


def cell(found: Figures) -> str:
    return f"{found.named_rightly:.1%} / {found.precision:.1%}"


def from_gallery(namer: Namer, gallery: Gallery, labelled: Labelled) -> list:
    return namer.name([labelled.without_text().programme], gallery).labels[0].tracks


def from_other_half(namer: Namer, labelled: Labelled) -> Figures:
    """Of the faces of those whom the first half names. Any other face that is named counts as wrong."""
    first, second = labelled.halves()
    named = namer.name([first.programme])
    labels, gallery = named.labels[0], named.gallery
    known = {label.name.casefold() for label in labels.tracks if label.name}
    truth = [Counter(who if who in known else "person0" for who in each.elements()) for each in second.truth]
    return figures(second._replace(truth=truth), from_gallery(namer, gallery, second))


def report(sets: dict[str, dict[str, Labelled]], namers: dict[str, Namer]) -> None:
    print("Cast faces named rightly / precision of the names given.")
    header(
        "Embedding", "Programme", "Default", "Calibration", "AP", "`mkl`", "Its AP", "Other half's gallery"
    )
    for model, programmes in sets.items():
        for title, each in programmes.items():
            namer = namers[title]
            joint, mkl = (
                figures(each, namer.name([each.programme], method=method).labels[0].tracks)
                for method in ("joint", "mkl")
            )
            numbers = f"{joint.calibration_error:.3f}", f"{joint.ap:.3f}", cell(mkl), f"{mkl.ap:.3f}"
            row(model, title, cell(joint), *numbers, cell(from_other_half(namer, each)))
    header("Embedding", "Gallery from", "Applied with no text to", "Faces named")
    for model, programmes in sets.items():
        for (source, first), (title, second) in permutations(programmes.items(), 2):
            gallery = namers[title].name([first.programme]).gallery
            labels = from_gallery(namers[title], gallery, second)
            faces = [(label.accepted, each.total()) for label, each in zip(labels, second.truth, strict=True)]
            row(
                model, source, title, f"{sum(n for named, n in faces if named)} of {sum(n for _, n in faces)}"
            )


def among_strangers(namer: Namer, people: dict[str, list[Path]], reader: PhotoReader) -> list[str]:
    counts = Counter()
    for seed in range(10):
        chosen = random.Random(seed).sample(sorted(people), 60)
        enrolled, known = chosen[:40], []
        for number, who in enumerate(enrolled, 1):
            prototype, _ = prototype_of(reader.read(people[who][0]))
            known.append(Identity(id=number, name=f"No. {who}", prototypes={who: prototype}))
        crowd = read_crowd({who: people[who][1:] for who in chosen[30:]}, reader, seed)
        labels = namer.name([crowd.programme], Gallery(people=known)).labels[0].tracks
        for [who], label in zip(crowd.truth, labels, strict=True):
            if who in enrolled:
                counts.update(known=1, right=label.name == f"No. {who}", wrong=label.accepted)
            else:
                counts.update(strangers=1, named=label.accepted)
    counts["wrong"] -= counts["right"]
    shares = ("right", "known"), ("wrong", "known"), ("named", "strangers")
    return [f"{counts[part] / counts[whole]:.1%} of {counts[whole]}" for part, whole in shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=[DATA / "programmes"])
    parser.add_argument("--models", nargs="+", type=Path, default=[DATA / "models"])
    parser.add_argument("--photos", type=Path, default=DATA / "faces")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onscreen-benchmarks")
    parser.add_argument("--shipped", action="store_true")
    args = parser.parse_args()
    folders = labelled_folders(args.folders)
    everyone = sorted(photos_by_person([args.photos]).items())
    learnt, unseen = dict(everyone[: len(everyone) // 2]), dict(everyone[len(everyone) // 2 :])
    sets, readers = {}, {}
    for models in args.models:
        found = find_models(models)
        title = found.identities[EMBEDDING].partition("-")[0]
        sets[title] = {f.name: read_labelled(f, args.cache / title / f.name, models=models) for f in folders}
        readers[title] = PhotoReader(found.settings())
    start, first = shipped_parameters(), next(iter(sets.values()))
    with threadpool_limits(1):
        crowds = [read_crowd(learnt, reader) for reader in readers.values()]

        def without(title: str) -> Namer:
            others = [each for own in sets.values() for name, each in own.items() if name != title]
            return Namer(start if args.shipped else fit(others, start, crowds))

        bare = {title: each.without_embedding() for title, each in first.items()}
        report(sets | {"none": bare}, {title: without(title) for title in first})
        header("Embedding, with the shipped weights", "Enrolled: named rightly", "Wrongly", "Strangers named")
        for title, reader in readers.items():
            row(title, *among_strangers(Namer(), unseen, reader))


if __name__ == "__main__":
    main()
