"""The words with which each language addresses, introduces and hands over to people. All are lower case."""

import re
from typing import NamedTuple


class Phrases(NamedTuple):
    marks: frozenset[str]  # Common words that tell the language.
    greetings: re.Pattern[str]  # Each of these four matches the end of what comes before a name.
    oneself: re.Pattern[str]
    handovers: re.Pattern[str]
    things: re.Pattern[str]  # What follows is a place or a thing.
    never: frozenset[str]  # These stand where a name might, set off by commas.


def _phrases(marks: str, *patterns: str, never: str) -> Phrases:
    greetings, oneself, handovers, things = (re.compile(rf"\b(?:{each})[,:]? $") for each in patterns)
    return Phrases(
        frozenset(marks.split()), greetings, oneself, handovers, things, frozenset(f"{marks} {never}".split())
    )


TITLES = (
    "mr|mrs|ms|miss|dr|doctor|prof|professor|sir|lady|lord|aunt|auntie|uncle|captain|officer|detective|sergeant"
    "|senator|president|governor|mayor|judge|nurse|father|monsieur|madame|mademoiselle|docteur|señor|señora"
    "|señorita|doña|herr|frau|doktor"
)

LANGUAGES = {
    "English": _phrases(
        "the you and that is it to of what this i was have not with",
        "hey|hi|hello|thanks|thank you|bye|goodbye|good (?:morning|afternoon|evening|night)|welcome|come on",
        "i'm|i am|my name is|my name's|call me|the name's",
        r"here's|here is|over to|back to|(?:joined|joining (?:us|me)|with (?:us|me))"
        r"(?: now| tonight)?(?: live)? (?:by|is)"
        r"|please welcome|question (?:comes|is) from"
        r"|(?:our|my)(?: \w+){0,2} (?:reporter|correspondent|editor|colleague|guest)",
        "the|a|an|in|at|into|near|my|your|our|their|his",
        never="""a about actually after again ah aha ahem all almost alone already alright also although
        always amen an another anybody anyhow anymore anyone anything anyway apparently are as at aw away
        aye babe baby back bad basically bastard be beautiful because before besides better bingo bitch boo
        boom boss both boy boys bravo bro brother bud buddy but by bye can captain careful certainly cheers
        chief child children christ christmas clearly come congratulations cool correct course crap cute dad
        daddy damn dammit darling dear definitely did do doc doctor done down dude duh easy eh either else
        enough er especially even eventually ever everybody everyone everything ew exactly excellent except
        fair fantastic father fellas finally fine first folks for forever fortunately four frankly friday
        friend friends from funny gee geez gentlemen get girl girls go god gone good goodbye goodness gosh
        grandma grandpa great guy guys ha he hell hello help her here hey hi him hm hmm hon honestly honey
        hopefully how however huh hurry idiot if in indeed instead interesting jeez jesus just kid kiddo
        kids ladies lady later like listen look lord love luckily ma madam mama man mate maybe me meanwhile
        mine miss mister mm mmm mom momma mommy monday more mother move mum mummy my nah naturally never
        next nice no nobody none nope nothing now obviously off officer oh ok okay on once one only ooh oops
        or otherwise ouch out over ow pal papa pardon people perfect perhaps personally please plus pop
        probably professor quick quickly quiet ready really relax remember right run saturday say second see
        seriously sh shh she shit since sir sis sister so somebody someone something sometimes son soon
        sorry still stop stupid sunday sure sweet sweetheart sweetie technically thank thanks them then
        there therefore they though three thursday today together tomorrow tonight too totally true tuesday
        two ugh uh um unfortunately unless until up us usually wait we wednesday well whatever when where
        which who whoa whoo why woman wonderful wow wrong ya yay yeah yep yes yesterday yet yo yours yup""",
    ),
    "French": _phrases(
        "je vous tu est pas le les et il une ce ne qui",
        "salut|bonjour|bonsoir|merci|au revoir|bienvenue",
        "je suis|je m'appelle|moi c'est",
        r"voici|à vous|notre(?: \w+)? (?:correspondante?|envoyée?(?: spéciale?)?|journaliste|invitée?)",
        "le|la|les|un|une|en|au|dans",
        never="""ah allez allô alors attends attendez aussi bien bon bonjour bonsoir bref chéri chérie dieu
        donc écoute écoutez eh elle enfin euh hein ici là lui madame maintenant mais maman merci merde
        messieurs moi monsieur non oh ouais oui papa pardon pourquoi quoi regarde salut toi viens vite voilà
        vraiment""",
    ),
    "Spanish": _phrases(
        "qué el los por una es y lo para con está pero",
        "hola|oye|gracias|adiós|buenos días|buenas (?:tardes|noches)|bienvenid[oa]",
        "soy|me llamo|mi nombre es",
        r"adelante|nuestr[oa](?: \w+)? (?:corresponsal|reporter[oa]|enviad[oa](?: especial)?|invitad[oa])",
        "el|la|los|las|un|una|en",
        never="""además adiós ah ahora amigo amor aquí ay bien bueno cariño chicos claro dios eh entonces
        escucha espera gracias hija hijo hola hombre mamá mira no oh oye papá perdón pues señor señora sí
        también tío tú vale vamos venga verdad ya yo""",
    ),
    "German": _phrases(
        "ich du sie ist nicht das und der wir ein zu",
        "hallo|hey|danke|tschüss|guten (?:morgen|tag|abend)|willkommen",
        "ich bin|ich heiße|mein name ist",
        r"hier ist|zurück zu|unsere?[mnr]?(?: \w+)? (?:korrespondent(?:in|en)?|reporter(?:in)?|gast)",
        "der|die|das|den|dem|des|eine?[mnrs]?|keine?[mnrs]?|[msd]eine?[mnrs]?|im|in|am|zum|zur",
        never="""aber ach also alter bitte danke doch entschuldigung freunde genau gott gut hallo hey hier
        hilfe ja junge jungs kind kinder klar komm leute liebling los mama mann mensch moment mutter na nein
        nun oh okay papa schatz scheiße so vater warte was""",
    ),
}
