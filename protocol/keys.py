"""CURVE keys with an allow-list, for any ZeroMQ socket that listens beyond loopback.

`make_keys` writes one folder for each party, to be copied to its machine:

    server/   own.key_secret, server.key, allowed/NAME.key ...
    NAME/     own.key_secret, server.key

The server's folder is on its own allow-list, so machines that both listen and connect can share it.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.auth.thread import ThreadAuthenticator

from .errors import InputError

SERVER = "server"
_DOMAIN = "onscreen"
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def make_keys(folder: Path, clients: Sequence[str]) -> list[Path]:
    """Makes the server's folder and each client's, and returns them.

    Keys that exist are kept, except those of a client that was shut out: they may be in the wrong hands.
    """
    for name in clients:
        if not re.fullmatch(r"\w[\w-]{0,63}", name):
            raise InputError(name, "a client's name is up to 64 letters, digits, - and _")
        if name.casefold() == SERVER:
            raise InputError(name, "the server's keys are always made: name only the clients")
    names, allowed = list(dict.fromkeys([SERVER, *clients])), folder / SERVER / "allowed"
    for name in names:
        home = folder / name
        home.mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)
        allowed.mkdir(exist_ok=True)
        shut_out = name != SERVER and not (allowed / f"{name}.key").exists()
        if shut_out or not (home / "own.key_secret").exists():
            create_certificates(home, "own")
            (home / "own.key_secret").chmod(0o600)
        shutil.copyfile(home / "own.key", allowed / f"{name}.key")
        shutil.copyfile(folder / SERVER / "own.key", home / "server.key")
    return [folder / name for name in names]


@dataclass(frozen=True)
class Keys:
    """One party's folder. Its methods go before a socket's `bind` or `connect`."""

    folder: Path
    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Keys":
        folder = Path(folder)
        try:
            public, secret = load_certificate(folder / "own.key_secret")
            server, _ = load_certificate(folder / "server.key")
        except (OSError, ValueError) as error:
            cause = "holds no keys: give one of the folders that `onscreen keys` lists"
            raise InputError(folder, cause) from error
        if secret is None or not all(_Z85_KEY.fullmatch(key) for key in (public, secret, server)):
            raise InputError(folder, "its keys are damaged")
        return cls(folder, public, secret, server)

    def as_client(self, socket: zmq.Socket) -> None:
        socket.curve_publickey, socket.curve_secretkey = self.public, self.secret
        socket.curve_serverkey = self.server

    def as_server(self, socket: zmq.Socket) -> None:
        """The socket's context must be within `admitting`, or ZeroMQ would let any key in."""
        socket.curve_secretkey = self.secret
        socket.curve_server = True
        socket.zap_domain = _DOMAIN.encode()

    @contextmanager
    def admitting(self, context: zmq.Context) -> Iterator[None]:
        """Holds the servers of a context to the allow-list. Once per context; close them within it."""
        if self.public != self.server:
            raise InputError(self.folder, f"holds a client's keys: listening needs the `{SERVER}` folder")
        authenticator = ThreadAuthenticator(context)
        authenticator.configure_curve_callback(_DOMAIN, self)
        authenticator.start()
        try:
            yield
        finally:
            authenticator.stop()

    def callback(self, _domain: str, key: bytes) -> bool:
        """Asked by the authenticator at each connection, so the list can change while we run."""
        for path in (self.folder / "allowed").glob("*.key"):
            with suppress(OSError, ValueError):
                if load_certificate(path)[0] == key:
                    return True
        return False
