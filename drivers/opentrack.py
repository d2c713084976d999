"""Sends a head's pose to opentrack's "UDP over network" input.

A datagram is six little-endian doubles: x, y and z in centimetres, then yaw, pitch and roll in degrees.
"""

import contextlib
import math
import socket
import struct

from ..protocol.errors import InputError
from ..protocol.events import Pose
from ..protocol.transport.addresses import Address

_DATAGRAM = struct.Struct("<6d")
# One camera cannot measure distance. These give it for a usual face and a usual webcam.
_FACE_HEIGHT_CM = 19.0
_FIELD_OF_VIEW_DEG = 60.0


def datagram(pose: Pose, aspect: float) -> bytes:
    """As the person sees it: x and roll to their left, yaw to their right, y and pitch up, z backward.

    `aspect` is the picture's width over its height.
    """
    x, y, width, height = pose.box
    picture_height_cm = _FACE_HEIGHT_CM / max(height, 1e-3)
    picture_width_cm = picture_height_cm * aspect
    left_cm, up_cm = (x + width / 2 - 0.5) * picture_width_cm, (0.5 - y - height / 2) * picture_height_cm
    away_cm = picture_width_cm / 2 / math.tan(math.radians(_FIELD_OF_VIEW_DEG / 2))
    return _DATAGRAM.pack(left_cm, up_cm, away_cm, -pose.yaw_deg, pose.tilt_deg, pose.roll_deg)


class Opentrack:
    """Sends to `PORT` on loopback, or to `HOST:PORT`."""

    def __init__(self, where: str) -> None:
        address = Address.parse(where)
        if not address.port:
            raise InputError(where, "opentrack needs a port; its own default is 4242")
        try:
            found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise InputError(where, f"cannot find this host ({error})") from error
        family, kind, _, _, self._address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._socket = socket.socket(family, kind)
        self._socket.setblocking(False)

    def send(self, pose: Pose, aspect: float) -> None:
        with contextlib.suppress(OSError):  # Nobody need be listening, and the next frame sends again.
            self._socket.sendto(datagram(pose, aspect), self._address)

    def close(self) -> None:
        self._socket.close()
