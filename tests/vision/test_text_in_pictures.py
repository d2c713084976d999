import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from onscreen.actors import lower_third_reader
from onscreen.actors.lower_third_reader import LowerThirdReader
from onscreen.protocol.lower_thirds import ALPHABET_NOTE, LOWER_THIRD, PLATE, WORDING
from onscreen.protocol.messages import Findings, RunInfo, Settings
from onscreen.protocol.records.analysis import Sound
from onscreen.vision.strips import cut_band

WHITE, YELLOW, NAVY = (255, 255, 255), (40, 220, 250), (110, 40, 10)


def frame(*texts, plate=None, font=None):
    """Each text is words, where they begin, and their colour."""
    image = Image.new("RGB", (640, 360), (90, 100, 80))
    pen = ImageDraw.Draw(image)
    if plate:
        pen.rectangle(plate, NAVY)
    for words, place, colour in texts:
        pen.text(place, words, colour, font or ImageFont.load_default(20))
    return np.array(image)


def band(picture, earlier=None, time_s=0.0):
    now, before = (
        cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (picture, picture if earlier is None else earlier)
    )
    return cut_band(time_s, now, before, picture, 0.3)


def found(pictures):
    """One picture a second."""
    stage, sound = (
        LowerThirdReader(Settings(detector_path="", embedder_path=None)),
        Sound(first=0, level_db=np.empty(0)),
    )
    info = RunInfo(span="a", index=0, times_s=np.zeros(1), starts_shot=False, ends_span=True, sound=sound)
    bands = [band(picture, time_s=float(second)) for second, picture in enumerate(pictures)]
    (findings,) = stage.feed(Findings(info=info, tracklets=[], bands=bands))
    return findings


def observed(pictures):
    return [each for each in found(pictures).observations if each.kind == LOWER_THIRD]


@pytest.fixture
def readings(monkeypatch):
    made, read_line = [], lower_third_reader.read_line
    monkeypatch.setattr(lower_third_reader, "read_line", lambda *given: made.append(0) or read_line(*given))
    return made


def test_a_ticker_and_a_fence_are_no_text():
    ticker = [frame(("Ferries stop as gales reach the coast", (x, 320), WHITE)) for x in (100, 83)]
    fence = frame()
    fence[250:320, ::6] = 255
    assert band(ticker[0])
    assert not band(ticker[1], ticker[0])
    assert not band(fence)


def test_steady_text_is_read_once_and_a_name_twice(readings):
    texts = ("Marta Quill", (60, 250), WHITE), ("Ferries stop as gales reach the coast", (60, 320), WHITE)
    looks = observed([frame(*texts)] * 20)
    assert {(look.name, look.values[PLATE]) for look in looks} == {("Marta Quill", 0)}
    assert (looks[0].start_s, looks[-1].end_s, len(readings)) == (0, 19, 3)


def test_a_clock_is_left_alone(readings):
    assert (
        observed([frame((f"18:{7 * n % 60:02}:{13 * n % 60:02}", (60, 320), WHITE)) for n in range(40)]) == []
    )
    assert len(readings) <= 13


def test_one_name_gives_way_to_another_in_the_same_place():
    first, second = (
        frame((name, (60, 280), WHITE), plate=(40, 274, 400, 308)) for name in ("Marta Quill", "Peter Quill")
    )
    looks = observed([first, first, second, second])
    assert [(look.name, look.end_s, look.values[PLATE]) for look in looks] == [
        ("Marta Quill", 1, 1),
        ("Peter Quill", 3, 1),
    ]


def test_colour_alone_parts_a_name_from_its_role():
    picture = frame(("Marta Quill", (60, 280), WHITE), ("Hafenlotsin", (170, 280), YELLOW))
    assert [(look.name, look.text) for look in observed([picture] * 2)] == [("Marta Quill", "Hafenlotsin")]


def test_the_start_of_a_headline_does_not_pass_for_the_whole():
    picture = frame(("MARTA QUILL, UNIONS MEET OVER PAY AGAIN", (60, 280), WHITE), plate=(40, 274, 600, 308))
    assert all(look.values[WORDING] < 0 for look in observed([picture] * 3))


def test_the_edge_of_a_letterbox_is_no_plate():
    picture = frame(("Marta Quill", (60, 280), WHITE))
    picture[310:] = 0
    assert [look.values[PLATE] for look in observed([picture] * 2)] == [0]


def test_keyed_text_that_does_not_stay_is_not_read(readings):
    subtitles = "Who left the dome open?", "I was waiting for the comet.", "It never came, did it?"
    assert observed([frame((text, (160, 320), WHITE)) for text in subtitles]) == readings == []


def test_a_role_that_comes_back_does_not_bring_the_last_name_with_it():
    first, second = (
        frame((name, (60, 270), WHITE), ("Johns Hopkins", (60, 294), WHITE), plate=(40, 264, 400, 322))
        for name in ("Marta Quill", "Peter Holm")
    )
    looks = observed([first, first, second, second])
    assert [(look.name, look.end_s) for look in looks] == [("Marta Quill", 1), ("Peter Holm", 3)]


def test_a_role_before_the_name_counts_only_on_a_plate():
    text = "Presidente della Provincia: Marta Quill", (60, 280), WHITE
    (strap,), (credit,) = (observed([frame(text, plate=plate)] * 2) for plate in ((40, 274, 500, 308), None))
    assert (strap.name, strap.text, credit.text) == ("Marta Quill", "Presidente della Provincia", "")


@pytest.mark.parametrize(
    ("words", "notes"),
    [("Ирина Соколова", [ALPHABET_NOTE]), ("ΝΙΚΟΣ ΑΝΔΡΕΟΥ", [ALPHABET_NOTE]), ("Storm warning", [])],
)
def test_an_alphabet_that_the_model_lacks_gives_a_note_and_no_name(words, notes):
    try:
        font = ImageFont.truetype("DejaVuSans.ttf", 20)
    except OSError:
        pytest.skip("no typeface with Cyrillic and Greek letters")
    findings = found([frame((words, (60, 280), WHITE), plate=(40, 274, 400, 308), font=font)] * 3)
    assert (findings.observations, findings.info.notes) == ([], notes)


@pytest.mark.parametrize("paced", [False, True])
def test_a_page_of_credits_is_not_read_on_air_either(paced, readings):
    names = "Marta Quill", "Peter Holm", "Agnes Okafor", "Tobias Lind", "Ingrid Sauer"
    page = frame(*((name, (60 + 300 * (k % 2), 140 + 40 * k), WHITE) for k, name in enumerate(names)))
    screen = lower_third_reader._Screen(paced=paced)
    looks = [lower_third_reader._Look(band(page, time_s=second), screen).read() for second in (0.0, 1.0, 2.0)]
    assert (looks, readings) == ([[], [], []], [])
