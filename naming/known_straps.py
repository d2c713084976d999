"""Lower thirds and the people whom the gallery knows: the spelling of their names, and their roles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dialogue.lexicon import unstroked
from ..protocol.lower_thirds import LOWER_THIRD
from ..protocol.records.identities import Prototype
from .appearance import Scales
from .chunk import Chunk
from .clustering import agglomerate
from .identities import likeliest_name
from .straps import read_alike


def spelt_as_known(chunk: Chunk, known: Sequence[Prototype], scales: Scales) -> Chunk:
    """A name that was read takes the spelling of a known person's that differs only in accents and spaces.

    One that differs by a letter or two may be a misreading, or a relative's. So the face must be theirs too,
    by its looks alone.
    """
    read = next((each for term, each in chunk.by_term.items() if term.key == LOWER_THIRD), np.empty(0))
    if not read.any():
        return chunk
    names = [likeliest_name(person, chunk.parameters, chunk.parameters.has_name) for person in known]
    spoken = {name for term in chunk.by_term if term.key != LOWER_THIRD for name in term.candidates()}
    spellings, clusters = {}, None
    for written, evidence in zip(chunk.names, read.T, strict=True):
        if written in names or written in spoken:
            continue
        for row, name in enumerate(names, chunk.count):
            if not (name and read_alike(written, name)):
                continue
            if clusters is None:
                units = chunk.units(known, scales)
                clusters = agglomerate(replace(units, evidence=0 * units.evidence, given=0 * units.given))
            if unstroked(name) == unstroked(written) or clusters[row] in clusters[np.flatnonzero(evidence)]:
                spellings[written] = name
    return chunk.respelt(spellings) if spellings else chunk


def role_of(name: str | None, *prototypes: Prototype) -> str:
    """The first role that these prototypes of a person have, if their lower thirds bear out the name."""
    own = (each for each in prototypes if each.evidence.get(LOWER_THIRD, {}).get(name or "", 0) > 0)
    return next((each.role for each in own if each.role), "")
