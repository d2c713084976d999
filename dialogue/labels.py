"""Tells a speaker's label from things that look like one, and reads the name out of it."""

import re
from functools import lru_cache
from typing import NamedTuple

from .words import BRACKET, letters, without_brackets

_HEADING = re.compile(
    r"""[\W_]{0,4}(?:[A-Z]?\d+[A-Z]?[.)]?\s+)?(?:
        (?:int|ext|i/e|инт|нат|экст|innen|aussen|außen)(?:[./:]|\s+[-–\w].*\s[-–]\s)|(?-i:INT|EXT)\s
      | (?:scene|scène|szene|escena|scena|сцена)\b | act\s+(?:[ivx\d]+|one|two|three|four|five|six)\b
      | (?:(?:smash\s|jump\s)?cut|dissolve|fade|wipe)\s(?:back\s)?(?:to|in|out)\b
      | (?:opening|closing|end(?:ing)?)\s(?:credits|titles)\b | commercial\sbreak | (?:begin|end)\svideo
      | 第.{1,4}[场場幕]
    )|[○〇◯]""",
    re.I | re.X,
)
_NOT_A_NAME = re.compile(
    r"""(?:.*\s(?:by|date|code|number|to|on|shot|sequence|credits|titles?|card|airdate|cut|with)
      | (?:episode|season|original|production|transcri\w+|copyright|guest\sstar\w*|angle|close|shot|chapter
          |page|meanwhile|later|back|end|fade|cut|previously|revised|in|at|on|and|then|but|so|it|i|we|you
          |he|she|they|this|that|there|here|what|if|my|when)(?:[\s,'].*)?
      | notes?|n\.?b\.?|p\.?s\.?|titles?|subtitles?|super|caption|credits?|cast|starring|author|source|date
      | time|location|setting|summary|synopsis|disclaimer|warning|teaser|prologue|epilogue|tag|re-?open
      | flashback|montage|intercut|insert|continued|omitted|more|the\send|music|sfx|fx|sound|graphics?|gfx
      | text|sign|on-?screen\stext|https?|www|e-?mail|contact|aired|duration|programme|series|writers?|by
      | characters?|dialogue|contents|blackout|black|draft|present|subject|tags|categor(?:y|ies)|attendees
    )""",
    re.I | re.X,
)
_HEARD = r"v[./]?\s?o\.?|o[./]?\s?[sc]\.?|voice[- ]?over|off[- ]?(?:screen|camera|stage)|o\.?o\.?v\.?"
_DEVICE = r"(?:on|over|via|through|from)\s(?:the\s)?(?:\w*phone|radio|intercom|speaker|machine|tape|p\.?a\.?)"
_OFF_SCREEN = re.compile(
    rf"(?<!\w)(?:{_HEARD}|{_DEVICE}|filtered|narrat\w+|pre-?lap|за\sкадром|з/?к|画外音|旁白)(?!\w)|^\W*off\W*$",
    re.I,
)
_OFF_SCREEN_ENDING = re.compile(
    rf"(?:'s?\s(?:voice(?:[- ]?over)?|thoughts?|narration)|[\s,-]+(?:{_HEARD}|{_DEVICE})|の声)$", re.I
)
_CONTINUED = re.compile(r"\s+(?:cont'?d|continued|continuing)\.?$", re.I)
_MANY = re.compile(
    r"(?:the\s)?(?:all|both|every(?:one|body)|crowd|group|audience|together|chorus|others|guys|girls|boys|kids"
    r"|children|men|women|voices|gang|band|choir|tous|todos|alle|tutti|все|众人|全員|一同)(?:\s(?:together|else|three|four))?"
    r"|(?:all|both|everyone)\s(?:of|but|except)\s.*|(?:unidentified|unknown|several|various|multiple)\b.*"
    r"|(?:some\s)?hon\.?\smembers?",
    re.I,
)
# Words that open line after line of ordinary speech, and would pass for names that recur.
_OPENERS = re.compile(
    r"yes|yeah|no|nope|oh|ah|uh|um|ok|okay|well|right|sorry|hey|hi|hello|thanks|thank you|please|good"
    r"|fine|sure|wait|look|listen|come on|really|great|wow|huh|hmm|mm+|all right|why|how|who|where"
    r"|the|not|do|don't|is|just|now|let's|maybe|god|bye|stop|go|exactly|nothing|excuse me|of course"
    r"|oui|non|ja|nein|sí|да|нет",
    re.I,
)
_SOUND = re.compile(
    r"\b(?:\w{2,}ing|\w{3,}ly|(?:laugh|sigh|gasp|groan|scream|cough|chuckle|sob|grunt|whisper|shout|yell"
    r"|sing|sniff|moan|scoff|cheer|beep|ring|knock|bark|growl|play|click|buzz|stammer|giggle|exhale|inhale"
    r"|snort|yawn|clear|gunshot|explosion|whistle|continue|speak|pause|bang|crash)(?:e?s)?"
    r"|laughter|applause|music|silence|cries|thunder|door\w*|phone|static|inaudible|indistinct|crosstalk"
    r"|chatter|echo|muffled|in \w+|foreign|english)\b",
    re.I,
)
HONORIFIC = re.compile(r"(?:mr|mrs|ms|miss|mx|dr|prof|sir|dame|lord|lady|sen|senator|rep|gov|hon)\b\.?", re.I)
_NAME_PARTICLES = {
    "de",
    "del",
    "della",
    "van",
    "von",
    "der",
    "den",
    "da",
    "dos",
    "du",
    "la",
    "las",
    "los",
    "y",
}
_PARTICLES = {"and", "of", "the", "for", "on", "in", "at", "as", "from"} | _NAME_PARTICLES
_NAME = re.compile(
    r"[^\W\d_](?:[\w .,'#&/+・·\-\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff]|\"\w+\")*|\d\w* \w[\w ]*"
)


class SpeakerLabel(NamedTuple):
    name: str  # As written, less extensions.
    off_screen: bool


def is_heading(row: str) -> bool:
    return _HEADING.match(row[:200].strip()) is not None


def is_many(name: str) -> bool:
    """A crowd, or a label that stands for different people each time."""
    return _MANY.fullmatch(name) is not None


def is_opener(name: str) -> bool:
    return _OPENERS.fullmatch(name.strip(". ")) is not None


def is_sound(name: str) -> bool:
    """What a bracket holds when it describes a noise or a manner of speaking."""
    return _SOUND.search(name) is not None


def says_off_screen(text: str) -> bool:
    """Whether a bracket in the text marks a voice from elsewhere."""
    return any(_OFF_SCREEN.search(bracket) for bracket in BRACKET.findall(text))


@lru_cache(maxsize=10_000)
def read_label(label: str) -> SpeakerLabel | None:
    """None if the label cannot be a speaker's."""
    if len(label) > 200:
        return None
    name = " ".join(without_brackets(label).replace("_", " ").split()).strip(" *^:,>-–—")
    name = re.sub(r"""^(["'«„])([^"]*)["'»]$""", r"\2", name).strip()
    name = _CONTINUED.sub("", re.sub(r"^[\d:.;]{4,}\s+|\s+\d+:[\d:.]+$", "", name))
    name, heard = _OFF_SCREEN_ENDING.subn("", name)
    person = name.partition(",")[0]
    words = sum(word not in _NAME_PARTICLES for word in person.lower().split())
    if not _NAME.fullmatch(name) or words > (12 if name[:4].lower() == "the " else 5):
        return None
    # "So Yeon" and "He Ping" are people, though "so" and "he" open sentences.
    given_name = re.fullmatch(r"(?:So|He|My|In|On|An) [A-Z][a-z]+|Page|PAGE", name)
    if is_heading(name) or (_NOT_A_NAME.fullmatch(person) and not given_name):
        return None
    return SpeakerLabel(
        name, bool(heard) or says_off_screen(label) or letters(name) in ("narrator", "voiceover")
    )


def is_capitalised(name: str) -> bool:
    """Written as names are. Alphabets without case always pass."""
    return (
        not any(word[0].islower() and word not in _PARTICLES for word in name.split()) and not name.islower()
    )


def display(name: str) -> str:
    """PETRA and petra become Petra. Spellings that carry information (McTavy, J.D., DJ) stay."""
    name = re.sub(r"(?<=[a-z]{4})(?=[A-Z]{3})", " ", name)
    name = re.sub(r"(?<=\w{4})\.$", "", name)
    one_case = name.isupper() or name.islower()

    def recase(found: re.Match[str]) -> str:
        word = found[0]
        if name[: found.start()][-1:].isdigit() and word.lower() in ("st", "nd", "rd", "th"):
            return word.lower()
        if word[:2].lower() == "mc" and len(word) > 3 and (one_case or word[2:].isupper()):
            return f"Mc{word[2:].capitalize()}"
        if not one_case and not (word.isupper() and len(word) > 2):
            return word
        if name[: found.start()].endswith("'") and len(word) == 1:
            return word.lower()
        if found.start() and word.lower() in _PARTICLES and (len(word) > 1 or name[found.end() :][:1] == " "):
            return word.lower()
        initials = re.fullmatch(r"[b-df-hj-np-tv-xz]+|ii+|iv|fbi|cia|er", word, re.I)
        short_title = re.fullmatch(r"mrs?|ms|mx|dr|st|jr|sr|lt|sgt|cpl|cmdr|pvt|ng", word, re.I)
        return word.upper() if initials and not short_title else word.capitalize()

    return re.sub(r"[^\W\d_]+", recase, name)
