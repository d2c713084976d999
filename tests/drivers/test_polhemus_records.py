import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.drivers.polhemus.clock import StationClock
from onscreen.drivers.polhemus.devices import DEVICES
from onscreen.drivers.polhemus.layouts import RecordLayout
from onscreen.drivers.polhemus.parser import RecordParser
from onscreen.drivers.simulated_rig.firmware import Classic, Modern
from onscreen.protocol.rig import Sample

FORMATS = [(name, binary) for name in DEVICES for binary in (False, True)]
TURN = (0.5, 0.5, -0.5, 0.5)


def parser_for(name, binary, items=None, inches=False):
    return RecordParser(
        RecordLayout(DEVICES[name], items or DEVICES[name].output_list(binary), binary, inches)
    )


def spelt(name, binary, count=12, items=None, inches=False, **state):
    """Random samples, and the record of each."""
    device, random, samples = DEVICES[name], np.random.default_rng(count), []

    def measure(station):
        turn = random.normal(size=4)
        position = random.uniform((1, -90, -90), 90)
        samples.append(Sample(station, tuple(position), tuple(turn / np.linalg.norm(turn))))
        return samples[-1]

    firmware = (Modern if device.modern else Classic)(device, 1, measure)
    vars(firmware).update(binary=binary, inches=inches, **state)
    firmware.items[1] = items or device.output_list(binary)
    return samples, [firmware.receive(b"P") for _ in range(count)]


def same(first, second):
    near = np.allclose(first.position_cm, second.position_cm, atol=0.02)
    return near and abs(np.dot(first.quaternion, second.quaternion)) > 0.9995


@pytest.mark.parametrize(
    ("name", "items", "record", "position"),
    [
        (
            "fastrak",
            (2, 11, 0),
            "303120 00002041 0000a0c0 00002040 0000003f 0000003f 000000bf 0000003f 20",
            10,
        ),
        ("isotrak", (2, 11), "b0 31 20 0c 13 3a 76 48 63 04 00 40 00 40 00 01 40 00 40 01", 25.4),
        (
            "liberty",
            (2, 7, 8, 0),
            "4c59014300002100 00002041 0000a0c0 00002040 0000003f 0000003f 000000bf 0000003f e8030000 20",
            10,
        ),
    ],
)
def test_binary_records_spelt_without_our_simulator(name, items, record, position):
    (sample,) = parser_for(name, True, items).feed(bytes.fromhex(record))
    assert sample.position_cm == pytest.approx((position, -position / 2, position / 4), abs=0.01)
    assert sample.quaternion == pytest.approx(TURN)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("fastrak", (2, 4, 1)),
        ("fastrak", (2, 5, 6, 7, 16, 1)),
        ("liberty", (3, 5, 10, 1)),
        ("patriot", (2, 6, 1)),
    ],
)
def test_other_output_lists_in_inches(name, items, binary):
    samples, records = spelt(name, binary, items=items, inches=True)
    found = parser_for(name, binary, items, inches=True).feed(b"".join(records))
    assert all(same(*pair) for pair in zip(found, samples, strict=True))


@given(st.sampled_from(FORMATS), st.lists(st.integers(0, 900)), st.binary(max_size=30))
def test_chunking_changes_nothing(form, cuts, rubbish):
    samples, records = spelt(*form)
    stream, parser = rubbish + b"".join(records), parser_for(*form)
    found = [s for a, b in pairwise([0, *sorted(cuts), len(stream)]) for s in parser.feed(stream[a:b])]
    assert found == parser_for(*form).feed(stream)
    assert all(same(*pair) for pair in zip(found, samples, strict=True))


@given(st.sampled_from(FORMATS), st.data())
def test_lost_bytes_cost_only_the_records_they_were_in(form, data):
    samples, records = spelt(*form)
    size = len(records[0])
    # With no checksum, losing exactly one record's length can splice two into one that looks whole.
    losses = data.draw(st.lists(st.tuples(st.integers(0, 12 * size), st.integers(1, size // 4)), max_size=3))
    lost = {place for start, length in losses for place in range(start, start + length)}
    stream = bytes(byte for place, byte in enumerate(b"".join(records)) if place not in lost)
    found = [sample for sample in parser_for(*form).feed(stream) if not sample.fault]
    whole = [sample for index, sample in enumerate(samples) if all(p // size != index for p in lost)]
    assert all(any(same(sample, other) for other in found) for sample in whole)
    assert all(any(same(sample, other) for other in samples) for sample in found)


@pytest.mark.parametrize("form", FORMATS)
def test_error_letters_are_reported(form):
    found = parser_for(*form).feed(b"".join(spelt(*form, flag=b"a")[1]))
    assert len(found) == 12 and all(sample.fault.startswith("error a") for sample in found)


def test_distortion_is_a_fault():
    (sample,) = parser_for("liberty", True).feed(spelt("liberty", True, 1, distortion=2)[1][0])
    assert "metal" in sample.fault


def test_real_logs_give_every_whole_record_and_nothing_else(data):
    logs = sorted(data.glob("rig/fastrak_*.raw"))
    assert len(logs) == 3
    for log in logs:
        # A few damaged lines end in a whole record, which counts.
        lines = [line[-55:] for line in log.read_bytes().split(b"\r\n") if len(line) >= 55]
        wanted = [[float(number) for number in re.findall(rb"-?\d+\.\d+", line)] for line in lines]
        found = parser_for("fastrak", False, (0, 2, 0, 0, 11, 1)).feed(log.read_bytes())
        assert [[*sample.position_cm, *sample.quaternion] for sample in found] == wanted


def test_bursts_get_even_times_and_gaps_are_counted():
    clock, stamped = StationClock(240), []
    cycles = [cycle for cycle in range(2000) if cycle not in (700, 701)]
    for start in range(0, len(cycles), 4):
        burst = [Sample(1, (0, 0, 0), TURN, cycle=cycle) for cycle in cycles[start : start + 4]]
        clock.stamp(burst, burst[-1].cycle / 240 + (0.01 if start % 40 == 20 else 0))
        stamped += burst
    assert clock.lost == 2
    assert max(abs(sample.time_s - sample.cycle / 240) for sample in stamped) < 0.003
