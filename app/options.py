"""Options that several commands share."""

import argparse
from pathlib import Path


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("onscreen-out"), metavar="DIR", help="default: onscreen-out"
    )


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--models", type=Path, metavar="DIR", help="a folder to look in first for model files"
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        choices=["auto", "inline", "ray"],
        default="auto",
        help="one process, or Ray actors on every core; auto takes the faster for the job",
    )
