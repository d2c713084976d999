"""Hosts and ports, as users write them for the publisher and for web pages."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5570"
FREE_ENDPOINT = "tcp://127.0.0.1:0"  # Asks the publisher for any free pair of ports.


def is_loopback(host: str) -> bool:
    """Names are not looked up: only `localhost` is trusted to stay on this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Address(NamedTuple):
    host: str
    port: int  # 0 for any free one.

    @classmethod
    def parse(cls, text: str | int) -> "Address":
        """Reads `PORT`, `HOST:PORT` or `tcp://HOST:PORT`. A `*` is any address, or any port."""
        host, _, port = str(text).removeprefix("tcp://").rpartition(":")
        host = {"": "127.0.0.1", "localhost": "127.0.0.1", "*": "0.0.0.0"}.get(host, host)
        try:
            parts = urlsplit(f"//{host}:{port.replace('*', '0')}")
            if parts.hostname and parts.port is not None and parts.netloc.startswith(host):
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise InputError(str(text), "expected PORT or HOST:PORT, with a port up to 65535")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def endpoint(self) -> str:
        return f"tcp://{self}"

    def next_up(self) -> "Address":
        if self.port == 65535:
            raise InputError(self.endpoint, "events need this port and the next one up")
        return Address(self.host, self.port + 1)
