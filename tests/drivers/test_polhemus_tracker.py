import errno
import os
from contextlib import closing

import numpy as np
import pytest
import serial
from processes import wait_until

from onscreen.drivers.polhemus.tracker import Tracker
from onscreen.drivers.simulated_rig.rig import simulated_rig
from onscreen.drivers.simulated_rig.terminal import Faults
from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.errors import InputError
from onscreen.protocol.rig import RigStatus, Samples, SensorSetup


def until(tracker, kind):
    return wait_until(lambda: [news for news in tracker.read() if isinstance(news, kind)], kind.__name__)[0]


@pytest.mark.parametrize(
    ("device", "baud", "binary", "left"),
    [
        ("fastrak", 38400, True, b"fCO1,2"),
        ("isotrak", 115200, True, b"C\x13"),
        ("patriot", 57600, False, b"F1\rC\r"),
        ("liberty", 115200, True, b"F1\rC\rO1,"),
    ],
)
def test_a_tracker_left_streaming_is_identified_and_read(device, baud, binary, left):
    faults = Faults(lost_bytes=0)
    with simulated_rig(World(act="still"), device, baud=baud, sensors=2, faults=faults) as rig:
        rig.tracker.firmware.receive(left)
        with closing(Tracker(SensorSetup(port=rig.port, binary=binary))) as tracker:
            assert f"at {baud} baud, station 1, 2" in (detail := until(tracker, RigStatus).detail)
            assert detail.lower().startswith(device)
            faults.lost_bytes = 0.002
            for sample in (sample for _ in range(30) for sample in until(tracker, Samples).samples):
                truth = rig.world.sensor_pose(sample.time_s, sample.station)
                assert np.linalg.norm(truth.position_cm - sample.position_cm) < 0.2
        wait_until(lambda: not rig.tracker.firmware.streaming, "the stream to stop")
        assert not rig.tracker.firmware.overwritten


def test_it_reconnects_in_the_same_hemisphere():
    with (
        simulated_rig(device="patriot") as rig,
        closing(Tracker(SensorSetup(port=rig.port, hemisphere="back"))) as tracker,
    ):
        assert until(tracker, RigStatus).working
        for plugged in (False, True):
            rig.tracker.plugged = plugged
            assert until(tracker, RigStatus).working == plugged
        assert until(tracker, Samples).samples[0].position_cm[0] < -30


def test_a_wrong_device_station_or_busy_port_is_explained():
    with simulated_rig(device="liberty") as rig:
        for options, cause in (({"device": "fastrak"}, "like a LIBERTY"), ({"station": 2}, "which socket")):
            with pytest.raises(InputError, match=cause):
                Tracker(SensorSetup(port=rig.port, **options))
        with serial.Serial(rig.port, exclusive=True), pytest.raises(InputError, match="another program"):
            Tracker(SensorSetup(port=rig.port))


def test_a_wrong_port_silence_and_no_permission_are_explained(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no such port"):
        Tracker(SensorSetup(port=str(tmp_path / "tty")))
    master, slave = os.openpty()
    with os.fdopen(master, "rb"), os.fdopen(slave, "rb"), pytest.raises(InputError, match="null-modem"):
        Tracker(SensorSetup(port=os.ttyname(slave), baud=9600))

    def refuse(*_):  # File modes do not stop the superuser, who may be running this.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(serial.serialposix.os, "open", refuse)
    with pytest.raises(InputError, match="dialout"):
        Tracker(SensorSetup(port=str(tmp_path / "tty")))
