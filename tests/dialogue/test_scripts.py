import io
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.dialogue import files
from onscreen.dialogue.cast import read_aliases
from onscreen.dialogue.labels import display
from onscreen.dialogue.scripts import read_script
from onscreen.protocol.errors import InputError

TALK = [("Petra", "Is the kiln hot?"), ("Yusuf", "Nearly there."), ("Petra", "Load it."), ("Yusuf", "Done.")]


def speeches(path, aliases=None):
    return [("+".join(s.speakers), s.text) for s in read_script(path, aliases).speeches if not s.doubtful]


def each(form, case=str.upper):
    return "".join(form.format(case(name), said) for name, said in TALK)


FOUNTAIN = """Title: Glaze
Author: Nobody

INT. POTTERY - DAY

PETRA
Is the kiln hot? [[too blunt?]]

!CRASH
A shelf falls.

@Yusuf
Nearly there.

/* PETRA
Cut line. */

PETRA
(sharp)
Load it.

YUSUF ^
Done.
"""
FINAL_DRAFT = """<?xml version="1.0"?><FinalDraft><Content>
<Paragraph Type="Character"><Text>peTRA</Text></Paragraph>
<Paragraph Type="Dialogue"><Text>Is the k</Text><Text Style="Bold">iln hot?</Text></Paragraph>
<Paragraph Type="Action"><Text>Smoke.</Text></Paragraph>
<Paragraph Type="Character"><Text>Yusuf</Text></Paragraph>
<Paragraph Type="Dialogue"><Text>Nearly there.</Text></Paragraph>
<Paragraph><DualDialogue>
<Paragraph Type="Character"><Text>PETRA</Text></Paragraph>
<Paragraph Type="Dialogue"><Text>Load it.</Text></Paragraph>
<Paragraph Type="Character"><Text>YUSUF</Text></Paragraph>
<Paragraph Type="Dialogue"><Text>Done.</Text></Paragraph>
</DualDialogue></Paragraph></Content></FinalDraft>"""
INDENTED = each("\t\t\t{}\n\t\t(dryly)\n\t{}\nDust settles.\n\n")
LAYOUTS = {
    "fan.txt": each("{}: (coughs) {}\nA pot cracks.\n"),
    "mixed case.txt": "Written by: Ann Other\nNote: rough\n" + each("{}: {}\nCut to: the yard\n", str),
    "small letters.txt": each("{}: {}\n", str.lower),
    "wrapped.txt": "PETRA: Is the\nkiln hot?\nYUSUF: Nearly\nthere.\nPETRA: Load it.\nYUSUF: Done.\n",
    "hanging.txt": " Petra: [aside:\n        softly] Is the\n        kiln hot?\n Yusuf: Nearly\n"
    "        there.\n\nHe waits.\n\n Petra: Load it.\n Yusuf: Done.\n",
    "no colon.txt": "SCENE A pottery.\n" + each("{} {}\n"),
    "own line.txt": each("{}\n(to the wall)\n{}\nA door bangs shut.\n"),
    "own line spaced.txt": each("{}\n{}\n\nA door bangs shut.\n\n"),
    "own line with colon.txt": each("{}:\n{}\n\n"),
    "stage.txt": each("{}. {}\n", str),
    "stage dash.txt": each("{} — {}\n"),
    "tabs.txt": each("{}\t{}\n"),
    "page.html": "<nav>Menu: Home</nav>" + each("<p><b>{}:</b>\n{}<br>").replace("kiln h", "kiln\n&#104;"),
    "indented.txt": "INT. POTTERY - DAY\n\n" + INDENTED,
    "title page.txt": "\t\t\tGLAZE\n\n\t\tAn original story\n\nINT. POTTERY - DAY\n\n" + INDENTED,
    "indented.html": f"<html><pre><b>INT. POTTERY</b>\n\n{INDENTED}</pre>".replace("PETRA", "<b>PETRA</b>"),
    "glaze.fountain": FOUNTAIN,
    "fountain.txt": FOUNTAIN,
    "glaze.fdx": FINAL_DRAFT,
    "table.csv": "Glaze, part 1\n\nTC IN;CHARACTER;DIALOGUE\n" + each("10:00:01:05;{} (TO ALL);{}\n;;\n"),
    "headless.csv": each("00:01,{},{}\n"),
    "table.html": "<table><tr><th>Speaker<th>Text" + each("<tr><td>{}<td>{}") + "</table>",
    "continuity.csv": "Time,Character,Dialogue\n"
    + each("1,{},{}\n2,,CU - THE KILN\n3,MUSIC,Drums\n4,END,END\n"),
    "interview.txt": each("{} (01:07):\n{}\n\n", str),
    "meeting.txt": each("{}  1:07\n{}\n\n", str),
    "stamped.txt": each("[00:01:07] {}: {}\n", str),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(saved, name):
    assert speeches(saved(LAYOUTS[name], name)) == TALK


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Amsel: Two things: wait.", [("Dr. Amsel", "Two things: wait.")]),
        ("OLD_POTTER I made it.\nPETRA I know.", [("Old Potter", "I made it."), ("Petra", "I know.")]),
        ("Q: Why?\nA: Clay.\nSpeaker 2: Mud.", [("Q", "Why?"), ("A", "Clay."), ("Speaker 2", "Mud.")]),
        ("周明：（叹气）窑热了。", [("周明", "窑热了。")]),
        ("ハル「窯が熱い」", [("ハル", "窯が熱い」")]),
        ("Aurélie\u00a0: Ça chauffe.", [("Aurélie", "Ça chauffe.")]),
        ("ВЕРА. Горит.\nВЕРА. Ждём.", [("Вера", "Горит."), ("Вера", "Ждём.")]),
        ("Character,Dialogue\nPETRA,Lift.\n,Higher.", [("Petra", "Lift."), ("Petra", "Higher.")]),
    ],
)
def test_labels(saved, text, expected):
    assert speeches(saved(text)) == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["INES MOLL, CITY DESK REPORTER", "MOLL", "UNIDENTIFIED FEMALE"], ["Ines Moll", "Ines Moll", ""]),
        (
            ["Mr Tom Aldous (Fenwick) (Lab)", "Mr Aldous", "The Minister for Clay (Rhea Stone)"],
            ["Mr Tom Aldous", "Mr Tom Aldous", "Rhea Stone"],
        ),
        (["PETRA", "PETRA (CONT'D)", "PETRA (cont’d)", "PETRA'S AUNT"], ["Petra"] * 3 + ["Petra's Aunt"]),
        (["Petra", "Yusuf", "Petra and Yusuf", "PETRA/YUSUF"], ["Petra", "Yusuf"] + ["Petra+Yusuf"] * 2),
        (
            ["Petra", "FISH & CHIP SELLER", "ALL", "BOTH", "CROWD"],
            ["Petra", "Fish & Chip Seller", "", "", ""],
        ),
        (["PETRA", "YUSUF"] * 5 + ["PERTA"], ["Petra", "Yusuf"] * 5 + ["Petra"]),
        (["CLERK 1", "YUSUF"] * 5 + ["CLERK 2"], ["Clerk 1", "Yusuf"] * 5 + ["Clerk 2"]),
        (["MARTA"] * 5 + ["MARIA"], ["Marta"] * 5 + ["Maria"]),
        (["TALL FARMER", "FARMER", "MRS. LIND", "LIND"], ["Tall Farmer", "Farmer", "Mrs. Lind", "Lind"]),
    ],
)
def test_names(saved, labels, expected):
    assert [name for name, _ in speeches(saved("".join(f"{label}: Hm.\n" for label in labels)))] == expected


def test_merges_are_reported(saved):
    script = read_script(saved("PETRA: One.\nYUSUF: Two.\n" * 5 + "PERTA: Three."))
    assert script.notes == ["Took Perta to be a misspelling of Petra."]


@pytest.mark.parametrize(
    "opening",
    [
        "PETRA (V.O.):",
        "PETRA (O.S.):",
        "PETRA (ON PHONE):",
        "PETRA VOICEOVER:",
        "Petra's Thoughts:",
        "Petra: [v.o.]",
    ],
)
def test_voices_from_elsewhere(saved, opening):
    script = read_script(saved(f"{opening} Far.\nPETRA (CONT'D): Near."))
    assert [(s.speakers, s.off_screen) for s in script.speeches] == [(("Petra",), True), (("Petra",), False)]


@pytest.mark.parametrize(
    "name", ["Petra", "McKay", "J.D.", "O'Neil", "Dr. Ruiz-Lee", "DJ", "Man in Hat", "Zoë"]
)
def test_display(name):
    assert display(name.upper()) == display(name.lower()) == display(name) == name


def test_aliases(saved):
    aliases = read_aliases(saved("# who is who\nVisitor = Guest\nguest,AMSEL\n", "aliases.txt"))
    assert speeches(saved("VISITOR: Hello.\nAMSEL: Again."), aliases) == [
        ("Amsel", "Hello."),
        ("Amsel", "Again."),
    ]
    with pytest.raises(InputError, match="line 1"):
        read_aliases(saved("Visitor", "aliases.txt"))


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_letter_case_does_not_matter(saved, case):
    text = "Marisabel: Is the kiln\n           hot?\n      Ida: Nearly\n           there.\n" * 20
    assert [name for name, _ in speeches(saved(case(text)))] == ["Marisabel", "Ida"] * 20


def test_dual_dialogue(saved):
    text = (
        INDENTED + "          PETRA               YUSUF\n"
        "     Mind the            Mind your\n     shelf!              head!\n"
    )
    assert speeches(saved(text)) == [*TALK, ("Petra", "Mind the shelf!"), ("Yusuf", "Mind your head!")]


def test_scene_casts(saved):
    script = read_script(saved("[Scene: shed]\nPETRA: A.\nYUSUF: B.\nEXT. YARD - DAY\nYUSUF: C."))
    assert script.scene_casts == [["Petra", "Yusuf"], ["Yusuf"]]


def pdf(*pages, font="Courier"):
    """Each page is rows of (x, text) cells."""
    from fpdf import FPDF

    document = FPDF(unit="pt")
    document.set_font(font, size=12)
    for rows in pages:
        document.add_page()
        for k, row in enumerate(rows):
            for x, text in row:
                document.text(x, 60 + 13 * k, text)
    return bytes(document.output())


def test_pdf_screenplay(saved):
    rows = [
        row for name, said in TALK for row in ([(260, name.upper())], [(180, said)], [], [(108, "Dust.")], [])
    ]
    first = [*rows, [(260, "PETRA")], [(180, "It cracked in"), (560, "*")], [(260, "(MORE)")]]
    second = [[(520, "2.")], [], [(260, "PETRA (CONT'D)")], [(180, "the night.")]]
    assert speeches(saved(pdf(first, second), "a.pdf")) == [*TALK, ("Petra", "It cracked in the night.")]


def test_pdf_table(saved):
    rows = [("TC", "Character", "Dialogue"), *(("10:00:01:00", name, said) for name, said in TALK)]
    page = [list(zip((50, 150, 260), row, strict=True)) for row in rows]
    assert speeches(saved(pdf(page, font="Helvetica"), "a.pdf")) == TALK


@pytest.mark.parametrize("layout", ["tabs", "indents", "table"])
def test_docx(tmp_path, layout):
    import docx
    from docx.shared import Inches

    document = docx.Document()
    document.add_paragraph("Glaze, a film")
    if layout == "table":
        table = document.add_table(0, 2)
        for row in [("Character", "Dialogue"), *TALK]:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    for name, said in TALK:
        if layout == "tabs":
            document.add_paragraph(f"{name.upper()}\t{said}")
        elif layout == "indents":
            for text, inches in ((name, 2.2), (said, 1), ("Dust settles.", 0)):
                document.add_paragraph(text).paragraph_format.left_indent = Inches(inches)
    document.save(tmp_path / "a.docx")
    assert speeches(tmp_path / "a.docx") == TALK


def test_xlsx(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["As broadcast"], [], ["No.", "Speaker", "Dialogue"], *([1, *row] for row in TALK)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert speeches(tmp_path / "a.xlsx") == TALK


def archive(size):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", b" " * size)
    return packed.getvalue()


REFUSED = {
    "empty": " \n",
    "names no speakers": "Is the kiln hot?\nNo. Not yet.\nOK then.\nNo. Wait.\nI said so.\n",
    "not a text file": bytes(range(32)) * 20,
    "not a readable PDF": b"%PDF-1.4 torn",
    "not a readable DOCX": archive(10),
    "unpacks to more": archive(200_000),
    "larger than the limit": b"A: b\n" * 30_000,
    "nested deeper": "<FinalDraft>" + "<a>" * 300 + "</a>" * 300 + "</FinalDraft>",
    "entities": '<!DOCTYPE a [<!ENTITY b "c">]><FinalDraft>&b;</FinalDraft>',
    "save it as DOCX": b"{\\rtf1 PETRA: Hm.}",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(saved, monkeypatch, cause):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100_000)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        read_script(saved(REFUSED[cause]))


def test_scan_is_refused(saved):
    with pytest.raises(InputError, match="scan"):
        read_script(saved(pdf([]), "a.pdf"))


PIECES = [
    "PETRA",
    "Yusuf",
    ":",
    "\n",
    "\n\n",
    "     ",
    "\t",
    "(",
    ")",
    "[[",
    "INT. ",
    "so it is.",
    ",",
    '"',
    "<p>",
    "@",
]


@given(
    st.lists(st.sampled_from([*PIECES, "Speaker,Text\n"]), max_size=40), st.sampled_from(["a.txt", "a.csv"])
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text("".join(pieces))
    try:
        script = read_script(path)
    except InputError:
        return
    assert all(set(s.speakers) <= set(script.scene_casts[s.scene]) for s in script.speeches)


def test_real_pdf_agrees_with_its_source(data):
    printed, source = (read_script(data / "formats" / f"Big-Fish.{kind}") for kind in ("pdf", "fountain"))
    counts = [Counter(speech.speakers for speech in script.speeches) for script in (printed, source)]
    for speakers, count in counts[1].most_common(5):
        assert counts[0][speakers] == pytest.approx(count, rel=0.02)
    assert len(read_script(data / "formats" / "cyrillic.pdf").speeches[0].text.split()) > 15
    with pytest.raises(InputError, match="fonts"):
        read_script(data / "formats" / "jp.pdf")
