"""Finds the names that are spoken, and says whom each points to.

A word is taken for a name if someone is called by it: it is set off by commas, or follows a greeting or an
introduction. Where the text has small letters it must also be written with a capital, always. A list of the
cast replaces that guess. The words round each use then say whether it points to the listener, the speaker,
the next speaker, or someone who is talked about.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from rapidfuzz import fuzz, process

from ..protocol.errors import InputError
from ..protocol.records.dialogue import Line, Mention
from .address import LANGUAGES, TITLES, Phrases
from .files import parsing, read_list
from .labels import display
from .words import letters

_WORD = re.compile(r"(?:[^\W\d_]\.){2,}|[^\W\d_]+(?:[-'][^\W\d_]+)*")
_TITLE = re.compile(rf"(?:{TITLES})\.?", re.I)
_OPENS = re.compile(r"(?:^|[,.!?…;:—¿¡-])[\s\"'«]*$")
_STARTS = re.compile(r"(?:^|[.!?…:—¿¡\"«-])[\s\"']*$")
_CLOSES = re.compile(r"[\"']?\s*(?:$|[,.!?…;—]|--)")
_HEADING = re.compile(
    r"(?:full|first|last|given|family|sur|character)?names?|cast|characters?|person|people|role"
)
_MOST_NAMES, _LONGEST_NAME = 5000, 100
_ENOUGH_WORDS = 200  # To tell a language by.


class _Use(NamedTuple):
    line: int
    name: str  # As written.
    points: Literal["listener", "speaker", "next", "absent"]
    vouches: float  # How surely this use alone shows it to be a person's name.


def read_cast(path: Path) -> list[str]:
    """A name on each line, or a table whose heading says which column has them."""
    lines, delimiter = read_list(path)
    with parsing(path, "CSV"):
        rows = csv.reader(lines.values(), delimiter=delimiter)
        table = [[cell.strip(" \t*•-") for cell in row] for row in rows]
    columns = [0]
    for at, row in enumerate(table[:10]):
        if found := [k for k, cell in enumerate(row) if _HEADING.fullmatch(letters(cell))]:
            in_parts = [k for k in found if re.match("first|given|last|family|sur", letters(row[k]))]
            in_parts.sort(key=lambda k: not re.match("first|given", letters(row[k])))
            columns, table = in_parts or found[:1], table[at + 1 :]
            break
    names = [" ".join(row[k] for k in columns if k < len(row)).strip() for row in table]
    names = list(dict.fromkeys(display(name) for name in names if letters(name)))
    if not names or len(names) > _MOST_NAMES or max(map(len, names)) > _LONGEST_NAME:
        raise InputError(path, f"a cast should have one name on each line, and from 1 to {_MOST_NAMES} names")
    return names


def mark_mentions(lines: Sequence[Line], expected: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    """Fills in the `mentions` of these spoken lines. Returns notes for the user."""
    text = " ".join(line.text for line in lines)
    counts = Counter(_WORD.findall(text))
    folded = Counter(word.lower() for word in counts.elements())
    common = {name: sum(folded[word] for word in each.marks) for name, each in LANGUAGES.items()}
    language = max(common, key=common.__getitem__)
    if common[language] < 0.09 * folded.total() and folded.total() >= _ENOUGH_WORDS and not expected:
        known = ", ".join(LANGUAGES)
        return [f"Spoken names are found only in {known}. For another language, list them with --cast."]
    phrases, cased = LANGUAGES[language], sum(map(str.islower, text)) > sum(map(str.isupper, text)) > 0

    listed = _forms([*expected, *dict.fromkeys(line.speaker for line in lines if line.speaker)]) | dict(
        aliases
    )
    uses = [use for at in range(len(lines)) for use in _uses(lines, at, phrases, cased, listed)]
    names = dict(listed) if expected else _called(uses, counts, cased) | listed
    if expected and cased:  # Speech to text spells a name as it sounds.
        for key in {letters(use.name) for use in uses if len(use.name) > 4} - names.keys():
            if close := process.extractOne(key, list(listed), scorer=fuzz.ratio, score_cutoff=82):
                names[key] = listed[close[0]]
    found = defaultdict(dict)
    for use in uses:
        if name := names.get(letters(use.name)):
            found[use.line][Mention(name, use.points)] = None
    for at, mentions in found.items():
        lines[at].mentions = tuple(mentions)
    return []


def _forms(names: Sequence[str]) -> dict[str, str]:
    """Each name by the `letters` of what its bearer may be called, where that can mean nobody else."""
    bearers = defaultdict(set)
    for name in names:
        parts = [part for part in name.split() if not _TITLE.fullmatch(part)]
        titles = TITLES.split("|") if len(parts) == len(name.split()) > 1 else ()
        for form in (*parts[:1], *parts[-1:], *(title + parts[-1] for title in titles)):
            bearers[letters(form)].add(name)
    short = {form: min(own) for form, own in bearers.items() if len(own) == 1}
    return short | {letters(name): name for name in names}


def _uses(
    lines: Sequence[Line], at: int, phrases: Phrases, cased: bool, listed: Mapping[str, str]
) -> Iterator[_Use]:
    """Every word or run of words in a line that could be a name."""
    # A sentence may have begun in the line before.
    lead = lines[at - 1].text[-60:] + " " if at and re.search(r"[\w,]$", lines[at - 1].text) else ""
    text = lead + lines[at].text
    words, k = list(_WORD.finditer(text, len(lead))), 0

    def could_be(word: str) -> bool:
        plain = re.sub(r"'s$", "", word.lower())
        unlikely = plain in phrases.never or len(plain) < 2 or re.search(r"'\w{1,2}$|^(\w+)-\1", plain)
        return not (cased and word[0].islower()) and (letters(plain) in listed or not unlikely)

    while k < len(words):
        first, titled = k, bool(_TITLE.fullmatch(words[k][0]))
        k += 1
        if not (titled or could_be(words[first][0])):
            continue
        before = text[max(words[first].start() - 70, 0) : words[first].start()].lower()
        introduces = phrases.oneself.search(before) or phrases.handovers.search(before)
        while k < min(len(words), first + 3) and could_be(words[k][0]):
            gap = text[words[k - 1].end() : words[k].start()]
            follows_title = titled and k == first + 1
            whole = letters(text[words[first].start() : words[k].end()]) in listed
            # Capitals hide where a name ends. In other text, a sentence's first word may not be part of one.
            runs_on = (
                (not _STARTS.search(before) or _CLOSES.match(text, words[k].end()))
                if cased
                else introduces and k == first + 1
            )
            if gap not in ((" ", ". ") if follows_title else (" ",)) or not (
                follows_title or whole or runs_on
            ):
                break
            k += 1
        if _TITLE.fullmatch(words[k - 1][0]):  # "Doctor" and "Mr. Vice President" are no names.
            continue
        name, after = text[words[first].start() : words[k - 1].end()], text[words[k - 1].end() :]
        closes = _CLOSES.match(after)
        if name.lower().endswith("'s"):
            yield _Use(at, name[:-2], "absent", 0.4)
        elif phrases.oneself.search(before):
            # "I'm French" is no introduction, unless a greeting leads up to it.
            formal = " " in name or re.search(
                r"\b(?:hi|hello|bonjour|hola|hallo|name|appelle|llamo|heiße)\b", before[-20:]
            )
            yield _Use(
                at, name, "speaker", (1.0 if formal else 0.4) if cased else 0.5 * bool(closes and formal)
            )
        elif phrases.handovers.search(before):
            yield _Use(at, name, "next", 1.0 * (" " in name and bool(cased or closes)))
        elif phrases.things.search(before) and not before.endswith(", "):
            yield _Use(at, name, "absent", -0.5)
        elif closes and phrases.greetings.search(before):
            yield _Use(at, name, "listener", 1.0 if cased else 0.6)
        elif closes and _OPENS.search(before):
            in_list = (
                cased
                and re.search(r"\b[A-Z]\w+, $", text[1 : words[first].start()])
                and not _STARTS.search(re.sub(r"\w+, $", "", before))
            )
            vouches = 0.0 if in_list else 0.3 if _STARTS.search(before) else 1.0 if cased else 0.5
            yield _Use(at, name, "absent" if in_list else "listener", max(vouches, titled))
        else:
            yield _Use(at, name, "absent", 0.3 * (cased and not _STARTS.search(before)))


def _called(uses: Sequence[_Use], counts: Counter[str], cased: bool) -> dict[str, str]:
    """The people whom the text itself shows, by the `letters` of each form of their name."""
    vouched, heard, direct, spelt = defaultdict(float), Counter[str](), Counter[str](), {}
    for use in uses:
        key = letters(use.name)
        vouched[key] += use.vouches
        heard[key] += 1
        direct[key] += use.points != "absent"
        spelt.setdefault(key, display(use.name))
    # In capitals, only its being set off by commas so often tells a name from another word.
    keys = [
        key
        for key, _ in heard.most_common()
        if vouched[key] >= 1
        and direct[key]
        and (counts[spelt[key].lower()] <= 0.7 * heard[key] if cased else direct[key] >= 0.3 * heard[key])
    ]
    names: dict[str, str] = {}
    for (
        key
    ) in keys:  # The commonest form stands for the rest: Ada for Ada Quill and Ms. Quill, Tobias for Tob.
        parts = spelt[key].split()
        forms = _forms([spelt[key]])
        # Mr. Quill is not Mrs. Quill, though either may be Quill.
        is_titled = _TITLE.fullmatch(parts[0])
        same = {names[form] for form in forms if form in names}
        same = {
            name for name in same if not (is_titled and _TITLE.fullmatch(name.split()[0])) or key in names
        }
        same = same or {
            names[other]
            for other in names
            if len(parts) == 1 and _is_pet_name(key, other) and spelt.get(other) == names[other]
        }
        name = min(same) if len(same) == 1 else spelt[key]
        names = dict.fromkeys(forms, name) | names | {key: name}
    in_full = {key: names.get(letters(name.split()[0])) for key, name in spelt.items() if direct[key]}
    return {key: name for key, name in in_full.items() if name} | names


def _is_pet_name(short: str, name: str) -> bool:
    return (len(short) >= 3 and name.startswith(short)) or short in (f"{name}ie", f"{name}y")
