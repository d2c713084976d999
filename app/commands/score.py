"""Measure a result against labelled faces, as JSON.

Example:
  onscreen score onscreen-out/episode labels.csv
"""

import argparse
import dataclasses
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a video's result folder, or its parent")
    parser.add_argument(
        "truth", metavar="TRUTH", type=Path, help="CSV with columns time_s,person,view,x,y,w,h"
    )


def run(args: argparse.Namespace) -> None:
    from ..results.score import score

    print(json.dumps(dataclasses.asdict(score(args.folder, args.truth)), indent=2))
