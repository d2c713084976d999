"""The serial port, and the words for what can be wrong with it."""

import errno
import os
import time
from contextlib import suppress

import serial
from serial.tools import list_ports

from ...protocol.errors import InputError

_POLL_S = 0.02
_QUIET_S = 0.08  # Longer than a USB adapter holds bytes back, and than a cycle of the slowest tracker.
_BYTE_GAP_S = 0.005  # One byte at the slowest rate.


class Port:
    """8 data bits, no parity, one stop bit. No flow control, as binary records hold XON and XOFF.

    Once it is open, its methods raise `OSError` if it is unplugged.
    """

    def __init__(self, name: str, baud: int) -> None:
        self.name = name
        try:
            self._serial = serial.Serial(name, baud, timeout=_POLL_S, write_timeout=2, exclusive=True)
        except (OSError, ValueError) as error:
            raise InputError(name, _advice(name, error)) from error
        # FTDI adapters otherwise hold bytes for 16 ms. Other ports and systems have no such setting.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)

    @property
    def baud(self) -> int:
        return self._serial.baudrate

    @baud.setter
    def baud(self, baud: int) -> None:
        self._serial.baudrate = baud

    def read(self) -> bytes:
        """All that has come. It waits briefly for a first byte."""
        return self._serial.read(1) + self._serial.read(self._serial.in_waiting)

    def write(self, command: bytes) -> None:
        self._serial.write(command)

    def spell(self, command: bytes) -> None:
        """Writes to a tracker that may listen at a lower rate, with a pause after each byte.

        Such a byte is over before the tracker has sampled its top three bits, which it thus reads as
        ones. Bytes in a row could be misread as anything, even as the command to save or reset a set-up.
        """
        for byte in command:
            self.write(bytes([byte]))
            time.sleep(_BYTE_GAP_S)

    def reply(self, patience_s: float, longest_s: float = 0.4) -> tuple[bytes, bool]:
        """What comes before the line falls quiet, and whether it did so within `longest_s` of that."""
        heard, quiet_at, give_up_at = b"", time.monotonic() + patience_s, None
        while True:
            chunk, now = self.read(), time.monotonic()
            if chunk:
                heard, quiet_at = heard + chunk, now + _QUIET_S
                give_up_at = give_up_at or now + longest_s + 3000 / self.baud  # Time for 300 bytes more.
                if now > give_up_at:
                    return heard, False
            elif now > quiet_at:
                return heard, True

    def close(self) -> None:
        self._serial.close()


def _advice(name: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    ports = sorted(port.device for port in list_ports.comports())
    # On Windows, pyserial gives no number. A port that is listed and yet fails to open is taken or barred.
    if number in (errno.EACCES, errno.EPERM) or (os.name == "nt" and name.upper() in ports):
        return (
            "no permission to open this port. On Linux, join the group that owns it (`ls -l` shows it; "
            "usually `sudo usermod -aG dialout $USER`) and log in again. On Windows, close what is using it"
        )
    if number in (errno.EBUSY, errno.EAGAIN):
        return "another program is using this port. Close it, or stop ModemManager, and try again"
    found = ", ".join(ports) or "none"
    what = "there is no such port" if number == errno.ENOENT else f"this is not a serial port ({error})"
    return (
        f"{what}. Check its name and the RS-232 cable or adapter; the tracker's own USB socket is not a "
        f"serial port. Serial ports here: {found}"
    )
