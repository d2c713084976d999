"""Finds out which tracker is on a port and at what rate, in whatever state it was left."""

import re

from ...protocol.errors import InputError
from .devices import BAUD_RATES, DEVICES, Device
from .port import Port

_PATIENCE_S = 0.2
_STATUS = re.compile(rb"2[ \d]S")
_ISOTRAK_STATUS_BYTES = 21
_WHO_AM_I = re.compile(rb"00[vV]|(LY|PA|AP).[vV\x16]|(?i:liberty|patriot)", re.DOTALL)


def identify(port: Port, baud: int | None = None, first_guess: int | None = None) -> Device:
    """Leaves the tracker quiet, and the port at its rate.

    Rates are tried from the top, so that the tracker never hears a slower one (see `Port.spell`).
    """
    rates = [baud] if baud else [*filter(None, [first_guess]), *BAUD_RATES]
    heard = False
    for patience_s in (_PATIENCE_S, 3 * _PATIENCE_S):
        for port.baud in rates:
            device, sounds = _ask(port, patience_s)
            if device:
                return device
            heard |= sounds
        if not heard and not baud:
            break
    tried = f"at {baud} baud" if baud else f"at any rate from {BAUD_RATES[-1]} to {BAUD_RATES[0]} baud"
    if heard:
        cause = f"something sends bytes, but does not answer like a Polhemus tracker {tried}. Check that "
        raise InputError(port.name, cause + "this is its port, and that it is set to 8 bits and no parity")
    raise InputError(
        port.name,
        f"no answer {tried}. Check that the tracker is on and has finished its self-test (up to 20 s), "
        "that this is its port, that the cable is a null-modem one, and that its USB socket is empty",
    )


def _ask(port: Port, patience_s: float) -> tuple[Device | None, bool]:
    """The device, and whether anything was heard at all."""
    # XON resumes a paused FASTRAK, a return ends half a command, and `P` stops a LIBERTY.
    port.spell(b"\x11\r")
    port.spell(b"P")
    heard, quiet = port.reply(patience_s / 2, longest_s=patience_s)
    if not quiet:
        port.spell(b"c")  # No return follows yet: that would start a LIBERTY.
        if not port.reply(patience_s / 2)[1]:
            return None, True

    port.spell(b"S")
    status = port.reply(patience_s)[0]
    if found := _STATUS.search(status):
        short = len(status) - found.start() < 2 * _ISOTRAK_STATUS_BYTES
        return DEVICES["isotrak" if short else "fastrak"], True
    if status[:1] == b"2" and len(status) == _ISOTRAK_STATUS_BYTES:  # Its fields are unconfirmed.
        return DEVICES["isotrak"], True

    port.spell(b"\r")  # To a LIBERTY, the `S` was the start of a bad command.
    port.spell(b"\x16\r")
    about = port.reply(patience_s)[0]
    if about and not _WHO_AM_I.search(about):  # So far, only its complaint has come.
        about += port.reply(patience_s)[0]
    if _WHO_AM_I.search(about):
        return DEVICES["liberty" if b"LIBERTY" in about.upper() else "patriot"], True
    return None, bool(heard or status or about)
