"""Gives each person one name, whatever the script calls them from line to line."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ..protocol.errors import InputError
from .files import parsing, read_list
from .labels import HONORIFIC, display, is_capitalised, is_many, read_label, says_off_screen
from .words import BRACKET, letters

_JOINT = re.compile(r"\s*(?:,\s*and\s|[,/&+、]|\s(?:and|et|und|y|и)\s)\s*", re.I)
_OFFICE = re.compile(r"(?:the|madam|mr\.?\s(?:deputy\s)?speaker)\s", re.I)
_DESCRIPTION = re.compile(
    r"\b(?:the|as|old|older|young|younger|little|big|other|senior|first|second|third|another|man|woman|boy|girl"
    r"|guy|lady|voice|guard|officer|nurse|doctor|driver|assistant)\b|'s\b|\d",
    re.I,
)
_NOBODY = re.compile(r"(?:person|someone|somebody|speaker|unknown|unidentified(?: \w+)?)[\W\d]*", re.I)
_ROLE = re.compile(
    r"(?!the\s)(?:.*\W)?(?:man|woman|boy|girl|guy|lady|child|kid|student|voice|male|female|person|people|crowd"
    r"|reporter|correspondent|anchor|host|presenter|newsreader|announcer|narrator|interviewer|interviewee"
    r"|interpreter|translator|commentator|guest|caller|witness|speaker|guard|officer|cop|policeman|policewoman"
    r"|soldier|nurse|doctor|paramedic|patient|driver|pilot|assistant|secretary|receptionist|clerk|cashier|waiter"
    r"|waitress|bartender|customer|salesman|teacher|judge|lawyer|priest|operator|stranger"
    r"|homme|femme|journaliste|présentateur|présentatrice|narrateur|voix|mann|frau|reporterin|moderator"
    r"|moderatorin|sprecher|sprecherin|erzähler|hombre|mujer|reporter[oa]|presentadora?|narradora?|voz"
    r"|uomo|homem|mulher|repórter)(?:\W*\d+|\s[a-d])?\W*",
    re.I,
)
_ALIAS_HEADING = re.compile(
    r"(?:alias(?:es)?|aka|alsoknownas|nickname|variant|othername|from|old(?:name)?)\d*"
)
_NAME_HEADING = re.compile(
    r"(?:real|full|true|canonical|character|new)?name|character|person|canonical|to|new"
)
_MOST_TITLE_ROWS = 10


def is_role(name: str) -> bool:
    """Whether this says what someone is and not who, as REPORTER or OLD MAN 2 do. "The Doctor" is a name."""
    return bool(_ROLE.fullmatch(name))


def names_nobody(name: str) -> bool:
    """Whether the text uses this for anyone whom it cannot name. "Speaker 2" at least tells people apart."""
    return bool(_NOBODY.fullmatch(name)) and not re.match(r"speaker\W*\d", name, re.I)


def read_aliases(path: Path) -> dict[str, str]:
    """Lines of `alias = name`, or a CSV table. The keys are `letters(alias)`."""
    aliases: dict[str, str] = {}
    for number, alias, name in _alias_rows(path):
        if aliases.setdefault(letters(alias), display(name)) != display(name):
            raise InputError(path, f"line {number} gives {alias} a second name")
    for alias, name in aliases.items():
        seen = {alias}
        while letters(name) in aliases and letters(name) not in seen:
            seen.add(letters(name))
            name = aliases[letters(name)]
        if letters(name) == alias != letters(aliases[alias]):
            raise InputError(path, f"the aliases of {name} go round in a circle")
        aliases[alias] = name
    return aliases


def _alias_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """A header says which columns hold the aliases and the name. Without one, they are the first two."""
    kept, delimiter = read_list(path)
    with parsing(path, "CSV"):
        table = {
            n: next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            for n, line in kept.items()
        }
    alias_columns, name_column, first_line = [0], 1, 0
    for number, cells in islice(table.items(), _MOST_TITLE_ROWS):
        found = [k for k, cell in enumerate(cells) if _ALIAS_HEADING.fullmatch(letters(cell))]
        names = [k for k, cell in enumerate(cells) if _NAME_HEADING.fullmatch(letters(cell))]
        if found and names:
            alias_columns, name_column, first_line = found, names[0], number + 1
            break
    has_pairs = False
    for number, cells in table.items():
        is_equation = not first_line and re.search("=|->", kept[number])
        if is_equation:
            cells = [cell.strip(' "\t,;') for cell in re.split("=|->", kept[number]) if letters(cell)]
        cell = dict(enumerate(map(str.strip, cells)))
        name = cell.get(name_column, "")
        given = [cell[column] for column in alias_columns if letters(cell.get(column, ""))]
        if number < first_line or (first_line and not given):
            continue
        if given and letters(name) and not (is_equation and len(cells) > 2):
            has_pairs = True
            yield from ((number, alias, name) for alias in given)
        elif has_pairs or first_line or is_equation or number == max(table):  # Or else it is a title.
            raise InputError(path, f"line {number} should read `alias = name`")


class Cast:
    """The people behind a run of labels. `prose` is the text around them."""

    def __init__(self, labels: Iterable[str], prose: str, aliases: Mapping[str, str]) -> None:
        self.notes: list[str] = []
        self._aliases = aliases
        self._same: dict[str, str] = {}  # From one key to the key of the same person's usual name.
        self._names: dict[str, str] = {}
        self._introduced: set[str] = set()  # Given with a role or an office, as news and parliaments do.
        labels = list(labels)
        self._alone = {letters(read.name) for label in labels if (read := read_label(label))}
        self._people = {label: self._split(label) for label in dict.fromkeys(labels)}
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        order = []
        for label in labels:
            for name in self._people[label]:
                order.append(letters(name))
                spellings[order[-1]][name] += 1
        for key, seen in spellings.items():
            best = max(seen, key=lambda name: (not name.isupper() and not name.islower(), seen[name]))
            self._names[key] = display(best)
        self._link_surnames(Counter(order))
        self._merge_typos(order, prose)

    def speakers(self, label: str) -> tuple[str, ...]:
        names = []
        for name in self._people[label]:
            key = letters(name)
            if key not in self._aliases:
                key = self._same.get(key, key)
            names.append(self._aliases.get(key) or self._names[key])
        return tuple(dict.fromkeys(names))

    def _split(self, label: str) -> list[str]:
        read = read_label(label)
        if read is None or (is_many(read.name) and letters(read.name) not in self._aliases):
            return []
        name = read.name
        if letters(name) in self._aliases:
            return [name]
        several = [part for part in _JOINT.split(name) if letters(part)]
        known = [letters(part) in self._alone for part in several]
        # "Bram and Ilse" is two people even if Ilse never speaks alone; "Salt & Pepper Man" is one.
        one_word_each = all(" " not in part for part in several) and "," not in name
        if len(several) > 1 and (all(known) or (any(known) and one_word_each)):
            return [part for part in several if not is_many(part)]
        if _OFFICE.match(name) and (bracket := BRACKET.search(label)) and not says_off_screen(label):
            holder = bracket[0][1:-1].strip()
            if " " in holder and is_capitalised(holder) and not holder.isupper() and read_label(holder):
                self._same[letters(name)] = letters(holder)
                self._introduced.add(letters(holder))
                return [holder]
        person, comma, _role = name.partition(",")
        if comma:
            self._introduced.add(letters(person))
        return [person.strip()]

    def _link_surnames(self, counts: Counter[str]) -> None:
        """Links RENN to the Tova Renn who was introduced before, but never FARMER to BIG FARMER."""
        bearers: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for key, name in self._names.items():
            if name.startswith("The ") and key[3:] in self._names:
                self._same.setdefault(key, key[3:])
            title = HONORIFIC.match(name)
            rest = name[title.end() if title else 0 :].split()
            title = letters(title[0]) if title else ""
            fitting = [
                full
                for full, full_title in bearers[letters("".join(rest))]
                if (title and title == full_title)
                or (full in self._introduced and not (title and full_title))
                or (not title and not full_title and counts[full] == 1 < counts[key])
            ]
            if len(fitting) == 1:
                self._same[key] = fitting[0]
                self.notes.append(f"Took {name} to be {self._names[fitting[0]]}.")
            elif key in self._introduced or not _DESCRIPTION.search(name):
                for start in range(1, len(rest)):
                    bearers[letters("".join(rest[start:]))].append((key, title))

    def _merge_typos(self, order: list[str], prose: str) -> None:
        counts = Counter(order)
        frequent = [key for key, count in counts.most_common(500) if count >= 5 and len(key) >= 4]
        neighbours = Counter(frozenset(pair) for pair in pairwise(order))
        mentioned = set(re.findall(r"\w+", prose.casefold()))
        for key, count in counts.items():
            if count > 3 or key in self._same or key in self._aliases or key in mentioned:
                continue
            for usual, _, _ in process.extract(key, frequent, scorer=OSA.distance, score_cutoff=1):
                name, usual_name = self._names[key], self._names[usual]
                # People who answer each other are two people, however alike their names.
                apart = neighbours[frozenset((key, usual))] >= count and not _slip(key, usual)
                if counts[usual] >= 5 * count and not apart and _marks(name) == _marks(usual_name):
                    self._same[key] = self._same.get(usual, usual)
                    self.notes.append(f"Took {name} to be a misspelling of {usual_name}.")
                    break


def _slip(key: str, usual: str) -> bool:
    """Swapped or doubled letters, which seldom turn one real name into another."""
    undoubled = [re.sub(r"(.)\1", r"\1", name) for name in (key, usual)]
    return sorted(key) == sorted(usual) or undoubled[0] == undoubled[1] or usual == undoubled[0]


def _marks(name: str) -> list[str]:
    """The small differences that are meant: Guard 1 and 2, Cop A and B, Mr and Mrs, Man and Woman."""
    return re.findall(
        rf"\d+|\b(?:\w|[ivx]+|wo(?=man))\b|\b{HONORIFIC.pattern}", name.lower().replace(".", "")
    )
