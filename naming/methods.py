"""Names videos by the chosen method."""

from collections.abc import Sequence

from ..protocol.errors import InputError
from ..protocol.labels import Labels
from ..protocol.people import Memory
from ..protocol.programme import Programme
from .joint import name_jointly


def name_programmes(
    programmes: Sequence[Programme], method: str = "joint", memory: Memory | None = None
) -> tuple[list[Labels], Memory]:
    """Labels for each programme, from the evidence of all, and the memory with what they added."""
    if method != "joint":
        raise InputError(method, "no such method")
    return name_jointly(programmes, memory)
