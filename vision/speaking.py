"""Which face speaks: mouth motion, checked against the sound. It uses only the past, so it serves live too.

Sivic et al. 2009 (section 3) threshold what is left after the mouth's best match in the frame before.
That also rises with noise and with any turn of the head. So `measure_lips` divides by what is left round
the eyes, which suffer the same and do not speak. It also measures how far the jaw drops.

`SpeakingJudge` adds evidence from how the sound rises as the jaw drops. Files differ in how far the sound
lags the lips, and in how closely it follows them: in a dubbed one it does not at all. So the judge keeps a
belief over both, which every moving mouth adds to.
"""

import cv2
import numpy as np

from ..protocol.records import Array
from ..protocol.records.analysis import SOUND_RATE_HZ, Sound
from .crops import MOUTH_CENTRE_PX, MOUTH_SIZE_PX

_YAWS_DEG = np.arange(-90, 91, 30)
_EYES, _NOSE, _MOUTH, _CHIN = range(4)
_NOISE_FLOOR = 0.08
_INTERVAL_S = 0.08

# The products of four signals that Lucas and Kanade's fit needs, and their places in its 4x4 matrix.
_PAIRS = [(i, j) for i in range(4) for j in range(i, 4)]
_PLACES = np.array([[_PAIRS.index((min(i, j), max(i, j))) for j in range(4)] for i in range(4)])

_SOUND_MEMORY_S = 10
_SPEECH_RANGE_DB = 30
_SILENCE_DB = -75
_SMOOTHING = np.array([1, 3, 5, 6, 5, 3, 1]) / 24

_STILL_LIPS = 1.1  # The change in the mouth that says nothing either way.
_LIPS_WEIGHT = 4.0
_MOST_FROM_LIPS = 2.0  # A mouth also moves to laugh, to chew, or to speak unheard.

_LAGS_S = np.arange(-0.12, 0.25, 0.02)
_USUAL_LAG_S, _LAG_SPREAD_S = 0.03, 0.05
# How a speaker's jaw correlates with the sound: from not at all, to as in a quiet close-up.
# These are Fisher's z, whose noise is the same at every strength.
_CLOSENESS = np.array([0, 0.25, 0.5, 0.85])[:, None, None]
_PRIOR = np.log([0.15, 0.4, 0.3, 0.15])[:, None] - 2 * np.log1p(
    ((_LAGS_S - _USUAL_LAG_S) / _LAG_SPREAD_S) ** 2 / 3
)
_WINDOW_S = 1.8
_LEAST_HISTORY_S = 0.3
_SAMPLES_PER_S = 12  # Independent ones, in a correlation.
_BELIEF_MEMORY_S = 60
_OUT_OF_STEP = 0.05  # The chance that a speaker shows no correlation: a hand, a beard, a burst of noise.
_MOST_FROM_SOUND = 3.0


def _region_weights(yaw_deg: float) -> Array:
    """(pixels, 4) soft masks. In profile they lean into the face, away from the background."""
    y, x = np.mgrid[: MOUTH_SIZE_PX[1], : MOUTH_SIZE_PX[0]] - np.array(MOUTH_CENTRE_PX[::-1])[:, None, None]
    turn = np.sin(np.radians(yaw_deg))
    # Each region's drop below the mouth, its height and width, and its lean, in crop pixels.
    regions = [(-13, 5, 6, 5), (-6, 3, 5, 3), (1, 3.5, 5, 1), (5, 3, 4.5, 3)]
    masks = np.array(
        [
            np.exp(-(((x + lean * turn) / w) ** 2 + ((y - drop) / h) ** 2) / 2).ravel()[::2]
            for drop, h, w, lean in regions
        ]
    )
    masks[masks < 1e-3] = 0
    return (masks / masks.sum(axis=1, keepdims=True)).T.astype(np.float32)


_WEIGHTS = np.array([_region_weights(yaw_deg) for yaw_deg in _YAWS_DEG.tolist()])


def frames_to_measure(times_s: Array) -> Array:
    """About 12 a second, with the first and the last. Between closer ones, noise hides the motion."""
    intervals = len(times_s) - 1
    stride = max(round(_INTERVAL_S * intervals / (times_s[-1] - times_s[0] + 1e-6)), 1)
    return np.linspace(0, intervals, max(intervals // stride, min(intervals, 1)) + 1).round().astype(int)


def measure_lips(mouths: Array, yaw_deg: Array) -> tuple[Array, Array]:
    """For each of (n, h, w) crops: how much the mouth changed, and how far the jaw dropped, in pixels.

    The change is about 1 for a mouth that moves only with its head. Both are NaN for the first crop.
    """
    count = len(mouths)
    change, jaw_px = np.full((2, count), np.nan, np.float32)
    if count < 2:
        return change, jaw_px
    # One tall picture filters every crop at once. The masks ignore the rows where crops meet.
    tall = cv2.GaussianBlur(mouths.reshape(-1, MOUTH_SIZE_PX[0]).astype(np.float32), (3, 3), 0.75)
    before, after = tall[: -MOUTH_SIZE_PX[1]], tall[MOUTH_SIZE_PX[1] :]
    both = before + after
    across, down = (cv2.Sobel(both, -1, dx, 1 - dx, ksize=1, scale=0.25) for dx in (1, 0))
    # The constant absorbs a change of light. After the blur, every other column says it all.
    signals = np.full((count - 1, 4, MOUTH_SIZE_PX[1] * MOUTH_SIZE_PX[0] // 2), 5, np.float32)
    for row, values in ((0, across), (1, down), (3, after - before)):
        signals[:, row] = values.reshape(count - 1, -1)[:, ::2]
    products = np.empty((count - 1, len(_PAIRS), signals.shape[2]), np.float32)
    for pair, (i, j) in enumerate(_PAIRS):
        np.multiply(signals[:, i], signals[:, j], out=products[:, pair])

    views = np.abs(yaw_deg[1:, None] - _YAWS_DEG).argmin(axis=1)
    sums = (products @ _WEIGHTS[views]).astype(float)
    moments = sums[:, _PLACES].transpose(0, 3, 1, 2)  # (frames, regions, 4, 4)
    shifts = -np.linalg.solve(moments[..., :3, :3] + 0.5 * np.eye(3), moments[..., :3, 3:])[..., 0]
    fit = np.concatenate([shifts, np.ones_like(shifts[..., :1])], axis=-1)
    left_over = np.einsum("fri,frij,frj->fr", fit, moments, fit).clip(0)
    left_over /= moments[..., 0, 0] + moments[..., 1, 1] + 4
    # Two frames together, since a change of frame rate repeats some.
    left_over[1:] = (left_over[1:] + left_over[:-1]) / 2
    left_over_px = np.sqrt(left_over)
    change[1:] = (left_over_px[:, _MOUTH] + 0.01) / (left_over_px[:, _EYES] + _NOISE_FLOOR)
    jaw_px[1:] = shifts[:, _CHIN, 1] - shifts[:, _NOSE, 1]
    return change, jaw_px


class SpeakingJudge:
    """Keeps what one span has heard lately, and how each of its faces has moved."""

    def __init__(self) -> None:
        self._level_db = np.empty(0, np.float32)
        self._sound_times_s = np.empty(0)
        self._loudness: Array | None = None  # 0 to 1, None without sound
        self._votes = np.zeros_like(_PRIOR)
        # By track and piece. The rows are when each drop began, when it ended, and its size.
        self._jaws: dict[int, dict[int, Array]] = {}

    def hear(self, sound: Sound) -> None:
        self._votes *= np.exp(-len(sound.level_db) / SOUND_RATE_HZ / _BELIEF_MEMORY_S)
        self._level_db = np.concatenate([self._level_db[-_SOUND_MEMORY_S * SOUND_RATE_HZ :], sound.level_db])
        stop = sound.first + len(sound.level_db)
        self._sound_times_s = (np.arange(stop - len(self._level_db), stop) + 0.5) / SOUND_RATE_HZ
        heard = np.sort(self._level_db[self._level_db > _SILENCE_DB])
        if len(heard) < 7:
            self._loudness = None
            return
        loudness = 1 + (np.fmax(self._level_db, -200) - heard[int(0.95 * len(heard))]) / _SPEECH_RANGE_DB
        self._loudness = np.convolve(loudness.clip(0, 1.2), _SMOOTHING, "same")

    def judge(self, track: int, times_s: Array, lips: Array, jaw_px: Array, piece: int = 0) -> Array:
        """For each frame, the log-odds that the face speaks. They are noisy: average them over a line.

        The first frame only marks the time: the face has not been seen to move yet.
        """
        log_odds = np.zeros(len(times_s), np.float32)
        if len(times_s) < 2:
            return log_odds
        log_odds[1:] = _LIPS_WEIGHT * np.log(lips[1:] / _STILL_LIPS).clip(-1, _MOST_FROM_LIPS / _LIPS_WEIGHT)
        history = self._jaws.setdefault(track, {}).get(piece, np.empty((3, 0)))
        history = history[:, history[1] > times_s[0] - _WINDOW_S]
        history = np.hstack([history, [times_s[:-1], times_s[1:], jaw_px[1:]]])
        self._jaws[track] = {piece: history}
        if self._loudness is not None:
            log_odds[1:] += self._in_step(history, log_odds[1:], self._loudness)
            # While nobody is heard, a mouth says nothing about who has the line.
            log_odds *= np.minimum(
                2 * np.interp(times_s + _USUAL_LAG_S, self._sound_times_s, self._loudness), 1
            )
        return log_odds

    def forget(self, track: int) -> None:
        self._jaws.pop(track, None)

    def _in_step(self, history: Array, from_lips: Array, loudness: Array) -> Array | float:
        """Log-likelihood ratios for the newest drops of the jaw, from how the sound rises round them."""
        starts_s, ends_s, drops_px = history
        if ends_s[-1] - starts_s[0] < _LEAST_HISTORY_S:
            return 0
        before, after = np.interp(history[:2, None] + _LAGS_S[:, None], self._sound_times_s, loudness)
        rises = after - before
        # A window is centred on its frame, as far as the present allows.
        new = slice(-len(from_lips), None)
        until_s = np.minimum(ends_s[new] + _WINDOW_S / 2, ends_s[-1])
        windows = ((ends_s[:, None] <= until_s) & (ends_s[:, None] > until_s - _WINDOW_S)).astype(float)
        correlations = (
            (rises * drops_px)
            @ windows
            / np.sqrt((rises**2 @ windows + 1e-3) * (drops_px**2 @ windows + 1e-3))
        )
        samples = _SAMPLES_PER_S * np.minimum(
            (ends_s - starts_s) @ windows, windows.sum(axis=0) / _SAMPLES_PER_S
        )
        ratios = np.exp(samples * _CLOSENESS * (np.arctanh(correlations.clip(-0.95, 0.95)) - _CLOSENESS / 2))
        ratios = _OUT_OF_STEP + (1 - _OUT_OF_STEP) * ratios

        belief = np.exp(_PRIOR + self._votes - (_PRIOR + self._votes).max())
        in_step = np.log(belief.ravel() @ ratios.reshape(belief.size, -1) / belief.sum())
        speaks = 0.8 / (1 + np.exp(-from_lips.mean()))
        self._votes += np.log(1 - speaks + speaks * ratios) @ (ends_s - starts_s)[new] / _WINDOW_S
        return np.minimum(in_step, _MOST_FROM_SOUND)
