"""Weighs the names that are spoken against who is there to be meant (after Haurilet et al., 2016).

"Thanks, Ada" points to someone who is in the scene, does not say it, and speaks just before or after. A
person gains as they fit that better when Ada is called than at other times, and as they are there long
enough to be called that often. Talk about Ada counts against those in view. An introduction points to the
speaker, or to whoever speaks next.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from ..protocol.records import Array
from ..protocol.records.dialogue import Line

# What makes someone the one who is addressed, fitted on two episodes whose faces are labelled.
_SAYS_IT, _IN_VIEW, _SEEN_AFTER, _IN_SCENE, _PROMINENT, _REPLIES, _SPOKE = -3.0, 1.0, 0.6, 2.7, 1.4, 1.5, 0.8
_SCENE_S, _TURN_S = 12.0, 3.0
_MISHEARD = 0.1  # The share of calls that are to someone out of sight, or no calls at all.
_CALLED_ALIKE = 2.0  # How alike people are in how often they are called: the shape of a gamma distribution.
_INTRODUCED = {"speaker": 60.0, "next": 25.0}  # The odds for whoever an introduction clearly points to.


def spoken_names(lines: Sequence[Line]) -> list[str]:
    """Those that could be somebody's here. A name that is only talked about is not."""
    heard = (each for line in lines if line.spoken for each in line.mentions)
    return sorted({each.name for each in heard if each.points != "absent"})


def weigh_mentions(
    lines: Sequence[Line], names: Sequence[str], speaks: Array, spans_s: Array, owners: Array
) -> Array:
    """(people, names) log-likelihood ratios.

    `speaks` is (lines, people). `spans_s` is (2, n), when each of `owners` is there: in view, or heard.
    """
    starts_s, ends_s = np.array([line.spoken_s for line in lines]).T
    members = np.eye(speaks.shape[1], dtype=np.float32)[owners]

    def there(lows_s: Array, highs_s: Array) -> Array:
        shared_s = np.minimum(highs_s[:, None], spans_s[1]) - np.maximum(lows_s[:, None], spans_s[0])
        return (shared_s.clip(0).astype(np.float32) @ members / (highs_s - lows_s + 1e-6)[:, None]).clip(0, 1)

    fades = np.exp(-np.diff(starts_s).clip(0) / (2 * _TURN_S))
    replies, spoke = _fading(speaks[::-1], fades[::-1])[::-1], _fading(speaks, fades)
    in_view, in_scene = there(starts_s, ends_s) > 0, there(starts_s - _SCENE_S, ends_s + _SCENE_S)
    scores = _SAYS_IT * speaks + _IN_VIEW * in_view + _SEEN_AFTER * np.sqrt(there(ends_s, ends_s + _TURN_S))
    scores += (
        _IN_SCENE * (in_scene > 0) + _PROMINENT * np.sqrt(in_scene) + _REPLIES * replies + _SPOKE * spoke
    )
    addressed = softmax(
        np.pad(np.where(in_scene > 0, scores, -np.inf), ((0, 0), (0, 1)), constant_values=1), axis=1
    )[:, :-1]
    shares = addressed.mean(axis=0) + 1e-4

    columns = {name: column for column, name in enumerate(names)}
    evidence, calls = np.zeros((speaks.shape[1], len(names))), np.zeros(len(names))
    last: dict[tuple[str, str], float] = {}
    for at, line in enumerate(lines):
        for each in (each for each in line.mentions if each.name in columns):
            if each.points == "listener":
                ratios = _MISHEARD + (1 - _MISHEARD) * addressed[at] / shares.clip(0.02)
            elif each.points == "absent":
                ratios = (1 - 0.6 * in_view[at]) / (1 - 0.6 * in_view.mean(axis=0))
            else:
                meant = speaks[at] if each.points == "speaker" else _next_speaker(speaks, starts_s, at)
                ratios = 0.3 + _INTRODUCED[each.points] * meant**3
            # Within one exchange, a name is said again to the same people, and tells little that is new.
            news = 1 - 0.7 * np.exp((last.get((each.name, each.points), -np.inf) - line.start_s) / 30)
            last[each.name, each.points] = line.start_s
            evidence[:, columns[each.name]] += news * np.log(ratios)
            calls[columns[each.name]] += news * (each.points == "listener")
    expected = calls.sum() * shares[:, None]
    by_count = _log_chance(calls, expected + 0.02, _CALLED_ALIKE) - _log_chance(
        calls, calls.mean() + 0.02, 1.0
    )
    # The more often a name is called, the surer it is that somebody here has it.
    return evidence + np.where(calls > 0, by_count + np.log(calls.clip(1)), 0)


def _fading(speaks: Array, fades: Array) -> Array:
    """For each line, how much each person has spoken just before it, from 0 to 1."""
    sums = np.zeros_like(speaks)
    for at, fade in enumerate(fades, 1):
        sums[at] = fade * (sums[at - 1] + speaks[at - 1])
    return 1 - np.exp(-sums)


def _next_speaker(speaks: Array, starts_s: Array, at: int) -> Array:
    """Who is first to take over from the speaker of this line."""
    meant, waiting = np.zeros(speaks.shape[1]), 1.0
    for row in speaks[at + 1 : starts_s.searchsorted(starts_s[at] + 2 * _SCENE_S)]:
        takes_over = waiting * row * (1 - speaks[at]) ** 2
        meant, waiting = meant + takes_over, max(waiting - takes_over.sum(), 0)
    return meant.clip(0, 1)


def _log_chance(counts: Array, means: Array | float, shape: float) -> Array:
    """Under a negative binomial distribution, less the part that depends on the counts alone."""
    odds = np.divide(means, shape)
    return (
        gammaln(counts + shape) - gammaln(shape) + counts * np.log(odds) - (counts + shape) * np.log1p(odds)
    )
