"""The transcriber: recognises the words of a span's speech, half a minute at a time."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.transcribe import Word

from ..dialogue.words import SENTENCE_END
from ..protocol.evidence import RECOGNISED
from ..protocol.messages import Findings, Settings
from ..protocol.records import Array
from ..protocol.records.analysis import SAMPLE_RATE_HZ, SOUND_RATE_HZ, Observation
from ..vision.speech import STEP, speech_log_odds
from .stage import RunStage

_MOST_S = 40  # Of sound that waits. Cut at a pause, its speech about fills one window of the model.
_SURE_LANGUAGE = 0.9  # It then holds for the rest of the span.
_PAUSE_S = 0.7  # That ends a line.
_LONGEST_S = 6.0  # Of a line.
_EARLY_S = 0.1  # Whisper's word times lead the sound.
_TITLE = re.compile(r"\s*(?:Mrs?|Ms|Dr|Prof|St)\.")


@dataclass
class _Waiting:
    language: str | None
    first: int = 0  # In steps.
    sounds: list[Array] = field(default_factory=list)
    under_way: tuple[int, Future[list[Word]]] | None = None  # With its first step.

    def lines(self) -> Iterator[Observation]:
        if self.under_way:
            (first, words), self.under_way = self.under_way, None
            yield from _lines(words.result(), first / SOUND_RATE_HZ)


class Transcriber(RunStage[_Waiting]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        assert settings.recogniser_path
        with zipfile.ZipFile(settings.recogniser_path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        self._model = WhisperModel("whisper", "cpu", compute_type="int8", cpu_threads=1, files=files)
        # The model runs outside the interpreter's lock, so inline the other stages go on meanwhile.
        self._worker = ThreadPoolExecutor(1)

    def new_state(self) -> _Waiting:
        return _Waiting(self.settings.spoken_language)

    def observe(self, findings: Findings, state: _Waiting) -> Iterator[Observation]:
        sound, last = findings.info.sound, findings.info.ends_span
        assert sound.samples is not None
        if state.language and state.language not in self._model.supported_languages:
            note = f"The speech recogniser does not know the language {state.language}."
            findings.info.notes = [*findings.info.notes, *[note] * last]
            return
        if not state.sounds:
            state.first = sound.first
        state.sounds.append(sound.samples)
        if last or sum(map(len, state.sounds)) >= _MOST_S * SAMPLE_RATE_HZ:
            samples = np.concatenate(state.sounds)
            stop = len(samples) // STEP if last else _last_pause(samples)
            # One piece at a time is under way, so that the sound does not pile up.
            yield from state.lines()
            state.under_way = state.first, self._worker.submit(self._words, samples[: stop * STEP], state)
            state.first, state.sounds = state.first + stop, [samples[stop * STEP :]]
        if last:
            yield from state.lines()

    def _words(self, samples: Array, state: _Waiting) -> list[Word]:
        if not samples.any():
            return []
        # Greedy and with no second try at a temperature, so that the result is the same every time.
        segments, heard = self._model.transcribe(
            samples.astype(np.float32) / 32768,
            language=state.language,
            beam_size=1,
            temperature=0,
            condition_on_previous_text=False,
            word_timestamps=True,
            vad_filter=True,
            vad_parameters={"min_silence_duration_ms": 500, "speech_pad_ms": 200},
        )
        if heard.language_probability > _SURE_LANGUAGE:
            state.language = heard.language
        # Text that compresses this well is the model going round in a loop.
        return [word for each in segments if each.compression_ratio < 2.4 for word in each.words or ()]


def _last_pause(samples: Array) -> int:
    """The step of the last ten seconds that is least like speech."""
    log_odds, _ = speech_log_odds(samples[-10 * SAMPLE_RATE_HZ :])
    return len(samples) // STEP - len(log_odds) + int(log_odds.argmin())


def _lines(words: Sequence[Word], zero_s: float) -> Iterator[Observation]:
    # Silences were cut out for the model, and a sentence's first word often lands on the wrong side of one.
    for word, following in pairwise(words):
        if (
            following.start - word.end > _PAUSE_S
            and re.fullmatch(r" [A-Z][\w']*", word.word)
            and following.word.islower()
        ):
            word.start, word.end = following.start - 0.2, following.start
    ends = [
        at
        for at, (word, following) in enumerate(pairwise(words), 1)
        if (
            SENTENCE_END.search(word.word)
            and not _TITLE.fullmatch(word.word)
            and following.word[:1] not in ".0123456789"
        )
        or following.start - word.end > _PAUSE_S
    ]
    for first, stop in pairwise([0, *ends, len(words)] if words else []):
        for line in _short(words[first:stop]):
            start_s, end_s = (round(float(zero_s + _EARLY_S + t), 3) for t in (line[0].start, line[-1].end))
            text = "".join(each.word for each in line).strip()
            yield Observation(kind=RECOGNISED, start_s=start_s, end_s=max(end_s, start_s + 0.2), text=text)


def _short(words: Sequence[Word]) -> list[Sequence[Word]]:
    """A long sentence is broken at a pause or a comma, and if possible near its middle."""
    if len(words) < 2 or words[-1].end - words[0].start <= _LONGEST_S:
        return [words]

    def merit(at: int) -> float:
        pause_s = words[at].start - words[at - 1].end + 0.3 * words[at - 1].word.endswith(",")
        return pause_s + words[at].word.startswith(" ") - abs(at / len(words) - 0.5)

    at = max(range(1, len(words)), key=merit)
    return [*_short(words[:at]), *_short(words[at:])]
