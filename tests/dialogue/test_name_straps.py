import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.dialogue.lexicon import unaccented
from onscreen.dialogue.name_straps import DOUBTFUL_WORDING, read_strap, role_odds, same_person_as


@pytest.mark.parametrize(
    ("rows", "name", "role"),
    [
        ("SEN. MARTA QUILL (D-OR) I BUDGET COMMITTEE", "Marta Quill", "BUDGET COMMITTEE"),
        ("Prof. Dr. Jörg von Ahlen\nKlimaforscher", "Jörg von Ahlen", "Klimaforscher"),
        ("EN DIRECT\nHélène DUPUIS\nmaire de Brest", "Hélène Dupuis", "maire de Brest"),
        ("Tomasz Wiśniewski, rolnik", "Tomasz Wiśniewski", "rolnik"),
        ("MONICA CHAN", "Monica Chan", ""),
        ("TC MONK", "TC Monk", ""),
        ("PETERHOLM", "Peter Holm", ""),
        ("Nora Vance\nJohns Hopkins", "Nora Vance", "Johns Hopkins"),
        ("Lena Brandt Korrespondentin", "Lena Brandt", "Korrespondentin"),
        ("Député du Nord\nAdrien Roussel", "Adrien Roussel", "Député du Nord"),
        ("Maire de Dinan\nAnne PETIT", "Anne Petit", "Maire de Dinan"),
        ("Maire de Brest : Anne LE GOFF", "Anne Le Goff", "Maire de Brest"),
        ("ROUX Sophie\nBoulangère", "Roux Sophie", "Boulangère"),
        ("Oberbürgermeister Otto Schulz", "Otto Schulz", "Oberbürgermeister"),
        ("Sabine Koch, SPD\nLandrätin", "Sabine Koch", "SPD, Landrätin"),
        ("Dott.ssa Maria D'Angelo\nVirologa", "Maria D'Angelo", "Virologa"),
        ("BEGOÑA SÁENZ DE TEJADA", "Begoña Sáenz de Tejada", ""),
        ("PIOTR JELEń", "Piotr Jeleń", ""),
        ("FEMKE DE JONG", "Femke de Jong", ""),
        ("Willem van 't Hof\nboer", "Willem van 't Hof", "boer"),
        ("mł. insp. Mariusz Wrona\nrzecznik", "Mariusz Wrona", "rzecznik"),
        ("Doç. Dr. İbrahim ÇELİK", "İbrahim Çelik", ""),
    ],
)
def test_a_name_is_split_from_its_titles_and_its_role(rows, name, role):
    strap = read_strap(rows.split("\n"))
    assert (strap.name, strap.role) == (name, role)
    assert strap.odds > 1


@pytest.mark.parametrize(
    "rows",
    [
        "Talks with Marta Quill collapse",
        "TALKS WITH MARTA QUILL COLLAPSE",
        "MARTA QUILL, UNIONS MEET OVER WAGES",
        "QUILL: WE WILL WIN",
        "BREAKING NEWS",
        "Buenos Aires",
        "directed by\nPeter Holm",
        "Peter Holm\nas the Waiter",
        "Source: Peter Holm",
        "Voice of Peter Holm",
        "Peter Holm?",
        "Interview: Peter Holm",
        "Reporter: Peter Holm",
        "Kamera: Peter Holm",
        "BEPA OPEXOBA",  # Cyrillic, as OCR reads it.
        "Ravens 2 - 1 Harbour",
        "ASTON VILLA 2 - 1 WEST HAM",
    ],
)
def test_other_text_names_nobody(rows):
    strap = read_strap(rows.split("\n"))
    assert strap is None or strap.odds < -1


@pytest.mark.parametrize(
    "rows", ["Hamburger Hafen", "Pilna Wiadomość", "San Fermín", "ANNA MAZUR REZYGNUJE", "Baġit Ġdid"]
)
def test_words_that_no_list_has_are_in_doubt(rows):
    strap = read_strap([rows])
    assert strap is None or strap.odds < DOUBTFUL_WORDING


def test_a_guilds_letters_are_no_role():
    assert role_odds("A.C.E.") == 0


def test_a_score_or_a_sentence_is_no_role():
    assert (
        max(map(role_odds, ["6 4 3", "where have you been?", "Maria Garcia"])) < 0 < role_odds("Kunsillier")
    )


def test_a_name_takes_the_spelling_of_the_one_speaker_who_has_it():
    assert same_person_as("Jose Nunez", ["Host", "José Núñez"]) == "José Núñez"
    assert same_person_as("Marta J. Quill", ["Dr. Quill", "Host"]) == "Dr. Quill"
    assert same_person_as("Marta Quill", ["Quill"], others=["Peter Quill"]) is None
    assert same_person_as("Marta Quill", ["Peter Quill"]) is None


@given(st.lists(st.text(" \t,.|-(\"'IlÉß王Dr.Ann", max_size=30) | st.text(max_size=20), max_size=4))
def test_any_text_gives_a_name_or_none(rows):
    strap = read_strap(rows)
    assert strap is None or (unaccented(strap.name) and strap.row < len(rows))


def test_real_lower_thirds(data):
    with (data / "programmes/lower-third-texts.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    straps = [read_strap(record["text"].split("\n")) for record in records]
    right = [
        s and unaccented(s.name) in unaccented(r["name_as_written"])
        for s, r in zip(straps, records, strict=True)
    ]
    assert sum(map(bool, right)) >= 0.95 * len(records)
