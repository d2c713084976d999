import made_up
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import name_made_up

from onscreen.app.results.corrections import Resolver, anchor
from onscreen.naming.corrections import Corrector
from onscreen.protocol.records.decisions import Decision
from onscreen.protocol.records.identities import NOT_A_FACE, Corrections, Programme

ANALYSIS, DIALOGUE = made_up.crowd()
(LABELS,), _ = name_made_up([Programme.of(ANALYSIS, DIALOGUE, "")])
CORRECTOR, RESOLVER = Corrector(Programme.of(ANALYSIS, DIALOGUE), LABELS), Resolver(ANALYSIS)

tracks = st.sets(st.integers(0, 11), min_size=1, max_size=4)
kinds = st.sampled_from(["name", "refuse", "stranger", "not_a_face", "together", "split", "rename"])
names = st.sampled_from(["Ines", "Tobias", "Pavel"])


def test_no_corrections_change_nothing():
    assert CORRECTOR.correct(Corrections()) == (DIALOGUE, LABELS)


@settings(max_examples=150)
@given(st.lists(st.tuples(kinds, tracks, tracks, names, names), min_size=1, max_size=6))
def test_every_constraint_holds_however_they_contradict_the_faces_and_each_other(edits):
    history = [
        Decision(
            step=step,
            kind=kind,
            duration_s=ANALYSIS.video.duration_s,
            faces=[anchor(ANALYSIS.tracks[track]) for track in faces],
            others=[anchor(ANALYSIS.tracks[track]) for track in others],
            name=name,
            old_name=old_name,
        )
        for step, (kind, faces, others, name, old_name) in enumerate(edits)
    ]
    said = RESOLVER.resolve(history)
    labels = CORRECTOR.correct(said)[1].tracks
    who = [label.name or label.person for label in labels]
    assert all(who[track] == name for track, name in said.names.items())
    assert not any(who[track] in names for track, names in said.refused.items())
    assert not any(labels[track].name for track in said.strangers)
    assert all(who[track] == NOT_A_FACE for track in said.not_faces)
    assert all(len({who[track] for track in group}) <= 1 for group in said.together)
    for first, second in said.apart:
        assert {who[track] for track in first} & {who[track] for track in second} <= {NOT_A_FACE}
    kind, faces, _, name, _ = edits[-1]
    if kind in ("name", "refuse"):
        assert {who[track] == name for track in faces} == {kind == "name"}
    # The corrected tracks are all of people's first looks, and only near copies go with a false face.
    assert NOT_A_FACE not in who[12:]
