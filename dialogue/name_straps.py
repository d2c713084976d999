"""Splits the words of a lower third into a name and a role, and says how like a name they are.

Every row is tried as the name, and so is every beginning of a row that a role could follow. Titles, parties
and degrees are taken off. What is left earns log-odds word by word: a given name first and a surname last
count for it, and a plain word counts against. A name must fill its part of the row, so a headline that merely
holds one names nobody. The layout and the time on screen are weighed elsewhere.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from .labels import display
from .lexicon import WordKind, kind_of, unaccented
from .strap_words import PARTICLES, SAINTS, SUFFIXES, TITLES, holds_role, is_credit, is_role_on_air

_MOST_WORDS = 4  # Apart from initials and particles.
_MOST_CHARACTERS = 200
_LEAST_ODDS, _WORTH_A_LOOK = -3.0, -1.2
_NAMES = WordKind.GIVEN | WordKind.SURNAME
_PLAINLY = 2.2  # What a given name earns with any word but a common one.
DOUBTFUL_WORDING = 0.5  # Such as a given name and then a plain word: Victoria Station.

# OCR reads a bar as a letter. An initial has its full stop.
_SEPARATOR = re.compile(r"\s*[|•·/\t]\s*|\s[-–—]\s|(?<=\w\w|\w\))\s[Il1]\s(?=\w\w|[(\"])|\s*,\s*")
_ASIDE = re.compile(r"\([^()]*\)?|[\"“„«][^\"“”„«»]*[\"”“»]")
_WORD = re.compile(r"[^\W\d_]+(?:['’`ʻ-][^\W\d_]+)*\.?")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?){1,3}|[^\W\d_]|[B-DF-HJ-NP-TV-XZ]{2}|[A-Z]J")
_ABBREVIATION = re.compile(r"(?:[^\W\d_]{2,5}\.-?)+")
_HAN = re.compile(r"[\u3400-\u9fff]{1,2} ?[\u3040-\u30ff\u3400-\u9fff]{1,3}")


class NameStrap(NamedTuple):
    name: str
    role: str
    odds: float  # Log-odds that these words are a person's name.
    row: int  # Where the name begins.
    role_leads: bool = False  # It comes before the name, as a credit's does too.


def read_strap(rows: Sequence[str]) -> NameStrap | None:
    """The likeliest name among these rows of text, from the top down. A credit has none."""
    rows = [row[:_MOST_CHARACTERS].strip() for row in rows]
    if any(map(is_credit, rows[:1])):
        return None
    found: list[NameStrap] = []
    for at in range(len(rows)):
        # What stands under a name is its role, even if that is "Johns Hopkins".
        under_a_name = 4.0 * any(each.odds > -1 for each in found)
        found += [each._replace(odds=each.odds - under_a_name - 0.3 * at) for each in _readings(rows, at)]
    best = max(found, key=lambda each: each.odds, default=None)
    return best if best and best.odds >= _LEAST_ODDS and not is_credit(best.role) else None


def may_hold_name(row: str) -> bool:
    """Whether one row, which may be cut short, is worth a closer look together with those round it."""
    words = re.sub(r"^\W+", "", row).split()
    if len(words) == 1 and WordKind.GIVEN in kind_of(words[0]) and words[0][0].isupper():
        return True
    if len(words) > 2 and unaccented(words[0]) in TITLES and words[0].endswith("."):
        return True
    return (strap := read_strap([row])) is not None and strap.odds > _WORTH_A_LOOK


def may_end_in_name(row: str) -> bool:
    """Whether the beginning of a row is a role that a name may follow, or has a name that may go on."""
    role, *rest = re.split(r"[:|\t]", row, maxsplit=1)
    strap = read_strap([row])
    if strap and strap.odds > _WORTH_A_LOOK:
        return strap.role_leads or not strap.role
    return bool(rest) and len(role.split()) <= _MOST_WORDS + 1 and holds_role(role)


def role_odds(role: str, wording: float = 3.0) -> float:
    """What the words that go with a name add to the log-odds that it is a lower third."""
    if not role or re.fullmatch(r"\w(?:\.\w){2,}\.?", role):  # A guild's letters, in a credit.
        return 0.0
    if sum(map(str.isdigit, role)) >= sum(map(str.isalpha, role)) or re.search(
        r"[?!…,]$| \S+ [a-z]{5,}\.$", role
    ):
        return -3.0  # A score, or the rest of a sentence.
    if holds_role(role):
        return 3.0
    if wording < DOUBTFUL_WORDING or WordKind.PLACE in kind_of(role):
        return 0.0
    another = _name_in(_SEPARATOR.split(role)[0])
    return -1.0 if another and another[1] >= 3.5 else 2.0  # Players and actors come in lists.


def display_role(role: str) -> str:
    """As written, with the spaces that OCR drops after a comma."""
    return re.sub(r",(?=\D)\s*", ", ", role)


def same_person_as(name: str, speakers: Iterable[str], others: Iterable[str] = ()) -> str | None:
    """The one speaker of a script who has this name, or a part of it that none of the `others` has."""
    own, taken = _bare_words(name), {word for other in others for word in _bare_words(other)}
    whole, partly = [], []
    for speaker in speakers:
        theirs = _bare_words(speaker)
        ends_agree = theirs[:1] + theirs[-1:] == own[:1] + own[-1:]  # Either may leave out a middle name.
        if len(theirs) > 1 and (ends_agree or fuzz.ratio("".join(theirs), "".join(own)) >= 92):
            whole.append(speaker)
        elif len(theirs) == 1 and theirs[0] in own[:1] + own[-1:] and theirs[0] not in taken:
            partly.append(speaker)
    found = whole or partly
    return found[0] if len(found) == 1 else None


def _bare_words(name: str) -> list[str]:
    words = [unaccented(word) for word in _ASIDE.sub(" ", name).partition(",")[0].split()]
    return [word for word in words if word not in TITLES | SUFFIXES] or words


def _readings(rows: Sequence[str], at: int) -> Iterator[NameStrap]:
    row, below = re.sub(r"^[^\w\"“(]+|[\s*|•]+$", "", rows[at]), [each for each in rows[at + 1 :] if each]
    if at and is_credit(rows[at - 1]):
        return
    head, *rest = _SEPARATOR.split(row, maxsplit=1)
    rest = list(filter(None, rest))
    # Headlines have commas too.
    goes_on = rest and row[len(head) :].lstrip().startswith(",") and _may_be_sentence(rest[0])
    goes_on = goes_on or (not rest and row.endswith(",") and not any(map(holds_role, below)))
    is_party = len(rest) == 1 and len(rest[0]) < 7  # Or a degree. The role is still to come.
    ways = [(head, rest + below if is_party else rest or below, -5.0 if goes_on else 0.0)]
    words = head.split()
    for count in range(2, min(len(words), _MOST_WORDS + 2)):
        # Only its weight may set a role off, and that is not read.
        name, role = " ".join(words[:count]), row[len(" ".join(words[:count])) :].strip()
        recased = words[count - 1].isupper() and len(words[count - 1]) > 2 and words[count][1:].islower()
        if recased or (is_role_on_air(words[count]) and len(words) <= count + 3):
            ways.append((name, [role], -0.5))
    if below and not rest:  # A name may take two rows.
        if head.endswith("-"):
            ways.append((head + below[0], below[1:], 0.0))
        elif len(below[0].split()) == 1 and head.isupper() == below[0].isupper() and len(words) == 1:
            ways.append((f"{head} {below[0]}", below[1:], -1.5))
    above = rows[at - 1] if at and holds_role(rows[at - 1]) else ""
    for written, role, odds in ways:
        if named := _name_in(written):
            role = _one_role(role)
            leads = bool(above) and not role and named[1] >= _PLAINLY
            yield NameStrap(named[0], above if leads else role, named[1] + odds, at, leads)
    for role, written in _roles_before_names(row):
        # Headlines begin with roles too, so the rest must be plainly a name.
        if (named := _name_in(written)) and named[1] >= _PLAINLY:
            yield NameStrap(named[0], _one_role([role, *below]), named[1] - 0.5, at, True)


def _roles_before_names(row: str) -> Iterator[tuple[str, str]]:
    """The ways to part a row such as "Mayor of Brest: Anne Roux" or "Bürgermeisterin Anne Roth"."""
    role, *rest = re.split(rf"\s*:\s*|{_SEPARATOR.pattern}", row)
    if len(rest) == 1 and holds_role(role):
        yield role, rest[0]
    first, _, others = row.partition(" ")
    if is_role_on_air(first) and not rest:
        yield first, others


def _one_role(rows: Iterable[str]) -> str:
    parts = [part.strip(" ,|/\t") for each in rows for part in each.split("\t")]
    return ", ".join(part for part in parts if unaccented(part) and unaccented(part) not in SUFFIXES)


def _may_be_sentence(text: str) -> bool:
    text = _SEPARATOR.split(text)[0]
    return len(text.split()) > 2 and (text.isupper() or text.islower()) and not holds_role(text)


def _name_in(written: str) -> tuple[str, float] | None:
    if _HAN.fullmatch(written):
        name = written.replace(" ", "")
        known = any(WordKind.SURNAME in kind_of(name[:length]) for length in (1, 2))
        return name, 2.0 if known and WordKind.PLACE not in kind_of(name) else _LEAST_ODDS
    words, is_titled = _without_titles(written)
    words = list(map(_mended, words))
    if len(words) == 1:
        words = _unglued(words[0])
    if len(words) < 2 or re.search(r"[\u0370-\u03ff]", written) or _may_be_look_alikes(words):
        return None
    first, *middle, last = words
    middle = [word for word in middle if not _INITIALS.fullmatch(word)]
    middle = [word for word, after in pairwise([*middle, ""]) if not _is_particle(word, after)]
    if not all(_WORD.fullmatch(word) or _INITIALS.fullmatch(word) for word in (first, *middle, last)):
        return None
    if len(middle) + 2 > _MOST_WORDS or last.endswith(".") or len(last) < 2:
        return None
    if not "".join(words).islower() and any(word.islower() for word in (first, *middle, last)):
        return None
    if is_role_on_air(first) and _is_particle(words[1], ""):
        return None  # Such as Maire de Brest, though Máire is a name.
    if _is_surname_first(first, last):
        first, last = last, first
    odds = _as_first(first) + sum(map(_as_middle, middle)) + _as_last(last)
    odds += 1.5 * is_titled + 0.5 * ("(" in written) + 1.0 * any(word.endswith(".") for word in words[1:-1])
    odds -= 6.0 * (WordKind.PLACE in kind_of(" ".join(words))) + 4.0 * (unaccented(first) in SAINTS)
    if len(last) > 2 and last.isupper() and first.istitle() and WordKind.SURNAME in _kind(last):
        odds += 1.0  # Many channels set the surname in capitals.
    if middle[-1:] == words[-2:-1] and _kind(middle[-1]) & _NAMES != WordKind.GIVEN and not _is_listed(last):
        odds -= 4.0 if written.isupper() else 1.0  # A whole name, and then what a headline says of it.
    if not (is_titled or any(map(_is_listed, (first, *middle, last)))):
        odds -= 1.0  # So are most words of a language that the lexicon hardly knows.
    return " ".join(_recased(word, is_first=not at) for at, word in enumerate(words)), odds


def _without_titles(written: str) -> tuple[list[str], bool]:
    """Its words, and whether it had a title that is known. Any other abbreviation is taken off too."""
    written = re.sub(r"\bM\.?ª", "María", written)
    words = re.sub(r"(?<=\w\w\.)(?=\w\w)|(?<=\b\w\.)(?=\w\w)", " ", _ASIDE.sub(" ", written)).split()
    while len(words) > 2 and unaccented(words[-1]) in SUFFIXES:
        words.pop()
    is_titled = False
    while words:
        is_title, is_short = unaccented(words[0]) in TITLES, bool(_ABBREVIATION.fullmatch(words[0]))
        if not ((is_title and words[0].endswith(".")) or (len(words) > 2 and (is_title or is_short))):
            break
        words, is_titled = words[1:], is_titled or is_title
    return words, is_titled


def _is_particle(word: str, after: str) -> bool:
    is_dutch_in = unaccented(word + after) == "int"  # In 't Veld
    return is_dutch_in or (unaccented(word) in PARTICLES and word[-1].isalpha())


def _is_surname_first(first: str, last: str) -> bool:
    """As in ROUX Anne."""
    is_set_off = len(first) > 2 and first.isupper() and not last.isupper()
    is_given = _kind(last) & (WordKind.GIVEN | WordKind.PLACE) == WordKind.GIVEN
    return is_set_off and is_given and WordKind.SURNAME in _kind(first)


def _is_listed(word: str) -> bool:
    return bool(_kind(word) & _NAMES or _INITIALS.fullmatch(word))


def _recased(word: str, *, is_first: bool) -> str:
    if _INITIALS.fullmatch(word) or (word.islower() and not is_first and unaccented(word) in PARTICLES):
        return word
    if len(word) == 2 and word.isupper():
        return word if is_first and not _is_listed(word) else display(f"x {word.lower()}")[2:]
    word = re.sub(r"(?<=\w)İ", "I", word)  # Its small form would keep a second dot.
    return display(word) if is_first else display(f"x {word}")[2:]


def _may_be_look_alikes(words: list[str]) -> bool:
    """OCR has no Cyrillic and only part of Greek. It reads their capitals as the Latin ones that look so."""
    is_listed = any(len(word) > 3 and kind_of(word) & _NAMES for word in words)
    return not is_listed and set("".join(words)) <= set("ABCEHIKMNOPTXYZ.-")


def _mended(word: str) -> str:
    """Many typefaces have one stroke for a capital I and a small l."""
    if word[0] == "l" and word.islower() and kind_of(f"I{word[1:]}") & _NAMES:
        return f"I{word[1:]}"
    if re.fullmatch(r"(?:[A-Z-]|[^\x00-\x7f])+", word) and len(re.findall("[A-Z]", word)) > 2:
        return word.upper()  # An accented capital may be read as a small letter.
    if len(word) > 3 and word.replace("l", "").isupper() and sum(map(str.isupper, word)) > 2:
        return word.replace("l", "I")
    return re.sub(r"(?<=[a-z]{2})I(?![A-Z])", "l", word)


def _unglued(word: str) -> list[str]:
    """Puts back a space that was not read."""
    if not kind_of(word):
        for at in range(len(word) - 3, 2, -1):
            is_surname = WordKind.SURNAME in kind_of(word[at:]) or word[at - 1].islower()
            if word[at].isupper() and is_surname and WordKind.GIVEN in kind_of(word[:at]):
                return [word[:at], word[at:]]
    return [word]


def _kind(word: str) -> WordKind:
    """A double-barrelled name is of the kinds that both its halves have."""
    first, *others = map(kind_of, word.split("-"))
    return kind_of(word) or (first & others[-1] if others else first)


def _as_first(word: str) -> float:
    kind = _kind(word)
    if _INITIALS.fullmatch(word):
        return 1.5 if "." in word else 1.0 if len(word) > 1 else -2.0
    if WordKind.GIVEN in kind:
        return 0.5 if WordKind.GRAMMAR in kind else 2.0 if WordKind.COMMON in kind else 2.5
    if WordKind.SURNAME in kind:  # It comes first in Hungary and in East Asia.
        return -1.5 if WordKind.COMMON in kind else 0.5
    return _as_no_name(WordKind.OCCUPATION if is_role_on_air(word) else kind) - 0.5


def _as_middle(word: str) -> float:
    kind = _kind(word)
    if kind & _NAMES:
        return -3.0 if WordKind.GRAMMAR in kind else -1.0 if WordKind.COMMON in kind else -0.3
    return _as_no_name(kind) * 1.5 - 2.0


def _as_last(word: str) -> float:
    kind = _kind(word)
    if kind & _NAMES:
        return 1.0 if WordKind.COMMON in kind else 1.5
    return _as_no_name(kind) + (0.2 if kind else 0.5)


def _as_no_name(kind: WordKind) -> float:
    """Lists hold few of the world's names, so a word that is in no list at all may well be one."""
    if kind & (WordKind.GRAMMAR | WordKind.OCCUPATION):
        return -5.0
    if WordKind.COMMON in kind:
        return -3.0
    return -0.5 if kind & (WordKind.PLAIN | WordKind.PLACE) else 0.7
