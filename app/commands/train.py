"""Fit the naming parameters, the HOG face detectors or the facial feature locator to labelled data.

Example:
  onscreen train naming labelled-programmes --out my-models
  onscreen train locator marked-faces --out my-models
  onscreen train detector marked-faces boxed-faces --backgrounds scenery --out my-models
  onscreen name episode.mkv --detector hog --models my-models
"""

import argparse
import io
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..options import add_action, add_options, whole

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", metavar="naming|detector|locator", required=True)
    naming = add_action(kinds, "naming", "fit the weights and the calibration of naming", "programmes")
    naming.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="has a video, its text and faces.csv; or holds such",
    )
    naming.add_argument(
        "--models",
        action="append",
        type=Path,
        metavar="DIR",
        help="a folder to look in first for model files; repeat it to fit for several embeddings at once",
    )
    naming.add_argument(
        "--photos",
        nargs="+",
        default=[],
        type=Path,
        metavar="DIR",
        help="a folder for each of many people, who show how alike strangers can be",
    )
    add_options(naming, "out")
    example = "faces --backgrounds scenery --out my-models"
    detector = add_action(kinds, "detector", "fit the frontal and profile HOG + SVM detectors", example)
    locator = add_action(kinds, "locator", "fit the pictorial structures for facial features", example)
    for kind in (detector, locator):
        kind.add_argument("faces", nargs="+", type=Path, metavar="FACES", help="a folder with a labels.csv")
        kind.add_argument(
            "--backgrounds",
            action="append",
            default=[],
            type=Path,
            metavar="DIR",
            help="pictures with no faces, or with a labels.csv that boxes them all; may be repeated",
        )
        add_options(kind, "out")
        kind.add_argument(
            "--leave-out",
            type=whole(0),
            default=5,
            metavar="N",
            help="test on every Nth person, and do not train on them; 0 trains on all (default: 5)",
        )
        kind.add_argument("--seed", type=whole(0), default=0, metavar="N", help="of every random choice")
    add_options(detector, "models")
    detector.add_argument(
        "--mine", type=whole(1), default=1500, metavar="N", help="pictures searched a round (default: 1500)"
    )
    locator.add_argument(
        "--trees", type=whole(1), default=64, metavar="N", help="for each point (default: 64)"
    )


def read_table(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    from ...dialogue.files import decode, read_bytes
    from ..sheets import read_rows

    return read_rows(path, io.StringIO(decode(path, read_bytes(path))), (), columns)


def run(args: argparse.Namespace) -> None:
    if args.kind == "naming":
        from ..labelled import train_naming

        path, left_out = train_naming(args.folders, args.models or [None], args.out, args.photos)
        logger.info("Wrote %s. Use it with --models %s.", path, args.out)
        print(json.dumps({"weights": str(path), "left_out": left_out}, indent=2))
        return
    from ...actors.engines.threads import one_thread
    from ...vision.training.recipe import TrainingRecipe, train

    recipe = TrainingRecipe(args.faces, args.backgrounds, args.leave_out, args.seed, read_table)
    with one_thread():  # On such small matrices, more threads only spin.
        if args.kind == "locator":
            path, figures = train("locator", recipe, args.out, effort=args.trees)
        else:
            path, figures = train("detector", recipe, args.out, effort=args.mine, models=args.models)
    logger.info("Wrote %s. Use it with --models %s.", path, args.out)
    print(json.dumps({"weights": str(path), "left_out": figures}, indent=2))
