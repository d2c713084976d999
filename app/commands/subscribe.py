"""Print a publisher's events as JSON lines.

Example:
  onscreen subscribe tcp://127.0.0.1:5570 --topic label.
"""

import argparse
import logging
import sys
from pathlib import Path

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


def run(args: argparse.Namespace) -> None:
    import msgspec

    from ...protocol.events import as_dict
    from ...protocol.subscriber import Gap, Subscriber

    printed, told = 0, False
    with Subscriber(
        args.endpoint, args.topic, keys=args.keys, replay=not args.now, until_end=args.until_end
    ) as subscriber:
        while (args.count is None or printed < args.count) and not (args.until_end and subscriber.ended):
            if (item := subscriber.receive(0)) is None:
                sys.stdout.flush()
                item = subscriber.receive(_QUIET_S)
            if isinstance(item, Gap):
                lost = "any after" if item.last_seq is None else f"{item.last_seq - item.first_seq + 1} after"
                log.warning("%s: events are missing: %s seq %d", item.topic, lost, item.first_seq - 1)
            elif item is not None:
                print(msgspec.json.encode(as_dict(item)).decode())
                printed += 1
            elif not (subscriber.answered or printed or told):
                log.info("%s does not answer yet: is it running, and are the keys right?", args.endpoint)
                told = True
    sys.stdout.flush()
