"""The kinds of evidence. To add one, write a stage and a term, and register them in `EVIDENCE`.

The stage, a subclass of `actors.stage.RunStage`, looks at each run and yields observations. The term, a
subclass of `naming.terms.Term`, turns those into evidence for names. Files, clusters and live streams all
build their chains and their namers from this list. It holds import paths, so that each process loads
only the part that it runs.
"""

from typing import Literal

from msgspec import Struct

# A series for each track. Its columns are the mouth's motion since the time before (about 1 for a mouth
# that moves only with its head, and NaN where it was not seen), and the log-odds that the face speaks.
MOUTH = "mouth"
MOTION, SPEAKING = range(2)
# Up to two seconds of unbroken speech. Its values are the voice's embedding, of length 1.
VOICE = "voice"
# A sentence that was recognised, as its text.
RECOGNISED = "recognised"


class EvidenceKind(Struct, frozen=True, kw_only=True):
    term: str | None = None  # "module:Class". A stage that only makes lines has none.
    stage: str | None = None  # Likewise. A term that reads only the lines and the tracks has none.
    # What the stage needs beyond the tracklets: `Findings.pictures`, `Sound.samples`, `Tracklet.crops` or
    # `Findings.bands`. Whole frames travel one hop, so a stage that needs them runs in the shard's actor.
    needs: Literal["frames", "sound", "crops", "text"] | None = None
    option: str | None = None  # The field of the options that must be true, if it can be switched off.


EVIDENCE = [
    EvidenceKind(term="onscreen.naming.terms.presence:PresenceTerm"),
    EvidenceKind(
        term="onscreen.naming.terms.lips:LipsTerm", stage="onscreen.actors.speaker_detector:SpeakerDetector"
    ),
    EvidenceKind(
        term="onscreen.naming.terms.lower_thirds:LowerThirdsTerm",
        stage="onscreen.actors.lower_third_reader:LowerThirdReader",
        needs="text",
        option="lower_thirds",
    ),
    EvidenceKind(
        term="onscreen.naming.terms.voice:VoiceTerm",
        stage="onscreen.actors.voice_embedder:VoiceEmbedder",
        needs="sound",
        option="voices",
    ),
    EvidenceKind(term="onscreen.naming.terms.spoken_names:SpokenNamesTerm"),
    EvidenceKind(stage="onscreen.actors.transcriber:Transcriber", needs="sound", option="transcribe"),
]
