"""Speech-like sound: a buzz at the speaker's pitch, shaped into one vowel for each syllable of the line."""

import re
from dataclasses import dataclass

import numpy as np

from .screenplay import Scene

SAMPLE_RATE_HZ = 16_000

# The three lowest resonances of each vowel in Hz, and how loud it is.
_VOWELS = {
    "a": ((750, 1200, 2500), 1.0),
    "e": ((520, 1800, 2500), 0.8),
    "i": ((320, 2200, 2950), 0.6),
    "o": ((520, 900, 2450), 0.9),
    "u": ((340, 850, 2300), 0.6),
}
_ROOM_NOISE = 0.001


@dataclass(frozen=True, eq=False)
class Soundtrack:
    samples: np.ndarray
    loudness: dict[str, np.ndarray]
    """For each speaker and sample, from 0 to 1."""

    def mouth(self, name: str, time_s: float) -> float:
        """How far a character's mouth is open."""
        return float(self.loudness[name][int(time_s * SAMPLE_RATE_HZ)]) if name in self.loudness else 0.0


def speak(scene: Scene) -> Soundtrack:
    random = np.random.default_rng(scene.seed)
    length = int(np.ceil(scene.duration_s * SAMPLE_RATE_HZ)) + 1
    samples = _ROOM_NOISE * random.standard_normal(length, np.float32)
    pitches_hz = {character.name: character.pitch_hz for character in scene.cast}
    loudness = {line.speaker: np.zeros(length, np.float32) for line in scene.lines}
    for line in scene.lines:
        vowels = _vowels(line.text, line.end_s - line.start_s, random)
        # Uneven syllables keep one line's rhythm from matching another's.
        shares = np.cumsum([0, *random.uniform(0.6, 1.5, len(vowels))])
        edges = (np.interp(shares, shares[[0, -1]], [line.start_s, line.end_s]) * SAMPLE_RATE_HZ).astype(int)
        for index, (vowel, start, end) in enumerate(zip(vowels, edges, edges[1:], strict=False)):
            resonances_hz, level = _VOWELS[vowel]
            envelope = level * random.uniform(0.8, 1) * np.hanning(end - start) ** 0.7
            melody = 1.06 - 0.12 * index / len(vowels) + random.uniform(-0.04, 0.04)
            buzz = _buzz(end - start, pitches_hz[line.speaker] * melody, resonances_hz)
            samples[start:end] += 0.15 * envelope * buzz
            loudness[line.speaker][start:end] = envelope
    return Soundtrack(samples.clip(-1, 1), loudness)


def _vowels(text: str, duration_s: float, random: np.random.Generator) -> list[str]:
    """The text's own vowels, cut or filled out to the three to five syllables a second of real speech."""
    vowels = re.findall(r"([aeiou])[aeiou]*", text.lower())[: max(int(5 * duration_s), 1)]
    missing = max(int(np.ceil(3 * duration_s)) - len(vowels), 0)
    return vowels + random.choice(list(_VOWELS), missing).tolist()


def _buzz(length: int, pitch_hz: float, resonances_hz: tuple[int, ...]) -> np.ndarray:
    """A vowel of unit power."""
    harmonics_hz = np.arange(pitch_hz, 3800, pitch_hz, dtype=np.float32)
    gains = (1 / (1 + ((harmonics_hz[:, None] - resonances_hz) / 110) ** 2)) @ (1, 0.5, 0.25)
    gains += 0.6 * (pitch_hz / harmonics_hz) ** 2
    phases = np.outer(np.arange(length, dtype=np.float32), 2 * np.pi * harmonics_hz / SAMPLE_RATE_HZ)
    return np.sin(phases) @ gains / np.sqrt(gains @ gains / 2)
