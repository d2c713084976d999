"""Prints a tracker's samples: live, from a recorded run, or from a log of raw bytes."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ...drivers.polhemus.devices import DEVICES
from ...drivers.polhemus.layouts import RecordLayout
from ...drivers.polhemus.parser import RecordParser
from ...drivers.polhemus.tracker import Tracker
from ...protocol.errors import InputError
from ...protocol.events import Sensor
from ...protocol.rig import RigStatus, Sample, Samples
from ...protocol.transport.publisher import Publisher
from .options import sensor_setup
from .output import log_status, print_sample

log = logging.getLogger(__name__)


def show_samples(args: Namespace) -> None:
    shown, faults = 0, Counter[str]()
    with ExitStack() as stack, suppress(KeyboardInterrupt):  # Ctrl-C is the usual way to stop.
        publisher = stack.enter_context(Publisher(args.publish, keys=args.keys))
        samples = _from_file(args) if Path(args.sensor).is_file() else _from_port(args)
        for sample in stack.enter_context(closing(samples)):
            if args.station not in (None, sample.station):
                continue
            if sample.fault:
                faults[sample.fault] += 1
                if faults[sample.fault] == 1:
                    log.warning("Leaving out samples of station %d: %s", sample.station, sample.fault)
                continue
            print_sample(sample)
            if args.publish:
                pose = {"position_cm": sample.position_cm, "quaternion": sample.quaternion}
                publisher.publish(Sensor(source="rig", time_s=sample.time_s, station=sample.station, **pose))
            if (shown := shown + 1) == args.count:
                break
    log.info("%d samples, and %d flagged as bad.", shown, faults.total())


def _from_port(args: Namespace) -> Generator[Sample, None, None]:
    with closing(Tracker(sensor_setup(args))) as tracker:
        try:
            while True:
                for news in tracker.read():
                    if isinstance(news, RigStatus):
                        log_status(news)
                    else:
                        yield from news.samples
        finally:
            if tracker.lost:
                log.warning("%d records were lost: check the cable and the baud rate.", tracker.lost)


def _from_file(args: Namespace) -> Generator[Sample, None, None]:
    from ...store.rig_runs import is_run, read_run

    path = Path(args.sensor)
    if is_run(path):
        for reading in read_run(path)[1]:
            yield from reading.samples if isinstance(reading, Samples) else ()
        return
    try:
        items = [int(item) for item in args.items.split(",")]
        parser = RecordParser(
            RecordLayout(DEVICES[args.device or "fastrak"], items, args.binary, args.inches)
        )
    except ValueError as error:
        raise InputError("--items", str(error)) from error
    found = 0
    with path.open("rb") as file:
        while chunk := file.read(2**16):
            samples = parser.feed(chunk)
            found += len(samples)
            yield from samples
    if not found:
        cause = (
            "is a file and not a serial port, and holds no records: check `--device`, `--items`, `--binary`"
        )
        raise InputError(path, cause)
    log.info("%d bytes belonged to no whole record.", parser.skipped_bytes)
