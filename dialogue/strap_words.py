"""The words that go with names in lower thirds, in the languages of Europe: titles, roles and credits."""

import re

from .lexicon import WordKind, kind_of, unaccented


def _set(words: str) -> frozenset[str]:
    return frozenset(map(unaccented, words.split()))


TITLES = _set(
    """mr mrs ms miss mx dr doctor prof professor sir dame lord lady baroness rev reverend fr father sister
    rabbi imam pastor bishop archbishop cardinal msgr sen senator rep representative congressman congresswoman
    gov governor lt lieutenant mayor judge justice hon rt president pres vice secretary sec amb ambassador gen
    general maj major col colonel capt captain sgt sergeant adm admiral cmdr cdr brig det insp supt chief
    sheriff officer cllr councillor councilman councilwoman atty coach former fmr state us herr frau med dipl
    ing mag freiherr pfarrer mme mlle me pr maître docteur professeur père sœur sr sra srta dra doña lic padre
    dott ssa dottssa avv on onor sig mons ir drs mgr hab ks mudr judr phdr rndr doç av perit dun patri"""
)
SUFFIXES = _set("jr sr ii iii iv phd md mp msp mep mla td mdb mdl qc kc obe mbe cbe esq rn dds cpa csc mba")
PARTICLES = _set(
    """de del della dal dei di da das do dos du des van von vom der den ter ten te 't op zu zur la las los le
    lo el al bin ben ibn af ap y e i ní mac"""
)
SAINTS = _set("san santa santo são saint sainte sankt sint")  # Places and feasts are named after them.

# The commonest roles on air, which lists of occupations lack.
_ROLES = _set(
    """reporter reporting reports correspondent anchor host presenter moderator analyst contributor spokesman
    spokeswoman spokesperson author filmmaker director ceo founder chair chairman minister president senator
    mayor professor expert resident witness former
    correspondant correspondante envoyé envoyée ministre présidente maire député députée sénateur sénatrice
    préfet préfète parole directeur directrice avocate habitant habitante témoin
    anwohner anwohnerin landrat landrätin anwalt anwältin zeuge zeugin
    corresponsal enviado enviada ministro ministra presidenta alcalde alcaldesa portavoz diputado diputada
    concejal concejala consejero consejera directora vecino vecina abogada testigo catedrático catedrática
    corrispondente inviato inviata sindaco sindaca assessore deputato deputata senatore portavoce direttore
    segretario residente allenatore
    correspondente prefeito deputado deputada morador moradora
    verslaggever burgemeester wethouder woordvoerder voorzitter kamerlid hoogleraar bewoner omwonende
    rzecznik rzeczniczka poseł posłanka prezydent burmistrz prezes dyrektor mieszkaniec mieszkanka
    starosta ministr mluvčí polgármester primar primarul başkanı bakanı borgmester ordfører forskare forsker
    ministru sindku kelliem kelliema avukat direttur kunsillier"""
)
# German and the Nordic languages join a role to what it is of, and the sciences end alike everywhere.
_ROLE_ENDING = re.compile(
    r"(?:minister|prasident|kanzler|burgermeister|sprecher|forscher|wissenschaftler|korrespondent|reporter"
    r"|moderator|direktor|politiker|leiter|vorsitzende|abgeordnete|expert)(?:in|e|r)?$"
    r"|[a-z]{2}oloo?g(?:e|in|ue|o|a|ist)?$"
)
_CREDIT = re.compile(
    r"\b(?:starring|(?:written|casting|directed|produced|created|music|edited|story|teleplay|narrated) by"
    r"|(?:executive|co-executive|supervising|consulting|associate) producers?|guest stars?|courtesy|in memory"
    r"|voice of|on the phone|(?:photos?|video) by"
    r"|(?:al|am|au|por|par) t[eé]l[eé](?:f|ph)ono?e?|stimme von|voix de|voz de"
    r"|r[ée]alis[ée] par|dirigid[oa] por|regia di|servizio di|ein film von|un film de|reportage de)\b"
    r"|^(?:by|with|and|as|avec|mit|con|regie|kamera|schnitt|bericht|montage|images|musique|musik"
    r"|reportage|montaggio|montaje|immagini|imagen|zdjęcia|montaż|filmat|rapport)(?::|$)"
    r"|^reporter(?:in)? ?:"  # It signs a report, over whoever is in view.
    r"|^(?:source|quelle|fuente|fonte|bron|źródło|(?:photo|foto|credit)s?(?=:))s?\b|©|^as\s",
    re.I,
)


def is_credit(row: str) -> bool:
    return _CREDIT.search(row) is not None


def is_role_on_air(word: str) -> bool:
    return unaccented(word) in _ROLES or _ROLE_ENDING.search(unaccented(word)) is not None


def holds_role(text: str) -> bool:
    words = re.findall(r"[^\W\d_]{3,}", text)
    return any(is_role_on_air(word) or WordKind.OCCUPATION in kind_of(word) for word in words)
