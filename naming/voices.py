"""Compares voices, and groups stretches of speech by them.

A voice is a sum of embeddings, with a worth that says how much speech it rests on. Noise shrinks the cosine
between two voices by a factor that follows from their worths, so one rule scores a word against a word and
an hour against an hour. How much a second of speech is worth is measured on the programme itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from ..protocol.evidence import VOICE
from ..protocol.records import Array
from ..protocol.records.analysis import Observation
from ..protocol.records.dialogue import Line
from ..protocol.records.identities import Programme, Prototype

_SAME, _APART = 0.9, 0.27  # The cosine between two voices that have no noise: one person's, and two people's.
_SPREAD = 0.11  # Of a cosine about what is expected.
_GROWTH = 1.35  # A piece's worth grows as this power of its length.
_USUAL_COSINE = 0.5  # Between neighbouring pieces, until the programme shows its own.
_ELSEWHERE = 0.65  # The share of that cosine which is left in another scene.
_MERGE = 0.5  # The least log-odds for two voices to be grouped.
_BLOCK = 1000  # This many voices are compared at once.


class Voices(NamedTuple):
    sums: Array  # (n, length)
    worths: Array  # (n,) the ratio of signal to noise. It is 0 where nothing was heard.

    def pooled(self, shares: Array | csr_array) -> "Voices":
        """`shares` is (pools, n)."""
        return Voices(np.asarray(shares @ self.sums), np.asarray(shares @ self.worths))

    def grouped(self, groups: Array) -> "Voices":
        return self.pooled(csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))))

    def take(self, rows: Array | slice | list[int]) -> "Voices":
        return Voices(self.sums[rows], self.worths[rows])

    def against(self, others: "Voices") -> Array:
        """(n, others) log-likelihood ratios of one speaker to two."""
        squares = np.outer(*((each.sums**2).sum(axis=1) for each in (self, others)))
        return same_voice(self.sums @ others.sums.T, squares, self.worths[:, None], others.worths)

    def prototype(self, row: int) -> Prototype:
        worth = float(self.worths[row])
        mean = (self.sums[row] / worth).astype(np.float32)
        return Prototype(descriptors={VOICE: mean}, weights={VOICE: worth}, counts={VOICE: 1}, seconds=0.0)


def same_voice(products: Array, squares: Array, worths: Array, other_worths: Array) -> Array:
    """`squares` are the products of the two sums' squared lengths."""
    shrinkage = np.sqrt(worths / (worths + 1) * other_worths / (other_worths + 1))
    cosines = (products / np.sqrt(squares.clip(1e-12))).clip(-1, 1)
    return shrinkage * (_SAME - _APART) * (cosines - shrinkage * (_SAME + _APART) / 2) / _SPREAD**2


def known_voices(people: Sequence[Prototype], length: int) -> Voices:
    voices = Voices(np.zeros((len(people), length)), np.zeros(len(people)))
    for row, person in enumerate(people):
        if length and VOICE in person.descriptors:
            voices.worths[row] = person.weights[VOICE]
            voices.sums[row] = person.descriptors[VOICE].astype(float) * person.weights[VOICE]
    return voices


def voice_pieces(programme: Programme) -> list[Observation]:
    return sorted((each for each in programme.observations if each.kind == VOICE), key=lambda o: o.start_s)


def wordless_lines(pieces: Sequence[Observation]) -> list[Line]:
    """They stand in for the lines of a programme that has no text."""
    return [Line(cue=n, start_s=each.start_s, end_s=each.end_s, text="") for n, each in enumerate(pieces)]


def voices_of(lines: Sequence[Line], pieces: Sequence[Observation]) -> Voices:
    """What is heard during each line."""
    if not pieces:
        return Voices(np.zeros((len(lines), 0)), np.zeros(len(lines)))
    starts_s, ends_s = np.array([(each.start_s, each.end_s) for each in pieces]).T
    values, lengths_s = np.array([each.values for each in pieces], float), ends_s - starts_s
    worths = lengths_s**_GROWTH
    # Long pieces that follow without a pause mostly have one speaker, and so show how noisy a piece is.
    runs_on = (starts_s[1:] - ends_s[:-1] < 0.3) & (np.minimum(lengths_s[1:], lengths_s[:-1]) > 1)
    cosines = np.einsum("nd,nd->n", values[1:][runs_on], values[:-1][runs_on])
    cosine = _ELSEWHERE * max(float(np.median([*cosines, *[_USUAL_COSINE] * 5])), 0.1)
    worths *= cosine / (1 - cosine) / 1.5**_GROWTH
    each_piece = Voices(values * np.sqrt(worths * (worths + 1))[:, None], worths)

    return each_piece.pooled(pieces_within(lines, pieces).power(2))  # The rest may be someone else's.


def pieces_within(lines: Sequence[Line], pieces: Sequence[Observation]) -> csr_array:
    """(lines, pieces) the share of each piece that lies in each spoken line."""
    starts_s, ends_s = np.array([(each.start_s, each.end_s) for each in pieces]).reshape(-1, 2).T
    shares, columns, rows = [], [], [0]
    for line in lines:
        low_s, high_s = line.spoken_s
        near = np.arange(ends_s.searchsorted(low_s), starts_s.searchsorted(high_s) if line.spoken else 0)
        inside_s = np.minimum(ends_s[near], high_s) - np.maximum(starts_s[near], low_s)
        shares += (inside_s.clip(0) / (ends_s - starts_s)[near]).tolist()
        columns += near.tolist()
        rows.append(len(columns))
    return csr_array((np.array(shares, float), np.array(columns, int), rows), (len(lines), len(pieces)))


def trimmed(lines: Sequence[Line], pieces: Sequence[Observation]) -> list[Line]:
    """Each line without the silence or laughter that its cue has before and after the words."""
    within, found = pieces_within(lines, pieces), []
    for row, line in enumerate(lines):
        own = slice(within.indptr[row], within.indptr[row + 1])
        if len(heard := within.indices[own][within.data[own] > 0.3]):
            low_s, high_s = line.spoken_s
            start_s, end_s = (
                max(low_s, pieces[heard[0]].start_s - 0.2),
                min(high_s, pieces[heard[-1]].end_s + 0.1),
            )
            line = replace(line, start_s=start_s, end_s=end_s, share=(0.0, 1.0))
        found.append(line)
    return found


def group_voices(voices: Voices) -> Array:
    """Each one's group. The likeliest two merge until none are likelier one speaker than two."""
    count = len(voices.worths)
    if count <= _BLOCK:
        return _agglomerate(voices)
    groups = np.zeros(count, int)
    for first in range(0, count, _BLOCK):
        block = slice(first, first + _BLOCK)
        groups[block] = _agglomerate(voices.take(block)) + (groups.max() + 1 if first else 0)
    # Between blocks, the groups that were heard longest merge, and the rest may join one of those.
    pooled = voices.grouped(groups)
    longest = np.argsort(-pooled.worths, kind="stable")[:_BLOCK]
    merged = _agglomerate(pooled.take(longest))
    odds = pooled.against(pooled.take(longest).grouped(merged))
    numbers = np.where(odds.max(axis=1) > _MERGE, odds.argmax(axis=1), _BLOCK + np.arange(len(odds)))
    numbers[longest] = merged
    return np.unique(numbers[groups], return_inverse=True)[1]


def _agglomerate(voices: Voices) -> Array:
    products, worths = voices.sums @ voices.sums.T, voices.worths.copy()
    squares, groups = products.diagonal(), np.arange(len(worths))  # The view follows the merges.
    table = voices.against(voices)
    np.fill_diagonal(table, 0)
    while table.size and table.flat[best := int(table.argmax())] > _MERGE:
        kept, gone = sorted(divmod(best, len(table)))
        products[kept] += products[gone]
        products[:, kept] += products[:, gone]
        worths[kept], worths[gone] = worths[kept] + worths[gone], 0
        groups[groups == gone] = kept
        table[kept] = table[:, kept] = same_voice(
            products[kept], squares[kept] * squares, worths[kept], worths
        )
        table[kept, kept] = table[gone] = table[:, gone] = 0
    return np.unique(groups, return_inverse=True)[1]
