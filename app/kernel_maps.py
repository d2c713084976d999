"""Pictures of where on the face each character's kernel weights fall (Sivic et al. 2009, section 5)."""

from html import escape
from math import isqrt

from .result import Result

_SIDE = 80  # Of a rectified face, in its pixels.
_STRIDE = 86
# Sketches of the rectified faces, with their features where the descriptors put them.
_VIEWS = {
    "hog_frontal": (
        "frontal",
        "M13 34C11 -2 69 -2 67 34C66 60 54 75 40 75C26 75 14 60 13 34M23 33q5-4 10 0q-5 3-10 0"
        "M47 33q5-4 10 0q-5 3-10 0M35 46q5 4 10 0M30 58q10 5 20 0",
    ),
    "hog_profile": (
        "profile",
        "M78 16C60-4 24 0 20 26L21 33L14 46L21 50L20 56L23 58L21 61L22 70Q27 78 44 70L58 56"
        "M25 33q4-3 8 0q-4 2-8 0M23 58h7M60 36c8-6 10 10 0 14",
    ),
}


def kernel_maps(result: Result) -> dict[str, str]:
    """Inline SVG by name, in the page's text colour. It is empty unless the method was `mkl`."""
    return {name: _picture(name, weights) for name, weights in result.labels.kernel_weights.items()}


def _picture(name: str, weights: dict[str, list[float]]) -> str:
    views = [kind for kind in _VIEWS if kind in weights]
    largest = max((weight for kind in views for weight in weights[kind]), default=0) or 1
    parts = [
        f'<g transform="translate({index * _STRIDE})">{_face(kind, weights[kind], largest)}</g>'
        for index, kind in enumerate(views)
    ]
    width = len(views) * _STRIDE
    others = {kind: sum(own) for kind, own in weights.items() if kind not in _VIEWS}
    for row, (kind, share) in enumerate(others.items()):
        parts.append(
            f'<text x="{width}" y="{9 + 22 * row}">{escape(kind)} {share:.0%}</text>'
            f'<path d="M{width} {15 + 22 * row}h{_SIDE}" stroke="#8883" stroke-width="5"/>'
            f'<path d="M{width} {15 + 22 * row}h{_SIDE * share:.1f}" stroke="#e8590c" stroke-width="5"/>'
        )
    width += _STRIDE if others else 0
    return (
        f'<svg viewBox="0 0 {width} 94" width="{width}" height="94" role="img" fill="currentColor" '
        f'font-size="10"><title>Kernel weights for {escape(name)}</title>{"".join(parts)}</svg>'
    )


def _face(kind: str, weights: list[float], largest: float) -> str:
    """Blocks overlap by half, so each is drawn as the square round its centre."""
    title, sketch = _VIEWS[kind]
    side = isqrt(len(weights))
    step = _SIDE / (side + 1)
    blocks = "".join(
        f'<rect x="{(index % side + 0.5) * step:g}" y="{(index // side + 0.5) * step:g}" width="{step:g}" '
        f'height="{step:g}" opacity="{(weight / largest) ** 0.5:.2f}"/>'
        for index, weight in enumerate(weights)
        if weight > 0
    )
    return (
        f'<rect width="{_SIDE}" height="{_SIDE}" rx="4" opacity=".06"/><g fill="#e8590c">{blocks}</g>'
        f'<path d="{sketch}" fill="none" stroke="currentColor" opacity=".55"/>'
        f'<text x="{_SIDE // 2}" y="92" text-anchor="middle">{title} {sum(weights):.0%}</text>'
    )
