"""The `onscreen` command: finds the subcommands, runs one, and turns errors into exit codes."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..protocol.errors import InputError, OnscreenError
from . import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # Too slow to import for every command.

        print(f"onscreen {version('onscreen')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="onscreen", description="Says who is on screen.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name,
            help=about.partition("\n")[0],
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(run=module.run)
        module.add_arguments(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Data is UTF-8 whatever the console's code page, apart from old file names that are not.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    log = logging.getLogger("onscreen")
    earlier = log.handlers
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    # A service manager's stop cleans up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # Collecting every library's objects would hold up the exit by 0.1 s.
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        log.error("onscreen: interrupted")
        return 130
    except BrokenPipeError:
        # The reader (`head`, say) has what it wanted. Python would complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OnscreenError, OSError) as error:
        log.error("onscreen: %s", " ".join(str(error).splitlines()))
        return 2 if isinstance(error, InputError) else 1
    finally:
        log.handlers = earlier
