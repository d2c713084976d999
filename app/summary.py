"""The cast and their screen time, as a table for a terminal."""

import unicodedata

from .cast import Person, merged, total_s
from .wording import counted, length, plain

_MOST_UNSEEN = 8


def summarise(
    title: str, duration_s: float, shots: int, cast: list[Person], unnamed: list[Person], unseen: list[Person]
) -> str:
    tracks = sum(len(person.tracks) for person in cast + unnamed)
    lines = [
        f"{plain(title)}: {length(duration_s)}, {counted(shots, 'shot')}, {counted(tracks, 'face track')}"
    ]
    if cast:
        rows = [("Name", "On screen", "Share", "Speaking", "Tracks", "Confidence")]
        rows += [
            (
                plain(person.title),
                length(person.screen_time_s),
                f"{person.screen_time_s / duration_s:.0%}",
                length(person.speaking_time_s),
                str(len(person.tracks)),
                f"{person.confidence:.2f}",
            )
            for person in cast
        ]
        lines += _aligned(rows)
    else:
        lines.append("  Nobody was named." if unnamed else "  No faces were found.")
    if unnamed:
        shown_s = total_s(merged(interval for person in unnamed for interval in person.appearances))
        lines.append(
            f"  Unnamed: {counted(len(unnamed), 'person', 'people')}, on screen for {length(shown_s)}"
        )
    if unseen:
        names = ", ".join(plain(person.title) for person in unseen[:_MOST_UNSEEN])
        more = f" and {len(unseen) - _MOST_UNSEEN} more" if len(unseen) > _MOST_UNSEEN else ""
        lines.append(f"  Heard, but matched to no face: {names}{more}")
    return "\n".join(lines)


def _aligned(rows: list[tuple[str, str, str, str, str, str]]) -> list[str]:
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(["", name + " " * (widths[0] - _columns(name)), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    ]


def _columns(text: str) -> int:
    """Its width in a terminal, where East Asian letters take two columns and accents none."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
