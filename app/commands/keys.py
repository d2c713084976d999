"""Make the keys that let other machines subscribe.

Example:
  onscreen keys keys/ graphics archive

This prints a folder for the server, then one for each client. Copy each to its machine, and give it
to --keys. Run it again to add a client; delete DIR/server/allowed/NAME.key to shut one out.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="where the keys go")
    parser.add_argument("clients", metavar="CLIENT", nargs="*", default=["client"], help="default: client")


def run(args: argparse.Namespace) -> None:
    from ...protocol.errors import InputError
    from ...protocol.transport.curve import make_keys

    try:
        print(*make_keys(args.folder, args.clients), sep="\n")
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(args.folder, f"keys cannot be written there: {error.strerror}") from error
