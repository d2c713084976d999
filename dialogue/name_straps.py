"""Splits the words of a lower third into a name and a role, and says how like a name they are.

Every row is tried as the name, and so is every beginning of a row that a role could follow. Titles, parties
and degrees are taken off. What is left earns log-odds word by word: a given name first and a surname last
count for it, and a plain word counts against. A name must fill its part of the row, so a headline that merely
holds one names nobody. The layout and the time on screen are weighed elsewhere.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from .labels import display
from .lexicon import WordKind, folded, kind_of

_MOST_WORDS = 4  # Apart from initials and particles.
_MOST_CHARACTERS = 200
_LEAST_ODDS = -3.0
DOUBTFUL_WORDING = 0.5  # Such as a given name and then a plain word: Victoria Station.


def _set(words: str) -> frozenset[str]:
    return frozenset(map(folded, words.split()))


_TITLES = _set(
    """mr mrs ms miss mx dr doctor prof professor sir dame lord lady baroness rev reverend fr father sister
    rabbi imam pastor bishop archbishop cardinal msgr sen senator rep representative congressman congresswoman
    gov governor lt lieutenant mayor judge justice hon rt president pres vice secretary sec amb ambassador gen
    general maj major col colonel capt captain sgt sergeant adm admiral cmdr cdr brig det insp supt chief
    sheriff officer cllr councillor councilman councilwoman atty coach former fmr state us herr frau med dipl
    ing mag mme mlle me pr maître sr sra srta dra doña dott dottssa avv on sig ir drs mgr hab doç av"""
)
_SUFFIXES = _set("jr sr ii iii iv phd md mp msp mep mdb mdl qc kc obe mbe cbe esq rn dds cpa")
_PARTICLES = _set(
    "de del della di da das do dos du van von der den ter ten zu la le el al bin ben ibn af y e ní"
)
# The commonest roles on air, which lists of occupations lack.
_ROLES = _set(
    """reporter reporterin reporting reports correspondent korrespondent korrespondentin correspondant
    correspondante corresponsal corrispondente correspondente verslaggever anchor host presenter moderator
    moderatorin analyst contributor spokesman spokeswoman spokesperson sprecher sprecherin author filmmaker
    director ceo founder chair chairman minister ministre ministro ministra president presidente senator mayor
    professor expert resident witness former envoyé envoyée inviato inviata"""
)
_CREDIT = re.compile(
    r"\b(?:starring|(?:written|casting|directed|produced|created|music|edited|story|teleplay|narrated) by"
    r"|(?:executive|co-executive|supervising|consulting|associate) producers?|guest stars?|courtesy|in memory"
    r"|voice of|on the phone|(?:photos?|video) by"
    r"|(?:al|am|au|por|par) t[eé]l[eé](?:f|ph)ono?e?|stimme von|voix de|voz de"
    r"|r[ée]alis[ée] par|dirigid[oa] por|regia di|ein film von|un film de)\b"
    r"|^(?:by|with|and|as|avec|mit|con|regie|kamera|schnitt|bericht|montage|images|musique|musik):?$"
    r"|^(?:source|quelle|fuente|fonte|bron|(?:photo|foto|credit)s?(?=:))s?\b|©|^as\s",
    re.I,
)
# OCR reads a bar as a letter. An initial has its full stop.
_SEPARATOR = re.compile(r"\s*[|•·/\t]\s*|\s[-–—]\s|(?<=\w\w|\w\))\s[Il1]\s(?=\w\w|[(\"])|\s*,\s*")
_ASIDE = re.compile(r"\([^()]*\)?|[\"“„«][^\"“”„«»]*[\"”“»]")
_WORD = re.compile(r"[^\W\d_]+(?:['’`ʻ-][^\W\d_]+)*\.?")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?){1,3}|[^\W\d_]|[B-DF-HJ-NP-TV-XZ]{2}|[A-Z]J")
_HAN = re.compile(r"[\u3400-\u9fff]{1,2} ?[\u3040-\u30ff\u3400-\u9fff]{1,3}")


class NameStrap(NamedTuple):
    name: str
    role: str
    odds: float  # Log-odds that these words are a person's name.
    row: int  # Where the name begins.


def read_strap(rows: Sequence[str]) -> NameStrap | None:
    """The likeliest name among these rows of text, from the top down. A credit has none."""
    rows = [row[:_MOST_CHARACTERS].strip() for row in rows]
    if any(_CREDIT.search(row) for row in rows[:1]):
        return None
    found: list[NameStrap] = []
    for at in range(len(rows)):
        # What stands under a name is its role, even if that is "Johns Hopkins".
        under_a_name = 4.0 * any(each.odds > -1 for each in found)
        found += [each._replace(odds=each.odds - under_a_name - 0.3 * at) for each in _readings(rows, at)]
    best = max(found, key=lambda each: each.odds, default=None)
    return best if best and best.odds >= _LEAST_ODDS and not _CREDIT.search(best.role) else None


def may_hold_name(row: str) -> bool:
    """Whether one row, which may be cut short, is worth a closer look together with those round it."""
    words = re.sub(r"^\W+", "", row).split()
    if len(words) == 1 and WordKind.GIVEN in kind_of(words[0]) and words[0][0].isupper():
        return True
    if len(words) > 2 and folded(words[0]) in _TITLES and words[0].endswith("."):
        return True
    return (strap := read_strap([row])) is not None and strap.odds > -1.2


def is_credit(row: str) -> bool:
    return _CREDIT.search(row) is not None


def role_odds(role: str, wording: float = 3.0) -> float:
    """What the words that go with a name add to the log-odds that it is a lower third."""
    if not role:
        return 0.0
    if sum(map(str.isdigit, role)) >= sum(map(str.isalpha, role)) or re.search(
        r"[?!…,]$| \S+ [a-z]{5,}\.$", role
    ):
        return -3.0  # A score, or the rest of a sentence.
    if is_role(role):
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
    words = [folded(word) for word in _ASIDE.sub(" ", name).partition(",")[0].split()]
    return [word for word in words if word not in _TITLES | _SUFFIXES] or words


def is_role(text: str) -> bool:
    words = re.findall(r"[^\W\d_]{3,}", text)
    return any(folded(word) in _ROLES or WordKind.OCCUPATION in kind_of(word) for word in words)


def _readings(rows: Sequence[str], at: int) -> Iterator[NameStrap]:
    row, below = re.sub(r"^[^\w\"“(]+|[\s*|•]+$", "", rows[at]), [each for each in rows[at + 1 :] if each]
    if at and _CREDIT.search(rows[at - 1]):
        return
    head, *rest = _SEPARATOR.split(row, maxsplit=1)
    rest = list(filter(None, rest))
    # Headlines have commas too.
    goes_on = rest and row[len(head) :].lstrip().startswith(",") and _may_be_sentence(rest[0])
    goes_on = goes_on or (not rest and row.endswith(",") and not any(map(is_role, below)))
    ways = [(head, rest or below, -5.0 if goes_on else 0.0)]
    words = head.split()
    for count in range(2, min(len(words), _MOST_WORDS + 2)):
        # Only its weight may set a role off, and that is not read.
        name, role = " ".join(words[:count]), row[len(" ".join(words[:count])) :].strip()
        recased = words[count - 1].isupper() and len(words[count - 1]) > 2 and words[count][1:].islower()
        if recased or (folded(words[count]) in _ROLES and len(words) <= count + 3):
            ways.append((name, [role], -0.5))
    if below and not rest:  # A name may take two rows.
        if head.endswith("-"):
            ways.append((head + below[0], below[1:], 0.0))
        elif len(below[0].split()) == 1 and head.isupper() == below[0].isupper() and len(words) == 1:
            ways.append((f"{head} {below[0]}", below[1:], -1.5))
    for written, role, odds in ways:
        if named := _name_in(written):
            parts = [part.strip(" ,|\t") for each in role for part in each.split("\t")]
            parts = [part for part in parts if folded(part) and folded(part) not in _SUFFIXES]
            yield NameStrap(named[0], ", ".join(parts), named[1] + odds, at)


def _may_be_sentence(text: str) -> bool:
    text = _SEPARATOR.split(text)[0]
    return len(text.split()) > 2 and (text.isupper() or text.islower()) and not is_role(text)


def _name_in(written: str) -> tuple[str, float] | None:
    if _HAN.fullmatch(written):
        name = written.replace(" ", "")
        known = any(WordKind.SURNAME in kind_of(name[:length]) for length in (1, 2))
        return name, 2.0 if known and WordKind.PLACE not in kind_of(name) else _LEAST_ODDS
    words = re.sub(r"(?<=\w\w\.)(?=\w\w)|(?<=\b\w\.)(?=\w\w)", " ", _ASIDE.sub(" ", written)).split()
    odds = 0.5 * ("(" in written)
    while len(words) > 2 and folded(words[-1]) in _SUFFIXES:
        words.pop()
    titled = False
    while words and folded(words[0]) in _TITLES and (len(words) > 2 or words[0].endswith(".")):
        words, titled = words[1:], True
    words = list(map(_mended, words))
    if len(words) == 1:
        words = _unglued(words[0])
    if len(words) < 2 or not all(_WORD.fullmatch(word) or _INITIALS.fullmatch(word) for word in words):
        return None
    if re.search(r"[\u0370-\u03ff]", written) or _may_be_look_alikes(words):
        return None
    first, *middle, last = words
    middle = [word for word in middle if not _INITIALS.fullmatch(word) and folded(word) not in _PARTICLES]
    if len(middle) + 2 > _MOST_WORDS or last.endswith(".") or len(last) < 2:
        return None
    if not "".join(words).islower() and any(word.islower() for word in (first, *middle, last)):
        return None
    odds += 1.5 * titled + _as_first(first) + sum(map(_as_middle, middle)) + _as_last(last)
    odds += 1.0 * any(word.endswith(".") for word in words[1:-1])
    odds -= 6.0 * (WordKind.PLACE in kind_of(" ".join(words)))
    name = " ".join(word if _INITIALS.fullmatch(word) else display(f"x {word}")[2:] for word in words[1:])
    return f"{first if _INITIALS.fullmatch(first) else display(first)} {name}", odds


def _may_be_look_alikes(words: list[str]) -> bool:
    """OCR has no Cyrillic and only part of Greek. It reads their capitals as the Latin ones that look so."""
    is_listed = any(len(word) > 3 and kind_of(word) & (WordKind.GIVEN | WordKind.SURNAME) for word in words)
    return not is_listed and set("".join(words)) <= set("ABCEHIKMNOPTXYZ.-")


def _mended(word: str) -> str:
    """Many typefaces have one stroke for a capital I and a small l."""
    if word[0] == "l" and word.islower() and kind_of(f"I{word[1:]}") & (WordKind.GIVEN | WordKind.SURNAME):
        return f"I{word[1:]}"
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
    return _as_no_name(kind) - 0.5


def _as_middle(word: str) -> float:
    kind = _kind(word)
    if kind & (WordKind.GIVEN | WordKind.SURNAME):
        return -3.0 if WordKind.GRAMMAR in kind else -1.0 if WordKind.COMMON in kind else -0.3
    return _as_no_name(kind) * 1.5 - 2.0


def _as_last(word: str) -> float:
    kind = _kind(word)
    if kind & (WordKind.GIVEN | WordKind.SURNAME):
        return 1.0 if WordKind.COMMON in kind else 1.5
    return _as_no_name(kind) + 0.5


def _as_no_name(kind: WordKind) -> float:
    """Lists hold few of the world's names, so a word that is in no list at all may well be one."""
    if kind & (WordKind.GRAMMAR | WordKind.OCCUPATION):
        return -5.0
    if WordKind.COMMON in kind:
        return -3.0
    return -0.5 if kind & (WordKind.PLAIN | WordKind.PLACE) else 0.7
