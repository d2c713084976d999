"""Scripts whose speeches open with a label on the same line: `NAME: speech` and its relatives."""

import re
from collections import Counter
from collections.abc import Iterator

from .labels import is_capitalised, is_heading, is_opener, is_sound, read_label
from .records import Turn
from .words import BRACKET, SENTENCE_END, letters

_TIME = r"[\[(]?\d{1,2}:\d\d(?:[:;.,]\d{1,3}){0,2}[\])]?"
_LEADING_TIME = re.compile(rf"^\s*(?:{_TIME}(?:\s*(?:-->|-|–))?\s+){{1,2}}")
_LABEL = r"(?P<label>(?:[^:：()\[\]（）\t]|[(\[（][^()\[\]（）]{0,80}[)\]）]){1,120}?)"
# The styles of label, each under an example.
# PETRA: Load it.
_COLON = re.compile(rf"{_LABEL}(?:(?<!\d):|:(?!\d\d)|：)\**(?P<text>.*)")
# ペトラ「入れて」
_QUOTE = re.compile(rf"{_LABEL}[「『](?P<text>.*)")
# Petra 01:07, with the speech below
_STAMPED = re.compile(rf"(?P<label>[^:\d]{{1,50}}?(?: \d\d?)?)\s+{_TIME}(?P<text>)$")
# PETRA, a tab or a wide gap, and the speech
_TAB = re.compile(r"(?P<label>[^\t]{1,60}?)(?: *\t| {3})\s*(?P<text>\S.*)")
# [Petra] Load it.
_BRACKETED = re.compile(r"[\[【<](?P<label>[^\[\]【】<>]{1,40})[\]】>]:?\s*(?P<text>\S.*)")
# Petra. Load it. Or with a dash.
_STOP = re.compile(
    r"(?P<label>(?:(?i:mrs?|ms|dr|st)\. )?[^.!?:]{2,40}?)(?:\.\s*[-–—]+|\.\s|\s[-–—]+\s|—)\s*(?P<text>\S.*)"
)
# petra load it
_FIRST_WORD = re.compile(r"(?P<label>[^\s,:!?]{2,40}(?: \([^()]{1,30}\))?) +(?P<text>\S.*)")
# PETRA Load it.
_FIRST_CAPITALS = re.compile(
    r"(?P<label>[A-ZÀ-ÞА-ЯЁ][A-ZÀ-ÞА-ЯЁ\d_.'#-]{1,40}(?: \([^()]{1,30}\))?) +(?P<text>\S.*)"
)

# What opens a speech in a script that mostly has another style: `(PETRA):`, `[PETRA]`, `PETRA -`, `???:`.
_ODD_LABEL = re.compile(
    r"[(\[<{](?P<bracketed>[^()\[\]<>{}]{1,40})[)\]>}](?P<colon> ?:)?\s*(?=\S)"
    r"|(?P<dashed>[^\s.!?,:(\[][^.!?,:]{0,40}?)\s+[-–—]{1,2}\s+(?=\S)"
    r"|(?P<unreadable>[^\s:(\[][^:]{0,60}?)(?::\s+|：)(?=\S)"
)

Labelled = tuple[str, str] | None  # A row's label and speech, if it opens with a label.


def readings(text: str) -> Iterator[list[Turn]]:
    """The text as read under each style of label that it could have."""
    rows = [_LEADING_TIME.sub("", row).rstrip() for row in _join_brackets(text).split("\n")]
    filled = sum(map(bool, rows))
    caseless = text.islower() or text.isupper()
    for pattern in (_COLON, _QUOTE, _STAMPED, _TAB, _BRACKETED, _STOP, _FIRST_CAPITALS, _FIRST_WORD):
        found = [pattern.match(row.lstrip()) for row in rows]
        names = [_name(match["label"]) if match else "" for match in found]
        counts = Counter(letters(name) for name in names)
        plain = pattern in (_COLON, _QUOTE, _STAMPED)
        small_letters = caseless or sum(name.islower() for name in names) > sum(map(bool, names)) / 2
        labelled: list[Labelled] = []
        for match, name in zip(found, names, strict=True):
            recurs = counts[letters(name)] > 1
            named = is_capitalised(name) or (small_letters and len(name.split()) <= 3)
            if pattern is _COLON and match and name and not named:
                # A typing slip ("bram:"), or a description ("Man in hat: ..."), but not "Outside the inn:".
                named = bool(match["text"].strip()) and (recurs or (name[0].isupper() and counts[""] > 0))
                named = named and (recurs or _describes_person(name))
            if pattern is _STOP:
                named = named and (recurs or name.isupper())
            trusted = match and name and named and (plain or not is_opener(name))
            labelled.append((match["label"], match["text"]) if match and trusted else None)
        used = [letters(_name(entry[0])) for entry in labelled if entry]
        recurring = sum(counts[key] > 1 for key in used)
        if pattern is _FIRST_WORD:
            enough = caseless and recurring >= 0.75 * filled
        elif pattern is _FIRST_CAPITALS:
            enough = not caseless and len(used) >= max(2, 0.3 * filled)
        elif pattern is _STOP:
            enough = recurring >= 0.15 * filled
        else:
            enough = plain or len(used) >= 0.15 * filled
        if used and enough:
            labelled = _with_odd_labels(rows, labelled)
            yield _turns(rows, labelled, [bool(match) and pattern is _COLON for match in found])
            if len(used) > 0.6 * filled and plain:
                return


def _with_odd_labels(rows: list[str], labelled: list[Labelled]) -> list[Labelled]:
    """A row that looks labelled is never more of the last speech. If its label is no name, it is nobody's."""
    known = {letters(_name(entry[0])) for entry in labelled if entry}
    found = [
        None if entry else _ODD_LABEL.match(row.lstrip()) for row, entry in zip(rows, labelled, strict=True)
    ]
    labels = [match and (match["bracketed"] or match["dashed"] or match["unreadable"]) for match in found]
    counts = Counter(labels)
    completed = list(labelled)
    for at, (match, label) in enumerate(zip(found, labels, strict=True)):
        if not match or not label or is_heading(rows[at]) or (at and not _may_end_speech(rows[at - 1])):
            continue
        name, said = _name(label), match.string[match.end() :]
        is_name = bool(name) and is_capitalised(name) and not is_opener(name) and not is_sound(name)
        if match["unreadable"]:
            is_sign = len(label.split()) <= 3 and not label[0].isalpha()
            is_title = len(label.split()) > 3 and is_capitalised(label)
            if is_sign or is_title or (counts[label] > 1 and label[0].isupper()):
                completed[at] = "", said
        elif is_name and (letters(name) in known or match["colon"] or (name.isupper() and counts[label] > 1)):
            completed[at] = name, said
        elif match["colon"] or (is_name and (name.isupper() or counts[label] > 1 or match["dashed"])):
            completed[at] = "", said
    return completed


def _may_end_speech(row: str) -> bool:
    """A wrapped speech may go on with anything."""
    return not row or not (row[-1].isalnum() or row[-1] == ",") or len(row) < 40


def _name(label: str) -> str:
    read = read_label(label)
    return read.name if read else ""


def _describes_person(name: str) -> bool:
    people = (
        r"\b(?:man|woman|guy|girl|boy|lady|kid|voice|officer|driver|worker|guard|customer|father|mother)\b"
    )
    return len(name.split()) <= 4 and (len(name.split()) == 2 or re.search(people, name, re.I) is not None)


def _join_brackets(text: str) -> str:
    """Puts a bracket that spans lines on one, unless it has run on into another speech."""

    def join(bracket: re.Match[str]) -> str:
        inside = bracket[0]
        if "\n" not in inside or len(inside) > 1000 or re.search(r"\n *[A-Z][\w.' ]{0,25}: +\w", inside):
            return inside
        return " ".join(inside.split())

    return BRACKET.sub(join, text)


def _indent(row: str) -> int:
    return len(row.expandtabs()) - len(row.expandtabs().lstrip())


def _turns(rows: list[str], labelled: list[Labelled], has_colon: list[bool]) -> list[Turn]:
    """Decides, for each unlabelled row, whether it goes on with the speech before it."""
    followers = [k for k in range(1, len(rows)) if labelled[k - 1] and not labelled[k] and rows[k]]
    hanging = sum(_indent(rows[k]) > _indent(rows[k - 1]) for k in followers) > len(followers) / 2
    wrapped = sum(not SENTENCE_END.search(rows[k - 1]) for k in followers) > len(followers) / 2
    width = sorted(map(len, rows))[int(0.95 * len(rows))]
    blocks: list[tuple[str | None, list[str], bool]] = []
    label, label_indent, previous, joined = None, 0, "", False
    for row, entry, colon in zip(rows, labelled, has_colon, strict=True):
        if not row:
            # A name alone on its line may have its speech after a blank one.
            joined = joined and not any(blocks[-1][1])
            continue
        hangs = hanging and joined and _indent(row) > label_indent
        under_speech = hangs and _indent(row) > label_indent + len(label or "")
        if entry and not (under_speech and not is_capitalised(entry[0])):
            label, label_indent, joined = entry[0], _indent(row), True
            blocks.append((label, [entry[1].strip()], False))
        elif is_heading(row) and not hangs and not (joined and wrapped and row.lstrip()[0].islower()):
            label, joined = None, False
            blocks.append((None, [row], False))
        elif label is not None:
            unfinished = not SENTENCE_END.search(previous[-20:])
            runs_on = wrapped and not hanging and (unfinished or len(previous) > 0.8 * width)
            if joined and (hangs or runs_on or not any(blocks[-1][1])):
                blocks[-1][1].append(row.strip())
            elif colon and len(row.partition(":")[0].split()) <= 3:
                label, joined = None, False  # A note or a credit: what follows is no longer this speaker's.
            else:
                blocks.append((label, [row.strip()], True))
                joined = True
        previous = row
    return [Turn(label, " ".join(text), doubtful) for label, text, doubtful in blocks]
