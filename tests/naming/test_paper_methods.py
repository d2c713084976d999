import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import name_made_up
from msgspec.structs import replace
from scipy.spatial.distance import cdist

from onscreen.naming.namer import Namer
from onscreen.naming.paper.exemplars import MAX_EXEMPLARS, Exemplar, find_exemplars, pool_for
from onscreen.naming.paper.kernels import FaceSets
from onscreen.naming.paper.learning import Grams, fit_machines
from onscreen.naming.paper.recipes import AS_PUBLISHED, RECIPES
from onscreen.protocol.errors import InputError
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Gallery, Identity, Programme

CAST = ["Oda", "Piet", "Runa"]
LENGTHS = {"hog_frontal": 1944, "hog_profile": 1944, "patch": 637}


def shot(index, who, lips=0.5, box=made_up.LEFT, kinds=("hog_frontal", "patch"), telling=slice(None)):
    """Two seconds of someone. Only the `telling` values of a descriptor depend on who it is."""
    track, random = made_up.track(75 * index, 50, box, faces=2), np.random.default_rng(index)
    track.lips[:] = lips

    def described(kind):
        values = random.normal(0, 0.05, LENGTHS[kind])
        values[telling] += np.random.default_rng(list(who.encode())).normal(0, 0.15, LENGTHS[kind])[telling]
        return values.astype(np.float16)

    track.faces = [
        replace(face, descriptors={kind: described(kind) for kind in kinds}) for face in track.faces
    ]
    return track


def programme(people, speaking, key="one", **how):
    """A shot for each of `people`. In the first few they have a line."""
    tracks = [
        replace(shot(n, who, 2.5 if n < speaking else 0.5, **how), id=n) for n, who in enumerate(people)
    ]
    lines = [(3 * n, 3 * n + 2, who, "Hello.") for n, who in enumerate(people[:speaking])]
    return Programme(key, made_up.analysis(tracks).tracks, made_up.dialogue(*lines))


def named(one, method):
    return name_made_up([one], None, method)[0][0]


@pytest.mark.parametrize("method", RECIPES)
def test_silent_tracks_get_their_names_and_strangers_a_number(method):
    people = CAST * 6 + ["Stranger"] * 2
    one = programme(people, 9)
    for face in (face for track in one.tracks[-2:] for face in track.faces):
        face.descriptors |= dict.fromkeys(("hair", "skin", "clothes"), np.full(8, 0.3, np.float16))
    labels = named(one, method)
    assert [label.name for label in labels.tracks] == [*CAST * 6, None, None]
    assert [label.person for label in labels.tracks] == [1, 2, 3] * 6 + [4, 4]
    assert labels.line_tracks == list(range(9))
    assert bool(labels.kernel_weights) == (method == "mkl")


@pytest.mark.parametrize("method", RECIPES)
@pytest.mark.parametrize(
    ("people", "speaking", "names"),
    [
        ([], 0, []),
        (["Oda"], 0, [None]),
        (["Oda"], 1, ["Oda"]),
        (["Oda", "Piet", "Oda", "Runa"], 1, ["Oda", None, "Oda", None]),
        (CAST * 2, 3, CAST * 2),
    ],
    ids=["no face", "no line", "one track", "one speaker", "one line each"],
)
def test_the_smallest_programmes(method, people, speaking, names):
    assert [label.name for label in named(programme(people, speaking), method).tracks] == names


@pytest.mark.parametrize("method", RECIPES)
def test_lines_without_faces_and_faces_without_descriptors(method):
    one = programme(CAST * 2, 3)
    assert named(replace(one, tracks=[]), method).line_tracks == [None] * 3
    one.tracks[0].faces = one.tracks[5].faces = []
    assert [label.name for label in named(one, method).tracks] == [*CAST, None, "Piet", None]


def test_an_exemplar_names_every_view_that_it_shows():
    one = programme(CAST * 3, 6, kinds=("hog_frontal", "hog_profile"))
    one.tracks[6:] = [shot(n, who, kinds=("hog_profile",)) for n, who in enumerate(CAST, 6)]
    assert [label.guess for label in named(one, "sum").tracks[6:]] == CAST


def test_exemplars_are_pooled_over_programmes():
    silent = replace(programme(CAST[::-1], 0, "two"), dialogue=Dialogue())
    (first, second), gallery = name_made_up([programme(CAST * 2, 6), silent], Gallery(), "mkl")
    assert [(label.name, label.person) for label in second.tracks] == [
        (label.name, label.person) for label in first.tracks[2::-1]
    ]
    assert gallery == Gallery()


def test_people_are_numbered_after_those_of_a_gallery():
    gallery = Gallery(people=[Identity(id=7, prototypes={})])
    assert name_made_up([programme(CAST, 3)], gallery, "nn")[0][0].tracks[0].person == 8


def test_the_pool_is_bounded_and_keeps_rare_speakers_but_not_other_episodes_guests():
    season = [
        [Exemplar(n, t, "Oda", 2) for t in range(300)] + [Exemplar(n, 300, f"Guest {n}", 1)]
        for n in range(22)
    ]
    pool = pool_for(3, season, {"Oda", "Guest 3"})
    assert len(pool) == MAX_EXEMPLARS
    assert {each.name for each in pool} == {"Oda", "Guest 3"}


def test_only_a_mouth_that_moves_alone_and_on_screen_makes_an_exemplar():
    tracks = [
        shot(0, "Oda", 2.5),
        shot(0, "Piet"),
        shot(1, "Oda", 2.5),
        shot(1, "Piet", 2.5),
        shot(2, "Piet", 2.5),
    ]
    dialogue = made_up.dialogue((0, 2, "Oda", "One."), (3, 5, "Piet", "Two."), (6, 8, "Runa", "Three."))
    dialogue.lines[2].off_screen = True
    for number, track in enumerate(tracks):
        track.id = number
    seen = made_up.observed(Programme("", tracks, dialogue))
    found = find_exemplars(seen, Namer().associate(seen))
    assert [(each.track, each.name) for each in found] == [(0, "Oda")]


def test_one_name_is_not_given_twice_at_once():
    one = programme(CAST * 2, 3)
    one.tracks.append(shot(5, "Runa", box=made_up.RIGHT))
    assert [label.name for label in named(one, "sum").tracks[5:]].count("Runa") == 1


def test_weights_are_sparse_and_fall_on_the_block_that_tells_people_apart():
    labels = named(programme(CAST * 10, 30, telling=slice(24 * 40, 24 * 41)), "mkl")
    for weights in labels.kernel_weights.values():
        assert weights["hog_frontal"][40] > 0.8
        assert sum(weights["hog_frontal"]) == pytest.approx(1, abs=1e-3)
        assert np.count_nonzero(weights["hog_frontal"]) < 20


def test_the_published_problem_is_solved_for_each_character():
    """At the optimum no kernel promises more than the L1 weight, and each character has its own kernel."""
    members = np.arange(3)[:, None] == np.arange(30) % 3
    features = np.vstack([members, np.zeros((5, 30))]) + np.random.default_rng(0).normal(0, 0.15, (8, 30))
    grams = np.exp(-((features[:, :, None] - features[:, None]) ** 2)).astype(np.float32)
    machines = fit_machines([Grams(np.arange(30), grams)], members, AS_PUBLISHED["mkl"])
    assert machines.weights.argmax(axis=1).tolist() == [0, 1, 2]
    gains = np.einsum("ci,kij,cj->ck", machines.duals, grams, machines.duals) / 2
    assert gains.max(axis=1) == pytest.approx([1e-6] * 3, rel=0.15)


@pytest.mark.parametrize("recipe", [RECIPES["mkl"], AS_PUBLISHED["mkl"]])
@pytest.mark.parametrize("spread", [0, 1])
def test_flat_and_indefinite_kernels_still_give_weights(recipe, spread):
    noise = np.random.default_rng(0).random((6, 20, 20), np.float32)
    grams = 1 + spread * (noise + noise.transpose(0, 2, 1)) * (1 - np.eye(20, dtype=np.float32))
    machines = fit_machines([Grams(np.arange(20), grams)], np.arange(2)[:, None] == np.arange(20) % 2, recipe)
    assert all(np.isfinite(part).all() for part in machines)
    assert (machines.weights.sum(axis=1) > 0).all()


@given(st.lists(st.integers(0, 5), min_size=1, max_size=6), st.integers(0, 2))
def test_min_min_distances_match_a_plain_search(counts, part):
    values = [np.random.default_rng(n).random((count, 12), np.float32) for n, count in enumerate(counts)]
    (face,) = (blank := made_up.track(0, 1)).faces
    tracks = [replace(blank, faces=[replace(face, descriptors={"x": row}) for row in own]) for own in values]
    ours, theirs = FaceSets(tracks, "x", 3), FaceSets(tracks[::-1], "x", 3)
    cut = [own[:, 4 * part : 4 * part + 4] for own in values]
    plain = [cdist(cut[i], cut[::-1][j]).min() ** 2 for i in ours.having for j in theirs.having]
    assert sorted(ours.having) == np.flatnonzero(counts).tolist()
    assert ours.squared_distances(theirs, part).ravel() == pytest.approx(plain, abs=1e-5)


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="joint, mkl"):
        name_made_up([], None, "guess")


def test_a_rendered_scene_is_named(demo_result):
    labels = named(Programme.of(demo_result.analysis, demo_result.dialogue, ""), "mkl")
    pairs = [
        (ours.name, default.name)
        for ours, default in zip(labels.tracks, demo_result.labels.tracks, strict=True)
    ]
    assert {name for name, _ in pairs} >= {"Marit", "Idris", "Anselm"}
    assert all(name == default for name, default in pairs if name and default)
