"""Decides which speech each part of a cue comes from, given the words that matched."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import structs
from rapidfuzz import fuzz

from .labels import is_opener
from .matching import Match, Passages, WordIndex
from .records import Part, Script
from .words import SENTENCE_END, UNSPACED, words

TIGHT_SLACK = 25  # Up to here, the runs on either side pin a part to a few speeches.
MAX_INFERRED_PARTS = 4
_TOKEN = re.compile(rf"[{UNSPACED}][^\w\s]*\s*|[^\s{UNSPACED}]+\s*")


class ScriptPlace(NamedTuple):
    speech: int
    confidence: float


class Attributor:
    def __init__(self, script: Script) -> None:
        self._speeches = script.speeches
        self._index = WordIndex([words(speech.text) for speech in script.speeches])

    def attribute(self, parts: list[Part]) -> tuple[list[Part], list[ScriptPlace | None]]:
        """The parts, split further where the script shows a change of speaker, and where each comes from."""
        said = [words(part.text) if part.kind != "sound" else [] for part in parts]
        matches = self._index.match(Passages(said))
        pieces: list[Part] = []
        sources: list[ScriptPlace | None] = []
        at = 0
        for part, part_words in zip(parts, said, strict=True):
            for piece, piece_matches in self._split(part, matches[at : at + len(part_words)]):
                pieces.append(piece)
                sources.append(self._source(piece, piece_matches))
            at += len(part_words)
        self._match_spelling(pieces, sources)
        self._infer(pieces, sources)
        return pieces, sources

    def _speakers(self, match: Match) -> tuple[str, ...]:
        return self._speeches[self._index.owner[match.place]].speakers

    def _split(self, part: Part, matches: list[Match | None]) -> list[tuple[Part, list[Match | None]]]:
        """Many subtitles put two speakers in one cue with no dash."""
        matched = [(at, match) for at, match in enumerate(matches) if match]
        turns = [list(group) for _, group in groupby(matched, lambda pair: self._speakers(pair[1]))]
        if len(turns) < 2:
            return [(part, matches)]
        # For each count of words, the place in the text after them, and whether a sentence or row ends there.
        breaks: dict[int, tuple[int, bool]] = {}
        count = 0
        for token in _TOKEN.finditer(part.text):
            count += len(words(token[0]))
            breaks[count] = (token.end(), bool(SENTENCE_END.search(token[0])) or token[0].endswith("--\n"))
        cuts = [(0, 0)]
        unpunctuated = not re.search(r"[.!?。！？]", part.text)
        for before, after in pairwise(turns):
            options = [n for n in range(before[-1][0] + 1, after[0][0] + 1) if n in breaks]
            stops = [n for n in options if breaks[n][1]]
            least = min(len(before), len(after))
            tight = max(before[-1][1].slack, after[0][1].slack) <= TIGHT_SLACK
            if stops and (tight or least >= 2):
                cuts.append((stops[-1], breaks[stops[-1]][0]))
            elif options and (least >= 3 or (unpunctuated and tight)):
                cuts.append((options[-1], breaks[options[-1]][0]))
        cuts.append((len(matches), len(part.text)))
        pieces = []
        for (first, start), (last, end) in pairwise(cuts):
            piece = structs.replace(part, text=part.text[start:end].strip())
            if first:
                piece.tag, piece.change = None, True
            pieces.append((piece, matches[first:last]))
        return pieces

    def _source(self, part: Part, matches: list[Match | None]) -> ScriptPlace | None:
        by_speech: dict[int, list[Match]] = defaultdict(list)
        for match in filter(None, matches):
            by_speech[self._index.owner[match.place]].append(match)
        if not by_speech:
            return None
        speech = max(by_speech, key=lambda speech: len(by_speech[speech]))
        speakers = self._speeches[speech].speakers
        own = [match for match in filter(None, matches) if self._speakers(match) == speakers]
        share = len(own) / len(matches)
        rivals = sum(map(len, by_speech.values())) - len(own)
        slack = min(match.slack for match in own)
        joined = sum(after.place == before.place + 1 for before, after in pairwise(own))
        if self._speeches[speech].doubtful or part.kind != "speech":
            good = share >= 0.6 and (joined >= 2 or slack <= TIGHT_SLACK // 2)
        elif slack == 0:
            good = share >= 0.25 or joined >= 3
        elif slack <= TIGHT_SLACK:
            good = share >= 0.3
        else:
            good = share >= 0.6 and (joined > 0 or slack <= 3 * TIGHT_SLACK)
        if not good or rivals >= len(own):
            return None
        doubt = 0.01 + 0.1 * (1 - share) + 0.3 * rivals / len(own) + 0.004 * min(slack, 60)
        return ScriptPlace(speech, max(0.5, 1 - doubt))

    def _match_spelling(self, parts: list[Part], sources: list[ScriptPlace | None]) -> None:
        """Finds misspelt and run-together words, letter by letter, in the few speeches that a gap allows."""
        for gap, early, late in _gaps(parts, sources):
            for k in gap:
                said = "".join(words(parts[k].text))
                scores = {}
                for speech in range(early, late + 1) if len(said) >= 6 else ():
                    written = "".join(words(self._speeches[speech].text[:2000]))
                    compare = fuzz.partial_ratio if len(written) > len(said) else fuzz.ratio
                    if not self._speeches[speech].doubtful and (score := compare(said, written)) >= 80:
                        scores[speech] = score
                if len({self._speeches[speech].speakers for speech in scores}) == 1:
                    early = max(scores, key=scores.__getitem__)
                    sources[k] = ScriptPlace(early, 0.9)

    def _infer(self, parts: list[Part], sources: list[ScriptPlace | None]) -> None:
        """Names reworded parts whose neighbours leave only one speaker for them."""
        for gap, early, late in _gaps(parts, sources):
            skipped = [k for k in range(early + 1, late) if not self._speeches[k].doubtful]
            voices = {self._speeches[k].speakers for k in skipped}
            # An "Okay." that the script lacks is an aside by anyone, not a rewording of the skipped speech.
            if skipped and any(
                is_opener(re.split("[,.!?]", parts[k].text)[0]) and len(parts[k].text) < 12 for k in gap
            ):
                continue
            marked = any(parts[k].change for k in gap[1:])
            if len(voices) == 1 and not marked and self._fits(parts, gap, skipped):
                inferred = [skipped[0]] * len(gap)
            elif len(skipped) == len(gap) > 1:
                inferred = skipped
            elif not skipped and self._speeches[early].speakers == self._speeches[late].speakers:
                # A dash here means that someone else put in a word which the script lacks.
                interrupted = any(self._follows_other(parts, k) for k in (*gap, gap[-1] + 1))
                inferred = [] if interrupted or (early != late and len(gap) > 2) else [early] * len(gap)
            elif not skipped and len(gap) == 1:
                after, before = self._follows_other(parts, gap[0]), self._follows_other(parts, gap[0] + 1)
                inferred = [] if after == before else [late if after else early]
            else:
                continue
            for k, speech in zip(gap, inferred, strict=False):
                sources[k] = ScriptPlace(speech, 0.8)
        # A sentence that runs over two cues has one speaker.
        steps = [(k, k + 1) for k in range(len(parts) - 1) if runs_on(parts[k], parts[k + 1])]
        for near, far in [*steps, *((far, near) for near, far in reversed(steps))]:
            source = sources[near]
            if source and source.confidence > 0.8 and sources[far] is None:
                sources[far] = ScriptPlace(source.speech, 0.8)

    def _fits(self, parts: list[Part], gap: list[int], skipped: list[int]) -> bool:
        """Whether the skipped speeches are about as long as these parts."""
        written = sum(len(self._speeches[k].text) for k in skipped)
        said = sum(len(parts[k].text) for k in gap)
        return written / 3 <= said <= 15 + 1.5 * written

    @staticmethod
    def _follows_other(parts: list[Part], k: int) -> bool:
        return parts[k].change and parts[k - 1].cue == parts[k].cue


def _gaps(parts: list[Part], sources: list[ScriptPlace | None]) -> Iterator[tuple[list[int], int, int]]:
    """Each short stretch of unmatched speech, with the speeches of the parts before and after it."""
    known = [(k, source.speech) for k, source in enumerate(sources) if source]
    for (left, early), (right, late) in pairwise(known):
        gap = [k for k in range(left + 1, right) if parts[k].kind == "speech"]
        if 0 < len(gap) <= MAX_INFERRED_PARTS and 0 <= late - early <= 2 * MAX_INFERRED_PARTS:
            yield gap, early, late


def runs_on(part: Part, following: Part) -> bool:
    """Whether one sentence goes on from a cue's last part into the next cue."""
    if not part.kind == following.kind == "speech" or part.cue == following.cue:
        return False
    if following.text.startswith(("...", "…")):
        return part.text.endswith(("...", "…", ","))
    # Lyrics and rough captions leave out full stops, so a capital letter may be all that starts a sentence.
    mid_sentence = not following.text[0].isupper() or following.text.isupper()
    return not following.change and ((part.text[-1].isalnum() and mid_sentence) or part.text[-1] in ",;:")
