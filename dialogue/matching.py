"""Matches subtitle words to script words.

Everingham et al. (2006, section 2.1) warp the two texts onto each other in one pass. That loses moved scenes,
and scatters a short clip over a long script. So, as genome aligners do, we find shared runs of words, chain
them with jumps allowed at a price, and warp only the short gaps between them.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

SEED_WORDS = 3
MAX_SEED_PLACES = 4  # A commoner phrase is looked for only near the last long run.
LONG_RUN_WORDS = 6
LOOK_BACK_RUNS = 40
MIN_DENSITY = 0.2  # The share of a stretch that lies in runs. Unrelated dialogue stays well below.
REACH_WORDS = 100  # How far from a run we still look for single words.
JUMP_COST = 6.0  # In typical words. A stock phrase scores less, so it cannot pull the path away.
MAX_GAP_PAIRS = 400  # Equal words in a gap, beyond which plain LCS stands in for the finer search.


class Passages:
    """A list of passages (speeches, or parts of cues) as one list of words."""

    def __init__(self, passages: Sequence[Sequence[str]]) -> None:
        self.words = [word for passage in passages for word in passage]
        self.owner = [number for number, passage in enumerate(passages) for _ in passage]

    def starts(self, at: int) -> bool:
        return at == 0 or self.owner[at - 1] != self.owner[at]

    def ends(self, at: int) -> bool:
        return at + 1 == len(self.owner) or self.owner[at + 1] != self.owner[at]


class WordRun(NamedTuple):
    """Words that are the same in both texts."""

    heard: int  # Its first word in the subtitles,
    written: int  # and in the script.
    length: int


class Match(NamedTuple):
    place: int
    slack: int  # About how many words lie between the runs around it. With more, chance matches are likelier.


class WordIndex(Passages):
    """A script, indexed once. A match then costs time in proportion to the subtitles alone."""

    def __init__(self, passages: Sequence[Sequence[str]]) -> None:
        super().__init__(passages)
        self._places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at, seed in enumerate(_seeds(self.words)):
            self._places[seed].append(at)
        # Rare words are better evidence. The scale makes the average word count for one.
        counts, total = Counter(self.words), len(self.words)
        surprise = {word: math.log(1 + total / count) for word, count in counts.items()}
        mean = sum(surprise[word] * count for word, count in counts.items()) / max(total, 1)
        self.weight = {word: value / mean for word, value in surprise.items()}

    def chains(self, heard: Passages) -> list[list[WordRun]]:
        """The best path through the script, as stretches that are each in order."""
        runs = self._runs(heard.words)
        scores: list[float] = []
        links: list[tuple[int, bool]] = []  # The run before, and whether we jumped from it.
        by_end = sorted(range(len(runs)), key=lambda k: runs[k].heard + runs[k].length)
        finished, best, best_score = 0, -1, 0.0
        for k, run in enumerate(runs):
            # Neighbouring runs may share a word or two, as when a phrase is repeated.
            while runs[early := by_end[finished]].heard + runs[early].length < run.heard + SEED_WORDS:
                if scores[early] > best_score:
                    best, best_score = early, scores[early]
                finished += 1
            shared = max(0, runs[best].heard + runs[best].length - run.heard) if best >= 0 else 0
            score, link = best_score - shared - JUMP_COST, (best, True)
            for before in range(k - 1, max(-1, k - LOOK_BACK_RUNS), -1):
                if scores[before] <= score:
                    continue
                other = runs[before]
                gap_heard = run.heard - other.heard - other.length
                gap_written = run.written - other.written - other.length
                shared = max(0, -gap_heard, -gap_written)
                if shared < min(run.length, other.length):
                    cost = shared + 0.25 * math.sqrt(abs(gap_heard - gap_written)) + 0.04 * max(gap_heard, 0)
                    if scores[before] - cost > score:
                        score, link = scores[before] - cost, (before, False)
            gain = sum(self.weight[word] for word in heard.words[run.heard : run.heard + run.length])
            scores.append(score + gain - 1)
            links.append(link)
        if not runs:
            return []
        chains: list[list[WordRun]] = [[]]
        k = max(range(len(runs)), key=scores.__getitem__)
        while k >= 0:
            chains[-1].append(runs[k])
            k, jumped = links[k]
            if jumped and k >= 0:
                chains.append([])
        return [chain[::-1] for chain in reversed(chains) if self._convincing(chain[::-1], heard)]

    def _convincing(self, chain: list[WordRun], heard: Passages) -> bool:
        covered = {at for run in chain for at in range(run.heard, run.heard + run.length)}
        evidence = sum(self.weight[heard.words[at]] for at in covered)
        if evidence < JUMP_COST + 1:
            return len(covered) >= 0.6 * len(heard.words)  # A short window has no more to offer.
        return len(covered) >= MIN_DENSITY * (max(covered) - min(covered))

    def _runs(self, heard: list[str]) -> list[WordRun]:
        found: list[WordRun] = []
        covered: dict[int, int] = {}  # For each diagonal, where its last run ended.
        diagonal = 0
        for at, seed in enumerate(_seeds(heard)):
            places = self._places.get(seed, ())
            first = max(0, bisect_left(places, at + diagonal) - MAX_SEED_PLACES // 2)
            first = min(first, max(0, len(places) - MAX_SEED_PLACES))
            long_runs = []
            for place in places[first : first + MAX_SEED_PLACES]:
                if covered.get(place - at, 0) > at:
                    continue
                length, most = SEED_WORDS, min(len(heard) - at, len(self.words) - place)
                while length < most and heard[at + length] == self.words[place + length]:
                    length += 1
                covered[place - at] = at + length
                found.append(WordRun(at, place, length))
                if length >= LONG_RUN_WORDS:
                    long_runs.append((-length, abs(place - at - diagonal), place - at))
            if long_runs:
                diagonal = min(long_runs)[2]
        return found

    def match(self, heard: Passages) -> list[Match | None]:
        """For each word of the subtitles, its place in the script. All None if the texts are unrelated."""
        matches: list[Match | None] = [None] * len(heard.words)
        runs = [run for chain in self.chains(heard) for run in chain]
        anchors = [(-1, -1)]
        for run in runs:
            # A run may spill by chance into the next cue or speech, so its ends are decided with the gap.
            for step in range(1, run.length - 1):
                if run.heard + step > anchors[-1][0]:
                    matches[run.heard + step] = Match(run.written + step, 0)
                    anchors.append((run.heard + step, run.written + step))
        anchors.append((len(matches), len(self.words)))
        for left, right in pairwise(anchors):
            if right[0] - left[0] > 1:
                for gap, candidates, slack in self._gaps(left, right, len(matches)):
                    for at, place in self._fill(heard, gap, left, right, candidates):
                        matches[at] = Match(place, slack)
        if runs:
            # Either text may cover far more than the other, but one of them must be largely shared.
            shared = sum(run.length for run in runs)
            related = shared >= min(0.12 * len(heard.words), 0.3 * len(self.words))
        else:
            related = sum(match is not None for match in matches) >= 0.6 * min(len(matches), len(self.words))
        return matches if related else [None] * len(matches)

    def _gaps(
        self, left: tuple[int, int], right: tuple[int, int], heard_words: int
    ) -> list[tuple[range, list[int], int]]:
        """The subtitle words between two anchors, where in the script they may be, and `Match.slack`."""
        gap = range(left[0] + 1, right[0])
        reach = 40 + 3 * min(len(gap), REACH_WORDS)
        has_left, has_right = left[0] >= 0, right[0] < heard_words
        between = range(left[1] + 1, right[1])
        after = range(between.start, min(between.start + reach, len(self.words)) if has_left else 0)
        before = range(max(0, between.stop - reach), between.stop if has_right else 0)
        if len(gap) > 2 * REACH_WORDS:
            return [(gap[:REACH_WORDS], list(after), reach), (gap[-REACH_WORDS:], list(before), reach)]
        if -SEED_WORDS < right[1] - left[1] <= (2 * reach if has_left == has_right else reach):
            return [(gap, list(between), max(len(gap), len(between) // 3))]
        candidates = sorted({*after, *before}) if between else [*after, *before]
        return [(gap, candidates, len(gap) + (20 if has_left and has_right else 0))]

    def _fill(
        self,
        heard: Passages,
        gap: range,
        left: tuple[int, int],
        right: tuple[int, int],
        candidates: list[int],
    ) -> list[tuple[int, int]]:
        """The best in-order pairs of equal words between anchors. Cues tend to break where speeches do."""
        ranks: dict[str, list[int]] = defaultdict(list)
        for rank, place in enumerate(candidates):
            ranks[self.words[place]].append(rank)
        if sum(len(ranks[heard.words[at]]) for at in gap) > MAX_GAP_PAIRS:
            common = LCSseq.editops(heard.words[gap.start : gap.stop], [self.words[p] for p in candidates])
            blocks = common.as_matching_blocks()
            return [(gap[b.a + step], candidates[b.b + step]) for b in blocks for step in range(b.size)]
        pairs = [(*left, -1)]
        pairs += [(at, candidates[rank], rank) for at in gap for rank in ranks[heard.words[at]]]
        pairs.append((*right, len(candidates)))
        scores, links = [0.0], [0]
        for at, place, rank in pairs[1:]:
            best, link = -math.inf, 0
            for k, (early, early_place, early_rank) in enumerate(pairs):
                if early >= at:
                    break
                if early_rank >= rank:
                    continue
                score = scores[k]
                if early >= 0 and at < len(heard.words):
                    same_speech = self.owner[early_place] == self.owner[place]
                    if heard.owner[early] == heard.owner[at]:
                        score += 0.5 * (place - early_place == at - early == 1) if same_speech else -1.2
                score -= 0.03 * math.sqrt(rank - early_rank) if early >= 0 and at < len(heard.words) else 0
                if score > best:
                    best, link = score, k
            if at < right[0]:
                best += 0.4 + 0.6 * self.weight[heard.words[at]]
                best += 0.3 * (heard.starts(at) and self.starts(place))
                best += 0.3 * (heard.ends(at) and self.ends(place))
            scores.append(best)
            links.append(link)
        chosen, k = [], links[-1]
        while k:
            chosen.append(pairs[k][:2])
            k = links[k]
        return chosen


def _seeds(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(SEED_WORDS)), strict=False))
