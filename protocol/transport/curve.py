"""CURVE keys with an allow-list, for any ZeroMQ socket that listens beyond loopback.

`make_keys` writes one folder for each party, to be copied to its machine:

    server/   own.key_secret, server.key, allowed/NAME.key ...
    NAME/     own.key_secret, server.key

The server's folder is on its own allow-list, so machines that both listen and connect can share it.

The processes of a cluster use a `KeyPair` each, which is never written down. Their endpoints are
*sealed*: one ends in its listener's public key, as in `tcp://10.0.0.7:40123#KEY`, so whoever learns of
it can tell the true listener from any other.
"""

import re
import shutil
import socket as sockets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.auth.thread import ThreadAuthenticator

from ..errors import InputError
from .addresses import Address

SERVER = "server"
_DOMAIN = "onscreen"
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")

# A peer that is silent for this long is given up. Shorter breaks in the network lose nothing.
_SILENCE_S = 40
_PROBE_EVERY_S = 5
_MOST_SOCKETS = 2**15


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


def key_of(endpoint: str) -> str:
    """The listener's public key, or nothing if the endpoint is not sealed."""
    return endpoint.partition("#")[2] if endpoint.startswith("tcp://") else ""


class KeyPair:
    """A key pair, and the public keys that may connect to it. Its sockets come from `context`."""

    def __init__(self) -> None:
        public, self._secret = zmq.curve_keypair()
        self.public = public.decode()
        self.context = zmq.Context()
        self.context.set(zmq.MAX_SOCKETS, _MOST_SOCKETS)
        self._allowed: set[str] = set()
        self._authenticator: ThreadAuthenticator | None = None

    def admit(self, keys: Iterable[str]) -> None:
        self._allowed.update(keys)

    def callback(self, _domain: str, key: bytes) -> bool:
        """Asked by the authenticator at each connection."""
        return key.decode() in self._allowed

    def bind(self, socket: zmq.Socket, host: str) -> str:
        """Listens on a free port of that address alone, and returns the sealed endpoint."""
        if self._authenticator is None:  # Without one, ZeroMQ would let any key in.
            self._authenticator = ThreadAuthenticator(self.context)
            self._authenticator.configure_curve_callback(_DOMAIN, self)
            self._authenticator.start()
        address = str(sockets.getaddrinfo(host, None, type=sockets.SOCK_STREAM)[0][4][0])
        self._prepare(socket, address)
        socket.curve_server = True
        socket.zap_domain = _DOMAIN.encode()
        socket.bind(Address(address, 0).endpoint)
        return f"{socket.getsockopt_string(zmq.LAST_ENDPOINT)}#{self.public}"

    def connect(self, socket: zmq.Socket, endpoint: str) -> None:
        address, _, key = endpoint.partition("#")
        self._prepare(socket, address.removeprefix("tcp://").rpartition(":")[0])
        socket.curve_publickey, socket.curve_serverkey = self.public.encode(), key.encode()
        socket.connect(address)

    def close(self) -> None:
        if self._authenticator:
            self._authenticator.stop()
        self.context.destroy(linger=0)

    def _prepare(self, socket: zmq.Socket, host: str) -> None:
        socket.curve_secretkey = self._secret
        socket.ipv6 = ":" in host
        # TCP's own probes, since ZeroMQ's heartbeats would queue behind a large message.
        socket.tcp_keepalive = 1
        socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = _PROBE_EVERY_S
        socket.tcp_maxrt = _SILENCE_S * 1000
