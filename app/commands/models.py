"""List the models, or fetch them for a machine that has no network.

Examples:
  onscreen models
  onscreen models --fetch face-models
"""

import argparse
import logging
from pathlib import Path

from .. import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    options.add_options(choice, "models")
    choice.add_argument("--fetch", type=Path, metavar="DIR", help="download them into a folder for --models")
    parser.add_argument("--transcribe", action="store_true", help="fetch the speech recogniser too (293 MB)")


def run(args: argparse.Namespace) -> int:
    from ...vision.models.finding import fetch_models, list_models
    from ..terminal import plain

    failures = fetch_models(args.fetch, args.transcribe) if args.fetch else {}
    for name, reason in failures.items():
        log.error("onscreen: %s: %s", name, reason)
    if not failures:
        for role, path, without_it in list_models(args.fetch or args.models):
            print(f"{role}: {plain(str(path)) if path else 'missing; a run will try to download it'}")
            print(f"  Without it: {without_it}")
    return int(bool(failures))
