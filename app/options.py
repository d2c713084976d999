"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TypeAlias

from ..protocol.addresses import DEFAULT_ENDPOINT

Parser: TypeAlias = argparse._ActionsContainer  # A parser, or one of its groups.


def add_out(parser: Parser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("onscreen-out"), metavar="DIR", help="default: onscreen-out"
    )


def add_models(parser: Parser) -> None:
    parser.add_argument(
        "--models", type=Path, metavar="DIR", help="a folder to look in first for model files"
    )


def add_engine(parser: Parser) -> None:
    parser.add_argument(
        "--engine",
        choices=["auto", "inline", "ray"],
        default="auto",
        help="one process, or a Ray actor for each stage; auto takes Ray only for a large job",
    )


def add_detector(parser: Parser) -> None:
    parser.add_argument(
        "--detector",
        choices=["auto", "yunet", "hog"],
        default="auto",
        help="hog is the paper's; auto takes YuNet where it can be had",
    )


def add_gallery(parser: Parser) -> None:
    parser.add_argument(
        "--gallery",
        type=Path,
        metavar="FILE",
        help="people learnt before; it is made if need be, and extended",
    )


def add_publish(parser: Parser) -> None:
    parser.add_argument(
        "--publish", default=DEFAULT_ENDPOINT, metavar="ENDPOINT", help="or `off`; default: %(default)s"
    )
    parser.add_argument("--keys", type=Path, metavar="DIR", help="the server's folder from `onscreen keys`")
