import struct

import pytest

from onscreen.drivers.opentrack import Opentrack, datagram
from onscreen.protocol.errors import InputError
from onscreen.protocol.events import Pose


def numbers(box):
    pose = Pose(source="desk", time_s=0, track=1, yaw_deg=20, tilt_deg=5, roll_deg=7, box=box)
    return struct.unpack("<6d", datagram(pose, 4 / 3))


def test_a_datagram_is_the_pose_as_the_person_sees_it():
    x, y, z, *angles = numbers((0.4, 0.3, 0.2, 0.4))
    assert angles == [-20, 5, 7]
    assert (x, y) == pytest.approx((0, 0)) and 40 < z < 70
    x, y, farther, *_ = numbers((0.1, 0.1, 0.1, 0.2))
    assert x < 0 and y > 0 and farther == pytest.approx(2 * z)


@pytest.mark.parametrize("where", ["0", "many", "99999"])
def test_a_bad_port_is_refused(where):
    with pytest.raises(InputError):
        Opentrack(where)
