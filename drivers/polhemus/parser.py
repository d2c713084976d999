"""Bytes in, samples out. There is no I/O here, and how the bytes are cut into chunks changes nothing."""

from ...protocol.rig import Sample
from .layouts import RecordLayout

_LONGEST_RECORD_BYTES = 1000


class RecordParser:
    def __init__(self, layout: RecordLayout) -> None:
        self.skipped_bytes = 0  # Those that belonged to no whole record.
        self._layout = layout
        self._pending = b""

    def feed(self, chunk: bytes) -> list[Sample]:
        """After lost bytes it carries on from the next whole record, even one that follows in mid-line."""
        pending, samples = self._pending + chunk, []
        search, read = self._layout.pattern.search, self._layout.read
        used = start = 0
        while found := search(pending, start):
            if sample := read(found):
                samples.append(sample)
                self.skipped_bytes += found.start() - used
                used = start = found.end()
            else:
                start = found.start() + 1
        keep = max(start, len(pending) - _LONGEST_RECORD_BYTES)
        self.skipped_bytes += keep - used
        self._pending = pending[keep:]
        return samples
