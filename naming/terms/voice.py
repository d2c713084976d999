"""The voice term: two faces that speak with one voice are one person, whatever they wear or how they turn.

The speech is grouped by voice, and the lips say how likely each sub-cluster is to own each voice. Two that
own the same one gain the more, the less of the programme that voice has. So a single voice that speaks for
everyone says nothing.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import softmax

from ...protocol.records import Array
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Prototype
from ..association import associate
from ..voices import group_voices, known_voices, voice_pieces, voices_of, wordless_lines
from . import Term

_MOST = 3.0  # Lips can mislead in every line of a shot alike.
_MOST_KNOWN = 1.0


class VoiceTerm(Term):
    key = "voice"

    def for_pairs(self, known: Sequence[Prototype]) -> Array | None:
        scope, pieces = self.scope, voice_pieces(self.scope.programme)
        if not pieces:
            return None
        lines, seen = scope.programme.dialogue.lines, scope.associations
        if not any(line.spoken for line in lines):
            lines = wordless_lines(pieces)
            seen = associate(replace(scope.programme, dialogue=Dialogue(lines=lines)), scope.parameters)
        near, line_of = np.unique(seen.line, return_inverse=True)
        if not len(near):
            return None
        voices = voices_of([lines[row] for row in near], pieces)
        groups = group_voices(voices)
        shares, mishap = np.bincount(groups) / len(groups), scope.parameters.mishap
        chance = shares[groups[line_of]]
        ratios = np.log((seen.speaks / chance + mishap) / (1 - seen.speaks + mishap))
        heard = (voices.worths / (voices.worths + 0.5))[line_of]
        evidence = np.zeros((scope.count, len(shares)))
        np.add.at(evidence, (scope.subcluster_of[seen.track], groups[line_of]), ratios * seen.weight * heard)
        theirs = known_voices(known, voices.sums.shape[1]).against(voices.grouped(groups))
        # The last column is a voice that is not heard here.
        priors = np.append(0.8 * shares, 0.2)
        beliefs = softmax(
            np.pad(np.vstack([evidence, theirs.clip(-_MOST)]), ((0, 0), (0, 1))) + np.log(priors), axis=1
        )
        pairs = np.log((beliefs / priors) @ beliefs.T + 1e-9).clip(-_MOST, _MOST)
        # In a dubbed programme a known face has another voice, and a known voice may have another face.
        for with_known in (pairs[scope.count :], pairs[:, scope.count :]):
            with_known.clip(0, _MOST_KNOWN, out=with_known)
        return pairs
