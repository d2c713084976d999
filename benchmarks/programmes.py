"""Names labelled programmes, each with parameters that were fitted without it. This benchmark steers naming.

    python benchmarks/programmes.py [FOLDER...] [--models DIR...] [--cache DIR] [--shipped]

A folder is a labelled programme, or holds some, as for `onscreen train naming`. The parameters are fitted
with all the models' analyses at once, as the shipped ones are. `--shipped` uses those instead, which is fair
only on programmes that they never saw. The rows with no embedding withhold that of the last models.
"""

import argparse
import os
import tempfile
from collections import Counter
from itertools import permutations
from pathlib import Path

from scenes import header, row
from threadpoolctl import threadpool_limits

from onscreen.app.labelled import labelled_folders, read_labelled
from onscreen.naming.fit import fit
from onscreen.naming.labelled import Figures, Labelled, figures
from onscreen.naming.namer import Namer
from onscreen.naming.parameters import shipped_parameters
from onscreen.protocol.records.identities import Gallery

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=[DATA / "programmes"])
    parser.add_argument("--models", nargs="+", type=Path, default=[DATA / "models"])
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onscreen-benchmarks")
    parser.add_argument("--shipped", action="store_true")
    args = parser.parse_args()
    folders = labelled_folders(args.folders)
    sets = {
        models.name: {
            f.name: read_labelled(f, args.cache / models.name / f.name, models=models) for f in folders
        }
        for models in args.models
    }
    start, first = shipped_parameters(), sets[args.models[-1].name]
    with threadpool_limits(1):
        namers = {
            title: Namer(
                start
                if args.shipped
                else fit([e for s in sets.values() for t, e in s.items() if t != title], start)
            )
            for title in first
        }
        report(sets | {"none": {title: each.without_embedding() for title, each in first.items()}}, namers)


if __name__ == "__main__":
    main()
