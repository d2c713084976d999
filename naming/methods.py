"""Names videos by the chosen method."""

import logging
from collections.abc import Sequence

from ..protocol.errors import InputError
from ..protocol.labels import Labels
from ..protocol.people import Memory
from ..protocol.programme import Programme
from .joint import name_jointly
from .paper.recipes import METHODS, RECIPES

logger = logging.getLogger(__name__)


def name_programmes(
    programmes: Sequence[Programme], method: str = "joint", memory: Memory | None = None
) -> tuple[list[Labels], Memory]:
    """Labels for each programme, from the evidence of all, and the memory with what they added.

    The paper's methods neither read the memory nor add to it, and number their people after its own.
    """
    if method not in METHODS:
        raise InputError(method, f"no such method: choose from {', '.join(METHODS)}")
    if method == "joint":
        return name_jointly(programmes, memory)
    from .paper.labelling import name_by_exemplars  # scikit-learn takes a second to load.

    memory = memory or Memory()
    if memory.people:
        logger.warning(
            "The method %s learns from these videos alone, and leaves the gallery as it is.", method
        )
    first_person = max((person.id for person in memory.people), default=0) + 1
    return name_by_exemplars(programmes, RECIPES[method], first_person), memory
