"""What a rendered person looks like, and a reproducible person for every seed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Colour = tuple[int, int, int]
"""Blue, green, red, as OpenCV orders them."""

HairStyle = Literal["bald", "cropped", "parted", "curly", "bob", "long"]
Beard = Literal["none", "stubble", "moustache", "full"]

_SKINS = [(172, 194, 238), (88, 120, 170), (146, 180, 226), (112, 152, 204), (186, 202, 242), (66, 90, 134)]
_BLACK, _BROWN, _COPPER = (34, 30, 32), (38, 56, 86), (40, 78, 158)
_BLOND, _GREY = (106, 170, 208), (178, 178, 182)
_IRISES = [(70, 104, 72), (24, 38, 66), (140, 108, 72), (30, 52, 88), (124, 112, 92), (20, 30, 50)]
_CLOTHES = [
    (112, 112, 24), (44, 150, 214), (120, 66, 40), (56, 48, 170), (70, 120, 70), (214, 218, 222),
    (130, 66, 112), (56, 54, 54), (204, 164, 110), (50, 100, 210), (160, 140, 220), (84, 116, 140),
    (110, 190, 160),
]  # fmt: skip
# Neighbouring seeds differ in everything that is seen at a glance: hair, its colour, beard, glasses.
_STYLES: list[tuple[HairStyle, Colour, Beard, bool]] = [
    ("long", _COPPER, "none", False),
    ("cropped", _BLACK, "full", False),
    ("parted", _GREY, "none", True),
    ("bob", _BLACK, "none", False),
    ("parted", _BLOND, "stubble", False),
    ("curly", _BLACK, "none", False),
    ("bald", _BROWN, "full", True),
    ("long", _BLACK, "none", True),
    ("parted", _BROWN, "moustache", False),
    ("curly", _GREY, "moustache", True),
    ("bob", _BLOND, "none", False),
    ("bald", _BLACK, "none", False),
    ("curly", _COPPER, "stubble", False),
    ("bob", _GREY, "none", True),
    ("long", _BLOND, "none", False),
    ("cropped", _BROWN, "none", True),
    ("long", _BROWN, "none", False),
]


@dataclass(frozen=True)
class Looks:
    """One person. Numbers with no unit are relative to an average head, which has 1."""

    seed: int
    skin: Colour
    hair: Colour
    iris: Colour
    clothes: Colour
    hair_style: HairStyle
    beard: Beard
    glasses: bool
    striped: bool
    skull_width: float
    jaw_width: float
    face_length: float
    nose_length: float
    nose_width: float
    eye_size: float
    brow_weight: float
    brow_arch: float
    lip_fullness: float
    mouth_width: float
    eye_gap_cm: float

    @classmethod
    def from_seed(cls, seed: int) -> "Looks":
        random = np.random.default_rng(seed)
        style, hair, beard, glasses = _STYLES[seed % len(_STYLES)]
        build = -1 if style in ("bob", "long") else 1

        def about(middle: float, spread: float) -> float:
            return float(middle + random.uniform(-spread, spread))

        return cls(
            seed=seed,
            skin=_SKINS[seed % len(_SKINS)],
            hair=hair,
            iris=_IRISES[seed % len(_IRISES)],
            clothes=_CLOTHES[seed % len(_CLOTHES)],
            hair_style=style,
            beard=beard,
            glasses=glasses,
            striped=seed % 5 == 3,
            skull_width=about(1 + 0.02 * build, 0.05),
            jaw_width=about(1 + 0.06 * build, 0.08),
            face_length=about(0.98 + 0.03 * build, 0.05),
            nose_length=about(1 + 0.1 * build, 0.18),
            nose_width=about(1 + 0.1 * build, 0.18),
            eye_size=about(1 - 0.05 * build, 0.1),
            brow_weight=about(1 + 0.25 * build, 0.3),
            brow_arch=about(1 - 0.3 * build, 0.6),
            lip_fullness=about(1 - 0.12 * build, 0.22),
            mouth_width=about(1, 0.12),
            eye_gap_cm=about(6.3, 0.4),
        )

    @property
    def nose_y_cm(self) -> float:
        """How far the tip of the nose is below the eyes."""
        return 3.5 * self.face_length

    @property
    def mouth_y_cm(self) -> float:
        """How far the line between the closed lips is below the eyes."""
        return 6.6 * self.face_length

    @property
    def hair_hangs(self) -> bool:
        return self.hair_style in ("bob", "long")
