"""CURVE between the processes of a cluster, with keys that are never written down.

Each process makes its own pair. A sealed endpoint ends in its listener's public key, as in
`tcp://10.0.0.7:40123#KEY`, so whoever learns of one can tell the true listener from any other.
"""

import socket as sockets
from collections.abc import Iterable

import zmq
from zmq.auth.thread import ThreadAuthenticator

from .addresses import Address

# A peer that is silent for this long is given up. Shorter breaks in the network lose nothing.
_SILENCE_S = 40
_PROBE_EVERY_S = 5
_MOST_SOCKETS = 2**15
_DOMAIN = "onscreen"


def key_of(endpoint: str) -> str:
    """The listener's public key, or nothing if the endpoint is not sealed."""
    return endpoint.partition("#")[2] if endpoint.startswith("tcp://") else ""


class Identity:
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
