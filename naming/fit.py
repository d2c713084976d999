"""Fits the parameters to labelled programmes by maximum likelihood, one logistic regression at a time.

1. Links. Each two labelled tracks are one person or two.
2. Merges. Clustering meets groups of every size, and always the hardest pairs last. So each person's
   sub-clusters are agglomerated correctly, and at several points on the way every two groups are an example.
3. Terms. Each sub-cluster has one of the names in play, or none.
4. Calibration. The programmes are named with all the above, and each name is right or wrong.

A programme counts equally however long it is. One that has embeddings also serves, with those withheld, for
the weights that apply without any. A weak Gaussian prior keeps a weight finite where the data cannot.

A drama's cast is small, so a slight likeness there is usually one person. In news it is not. Crowds, which
are photos of many people, show that. They count only toward the weights for embeddings, as photos share no
clothes or light.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import minimize
from scipy.spatial.distance import squareform
from scipy.special import expit, logit

from ..protocol.records import Array
from .appearance import calibrate, link_features
from .chunk import Chunk, Model, chunk_slices, same_scene
from .clustering import Pair, Side, merge_features, merged, sides
from .labelled import Labelled, is_extra
from .namer import Namer
from .parameters import Parameters
from .terms.presence import PresenceTerm

_PRIOR_PRECISION = 2e-5  # Against a likelihood that is a mean over examples.
# The middle of the prior on each of the terms' parameters. The odds of a voice-over and of a wrong line are
# not among these, since labelled excerpts seldom have either.
_GUESSES = {
    "lips_scale": 1.0,
    "profile_odds": 0.6,
    "sure_after_s": 1.0,
    "presence_fade_s": 16.0,
    "cast_odds": 4.0,
}
_PRESENCE_WEIGHT = 0.6  # The other terms are true likelihood ratios, and keep their weights.
_STEP_PRECISION = 2.0  # Of the prior on the logarithm of each of those.
_MOST_STEP = 1.5
_STOPS = (1.0, 0.5, 0.25, 0.12, 0.06)  # Groups for each of a person's sub-clusters, on the way to one.


class _Examples(NamedTuple):
    features: Mapping[str, Array]
    truth: Array


def fit(labelled: Sequence[Labelled], start: Parameters, crowds: Sequence[Labelled] = ()) -> Parameters:
    """`start` gives the parameters that are not fitted, and those that the programmes cannot show."""
    p = start
    sets = {
        "embedded": [each for each in (*labelled, *crowds) if each.is_embedded],
        "bare": [each.without_embedding() for each in labelled],
    }

    def with_fitted(part: str, **fitted: object) -> Parameters:
        return replace(p, **{part: replace(getattr(p, part), **fitted)})

    for part, own in sets.items():
        if own:
            links = _logistic(_link_examples(*each, p) for each in _chunks(own, p))
            p = with_fitted(part, links=getattr(p, part).links | links)
            merges = _logistic(e for each in _chunks(own, p) for e in _merge_examples(*each, p))
            p = with_fitted(part, merges=getattr(p, part).merges | merges)
    p = _fit_terms(sets["bare"], p)
    for part, own in sets.items():
        if own:
            slope, offset = getattr(p, part).calibration
            p = with_fitted(part, calibration=(1.0, 0.0))
            fitted = {"slope": slope, "offset": offset} | _logistic(_name_examples(each, p) for each in own)
            p = with_fitted(part, calibration=(fitted["slope"], fitted["offset"]))
    return p


def _chunks(labelled: Iterable[Labelled], p: Parameters) -> Iterator[tuple[Chunk, list[Counter[str]]]]:
    model = Model(p)
    for programme, truth, _ in labelled:
        associations = model.associate(programme)
        for part in chunk_slices(len(truth)):
            yield Chunk(programme, part, associations, model), truth[part]


def _people(truth: Sequence[Counter[str]], groups: Array) -> Array:
    """Each group's commonest person, or an empty string."""
    counts = [Counter[str]() for _ in range(groups.max() + 1)]
    for group, each in zip(groups.tolist(), truth, strict=True):
        counts[group] += each
    return np.array([max(each, key=each.__getitem__, default="") for each in counts])


def _comparable(people: Array) -> Array:
    """Which pairs are known to be one person or two. Labels may pool several extras under one number."""
    pooled = (people[:, None] == people) & np.array([is_extra(who) for who in people.tolist()])
    return np.outer(people != "", people != "") & ~pooled


def _examples(features: Iterable[tuple[str, Array | float]], truth: Array, wanted: Array) -> _Examples:
    return _Examples(
        {name: np.broadcast_to(each, wanted.shape)[wanted] for name, each in features}, truth[wanted]
    )


def _link_examples(chunk: Chunk, truth: list[Counter[str]], p: Parameters) -> _Examples:
    people, faces = _people(truth, np.arange(len(truth))), chunk.by_track
    features = link_features(
        faces, faces, calibrate([chunk.scales], p), chunk.cosines, same_scene(chunk.tracks, p)
    )
    return _examples(features, people[:, None] == people, np.triu(_comparable(people), 1))


def _merge_examples(chunk: Chunk, truth: list[Counter[str]], p: Parameters) -> Iterator[_Examples]:
    units, people = chunk.units([], calibrate([chunk.scales], p)), _people(truth, chunk.subcluster_of)
    distances = 30 - np.log(units.pairs[Pair.LINKS].clip(1e-12))
    for share in _STOPS:
        groups = np.arange(chunk.count)
        for person in {who for who in people.tolist() if who and not is_extra(who)}:
            if len(own := np.flatnonzero(people == person)) > 1:
                tree = linkage(squareform(distances[np.ix_(own, own)], checks=False), "average")
                cut = fcluster(tree, max(round(share * len(own)), 2), "maxclust")
                groups[own] = own[np.unique(cut, return_index=True)[1]][cut - 1]
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        wholes, who = merged(units, groups), people[firsts]
        squares, sizes = wholes.pairs[Pair.COSINES].diagonal(), wholes.sizes
        features = merge_features(
            wholes, Side(squares[:, None], sizes[..., None]), Side(squares, sizes), wholes.pairs
        )
        wanted = np.triu(_comparable(who) & (wholes.pairs[Pair.TOGETHER] == 0), 1)
        yield _examples(features.items(), who[:, None] == who, wanted)
    # And at the end, each sub-cluster against each whole person.
    _, groups = np.unique(
        [who if who and not is_extra(who) else str(row) for row, who in enumerate(people)],
        return_inverse=True,
    )
    who = _people([Counter([each]) for each in people], groups)
    abroad, at_home = sides(units, groups)
    others = np.outer(people != "", who != "") & (people[:, None] != who) & (abroad[2][Pair.TOGETHER] == 0)
    apart = _examples(merge_features(units, *abroad).items(), np.zeros(others.shape, bool), others)
    company = np.bincount(groups)[groups] > 1
    same = _examples(merge_features(units, *at_home).items(), company, company)
    features = {name: np.append(each, same.features[name]) for name, each in apart.features.items()}
    yield from [_Examples(features, np.append(apart.truth, same.truth))] * 2


def _fit_terms(labelled: Sequence[Labelled], start: Parameters) -> Parameters:
    """These enter through the association, and so are searched for."""
    chunks = [(each.programme, *pair) for each in labelled for pair in _chunks([each], start)]

    def parameters(steps: Array) -> Parameters:
        *values, presence = (np.exp(steps) * [*_GUESSES.values(), _PRESENCE_WEIGHT]).round(6).tolist()
        weights = start.weights | {PresenceTerm.key: presence}
        return replace(start, weights=weights, **dict(zip(_GUESSES, values, strict=True)))

    def loss(steps: Array) -> float:
        total, model = _STEP_PRECISION * float(steps @ steps) / 2, Model(parameters(steps))
        for programme, chunk, truth in chunks:
            chunk = chunk.retermed(model, programme)
            columns = {name.casefold(): column for column, name in enumerate(chunk.names)}
            beliefs = chunk.beliefs()[chunk.subcluster_of]
            chances = [beliefs[row, columns.get(who, -1)] for row, each in enumerate(truth) for who in each]
            total -= float(np.log(np.clip(chances, 1e-9, 1)).sum())
        return total

    steps = np.zeros(len(_GUESSES) + 1)
    bounds, options = [(-_MOST_STEP, _MOST_STEP)] * len(steps), {"eps": 1e-3, "ftol": 1e-5}
    return parameters(minimize(loss, steps, method="L-BFGS-B", bounds=bounds, options=options).x)


def _name_examples(labelled: Labelled, p: Parameters) -> _Examples:
    labels = Namer(p).name([labelled.programme]).labels[0].tracks
    rows = [
        (label.confidence, label.guess.casefold() == person)
        for label, truth in zip(labels, labelled.truth, strict=True)
        for person in truth.elements()
        if label.guess
    ]
    confidence, right = np.array(rows, float).reshape(-1, 2).T
    return _Examples({"slope": logit(confidence.clip(1e-3, 1 - 1e-3)), "offset": np.ones(len(rows))}, right)


def _logistic(sets: Iterable[_Examples]) -> dict[str, float]:
    """The weight of each feature that the examples show. There are none if all are alike."""
    sets = [each for each in sets if len(each.truth)]
    if len({bool(value) for each in sets for value in np.unique(each.truth)}) < 2:
        return {}
    names = sorted({name for each in sets for name, values in each.features.items() if values.any()})
    x = np.vstack(
        [np.column_stack([e.features.get(name, 0 * e.truth) for name in names]) for e in sets]
    ).astype(float)
    y = np.concatenate([each.truth for each in sets]).astype(float)
    shares = np.concatenate([np.full(len(each.truth), 1 / len(each.truth) / len(sets)) for each in sets])
    weights = np.zeros(len(names))
    for _ in range(25):  # Newton's method
        chance = expit(x @ weights)
        slope = x.T @ (shares * (chance - y)) + _PRIOR_PRECISION * weights
        curvature = (x.T * shares * chance * (1 - chance)) @ x + _PRIOR_PRECISION * np.eye(len(names))
        weights -= (step := np.linalg.solve(curvature, slope))
        if np.abs(step).max() < 1e-4:
            break
    return dict(zip(names, weights.round(3).tolist(), strict=True))
