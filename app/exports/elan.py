"""ELAN's annotation format, EAF 3.0: tiers of who is on screen and of what each says."""

import mimetypes
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TextIO

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from ..results.result import Result
from ..terminal import distinct, plain

_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_TYPE = "default-lt"


def write_eaf(result: Result, file: TextIO) -> None:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = etree.Element("ANNOTATION_DOCUMENT", AUTHOR="onscreen", DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = etree.SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video := result.video_file:
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        etree.SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.as_uri(), MIME_TYPE=kind)
    order = etree.SubElement(root, "TIME_ORDER")

    ends, count = [], 0
    for name, participant, spans in _tiers(result):
        tier = etree.SubElement(
            root, "TIER", LINGUISTIC_TYPE_REF=_TYPE, PARTICIPANT=participant, TIER_ID=name
        )
        for start_ms, end_ms, text in _without_overlaps(spans):
            count += 1
            outer = etree.SubElement(tier, "ANNOTATION")
            annotation = etree.SubElement(outer, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{count}")
            etree.SubElement(annotation, "ANNOTATION_VALUE").text = plain(text)
            ends += [(start_ms, annotation, "TIME_SLOT_REF1"), (end_ms, annotation, "TIME_SLOT_REF2")]
    for number, (time_ms, annotation, attribute) in enumerate(sorted(ends, key=lambda end: end[0]), 1):
        etree.SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time_ms))
        annotation.set(attribute, f"ts{number}")
    # ELAN numbers new annotations from here.
    etree.SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    etree.SubElement(
        root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true"
    )
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    file.write(etree.tostring(root, encoding="unicode", pretty_print=True))


def _tiers(result: Result) -> Iterator[tuple[str, str, list[tuple[float, float, str]]]]:
    people = result.everyone
    for person, title in zip(people, distinct(plain(person.title) for person in people), strict=True):
        if person.tracks:
            yield f"{title} on screen", title, [(start, end, title) for start, end in person.appearances]
        if person.lines:
            yield f"{title} speaking", title, [(*line.spoken_s, line.text) for line in person.lines]
    yield (
        "shots",
        "",
        [(shot.start_s, shot.end_s, str(number)) for number, shot in enumerate(result.shots, 1)],
    )


def _without_overlaps(spans: Iterable[tuple[float, float, str]]) -> list[tuple[int, int, str]]:
    """A tier allows none. Lines that overlap become one annotation, so that no text is lost."""
    kept: list[tuple[int, int, str]] = []
    for start_s, end_s, text in sorted(spans, key=lambda span: span[0]):
        start_ms, end_ms = round(1000 * max(start_s, 0)), round(1000 * end_s)
        if kept and start_ms < kept[-1][1]:
            kept[-1] = kept[-1][0], max(end_ms, kept[-1][1]), f"{kept[-1][2]} {text}"
        elif end_ms > start_ms:
            kept.append((start_ms, end_ms, text))
    return kept
