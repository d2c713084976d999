"""What a file's name says: its kind, its title, its episode and its language."""

import re
import unicodedata
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import langcodes

Role: TypeAlias = Literal["video", "subtitles", "script"]
Words: TypeAlias = tuple[str, ...]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SUFFIXES: dict[Role, frozenset[str]] = {
    "video": _set(
        "mkv mp4 m4v mov avi ts m2ts mts m2t mpg mpeg m2v vob mxf webm wmv "
        "asf flv ogv 3gp dv gxf y4m divx wtv"
    ),
    "subtitles": _set("srt vtt ass ssa ttml dfxp itt smi sami scc stl sub sbv sup idx"),
    "script": _set("txt html htm pdf fountain spmd fdx docx csv tsv xlsx"),
}
_SCRIPT_WORDS = _set("script scripts transcript transcripts screenplay screenplays")
_TEXT_WORDS = _SCRIPT_WORDS | _set("sub subs subtitle subtitles caption captions cc text")
_FOLDER_WORDS = _TEXT_WORDS | _set("video videos episodes media")
_TAGS = _TEXT_WORDS | _set("forced sdh hi default full")
_LANGUAGE_NAMES = dict(
    pair.split("=")
    for pair in _set(
        "english=en french=fr german=de spanish=es italian=it portuguese=pt dutch=nl swedish=sv danish=da "
        "norwegian=no finnish=fi polish=pl czech=cs russian=ru ukrainian=uk greek=el turkish=tr arabic=ar "
        "hebrew=he hindi=hi chinese=zh japanese=ja korean=ko"
    )
)
_SEASON = r"(?:s|season|series|staffel|saison|temporada) ?(\d{1,4})"
_EPISODE = r"(?:e|ep|episode|folge|episodio) ?(\d{1,4})"
_NUMBERED = re.compile(rf"\b{_SEASON} ?{_EPISODE}(?!\d)|\b(\d{{1,2}})x(\d\d)\b")


class Number(NamedTuple):
    season: int | None
    episode: int


class FileName(NamedTuple):
    words: Words
    bare: Words  # Without the tags at its end, such as ".en.forced".
    number: Number | None
    title: Words  # What stands before the number.
    language: str | None


def role_of(path: Path) -> Role | None:
    suffix = path.suffix[1:].lower()
    return next((role for role, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def words_of(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def is_kind_folder(name: str) -> bool:
    """True of a folder such as "Subs", which holds one kind of file for the folder above it."""
    words = words_of(name)
    return bool(words) and _FOLDER_WORDS.issuperset(words)


def home_of(folder: Path) -> Path:
    """The folder that its files are for."""
    return folder.parent if is_kind_folder(folder.name) else folder


def is_generic(name: FileName, role: Role) -> bool:
    """True of a name such as "subtitles.srt" or "2_English.srt", which does not say what it is for."""
    if role == "script":
        return not name.bare and not _SCRIPT_WORDS.isdisjoint(name.words)
    return not name.bare or bool(name.language and len(name.bare) == 1 and name.bare[0].isdecimal())


def read_name(path: Path) -> FileName:
    words = words_of(path.stem)
    bare = list(words)
    while bare and (bare[-1] in _TAGS or _language(bare[-1]) or _is_region(bare)):
        bare.pop()
    return FileName(words, tuple(bare), *_number(path, words, bare), language_in(words[len(bare) :]))


def language_in(tags: Words) -> str | None:
    """The first counts, as "hi" after a language means "for the hard of hearing"."""
    for index, tag in enumerate(tags):
        if language := _language(tag):
            region = tags[index + 1 : index + 2] if _is_region(list(tags[index : index + 2])) else ()
            return langcodes.standardize_tag("-".join([language, *region]))
    return None


def natural_order(path: Path | str) -> list[tuple[str, int]]:
    """Puts episode 2 before episode 10."""
    return [
        (text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", str(path).casefold())
    ]


def _language(word: str) -> str | None:
    """Only languages with a two-letter code, since nearly any three letters are some language's."""
    if len(word) in (2, 3) and word.isascii() and langcodes.tag_is_valid(word):
        return code if len(code := langcodes.standardize_tag(word)) == 2 else None
    return _LANGUAGE_NAMES.get(word)


def _is_region(words: list[str]) -> bool:
    """Whether the last word is a region or a script, as in "pt-BR"."""
    if len(words) < 2 or words[-1] in _TAGS or len(words[-1]) not in (2, 4) or not words[-1].isalpha():
        return False
    language = _language(words[-2])
    return bool(language) and words[-1].isascii() and langcodes.tag_is_valid(f"{language}-{words[-1]}")


def _number(path: Path, words: Words, bare: list[str]) -> tuple[Number | None, Words]:
    text = " ".join(words)
    if found := _NUMBERED.search(text):
        return Number(*(int(part) for part in found.groups() if part)), words_of(text[: found.start()])
    folders = (re.search(rf"\b{_SEASON}\b", " ".join(words_of(name))) for name in path.parts[-2:-4:-1])
    season = next((int(found[1]) for found in folders if found), None)
    if found := re.search(rf"\b{_EPISODE}\b", text):
        return Number(season, int(found[1])), words_of(text[: found.start()])
    if len(bare) == 1 and re.fullmatch(r"\d{3,4}", bare[0]) and int(bare[0]) > 100:  # 0501, on fan sites.
        return Number(*divmod(int(bare[0]), 100)), ()
    if season is not None and words and re.fullmatch(r"\d\d?", words[0]):
        return Number(season, int(words[0])), ()
    return None, ()
