"""Pieces of command-line parsers: kinds of number, and a command's actions."""

import argparse
import math
from collections.abc import Callable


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
