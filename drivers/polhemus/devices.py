"""The four trackers, and the commands that we send them.

The families clash: `c` stops a FASTRAK and starts a LIBERTY, and item 11 is a quaternion to one and the
distortion level to the other. Nothing here outlasts the power: no command saves or resets a set-up.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    name: str
    title: str
    modern: bool  # It speaks LIBERTY's protocol, not FASTRAK's.
    stations: int
    rate_hz: float
    items: tuple[int, ...]  # The output list that we ask for in binary.

    @property
    def stop(self) -> bytes:
        return b"P" if self.modern else b"c"

    @property
    def start(self) -> bytes:
        return b"C\r" if self.modern else b"C"

    def output_list(self, binary: bool) -> tuple[int, ...]:
        """Position and quaternion. The last item is a fixed trailer, which shows up lost bytes."""
        if binary:
            return self.items
        if not self.modern:
            return 2, 11, 1
        return (2, 7, 9, 0, 11, 1) if 11 in self.items else (2, 7, 9, 0, 1)


DEVICES = {
    device.name: device
    for device in (
        Device("fastrak", "FASTRAK", False, 4, 120, (2, 11, 1)),
        # Its binary records have a sync bit in place of a trailer.
        Device("isotrak", "ISOTRAK II", False, 2, 60, (2, 11)),
        # That it has LIBERTY's distortion item is unconfirmed, so we do not ask for it.
        Device("patriot", "PATRIOT", True, 2, 60, (2, 7, 9, 1)),
        # 46 bytes, of the 48 that 115200 baud carries in one cycle.
        Device("liberty", "LIBERTY", True, 16, 240, (2, 7, 9, 11, 1)),
    )
}

BAUD_RATES = (115200, 57600, 38400, 19200, 9600, 4800, 2400)

# The field is the same at p and -p, so the tracker must be told on which side the sensor is.
HEMISPHERES = {
    "front": "1,0,0",
    "back": "-1,0,0",
    "right": "0,1,0",
    "left": "0,-1,0",
    "below": "0,0,1",
    "above": "0,0,-1",
}


def settings(device: Device, binary: bool, hemisphere: str, follow_hemisphere: bool) -> list[bytes]:
    """Sets all that a lab may have saved otherwise, and that changes what a record means."""
    items = ",".join(map(str, device.output_list(binary)))
    vectors = [HEMISPHERES[hemisphere], *["0,0,0"] * follow_hemisphere]
    if device.modern:
        commands = ["U1\r", f"O*,{items}\r", "\x02*\r", "\x12*\r", "L1,0\r"]
        commands += [f"H*,{vector}\r" for vector in vectors] + [f"F{binary:d}\r"]
        return [command.encode() for command in commands]
    # By default a FASTRAK's stylus button would switch the stream off.
    commands = ["u", "e1,0\r" if device.name == "fastrak" else f"O{items}\r"]
    for station in range(1, device.stations + 1):
        commands += [f"O{station},{items}\r"] * (device.name == "fastrak")
        commands += [f"b{station}\r", f"R{station}\r", *(f"H{station},{vector}\r" for vector in vectors)]
    return [command.encode() for command in [*commands, "f" if binary else "F"]]
