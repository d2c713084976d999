"""Opens users' files, within limits that are far above real use."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import chardet

from ..protocol.errors import InputError
from .words import letters

MB = 1_000_000
MAX_TEXT_BYTES = 20 * MB  # A feature film's script is 0.3 MB.
MAX_DOCUMENT_BYTES = 100 * MB  # PDF, DOCX and XLSX, which may hold pictures.
MAX_UNPACKED_BYTES = 200 * MB
MAX_ARCHIVE_MEMBERS = 10_000
MAX_NESTING = 256  # libxml2's own limit.

PDF_MAGIC = b"%PDF-"
ZIP_MAGIC = b"PK\x03\x04"
# Text in capitals with many spaces can pass for EBCDIC.
_ENCODINGS = chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            head = file.read(8)
            limit = MAX_DOCUMENT_BYTES if head.startswith((PDF_MAGIC, ZIP_MAGIC)) else MAX_TEXT_BYTES
            data = head + file.read(limit)
    except OSError as error:
        raise InputError(path, (error.strerror or "cannot be read").lower()) from error
    if len(data) > limit:
        raise InputError(path, f"larger than the limit of {limit // MB} MB for this kind of file")
    if not data:
        raise InputError(path, "the file is empty")
    return data


def decode(path: Path, data: bytes) -> str:
    """The text of a file, with `\\n` line ends. Prose should be tidied next; paths must not be."""
    found = chardet.detect(data, encoding_era=_ENCODINGS, max_bytes=len(data))
    text = data.decode(found["encoding"] or "utf-8", errors="replace")
    if len(_CONTROL.findall(text, 0, 10_000)) > min(len(text), 10_000) / 50:
        raise InputError(path, "not a text file")
    text = re.sub(r"\r{0,2}\n|[\r\u2028\u2029]", "\n", _CONTROL.sub("", _TERMINAL_COLOUR.sub("", text)))
    text = text.replace("\ufeff", "").replace("\x1a", "")
    if not text.strip():
        raise InputError(path, "the file is empty")
    return text


def mended(text: str) -> str:
    """Undoes double encoding, and nothing else."""
    if text.isascii():
        return text
    import ftfy

    return "\n".join(map(ftfy.fix_encoding, text.split("\n")))


def tidy(text: str) -> str:
    """Undoes double encoding, and folds curly quotes, ligatures and no-break spaces."""
    if text.isascii():
        return text
    import ftfy

    text = ftfy.fix_text(text, unescape_html=False, fix_character_width=False)
    return re.sub("[\u00a0\u2007\u202f]", " ", text)


def read_list(path: Path) -> tuple[dict[int, str], str]:
    """The lines of a short list or table by their numbers, less comments, and the likeliest delimiter."""
    lines = enumerate(tidy(decode(path, read_bytes(path))).split("\n"), 1)
    kept = {n: line for n, line in lines if letters(line) and not line.lstrip().startswith(("#", "sep="))}
    return kept, max("\t;,", key=lambda mark: sum(mark in line for line in kept.values()))


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a format's library raises on a damaged file into one line."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(path, f"not a readable {kind} file ({cause})") from error


def archive_members(path: Path, data: bytes) -> list[str]:
    """The names in a ZIP archive that is safe to open. `zipfile` never unpacks more than a declared size."""
    with parsing(path, "DOCX or XLSX"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if len(members) > MAX_ARCHIVE_MEMBERS:
        raise InputError(path, f"holds more than the limit of {MAX_ARCHIVE_MEMBERS:,} files")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(path, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // MB} MB")
    return [member.filename for member in members]


def parse_xml(path: Path, text: str, kind: str) -> Any:
    """The root element. Entities are never expanded and nothing is fetched."""
    from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

    if "<!ENTITY" in text:
        raise InputError(path, "declares XML entities, which are not allowed")
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    with parsing(path, kind):
        try:
            return etree.fromstring(text.strip().encode(), parser)
        except etree.XMLSyntaxError as error:
            if _is_too_deep(text):
                raise InputError(path, f"XML nested deeper than the limit of {MAX_NESTING} levels") from error
            raise


def _is_too_deep(xml: str) -> bool:
    steps = (-1 if tag[1] == "/" else tag[-2] != "/" for tag in re.findall(r"</?\w[^<>]*>", xml))
    return any(depth > MAX_NESTING for depth in accumulate(steps))
