"""A connection to an MQTT broker that is kept up from the caller's own loop."""

import logging
import secrets
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import InputError
from .addresses import Address

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEP_ALIVE_S = 10
_RETRY_S = 1.0
_MOST_UNANSWERED = 100
_LOGIN_REFUSALS = ("Bad user name or password", "Not authorized")


@dataclass(frozen=True)
class BrokerAddress:
    scheme: str
    address: Address
    prefix: str  # Of every topic.
    user: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, password: str | None = None) -> "BrokerAddress":
        """Reads `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`. No error repeats the password."""
        try:
            parts = urlsplit(url)
            usual_port = _PORTS[parts.scheme]
            address = Address(parts.hostname or "", parts.port or usual_port)
            if not address.host or parts.query or parts.fragment or "@" in parts.path:
                raise ValueError
        except (ValueError, KeyError):
            cause = "expected mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]; write / ? # as %2F %3F %23"
            raise InputError("the broker's address", cause) from None
        prefix = unquote(parts.path).strip("/") or "onscreen"
        if set(prefix) & set("+#\0") or prefix.startswith("$"):
            raise InputError(prefix, "a topic's prefix cannot hold + or #, or begin with $")
        if password and not parts.username:
            raise InputError("the broker's address", "a password needs a user, as in mqtt://USER@HOST")
        user, own = (each and unquote(each) for each in (parts.username, parts.password))
        return cls(parts.scheme, address, prefix, user, own or password)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.address}"


class Broker:
    """Belongs to one thread, which must keep calling `turn`.

    It waits for a broker that is away, for ever. Only one that refuses the login or fails the check of its
    certificate, before it has ever worked, is an error. `PREFIX/available` is `online` or `offline`.
    """

    def __init__(self, where: BrokerAddress, ca_file: Path | None = None) -> None:
        self.connections = 0
        self._where = where
        self._unanswered: set[int] = set()
        self._retry_at_s = 0.0
        self._complaint = ""
        self._refusal: ReasonCode | None = None
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2, f"onscreen-{secrets.token_hex(6)}")
        client.max_inflight_messages_set(0)  # `has_room` is the limit, so that nothing overtakes.
        client.will_set(f"{where.prefix}/available", "offline", qos=1, retain=True)
        if where.user:
            client.username_pw_set(where.user, where.password)
        if where.scheme == "mqtts":
            try:
                client.tls_set_context(ssl.create_default_context(cafile=ca_file))
            except OSError as error:
                raise InputError(str(ca_file), f"cannot read a certificate: {error.strerror}") from error
        elif ca_file:
            raise InputError(str(where), "a certificate is checked only with mqtts://")
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._greeted(reason)
        client.on_publish = lambda _client, _data, number, *_: self._unanswered.discard(number)
        client.connect_async(*where.address, keepalive=_KEEP_ALIVE_S)

    @property
    def connected(self) -> bool:
        return self._client.is_connected() and self._client.socket() is not None

    @property
    def has_room(self) -> bool:
        return self.connected and len(self._unanswered) < _MOST_UNANSWERED and not self._client.want_write()

    @property
    def has_all(self) -> bool:
        """The broker has answered for everything that was sent."""
        return self.has_room and not self._unanswered

    def send(self, topic: str, payload: bytes, *, surely: bool = True, retain: bool = False) -> None:
        """What is sent `surely` (QoS 1) is sent again at each connection, until the broker answers."""
        sent = self._client.publish(f"{self._where.prefix}/{topic}", payload, int(surely), retain)
        if surely:
            self._unanswered.add(sent.mid)

    def turn(self, timeout_s: float) -> None:
        if self._client.socket() is None:
            if time.monotonic() < self._retry_at_s:
                time.sleep(timeout_s)
            else:
                self._connect()
        elif self._client.loop(timeout_s) or self._refusal is not None:
            refusal, self._refusal = self._refusal, None
            if str(refusal) in _LOGIN_REFUSALS and not self.connections:
                raise InputError(str(self._where), "the broker refuses this user and password")
            self._complain("it hung up" if refusal is None else str(refusal))

    def close(self, within_s: float = 2.0) -> None:
        if self.connected:
            self.send("available", b"offline", retain=True)
        deadline_s = time.monotonic() + within_s
        while self.connected and self._unanswered and time.monotonic() < deadline_s:
            self._client.loop(0.05)
        if self.has_all:  # Otherwise the last will must speak.
            self._client.disconnect()
        elif socket := self._client.socket():
            socket.close()

    def _connect(self) -> None:
        try:
            self._client.reconnect()
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted: {error.verify_message}"
            if not self.connections:
                raise InputError(str(self._where), cause) from error
            self._complain(cause)
        except (OSError, UnicodeError) as error:
            self._complain(getattr(error, "strerror", None) or str(error))
        self._retry_at_s = time.monotonic() + _RETRY_S

    def _greeted(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._refusal = reason
        else:
            self.connections, self._complaint = self.connections + 1, ""
            log.info("Sending to %s, under %s/", self._where, self._where.prefix)

    def _complain(self, cause: str) -> None:
        if cause != self._complaint:
            self._complaint = cause
            log.warning("%s: %s. Trying again.", self._where, cause)
