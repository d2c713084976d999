"""A result in other tools' formats. `export.export` is the way in."""

from collections.abc import Container, Iterable

from ...protocol.csv_text import safe_cell

# Here, so that `--help` can list them without loading anything.
FORMATS = ("vtt", "srt", "json", "csv", "appearances", "lines", "rttm", "eaf", "otio", "edl", "mot", "mp4")


def record_columns(keys: Iterable[str], taken: Container[str]) -> list[str]:
    """A table's headings for the keys of people's records."""
    return [f"record_{key}" if key in taken else safe_cell(key) for key in keys]
