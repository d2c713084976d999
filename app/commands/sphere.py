"""Keep view spheres, learn head pose from them, and measure the result.

Example:
  onscreen sphere import pictures/labels.csv lab.db
  onscreen sphere learn lab.db --out lab.model
  onscreen sphere predict lab.model head1.png head2.png
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from .. import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def add(name: str, about: str, *paths: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        for path in paths:
            action.add_argument(path.lower().removesuffix(".csv"), type=Path, metavar=path)
        return action

    add("import", "add pictures listed as path,subject,yaw,tilt, with an optional box", "LABELS.csv", "DB")
    export = add("export", "write the pictures, and a labels.csv that can be imported", "DB")
    show = add("show", "list the subjects, and draw each one's contact sheet", "DB")
    for action in (export, show):
        options.add_out(action)
    delete = add("delete", "delete a subject for good", "DB")
    enrol = add("enrol", "add a few photographs of a person for `track` to recognise", "DB")
    for action in (delete, enrol):
        action.add_argument("--subject", required=True, metavar="NAME")

    learn = add("learn", "learn a pose model from the measured views", "DB")
    learn.add_argument("--out", type=Path, required=True, metavar="MODEL")
    for action in (export, show, learn):
        action.add_argument(
            "--subject", action="append", metavar="NAME", help="only this one; may be repeated"
        )

    predict = add("predict", "print yaw and tilt for head crops as CSV; MODEL may be `shipped`", "MODEL")
    for action in (enrol, predict):
        action.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    predict.add_argument("--sequence", action="store_true", help="they are consecutive frames of one head")
    predict.add_argument("--no-kalman", action="store_true", help="no prediction or filtering in a sequence")
    predict.add_argument(
        "--no-zero",
        action="store_true",
        help="do not take a sequence's first frame as the person's zero pose",
    )

    evaluate = add("evaluate", "print the errors in pose and identity on left-out people", "DB")
    evaluate.add_argument("--prototypes", type=_from(1), metavar="N", help="default: 11, if there are enough")
    evaluate.add_argument("--splits", type=_from(1), default=3, metavar="N", help="default: 3")
    evaluate.add_argument("--seed", type=_from(0), default=0, metavar="N", help="of the splits and walks")
    evaluate.add_argument(
        "--stride", type=_from(1), default=1, metavar="N", help="a walk's longest step, in views"
    )
    for action, default in ((learn, "discriminant"), (evaluate, "all")):
        action.add_argument(
            "--method",
            choices=["discriminant", "similarity", "mean", "person"],
            help=f"the last three are the paper's; default: {default}",
        )
        papers = action.add_argument_group("for the paper's methods")
        papers.add_argument(
            "--measure", choices=["pearson", "euclidean", "gaussian"], help="default: pearson"
        )
        papers.add_argument(
            "--filters",
            choices=["none", "gabor", "oriented", "hog"],
            help="default: gabor for person, else none",
        )
        papers.add_argument("--pca", type=_from(2), metavar="N", help="compare N principal components")
        papers.add_argument("--align", action="store_true", help="align each head by an affine map")
    for action in (enrol, learn, predict, evaluate):
        options.add_models(action)


def run(args: argparse.Namespace) -> None:
    from ...actors.engines.threads import one_thread
    from ..spheres.actions import ACTIONS

    with one_thread():
        ACTIONS[args.action](args)


def _from(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return int(text)

    return whole_number
