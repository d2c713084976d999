"""Lets a name given in one video of a season reach the others."""

from collections import defaultdict
from collections.abc import Mapping

from ...store.corrections import Correction
from .sheet import Sheet, State


def pass_on_likenesses(key: str, state: State, sheets: Mapping[str, Sheet], step: int) -> None:
    """Tells each video that has no face for a name how that person looks, or that the name was taken back."""
    given = defaultdict(list)
    for track, name in state.corrections.names.items():
        given[name].append(track)
    models = state.source.analysis.models
    for sheet in (sheet for other, sheet in sheets.items() if other != key):
        told: dict[str, Correction] = {}
        for each in sheet.history:
            if each.kind == "likeness":
                told[each.name] = each
            elif each.kind == "rename" and each.old_name in told:
                told[each.name] = told.pop(each.old_name)
        told = {name: each for name, each in told.items() if each.portrait}
        portraits = {name: None for name, each in told.items() if each.origin == key and name not in given}
        news = given.keys() - told.keys()
        news = news and news - sheet.names(seen=True)
        portraits |= {name: state.source.corrector.portrait(given[name]) for name in news}
        if portraits:
            sheet.add(
                [
                    Correction(
                        step=step, kind="likeness", name=name, portrait=each, origin=key, models=models
                    )
                    for name, each in portraits.items()
                ]
            )
