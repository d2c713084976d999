"""Print a publisher's events as JSON lines, or bridge them to MQTT.

Example:
  onscreen subscribe tcp://127.0.0.1:5570 --topic label.
  onscreen subscribe tcp://127.0.0.1:5570 --mqtt mqtt://127.0.0.1
"""

import argparse
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ...protocol.errors import InputError

if TYPE_CHECKING:
    from ...protocol.mqtt_bridge import MqttBridge
    from ...protocol.subscriber import Subscriber

    _Subscribe: TypeAlias = Callable[[Sequence[str], bool], Subscriber]
    _Outlet: TypeAlias = tuple[Subscriber | MqttBridge, Callable[[], object]]  # That passes on one item.

log = logging.getLogger(__name__)

_QUIET_S = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "endpoint",
        metavar="ENDPOINT",
        help="where the publisher is: tcp://HOST:PORT, or a PORT on this machine",
    )
    parser.add_argument(
        "--topic",
        metavar="PREFIX",
        action="append",
        default=[],
        help="only these events, such as label. or speech.studio.; may be repeated",
    )
    parser.add_argument("--keys", metavar="DIR", type=Path, help="a client's folder from `onscreen keys`")
    parser.add_argument("--now", action="store_true", help="start from the current state, not the history")
    parser.add_argument("--until-end", action="store_true", help="exit when the publisher closes")
    parser.add_argument("--count", metavar="N", type=int, help="exit after this many events")
    bridge = parser.add_argument_group("MQTT")
    bridge.add_argument(
        "--mqtt",
        metavar="URL",
        help="send them to this broker instead: mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]",
    )
    bridge.add_argument("--mqtt-password-file", metavar="FILE", type=Path, help="keeps it out of `ps`")
    bridge.add_argument(
        "--mqtt-ca",
        metavar="FILE",
        type=Path,
        help="who signed the broker's certificate; default: the system's",
    )


def run(args: argparse.Namespace) -> None:
    from ...protocol.subscriber import Gap, Subscriber

    def subscribe(topics: Sequence[str], replay: bool) -> Subscriber:
        return Subscriber(args.endpoint, topics, keys=args.keys, replay=replay, until_end=args.until_end)

    passed, quiet_s = 0, time.monotonic() + _QUIET_S
    with (
        suppress(KeyboardInterrupt),  # Ctrl-C, or a service manager's stop, is the usual way to end.
        (_bridging if args.mqtt else _printing)(args, subscribe) as (subscriber, pass_one_on),
    ):
        while (args.count is None or passed < args.count) and not (args.until_end and subscriber.ended):
            if isinstance(item := pass_one_on(), Gap):
                lost = "any after" if item.last_seq is None else f"{item.last_seq - item.first_seq + 1} after"
                log.warning("%s: events are missing: %s seq %d", item.topic, lost, item.first_seq - 1)
            elif item is not None:
                passed += 1
            elif time.monotonic() >= quiet_s and not (subscriber.answered or passed):
                log.info("%s does not answer yet: is it running, and are the keys right?", args.endpoint)
                quiet_s = math.inf


@contextmanager
def _printing(args: argparse.Namespace, subscribe: "_Subscribe") -> "Iterator[_Outlet]":
    import msgspec

    from ...protocol.events import Event, as_dict

    def print_one() -> object:
        if (item := subscriber.receive(0)) is None:
            sys.stdout.flush()
            item = subscriber.receive(_QUIET_S)
        if isinstance(item, Event):
            print(msgspec.json.encode(as_dict(item)).decode())
        return item

    if args.mqtt_password_file or args.mqtt_ca:
        raise InputError("subscribe", "the broker's password and certificate need --mqtt URL")
    with subscribe(args.topic, not args.now) as subscriber:
        yield subscriber, print_one
    sys.stdout.flush()


@contextmanager
def _bridging(args: argparse.Namespace, subscribe: "_Subscribe") -> "Iterator[_Outlet]":
    from ...protocol.mqtt_bridge import MqttBridge
    from ...protocol.transport.mqtt import Broker, BrokerAddress
    from ..secret_files import read_secret

    password = args.mqtt_password_file and read_secret(args.mqtt_password_file)
    broker = Broker(BrokerAddress.parse(args.mqtt, password), args.mqtt_ca)
    with closing(MqttBridge(subscribe, broker, args.topic, replay=not args.now)) as bridge:
        yield bridge, bridge.turn
        bridge.flush()
