"""The voice embedder: finds the speech in each run's sound, and describes the voice of each piece of it."""

from collections.abc import Iterator

import kaldi_native_fbank as kaldi
import numpy as np

from ..protocol.evidence import VOICE
from ..protocol.messages import Findings, Settings
from ..protocol.records import Array
from ..protocol.records.analysis import SAMPLE_RATE_HZ, Observation
from ..vision.inference import open_session
from ..vision.speech import SpeechFinder
from .stage import RunStage


class VoiceEmbedder(RunStage[SpeechFinder]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        assert settings.voice_path
        self._session = open_session(settings.voice_path)
        self._options = options = kaldi.FbankOptions()
        options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
        self._scale = 1 / 32768
        if self._session.get_modelmeta().custom_metadata_map["kind"] == "wespeaker":
            options.frame_opts.window_type, self._scale = "hamming", 1

    def new_state(self) -> SpeechFinder:
        return SpeechFinder()

    def observe(self, findings: Findings, state: SpeechFinder) -> Iterator[Observation]:
        sound = findings.info.sound
        assert sound.samples is not None
        for start_s, end_s, samples in state.feed(sound.first, sound.samples, findings.info.ends_span):
            values = self.embed(samples)
            if np.isfinite(values).all():
                yield Observation(kind=VOICE, start_s=start_s, end_s=end_s, values=values)

    def embed(self, samples: Array) -> Array:
        banks = kaldi.OnlineFbank(self._options)
        banks.accept_waveform(SAMPLE_RATE_HZ, (samples * self._scale).tolist())
        banks.input_finished()
        frames = np.array([banks.get_frame(index) for index in range(banks.num_frames_ready)], np.float32)
        feed = {self._session.get_inputs()[0].name: (frames - frames.mean(axis=0))[None]}
        values = np.ravel(np.asarray(self._session.run(None, feed)[0]))
        return (values / max(float(np.linalg.norm(values)), 1e-9)).astype(np.float16)
