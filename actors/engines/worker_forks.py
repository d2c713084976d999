"""Ray's workers as forks of one process, so that Ray and the stages are imported, and held in memory, once.

The raylet starts a small stand-in for each worker. It hands its arguments and environment to the
server here, and lives as long as the fork that does the work.
"""

import gc
import importlib
import json
import os
import runpy
import select
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_STAND_IN = """\
import _socket, json, os, sys
server = _socket.socket(_socket.AF_UNIX)
server.connect(sys.argv[1])
server.sendall(json.dumps([sys.argv[2:], dict(os.environ)]).encode() + b"\\n")
server.recv(1)
"""


def start_fork_server(folder: Path, modules: Sequence[str]) -> list[str]:
    """Call it before any thread starts. Returns the command to use in place of a worker's Python."""
    address, script = folder / "forks", folder / "stand_in"
    script.write_text(_STAND_IN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        if os.fork() == 0:
            try:
                _serve(listener, modules)
            finally:
                os._exit(1)
    return [sys.executable, "-IS", str(script), str(address)]


def _serve(listener: socket.socket, modules: Sequence[str]) -> None:
    for module in modules:
        with suppress(Exception):  # The actor that needs it will say why.
            importlib.import_module(module)
    gc.freeze()  # Or each fork's first collection would copy every page that holds an object.
    while 0 not in select.select([listener, 0], [], [])[0]:  # Standard input ends with the keeper.
        stand_in, _ = listener.accept()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # Actors that have died.
                pass
        with stand_in:
            if os.fork() == 0:
                listener.close()
                _work(stand_in)


def _work(stand_in: socket.socket) -> NoReturn:
    sys.argv, environment = json.loads(stand_in.makefile().readline())
    sys.argv.remove("--language=PYTHON")  # Meant for the launcher that a fork does without.
    os.environ.update(environment)
    runpy.run_path(sys.argv[0], run_name="__main__")
    os._exit(0)
