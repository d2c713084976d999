"""Naming from lower thirds: their words alone, and invented channels' graphics over real faces.

    python benchmarks/lower_thirds.py texts DATA
    python benchmarks/lower_thirds.py channels DATA WORK [SEED [COUNT]]
    python benchmarks/lower_thirds.py abroad DATA WORK [SEED [COUNT]]
    python benchmarks/lower_thirds.py live DATA WORK
    python benchmarks/lower_thirds.py cost DATA WORK

The rules were tuned on half of the texts, and on the channels of seeds 0 to 2, or 0 to 4 abroad.
Figures come from the rest.
`abroad` has channels in six other languages, each with its own order of role and name.
The channels need Debian's `ffmpeg`, `fonts-dejavu` and `fonts-liberation`.
"""

import csv
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from measuring import ONSCREEN, measure
from PIL import Image, ImageDraw, ImageFont

import onscreen
from onscreen.dialogue.lexicon import unaccented
from onscreen.dialogue.name_straps import read_strap
from onscreen.naming.straps import find_straps
from onscreen.protocol.records.identities import Programme

WIDTH_PX, HEIGHT_PX, RATE, SHOT_S = 1280, 720, 12.5, 6
FONTS = [
    *("LiberationSans-Regular", "LiberationSans-Bold", "LiberationSansNarrow-Bold", "LiberationSerif-Bold"),
    *("DejaVuSans", "DejaVuSansCondensed-Bold", "DejaVuSerif", "LiberationSans-BoldItalic"),
]
ENCODINGS = {
    "720p": "-c:v libx264 -preset veryfast -crf 26",
    "576i": "-vf scale=720:576,fps=50,interlace,setdar=16/9 -c:v mpeg2video -flags +ildct+ilme -b:v 1500k",
    "360p at CRF 36": "-vf scale=640:360 -c:v libx264 -preset veryfast -crf 36",
}
WHITE, BLACK = (255, 255, 255), (15, 15, 20)
COLOURS = [  # Of the words and of their plate.
    *((WHITE, plate) for plate in [(15, 45, 120), (185, 20, 30), BLACK, (0, 125, 130), (225, 110, 20)]),
    *((words, WHITE) for words in [BLACK, (15, 45, 120), (185, 20, 30)]),
    *[((250, 220, 40), (40, 40, 50)), (BLACK, (245, 205, 40))],
]
ABROAD = """Jürgen Oberländer/Bürgermeister von Kassel;Anneliese Brückner/Anwohnerin;Maëlle Le Guen/avocate
Thibault Rousselet/maire de Quimper;Iñaki Etxeberria/Portavoz vecinal;Rocío Valderrama/Enfermera
Gianluca Passalacqua/sindaco di Trani;Ornella Fabbri/commerciante;Wojciech Zieliński/rzecznik straży
Małgorzata Kędzior/nauczycielka;Sanne van der Meulen/woordvoerder;Joost Kuijpers/boer;Åsa Lindqvist/Forskare
Gökhan Yıldırım/Belediye Başkanı;Conceição Figueiredo/Moradora;Tuomas Häkkinen/tutkija;Ioana Dumitrescu/medic
Chukwuma Adeyemi/Market trader;Thandiwe Mokoena/Activist;Priyanka Venkatesh/Economist
Siobhán Ní Bhriain/Múinteoir
Ondřej Procházka/starosta obce;Zsófia Kertész/igazgató;Rashid Al-Mansouri/Analyst;Dwi Hartono/Warga"""
HEADLINES = [
    *("Talks with {} collapse", "{} resigns after vote", "{}: we will not give in", "Police question {}"),
    *("{} tritt zurück", "{} en visite à Lyon", "Juicio contra {}", "Who is {}?", "{}, unions meet over pay"),
]
DECOYS = [  # Rows, and whether they have a plate.
    *(
        ([text], True)
        for text in ["Breaking News", "San Sebastián", "Santa Barbara, California", "Late Edition"]
    ),
    *(
        ([text], True)
        for text in ["Aston Villa 2 - 1 West Ham", "Source: {}", "Wetter Aktuell", "Notre Dame"]
    ),
    (["Victoria Station", "London"], True),
    (["Storm Warning", "Coast braces for floods"], True),
    (["{}"], False),
    (["directed by", "{}"], False),
    (["{},", "where have you been?"], False),
    (["I spoke to {}."], False),
]


class Language(NamedTuple):
    """Entries are parted by semicolons, and the rows of one by a slash."""

    given: str
    surnames: str
    titles: str
    roles: str
    decoys: str


LANGUAGES = [
    Language(
        "Hélène;Jean-Noël;Gaëlle;Benoît;Aurélie;Mathis;Sékou;Françoise;Loïc;Margaux",
        "Le Floch;de Villeneuve;Lefèvre;Marchand;Diabaté;Roussel-Dumas;d'Aubigny;Petit;Bouchareb;Crémieux",
        "Dr;Pr;Me;Mme",
        "Maire de Dinan;Porte-parole du collectif;Boulangère;Député (LR) de l'Ain;Riverain;Sage-femme",
        "Édition Spéciale;Grand Format;Retraites/La colère monte;Saint-Malo/Ille-et-Vilaine;{} mis en examen"
        ";Images : {};Affaire {}/Le procès s'ouvre;Haute Tension/Enquête",
    ),
    Language(
        "Jörg;Annegret;Karl-Josef;Sören;Ulrike;Mehmet;Bärbel;Wolfram;Dörte;Henning",
        "von Bülow;Schäfer;Weiß;Müller-Lüdenscheid;Özdemir;Kretschmar;Groß;zu Löwenstein;Hübner;Brandstätter",
        "Dr.;Prof.;Prof. Dr.;Dipl.-Ing.",
        "Oberbürgermeister Ulm;SPD, Fraktionsvorsitzende;Anwohner;Klimaforscherin;Universität Bonn;Landwirt",
        "Neue Regeln/Bundestag stimmt zu;Schwere Unwetter/Keller überflutet;Deutsche Bahn/Streik beendet"
        ";Kritik an {};Bericht: {};Bad Kissingen/Bayern;Hohe Mieten;{} unter Druck/Koalition streitet",
    ),
    Language(
        "José Ángel;Begoña;Íñigo;María Jesús;Rubén;Inmaculada;Xabier;Nuria;Álvaro;Montserrat",
        "Muñoz;de la Fuente;García Ibáñez;Peña;del Río;Sáenz de Tejada;Urrutia;Martín Bueno;Cañizares;Roig",
        "Dr.;Dra.;Lic.",
        "Alcalde de Soria;Vecina de Utiel;Portavoz de la Policía;Hostelero;Catedrática de Derecho;Afectado",
        "Última Hora;Semana Santa/Sevilla;Guardia Civil/Operación antidroga;Detenido {};Imagen: {}"
        ";San Lorenzo/Huesca;Crisis Migratoria/Nuevas llegadas;Entrevista a {}",
    ),
    Language(
        "Niccolò;Mariagrazia;Gianpiero;Ilaria;Ettore;Federica;Pier Luigi;Assunta;Tommaso;Loredana",
        "De Santis;D'Amico;Lo Giudice;Dalla Chiesa;Esposito;Bevilacqua;Di Pietro;Zanichelli;Cannavò;Ferri",
        "Dott.;Prof.;Avv.;On.;Dott.ssa",
        "Sindaco di Lecce;Presidente Coldiretti;Virologa;Residente;Segretario generale CGIL;Allenatore",
        "Ultima Ora;Primo Piano;Palazzo Chigi/Roma;Servizio di {};Addio a {};Caro Bollette/Famiglie in crisi"
        ";Reggio Calabria;{} si dimette",
    ),
    Language(
        "Sjoerd;Marjolein;Jan-Kees;Liesbeth;Wouter;Fatima;Daan;Geertje;Thijs;Annemiek",
        "van der Steeg;de Wit;van 't Hoff;ten Brink;Vandenbroucke;El Idrissi;Hoekstra;op de Beeck;Smit;Bos",
        "dr.;prof.;mr.",
        "burgemeester Ede;woordvoerder brandweer;melkveehouder;Tweede Kamerlid CDA;omwonende;viroloog",
        "Den Haag/Binnenhof;Tweede Kamer/Debat over stikstof;Laatste Nieuws;{} stapt op;Bron: {}"
        ";Code Oranje/Zware windstoten;Goede Vrijdag;Kritiek op {}",
    ),
    Language(
        "Łukasz;Agnieszka;Przemysław;Bożena;Grzegorz;Jadwiga;Michał;Żaneta;Zbigniew;Elżbieta",
        "Wójcik;Kołodziej;Nowak-Jeleń;Śliwa;Brzęczek;Mazur;Pietrzyk;Gałązka;Król;Dudek",
        "dr;prof.;dr hab.;mł. asp.;ks.",
        "rzecznik policji;burmistrz Helu;Uniwersytet Łódzki;rolnik;poseł na Sejm;mieszkanka Płocka",
        "Na Żywo;Pilna Wiadomość;Nowy Sącz/Małopolska;Trybunał Konstytucyjny/Jest wyrok;{} rezygnuje"
        ";Zdjęcia: {};Droga Energia/Ceny w górę;Spór o {}",
    ),
]


class Shot(NamedTuple):
    photo: Path
    rows: list[str]
    name: str | None  # The face's, if the rows give it.
    plate: bool
    headline: str
    start_s: float  # When the rows begin to come in, within the shot.


def records(data: Path, half: int) -> list[dict[str, str]]:
    with (data / "programmes/lower-third-texts.csv").open(encoding="utf-8") as file:
        return [r for r in csv.DictReader(file) if zlib.crc32(r["name_normalised"].encode()) % 2 == half]


def true_name(record: dict[str, str]) -> str:
    surname, given, *_ = [*record["name_normalised"].split(","), ""]
    return " ".join(f"{given} {surname}".split())


def texts(data: Path) -> None:
    for half, title in enumerate(("tuning", "held out")):
        own = records(data, half)
        found = [read_strap(record["text"].split("\n")) for record in own]
        right = sum(
            bool(s and unaccented(s.name) == unaccented(true_name(r)))
            for s, r in zip(found, own, strict=True)
        )
        print(f"{title}: {right} of {len(own)} names are right ({right / len(own):.1%})")


class Channel:
    def __init__(self, dice: random.Random) -> None:
        self._dice, self._font, self._size_px = dice, dice.choice(FONTS), dice.randint(26, 44)
        self._colours = dice.choice(COLOURS), dice.choice(COLOURS)
        self._opacity = dice.choice([255, 255, 200, 0])  # Without a plate, every name has its role.
        self._capitals, self._one_row, self._wipes = (dice.random() < share for share in (0.4, 0.25, 0.5))
        self._x, self._anchor = dice.choice([(0.07, 0), (0.16, 0), (0.5, 0.5), (0.92, 1)])
        self._y, self._has_headline = dice.uniform(0.66, 0.72), dice.random() < 0.6

    def shots(self, data: Path, half: int) -> list[Shot]:
        dice = self._dice
        real = [r for r in records(data, half) if r["name_as_written"] == r["text"].split("\n")[0]]
        guests = [
            (r["text"].split("\n")[:2], true_name(r))
            for r in dice.sample(real, 6)
            if "\n" in r["text"] or self._opacity
        ]
        abroad = [each.split("/") for each in dice.sample(ABROAD.replace("\n", ";").split(";"), 4)]
        guests += [(rows, rows[0]) for rows in abroad]
        people = iter(dice.sample(sorted((data / "faces").glob("*/frontal_01.jpg")), 16))

        def other() -> str:
            return true_name(dice.choice(real))

        def headline() -> str:
            return dice.choice(HEADLINES).format(other())

        shots = [
            Shot(next(people), rows, name, True, headline(), dice.uniform(0.2, 1.5)) for rows, name in guests
        ]
        for rows, plate in [*dice.sample(DECOYS, 4), ([headline()], True), ([headline()], True)]:
            shots.append(
                Shot(
                    next(people),
                    [row.format(other()) for row in rows],
                    None,
                    plate,
                    headline(),
                    dice.uniform(0.2, 1.5),
                )
            )
        dice.shuffle(shots)
        return shots

    def frames(self, shots: list[Shot], rooms: list[Image.Image]) -> Iterator[Image.Image]:
        ticker = self._row("  +++  ".join(shot.headline for shot in shots) * 2, 24, WHITE, BLACK, 255)
        for number, shot in enumerate(shots):
            room, face = (
                rooms[(self._size_px + 5 * number) % len(rooms)],
                portrait(shot.photo, self._dice.randint(250, 340)),
            )
            strap, x = self._strap(shot), self._dice.randint(380, 620)
            headline = self._row(shot.headline.upper(), 46, BLACK, WHITE, 255)
            start_s, end_s = shot.start_s, shot.start_s + self._dice.uniform(3.3, 4.4)
            for time_s in np.arange(0, SHOT_S, 1 / RATE):
                now_s, pan = number * SHOT_S + time_s, round(time_s * 5) * (number % 2)
                frame = room.crop((pan, 0, pan + WIDTH_PX, HEIGHT_PX))
                frame.paste(face, (x + round(8 * np.sin(2 * time_s)), 90), face)
                if self._has_headline and shot.plate:
                    frame.paste(headline, (90, 612))
                frame.paste(ticker, (-round(110 * now_s) % (ticker.width // 2) - ticker.width // 2, 682))
                frame.paste(
                    self._row(f"18:{now_s // 60:02.0f}:{int(now_s % 60):02}", 24, BLACK, WHITE, 255), (0, 682)
                )
                if (shown := min((time_s - start_s) / 0.4, (end_s - time_s) / 0.3, 1)) > 0:
                    part = strap.crop(
                        (0, 0, round(strap.width * (shown if self._wipes else 1)), strap.height)
                    )
                    mask = part.getchannel("A").point(lambda a, k=1 if self._wipes else shown: round(a * k))
                    left = max(round(self._x * WIDTH_PX - self._anchor * strap.width), 0)
                    frame.paste(part, (left, round(self._y * HEIGHT_PX)), mask)
                yield frame

    def _strap(self, shot: Shot) -> Image.Image:
        rows = [shot.rows[0].upper() if self._capitals and shot.plate else shot.rows[0], *shot.rows[1:]]
        abreast = self._one_row and shot.plate and self._opacity and self._colours[0] != self._colours[1]
        rows = [" | ".join(rows)] if self._one_row and shot.plate and not abreast else rows
        opacity = self._opacity * shot.plate
        parts = [
            self._row(
                row,
                round(self._size_px * (0.75 if at else 1)),
                *(colours if opacity else (WHITE, BLACK)),
                opacity,
            )
            for at, (row, colours) in enumerate(zip(rows, self._colours, strict=False))
        ]
        if abreast:  # Only their colours part the name from the role.
            strap = Image.new("RGBA", (sum(part.width for part in parts), parts[0].height))
            for at, part in enumerate(parts):
                strap.paste(part, (parts[0].width * at, (strap.height - part.height) // 2))
            return strap
        strap = Image.new("RGBA", (max(part.width for part in parts), sum(part.height for part in parts)))
        for at, part in enumerate(parts):
            strap.paste(part, (round(self._anchor * (strap.width - part.width)), parts[0].height * at))
        return strap

    def _row(self, text: str, size_px: int, words: tuple, plate: tuple, opacity: int) -> Image.Image:
        font = typeface(self._font, size_px)
        row = Image.new("RGBA", (round(font.getlength(text)) + 32, round(1.4 * size_px)), (*plate, opacity))
        edge = {} if opacity else {"stroke_width": 1, "stroke_fill": BLACK}
        ImageDraw.Draw(row).text((16, row.height / 2), text, words, font, "lm", **edge)
        return row


class ForeignChannel(Channel):
    """One language, with a house style for the surname's case, for titles and for where the role stands."""

    def __init__(self, dice: random.Random, language: Language) -> None:
        super().__init__(dice)
        self._language = Language(*(each.split(";") for each in language))
        self._layout = dice.choice(
            ["{name}/{role}"] * 3 + ["{role}/{name}", "{role}: {name}", "{name}, {role}"]
        )
        self._one_row &= self._layout == "{name}/{role}"
        self._capitals &= self._layout.startswith("{name}")
        self._opacity = self._opacity if self._layout.startswith("{name}") else 255
        self._surname_case = dice.choice([str, str.upper])
        self._y = dice.choice([self._y, 0.6])

    def shots(self, data: Path, half: int) -> list[Shot]:
        dice, (given, surnames, titles, roles, decoys) = self._dice, self._language
        people, shots = iter(dice.sample(sorted((data / "faces").glob("*/frontal_01.jpg")), 16)), []

        def other() -> str:
            return f"{dice.choice(given)} {dice.choice(surnames)}"

        def add(text: str, name: str | None) -> None:
            headline = dice.choice([each for each in decoys if "{}" in each and "/" not in each])
            shots.append(
                Shot(
                    next(people),
                    text.split("/"),
                    name,
                    True,
                    headline.format(other()),
                    dice.uniform(0.2, 1.5),
                )
            )

        for first, last in zip(dice.sample(given, 10), dice.sample(surnames, 10), strict=True):
            title = f"{dice.choice(titles)} " * (dice.random() < 0.25)
            name = f"{title}{first} {self._surname_case(last)}"
            add(self._layout.format(name=name, role=dice.choice(roles)), f"{first} {last}")
        for decoy in dice.sample(decoys, 6):
            add(decoy.format(other()), None)
        dice.shuffle(shots)
        return shots


@cache
def typeface(name: str, size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(next(Path("/usr/share/fonts").rglob(f"{name}.ttf")), size_px)


def portrait(photo: Path, height_px: int) -> Image.Image:
    face = Image.open(photo).convert("RGB")
    return face.resize((face.width * height_px // face.height, height_px)).convert("RGBA")


@cache
def rooms(data: Path) -> list[Image.Image]:
    """Real pictures, upside down so that nobody is found in them."""
    found = []
    for name in ("programmes/dialogues", "scenes/bridge", "scenes/flat"):
        video = cv2.VideoCapture(str(data / name / "video.mp4"))
        for share in (0.02, 0.13, 0.3, 0.6):
            video.set(cv2.CAP_PROP_POS_FRAMES, share * video.get(cv2.CAP_PROP_FRAME_COUNT))
            picture = video.read()[1][::-1, :, ::-1]
            found.append(
                Image.fromarray(
                    cv2.resize(picture[len(picture) // 8 : -len(picture) // 8], (WIDTH_PX + 40, HEIGHT_PX))
                )
            )
    return found


def programme(
    data: Path, work: Path, seed: int, number: int, is_foreign: bool = False
) -> tuple[str, list[Shot], Path]:
    """Its encoding, its shots and its video."""
    dice, title = random.Random(1000 * seed + number), list(ENCODINGS)[number % len(ENCODINGS)]
    language = LANGUAGES[(number + number // len(LANGUAGES)) % len(LANGUAGES)]
    channel = ForeignChannel(dice, language) if is_foreign else Channel(dice)
    shots, video = channel.shots(data, int(seed > 1)), work / f"{'abroad-' * is_foreign}{seed}-{number}.mkv"
    if not video.exists():
        raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH_PX}x{HEIGHT_PX} -r {RATE} -i - -pix_fmt yuv420p"
        command = ["ffmpeg", "-v", "error", *raw.split(), "-threads", "1", *ENCODINGS[title].split(), video]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
            for frame in channel.frames(shots, rooms(data)):
                encoder.stdin.write(frame.tobytes())
    return title, shots, video


def live(data: Path, work: Path) -> None:
    """A strap's time counts from the start of the 0.4 s that it takes to come in."""
    _, shots, video = programme(data, work, 3, 0)
    due_s = {unaccented(shot.name): at * SHOT_S + shot.start_s for at, shot in enumerate(shots) if shot.name}
    count, names_s, labels_s = len(due_s), [], []
    with onscreen.Live(video, models=data / "models", engine="inline") as events:
        for event in events:
            if event.kind == "faces":
                labels_s.append(time.time() - event.wall_s)
            elif event.kind == "label" and (name := unaccented(event.name or "")) in due_s:
                names_s.append(event.time_s - due_s.pop(name) + time.time() - event.wall_s)
    print(
        f"{len(names_s)} of {count} names, after {np.median(names_s):.2f} s and at most {max(names_s):.2f} s"
    )
    print(f"95% of boxes within {1000 * np.percentile(labels_s, 95):.0f} ms")


def cost(data: Path, work: Path) -> None:
    for name in ("dialogues", "one-liners", "bulletin"):
        command = [*ONSCREEN, "name", data / "programmes" / name / "video.mp4", "--models", data / "models"]
        cpu_s = []
        for flags in ([], ["--no-lower-thirds"]):
            with tempfile.TemporaryDirectory(dir=work) as out:
                cpu_s.append(measure([*command, "--engine", "inline", "--out", out, *flags]).cpu_s)
        print(f"{name}: {cpu_s[0]:.1f} CPU s against {cpu_s[1]:.1f}, or {cpu_s[0] / cpu_s[1] - 1:.1%} more")


def channels(
    data: Path, work: Path, seed: int | None = None, count: int = 12, is_foreign: bool = False
) -> None:
    seed = (5 if is_foreign else 3) if seed is None else seed
    scores = {title: Counter[str]() for title in ENCODINGS}
    for number in range(count):
        title, shots, video = programme(data, work, seed, number, is_foreign)
        out = work / f"{video.stem}-out"  # Videos that share a folder would learn from each other.
        result = onscreen.name(video, out=out, models=data / "models", search=False, engine="inline")
        straps = [s for s in find_straps(Programme.of(result.analysis, result.dialogue)) if s.is_sure]
        for at, shot in enumerate(shots):
            read = {unaccented(strap.name) for strap in straps if (strap.start_s + 0.2) // SHOT_S == at}
            scores[title].update(misread=len(read - {unaccented(shot.name or "")}))
            given = {unaccented(face.name) for face in result.on_screen((at + 0.5) * SHOT_S) if face.name}
            right = given & {unaccented(shot.name or "")}
            scores[title].update(
                straps=bool(shot.name), decoys=not shot.name, right=len(right), wrong=len(given - right)
            )
            if given != right or bool(right) != bool(shot.name):
                print(f"  {video.name} at {(at + 0.5) * SHOT_S:.0f} s: {shot.rows} gave {given or 'no name'}")
    for title, score in [*scores.items(), ("all", sum(scores.values(), Counter[str]()))]:
        print(
            f"{title}: {score['right']} of {score['straps']} straps named, and {score['wrong']} wrong names, "
            f"with {score['decoys']} decoys; {score['misread']} sure straps were decoys or misread"
        )


if __name__ == "__main__":
    if sys.argv[1] == "texts":
        texts(Path(sys.argv[2]))
    else:
        abroad = partial(channels, is_foreign=True)
        action = {"channels": channels, "abroad": abroad, "live": live, "cost": cost}[sys.argv[1]]
        Path(sys.argv[3]).mkdir(parents=True, exist_ok=True)
        action(Path(sys.argv[2]), Path(sys.argv[3]), *map(int, sys.argv[4:]))
