"""Splits captions into what each speaker says, and reads the names that subtitles give."""

import re
from collections import Counter
from collections.abc import Mapping

from .labels import is_capitalised, is_opener, is_sound, read_label, says_off_screen
from .markup import COLOUR_CHANGE, VOICE, MarkedCue
from .records import Part
from .words import BRACKET, alphabet, letters, without_brackets

_VOICE_END = "\x03"  # Put after a voice's closing mark, which is otherwise the same as its opening one.
_DASH = "[-‐‑–—−]"
# A new speaker: a dash at the start of a row or after a sentence, >>, another colour, or a voice.
_CHANGE = re.compile(
    rf"(?:^|(?<=\n)){_DASH}(?!{_DASH})|>>+|{COLOUR_CHANGE}|(?={VOICE}[^{VOICE}]*{VOICE}{_VOICE_END})"
    rf"|(?<=[.!?…\])\"。！？]) +{_DASH}(?!{_DASH})(?= ?[^\sa-z]| ?[a-z][^A-Z]*$)"
)
_COLON_TAG = re.compile(r"((?:[^:：\n()\[\]]|\([^()\n]*\)|\[[^\[\]\n]*\]){1,60})(?::(?!\d)|：)")
# What subtitlers put in the Name and Style fields of ASS, other than speakers.
_NOT_ACTOR = re.compile(
    r"\b(?:default|main|alt|top|italics?|overlap|flashback|comment|note|tl|check|fix|todo|ntp|n/?a)\b", re.I
)
_SIGN_STYLE = re.compile(r"\b(?:signs?|titles?|credits?|typeset\w*|on-?screen|text)\b", re.I)
_CREDIT = re.compile(
    r"www\.|https?://|\b(?:sync\w*|subtitle[sd]|subs|caption(?:s|ed|ing)|ripped|corrected|corrections|translat\w+"
    r"|transcri\w+|encoded)(?: \w+){0,2}(?: by\b|:)|opensubtitles|addic7ed",
    re.I,
)
# Words whose apostrophe is not the single quote that marks a voice off screen.
_ELISION = re.compile(
    r"'(?:cause|cos|em|til|tis|twas|bout|kay|scuse|fraid|course|round|night|morning|\d)", re.I
)


class Splitter:
    """Splits one file's captions. `cast` maps `letters(name)` to the name, for the people already known."""

    def __init__(self, captions: list[MarkedCue], cast: Mapping[str, str], script_alphabet: str = "") -> None:
        self._cast, self._alphabet = cast, script_alphabet
        text = "\n".join(row for caption in captions for row in caption.rows)
        self._shouts = sum(map(str.isupper, text)) > sum(map(str.islower, text))  # Set in capitals.
        # A name that is spoken in mid-sentence is a person's; "Sighs" never is.
        self._mentioned = {
            word.casefold() for word in re.findall(r"[a-z,] ([A-Z]\w+)", without_brackets(text))
        }
        openings = [piece.strip() for row in text.split("\n") for piece in _CHANGE.split(row)]
        self._colons = Counter(_key(found[1]) for piece in openings if (found := _COLON_TAG.match(piece)))
        self._brackets = Counter(
            _key(found[0][1:-1]) for piece in openings if (found := BRACKET.match(piece))
        )
        self._tagged = self._colons.total() - self._colons[""] > max(1, 0.3 * len(captions))

    def split(self, number: int, caption: MarkedCue) -> list[Part]:
        text = "\n".join(self._one_language(caption.rows))
        if _CREDIT.search(text):
            return [Part(number, _plain(text), kind="sign")]
        # A bracket may hold dashes and line breaks of its own.
        text = BRACKET.sub(lambda found: re.sub(rf"\n|{COLOUR_CHANGE}|(?<= ){_DASH}", " ", found[0]), text)
        text = re.sub(rf"{VOICE}([^{VOICE}]*){VOICE}", rf"{VOICE}\1{VOICE}{_VOICE_END}", text)
        parts: list[Part] = []
        tag, off_screen, marked = self._actor(caption), False, False
        for k, piece in enumerate(_CHANGE.split(text)):
            marked = marked or k > 0
            for j, row in enumerate(piece.split("\n")):
                found, row = self._take_tag(row.strip(), after_mark=">>" in text and k > 0 and j == 0)
                if found is not None:
                    tag, marked = found, True
                off_screen = off_screen or says_off_screen(row)
                said = _plain(without_brackets(row))
                if not letters(said):
                    continue
                if parts and (not marked or (tag is not None and tag == parts[-1].tag)):
                    parts[-1].text += f"\n{said}"
                else:
                    parts.append(Part(number, said, tag, marked, off_screen))
                tag, off_screen, marked = None, False, False
        if not parts:
            return [Part(number, _plain(text), tag, marked, kind="sound")]
        for part in parts:
            self._classify(part, caption)
        return parts

    def _one_language(self, rows: list[str]) -> list[str]:
        """Of a bilingual cue, the rows in the script's writing system."""
        if not self._alphabet or len(rows) < 2 or (self._alphabet == "LATIN" and "".join(rows).isascii()):
            return rows
        alphabets = [alphabet(row) for row in rows]
        if self._alphabet not in alphabets:
            return rows
        return [row for row, used in zip(rows, alphabets, strict=True) if used in (self._alphabet, "")]

    def _actor(self, caption: MarkedCue) -> str | None:
        for field in (caption.actor, caption.style):
            if not (read := read_label(field)):
                continue
            if letters(read.name) in self._cast:
                return field
            if not self._cast and not _NOT_ACTOR.search(field) and not _SIGN_STYLE.search(field):
                named = field is caption.actor and (is_capitalised(read.name) or " " not in read.name)
                if named or read.name.casefold() in self._mentioned:
                    return field
        return None

    def _take_tag(self, row: str, *, after_mark: bool) -> tuple[str | None, str]:
        """The speaker's label that opens the row, if any, and the rest of the row."""
        if row.startswith(VOICE) and row.count(VOICE) > 1:
            _, label, rest = row.split(VOICE, 2)
            return label, rest.lstrip(_VOICE_END)
        if (found := _COLON_TAG.match(row)) and (read := read_label(found[1])) and not is_opener(read.name):
            key, rest = letters(read.name), row[found.end() :]
            stands_out = read.name.isupper() and (not self._shouts or not rest.strip() or not rest.isupper())
            likely = self._colons[key] > 1 or after_mark or key in self._mentioned
            many_tags = self._tagged and len(read.name.split()) <= 3
            if key in self._cast or stands_out or ((likely or many_tags) and is_capitalised(read.name)):
                return found[1], rest
        if found := BRACKET.match(row):
            label, rest = found[0][1:-1].strip(), row[found.end() :].lstrip(": ")
            if read := read_label(label):
                key = letters(read.name)
                recurs = self._brackets[key] > 1 and not key.endswith("s") and bool(letters(rest))
                titled = (
                    read.name.istitle() and " " not in read.name and not key.endswith("s") and not self._cast
                )
                likely = recurs or key in self._mentioned or (titled and bool(letters(rest)))
                person = likely and is_capitalised(read.name) and not is_sound(read.name)
                if key in self._cast or self._colons[key] > 1 or person:
                    return label, rest
        return None, row

    def _classify(self, part: Part, caption: MarkedCue) -> None:
        text = part.text
        if re.search(r"[♪♫♬]|^[#¶](?!\d)|\s#$", text):
            part.kind = "song"
            return
        placard = text.isupper() and not self._shouts and text[-1].isalnum() and len(letters(text)) > 3
        if _SIGN_STYLE.search(f"{caption.style} {caption.actor}") or (placard and part.tag is None):
            part.kind = "sign"
        read = read_label(part.tag) if part.tag else None
        quoted = text.startswith("'") and not _ELISION.match(text) and not re.search(r"\w[.,!?]?' \w", text)
        italic = len(caption.italic) > 0 and letters(text) in caption.italic
        part.off_screen = part.off_screen or quoted or italic or bool(read and read.off_screen)


def _key(label: str) -> str:
    read = read_label(label)
    return letters(read.name) if read else ""


def _plain(text: str) -> str:
    text = re.sub(rf"{VOICE}[^{VOICE}]*{VOICE}|[{VOICE}{COLOUR_CHANGE}{_VOICE_END}]", "", text)
    return re.sub(rf"^(?:{_DASH}|>>+|[\s:])+| (?=[,.](?!\.))", "", " ".join(text.split()))
