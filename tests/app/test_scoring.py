import json
import subprocess
import sys

import made_up
import pytest

from onscreen.app.results.folder import save_result
from onscreen.app.results.score import read_truth, score
from onscreen.protocol.errors import InputError

HEADER = "time_s,person,view,x,y,w,h\n"
LEFT, RIGHT = "0.1,0.2,0.2,0.3", "0.6,0.2,0.2,0.3"
TRUTH = f"""{HEADER}1.01,INÈS,frontal,{LEFT}
1.01,Tobias,other,{RIGHT}
2.5,inès,frontal,{LEFT}
2.5,Tobias,profile,{RIGHT}
3.5,person1,profile,{RIGHT}
5.97,Inès,frontal,{LEFT}
5.99,Inès,profile,{LEFT}
7,,,,,,
8.5,person2,frontal,{RIGHT}
9.5,Tobias,frontal,{RIGHT}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_result(tmp_path_factory.mktemp("out") / "harbour", *made_up.scene("Inès"), "").folder


@pytest.fixture
def truth(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "truth.csv").write_bytes(text.encode(encoding))
        return tmp_path / "truth.csv"

    return write


def test_the_command_prints_every_measure(folder, truth):
    command = [sys.executable, "-m", "onscreen", "score", folder.parent, truth(TRUTH)]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == {
        "labelled": 8,
        "found": 7,  # The frame nearest 5.99 s has no face, though the one before has.
        "coverage": 7 / 8,
        "coverage_by_view": {"frontal": 1, "profile": 2 / 3},
        "named_rightly": 5 / 8,
        "named_wrongly": 1 / 8,
        "precision": 4 / 5,
        "recall": 4 / 5,
        "ap": pytest.approx(4 / 5 * 4 / 5),
        "mixed_tracks": 2,
        "curve": [{"confidence": 0.9, "precision": 4 / 5, "recall": 4 / 5}],
    }


def test_one_face_answers_one_label_and_none_after_the_video(folder, truth):
    labels = f"{HEADER}1,Tobias,frontal,0.12,0.2,0.2,0.3\n1,Inès,frontal,{LEFT}\n60,person1,frontal,{RIGHT}"
    result = score(folder, truth(labels))
    assert (result.found, result.named_wrongly) == (1, 0)


def test_the_curve_of_a_bare_table(tmp_path, truth):
    cases = [("Ines", "Ines", 0.9), ("Ines", "Tobias", 0.8), ("Ines", "Ines", 0.8), ("person1", "Ines", 0.7)]
    cases += [("Ines", "Ines", 0.6), ("Ines", "", 0), ("person1", "", 0)]
    rows = [f"{i},{i},{name},{confidence},{LEFT}\n" for i, (_, name, confidence) in enumerate(cases)]
    (tmp_path / "faces.csv").write_text("time_s,track,name,confidence,x,y,w,h\n" + "".join(rows))
    result = score(
        tmp_path, truth(HEADER + "".join(f"{i},{case[0]},,{LEFT}\n" for i, case in enumerate(cases)))
    )
    curve = [(point.precision, point.recall) for point in result.curve]
    assert curve == [(1, 1 / 5), (2 / 3, 3 / 5), (2 / 4, 3 / 5), (3 / 5, 4 / 5)]
    assert result.ap == pytest.approx((1 + 2 * 2 / 3 + 3 / 5) / 5)


def test_a_name_that_was_kept_from_being_a_formula_still_matches(tmp_path, truth):
    save_result(tmp_path / "out", *made_up.scene("@ines"), "")
    assert score(tmp_path / "out", truth(f"{HEADER}1,@Ines,frontal,{LEFT}")).precision == 1


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TRUTH.replace("\n", "\r\n"), "utf-8-sig"),
        (TRUTH.replace("\n", "\r"), "utf-8"),
        (TRUTH.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + TRUTH.replace(",", ";").replace(".", ","), "cp1252"),
        (",,,\n" + TRUTH.upper().replace(",", ", ").replace("\n", ",,\n\n,,,,,,\n"), "utf-8"),
        (
            "\n".join(
                '"' + '","'.join(row.split(",")[::-1]) + '"' for row in TRUTH.replace(".", "\0").split()
            ).replace("\0", ","),
            "utf-8",
        ),
    ],
    ids=["bom", "old mac", "unicode text", "semicolons", "blank rows", "reversed and quoted"],
)
def test_truth_as_spreadsheets_save_it(truth, text, encoding):
    assert read_truth(truth(text, encoding)) == read_truth(truth(TRUTH))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no labelled faces"),
        ("time_s,who,x,y,w,h\n", "no column person"),
        (f"{HEADER}\n0:01,Ines,frontal,{LEFT}", "line 3: time_s should be a number"),
        (f"{HEADER}1,Ines,frontal,0.1", "line 2: y should be a number"),
        (f"{HEADER}1,,frontal,{LEFT}", "person is empty"),
        (f"{HEADER}1,Ines,frontal,100,80,64,64", "fractions"),
        (f"{HEADER}1,Ines,frontal,{LEFT.replace('.', ',')}", "decimal commas"),
    ],
)
def test_bad_truth_names_the_cause(folder, truth, text, cause):
    with pytest.raises(InputError) as caught:
        score(folder, truth(text))
    assert cause in caught.value.cause


def test_real_labels_can_be_read(data):
    paths = list(data.glob("scenes/*/faces.csv"))
    assert paths and all({face.view for face in read_truth(path)} <= {"frontal", "profile"} for path in paths)
