"""Turns stored corrections into constraints on the tracks of an analysis."""

from pathlib import Path

from ..protocol.analysis import Analysis
from ..protocol.programme import Corrections
from ..store.corrections import read_corrections


def stored_corrections(folder: Path, analysis: Analysis) -> Corrections:
    """What was corrected in the result `folder`, which need not exist, for the tracks of `analysis`."""
    renames = [correction for correction in read_corrections(folder) if correction.kind == "rename"]
    return Corrections(renamed={correction.old_name: correction.name for correction in renames})
