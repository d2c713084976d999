"""Keep view spheres, learn head pose from them, and measure the result.

Example:
  onscreen sphere import pictures/labels.csv lab.db
  onscreen sphere learn lab.db --out lab.model
  onscreen sphere predict lab.model head1.png head2.png
"""

import argparse
from pathlib import Path

from .. import options
from ..options import add_action, whole

# What each action does, and an example.
_ACTIONS = {
    "import": ("add pictures listed as path,subject,yaw,tilt, with an optional box", "labels.csv lab.db"),
    "export": ("write the pictures, and a labels.csv that can be imported", "lab.db --out pictures"),
    "show": ("list the subjects, and draw each one's contact sheet", "lab.db --out sheets"),
    "delete": ("delete a subject for good", "lab.db --subject Ines"),
    "undo": ("take back the last change to a sitting's marks or zero pose", "lab.db --subject Ines"),
    "enrol": ("add a few photographs of a person for `track` to know", "people.db --subject Ines *.jpg"),
    "learn": ("learn a pose model from the measured views", "lab.db --out lab.model"),
    "predict": ("print the yaw, tilt and roll of the head in each picture, as CSV", "shipped heads/*.png"),
    "evaluate": ("print the errors in pose and identity on left-out people", "lab.db --splits 5"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    importing, export, show, delete, undo, enrol, learn, predict, evaluate = (
        add_action(actions, name, *words) for name, words in _ACTIONS.items()
    )
    importing.add_argument("labels", type=Path, metavar="LABELS.csv", help="or the folder that holds it")
    for action in (importing, export, show, delete, undo, enrol, learn, evaluate):
        action.add_argument("db", type=Path, metavar="DB", help="a view-sphere database")
    for action in (export, show):
        options.add_options(action, "out")
    for action in (delete, undo, enrol):
        action.add_argument("--subject", required=True, metavar="NAME")
    undo.add_argument("--sitting", type=whole(1), metavar="N", help="default: the last that has a change")
    undo.add_argument("--redo", action="store_true", help="make the change again")
    learn.add_argument("--out", type=Path, required=True, metavar="MODEL")
    for action in (export, show, learn):
        action.add_argument(
            "--subject", action="append", metavar="NAME", help="only this one; may be repeated"
        )

    predict.add_argument("model", type=Path, metavar="MODEL", help="from `sphere learn`, or the word shipped")
    for action in (enrol, predict):
        action.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    predict.add_argument("--sequence", action="store_true", help="they are consecutive frames of one head")
    predict.add_argument("--no-kalman", action="store_true", help="no prediction or filtering in a sequence")
    predict.add_argument(
        "--no-zero",
        action="store_true",
        help="do not take a sequence's first frame as the person's zero pose",
    )

    evaluate.add_argument("--prototypes", type=whole(1), metavar="N", help="default: 11, if there are enough")
    evaluate.add_argument("--splits", type=whole(1), default=3, metavar="N", help="default: 3")
    evaluate.add_argument("--seed", type=whole(0), default=0, metavar="N", help="of the splits and walks")
    evaluate.add_argument(
        "--stride", type=whole(1), default=1, metavar="N", help="a walk's longest step, in views"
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
        papers.add_argument("--pca", type=whole(2), metavar="N", help="compare N principal components")
        papers.add_argument("--align", action="store_true", help="align each head by an affine map")
    for action in (enrol, learn, predict, evaluate):
        options.add_options(action, "models")


def run(args: argparse.Namespace) -> None:
    from ...actors.engines.threads import one_thread
    from ..spheres.database_actions import ACTIONS

    if args.action not in ACTIONS:  # These load the networks, which takes a while.
        from ..spheres.face_actions import ACTIONS

    with one_thread():
        ACTIONS[args.action](args)
