"""Finds and reads lines of text in a picture, with the PP-OCR networks that `rapidocr` carries.

The networks are opened straight from that package's files. Its own wrapper would download a model that it
lacks, pad every line to a fixed width, and keep back the odds of each column, from which the spaces that the
network drops are restored here. The finder marks the core of each line, and the reader is decoded by CTC.
"""

import re
import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from onnxruntime import InferenceSession

from ..protocol.errors import OnscreenError
from ..protocol.records import Array
from .inference import open_session
from .strips import Rectangle

_FINDER, _READER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
_STRIDE_PX = 32  # The finder takes multiples of this.
_ROW_PX = 48  # The reader's input height.
_WIDEST_PX = 2400
_CORE, _SURE_CORE = 0.3, 0.5
_GROWTH = 1.6  # A line's margin round its core, in units of the core's area over its perimeter.
_SURE_LETTER = 0.9
_GREEK = re.compile(r"[\u0370-\u03ff]")  # It has the few letters that mathematics uses.
_LEAST_SPACE = 0.15  # The network is shy of spaces, above all between capitals.


class ReadLine(NamedTuple):
    text: str
    sureness: Array  # The probability of each character,
    places: Array  # and where it is, as a fraction of the width.

    @property
    def confidence(self) -> float:
        return float(self.sureness.mean()) if len(self.sureness) else 0.0

    def is_legible(self, heights: float) -> bool:
        """Of a line so many times as wide as high. Unknown letters are left out, or unsurely read."""
        sure = sum(
            p >= _SURE_LETTER and not each.isspace()
            for each, p in zip(self.text, self.sureness, strict=False)
        )
        return sure >= heights / 2 and not _GREEK.search(self.text)


def find_lines(picture: Array, scale: float = 1.0) -> list[Rectangle]:
    """Where the lines of a BGR picture are. It is looked at in this scale."""
    size = np.array(picture.shape[1::-1])
    seen = np.maximum(np.round(size * scale / _STRIDE_PX), 1).astype(int) * _STRIDE_PX
    reduced = cv2.resize(picture, seen.tolist(), interpolation=cv2.INTER_AREA)
    core = _run(_FINDER, reduced)[0]
    _, labels, stats, _ = cv2.connectedComponentsWithStats((core > _CORE).astype(np.uint8))
    lines = []
    for label, (x, y, w, h, area) in enumerate(stats[1:].tolist(), 1):
        if (
            h >= 3
            and w > h
            and core[(part := np.s_[y : y + h, x : x + w])][labels[part] == label].mean() >= _SURE_CORE
        ):
            margin = _GROWTH * area / (2 * (w + h))
            corners = np.array([[x - margin, y - margin], [x + w + margin, y + h + margin]]) * size / seen
            lines.append(tuple(corners.round().clip(0, size).astype(int).ravel().tolist()))
    return lines


def read_line(picture: Array, squeeze: float = 1.0) -> ReadLine:
    """One line of text that fills a BGR picture. The cost goes with its width, which `squeeze` scales."""
    width_px = int(np.clip(squeeze * picture.shape[1] * _ROW_PX / picture.shape[0], _ROW_PX, _WIDEST_PX))
    odds = _run(_READER, cv2.resize(picture, (width_px, _ROW_PX), interpolation=cv2.INTER_CUBIC))
    # A letter whose odds are shared with its accented forms must not lose to the blank.
    alphabet, best = _alphabet(), np.where(odds[:, 0] > 0.5, 0, odds[:, 1:].argmax(axis=1) + 1)
    text, sureness, columns, last = "", [], [], 0
    for column in np.flatnonzero((best != 0) & (best != len(alphabet) - 1)).tolist():
        if column and best[column] == best[column - 1]:
            sureness[-1] = max(sureness[-1], odds[column, best[column]])
        elif text and column == last + 1 and _are_one_letter(text[-1], alphabet[best[column]]):
            text = text[:-1] + max(text[-1], alphabet[best[column]])  # The accented one.
        else:
            if text and odds[last + 1 : column, -1].max(initial=0) >= _LEAST_SPACE:
                text, sureness, columns = text + " ", [*sureness, 1.0], [*columns, (last + column) / 2]
            text += alphabet[best[column]]
            sureness.append(odds[column, best[column]])
            columns.append(column)
        last = column
    return ReadLine(text, np.array(sureness), (np.array(columns) + 0.5) / len(odds))


def load_networks() -> None:
    """Ahead of their first use, for those who cannot wait then."""
    _session(_FINDER)
    _alphabet()


def _are_one_letter(first: str, second: str) -> bool:
    """A letter that spans two columns may be read with its accent in only one."""
    first, second = (
        unicodedata.normalize("NFD", each).replace("ł", "l").replace("Ł", "L")[:1] for each in (first, second)
    )
    return first == second


def _run(model: str, picture: Array) -> Array:
    session = _session(model)
    batch = (picture.astype(np.float32) / 127.5 - 1).transpose(2, 0, 1)[None]
    return np.asarray(session.run(None, {session.get_inputs()[0].name: batch})[0])[0]


@cache
def _session(model: str) -> InferenceSession:
    package = find_spec("rapidocr")
    path = Path(package.origin).with_name("models") / model if package and package.origin else None
    if not (path and path.is_file()):
        raise OnscreenError(f"reading text in pictures needs rapidocr 3.10, with its file {model}")
    return open_session(str(path))


@cache
def _alphabet() -> list[str]:
    """CTC's blank comes first, and the space last."""
    return ["", *_session(_READER).get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
