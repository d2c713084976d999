"""Options that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from ..protocol.transport.addresses import DEFAULT_ENDPOINT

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


def positive(text: str) -> float:
    if not 0 < _number(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number above zero")
    return float(text)


def not_negative(text: str) -> float:
    if not 0 <= _number(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number, zero or more")
    return float(text)


def whole(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number, {least} or more")
        return int(text)

    return whole_number


def add_action(
    actions: argparse._SubParsersAction, name: str, about: str, example: str
) -> argparse.ArgumentParser:
    """`example` is what follows the action's name on a command line."""
    return actions.add_parser(
        name,
        help=about,
        description=f"{about[0].upper()}{about[1:]}.\n\nExample:\n  %(prog)s {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
