"""A result in other tools' formats. `exporting.export` is the way in."""

# Here, so that `--help` can list them without loading anything.
FORMATS = ("vtt", "srt", "json", "csv", "rttm", "eaf", "otio", "edl", "mot", "mp4")
