"""Names that are spoken."""

import pytest

from onscreen.dialogue.mentions import read_cast
from onscreen.dialogue.reading import dialogue_from_cues
from onscreen.protocol.errors import InputError

TALK = {
    "Thanks, Ines.": [("Ines", "listener")],
    "Well, it is late, honey.": [],
    "Ines, the ferry is in Lisbon.": [("Ines", "listener")],
    "Hello, I'm Tobias Quill.": [("Tobias Quill", "speaker")],
    "I'm sorry.": [],
    "Thank you, Madam President.": [],
    "That was Tobias's boat.": [("Tobias Quill", "absent")],
    "Over to our harbour reporter, Ada Marsh.": [("Ada Marsh", "next")],
    "Where were you, Ines?": [("Ines", "listener")],
}


def heard(texts, **options):
    dialogue = dialogue_from_cues([(3 * k, 3 * k + 2, text) for k, text in enumerate(texts)], **options)
    return [[(each.name, each.points) for each in line.mentions] for line in dialogue.lines], dialogue.notes


@pytest.mark.parametrize("case", [str, str.upper])
def test_each_name_points_to_someone_in_capitals_too(case):
    texts = [*TALK, "Come on, Tobias."]
    assert heard(map(case, texts))[0][:-1] == [
        [(name.replace(" Quill", ""), points) for name, points in each] for each in TALK.values()
    ]


def test_a_cast_gives_the_spelling_and_rules_out_everyone_else(tmp_path):
    (tmp_path / "cast.csv").write_text("Actor;Character\nA. N. Other;Tobias Quill\nB;Will\n")
    texts = ["Thanks, Ines.", "Thank you, Mr. Quill.", "Hi, Tobyas.", "I will, Will."]
    assert heard(texts, cast=tmp_path / "cast.csv")[0] == [
        [],
        *[[("Tobias Quill", "listener")]] * 2,
        [("Will", "listener")],
    ]


def test_a_file_that_is_no_cast_is_refused(tmp_path):
    (tmp_path / "cast.txt").write_text("word " * 100)
    with pytest.raises(InputError, match="one name on each line"):
        read_cast(tmp_path / "cast.txt")


@pytest.mark.parametrize(
    "text", ["Bonjour, je m'appelle Ines et je ne dors pas.", "Hola, me llamo Ines y es una pena."]
)
def test_other_languages(text):
    assert heard([text])[0] == [[("Ines", "speaker")]]


def test_an_unknown_language_gets_one_note_unless_the_cast_is_listed(tmp_path):
    texts = [f"Lautta on taas {k} tuntia myöhässä, Aino." for k in range(40)]
    mentions, (note,) = heard(texts)
    assert not any(mentions) and "--cast" in note
    (tmp_path / "cast.txt").write_text("Aino\n")
    assert heard(texts, cast=tmp_path / "cast.txt") == ([[("Aino", "listener")]] * 40, [])
