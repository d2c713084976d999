import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.dialogue.reading import dialogue_from_cues, read_dialogue
from onscreen.protocol.errors import InputError
from onscreen.protocol.records.dialogue import VideoTiming


def lines(*texts):
    return dialogue_from_cues((2 * k, 2 * k + 2, text) for k, text in enumerate(texts)).lines


@pytest.mark.parametrize(
    "text",
    [
        "- Hot?\n- Very.",
        "Hot?\n-Very.",
        "– Hot? – Very.",
        "&gt;&gt; Hot?\n>>> Very.",
        '<font color="#00ffff">Hot?</font> Very.',
        r"0,0,Default,,0,0,0,,{\an8}-Hot?\N-Very.",
    ],
)
def test_two_speakers(text):
    first, second = lines(text)
    assert (first.text, second.text, second.cue, second.start_s, second.end_s) == ("Hot?", "Very.", 0, 0, 2)
    assert 0 == first.share[0] < first.share[1] == second.share[0] < second.share[1] == 1


@pytest.mark.parametrize(
    ("text", "speaker", "said"),
    [
        ("I put the bowls\non the shelf-", None, "I put the bowls on the shelf-"),
        ("(GROANS) Later.", None, "Later."),
        ("(Groans) Later.", None, "Later."),
        ("Two things: wait.", None, "Two things: wait."),
        ('A <font color="red">big</font> pot.', None, "A big pot."),
        ("YUSUF:\nIn here.", "Yusuf", "In here."),
        ("(Yusuf) In here.", "Yusuf", "In here."),
        ("[Yusuf] In here.", "Yusuf", "In here."),
        (">> YUSUF: IN HERE.", "Yusuf", "IN HERE."),
        ("Thatâ€™s\u00a0hot.", None, "That's hot."),
    ],
)
def test_one_speaker(text, speaker, said):
    assert [(line.speaker, line.text) for line in lines(text)] == [(speaker, said)]


@pytest.mark.parametrize(
    "text", ["[kiln roars]", "STAFF ONLY", "Subtitles by potfan", "See www.pots.example"]
)
def test_unspoken(text):
    assert [line.spoken for line in lines("We fire the pots at dawn.", text)] == [True, False]


@pytest.mark.parametrize(
    "text", ["<i>Pick up.</i>", r"{\i1}Pick up.", "'Pick up.'", "YUSUF (V.O.): Pick up."]
)
def test_off_screen(text):
    assert [line.off_screen for line in lines(text, "I <i>am</i> here.", "'Cause I am.")] == [
        True,
        False,
        False,
    ]


def test_a_tag_holds_while_its_sentence_does():
    assert [line.speaker for line in lines("PETRA: If it cracks,", "we stop.", "Fine.")] == [
        "Petra",
        "Petra",
        None,
    ]


def test_roll_up_rows_count_once():
    found = lines("THE GLAZE", "THE GLAZE\nHAS", "THE GLAZE\nHAS RUN", "HAS RUN\nAGAIN.")
    assert [(line.start_s, line.text) for line in found] == [(0, "THE GLAZE"), (2, "HAS RUN"), (6, "AGAIN.")]
    assert len(lines("Again.", "Again.")) == 2


def test_automatic_captions_keep_word_times(saved):
    subtitles = """WEBVTT

00:00.000 --> 00:04.000
\x20
is the kiln<00:00:00.500><c> hot</c><00:00:03.000><c> nearly there now</c>

00:04.000 --> 00:04.010
is the kiln hot nearly there now

00:04.010 --> 00:06.000
is the kiln hot nearly there now
load<00:00:05.000><c> it</c>
"""
    script = saved("PETRA: Is the kiln hot?\nYUSUF: Nearly there now.\nPETRA: Load it.")
    found = read_dialogue(saved(subtitles, "a.vtt"), script).lines
    assert [(x.speaker, x.spoken_s) for x in found] == [
        ("Petra", (0, 3)),
        ("Yusuf", (3, 4)),
        ("Petra", (4.01, 6)),
    ]


def ebu_stl():
    header = bytearray(b" " * 1024)
    header[:16] = b"850STL25.0110009"
    header[238:264] = b"00001000010014023110000000"
    return bytes(header) + struct.pack(
        "<BHBB4B4BBBB112s",
        0,
        1,
        255,
        0,
        10,
        0,
        2,
        0,
        10,
        0,
        4,
        0,
        20,
        2,
        0,
        b"PETRA: Hot.".ljust(112, b"\x8f"),
    )


FORMATS = {
    "a.srt": "00:00:02.000 --> 00:00:04,000\n{\\an8}<b>PETRA:</b> Hot.\n",
    "a.vtt": "WEBVTT\n\nSTYLE\n::cue {}\n\nfirst\n00:02.000 --> 00:04.000 line:0\n"
    "<v.a Petra>Hot.\n\nNOTE later\n",
    "a.ass": "[Script Info]\nScriptType: v4.00+\n[Events]\n"
    "Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,Check this\n"
    "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9\n"
    "Dialogue: 0,0:00:02.00,0:00:04.00,Default,Petra,0,0,0,,Hot.\n",
    "a.ttml": '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttm="http://www.w3.org/ns/ttml#metadata" '
    'xmlns:ttp="http://www.w3.org/ns/ttml#parameter" ttp:frameRate="25" ttp:tickRate="10"><head><metadata>'
    '<ttm:agent xml:id="p"><ttm:name>Petra</ttm:name></ttm:agent></metadata></head><body><div begin="1s">'
    '<p begin="25f" end="30t"><span ttm:agent="p">Hot.</span></p></div></body></tt>',
    "a.smi": "<SAMI><BODY><SYNC Start=2000><P Class=EN>PETRA:<br>Hot."
    "<SYNC Start=4000><P Class=EN>&nbsp;</SAMI>",
    "a.scc": "Scenarist_SCC V1.0\n\n01:00:01;19\t9420 9420 9470 9470 "
    "d045 5452 c1ba 20c8 eff4 ae80 942f 942f\n\n"
    "01:00:04;00\t942c 942c\n",
    "a.stl": ebu_stl(),
    "a.sub": "{1}{1}25\n{50}{100}PETRA:|Hot.\n",
    "a.csv": "TC In,TC Out,Character,Dialogue\n10:00:02:00,10:00:04:00,PETRA,Hot.\n",
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(saved, name):
    (line,) = read_dialogue(saved(FORMATS[name], name)).lines
    assert (line.speaker, line.text) == ("Petra", "Hot.")
    assert (line.start_s, line.end_s) == pytest.approx((2, 4), abs=0.07)


def test_voices_in_one_cue():
    found = lines("<v Petra>Hot?</v> - <v Yusuf>Very.</v>")
    assert [(line.speaker, line.text) for line in found] == [("Petra", "Hot?"), ("Yusuf", "Very.")]


def test_untidy_srt(saved):
    text = "2\n0:00:05,000 --> 0:00:07,000\n42\n\n7\n00:0x:01 --> 00:00:02\nLost\n"
    text += "1\n0:00:01,5 --> 0:00:06,000\nOne\n"
    dialogue = read_dialogue(saved(text, "a.srt"))
    assert [(line.start_s, line.text) for line in dialogue.lines] == [(1.5, "One"), (5, "42")]
    assert "line 6" in dialogue.notes[0]


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("cp1252", "\n")]
)
def test_encodings(saved, encoding, line_end):
    said = "The café paid £9 for each of the bowls."
    text = f"1\n00:00:01,000 --> 00:00:02,000\n{said}\n".replace("\n", line_end)
    assert read_dialogue(saved(text.encode(encoding), "a.srt")).lines[0].text == said


def test_microdvd_needs_a_rate(saved):
    path = saved("{50}{100}Hot.", "a.sub")
    assert read_dialogue(path, timing=VideoTiming(50)).lines[0].start_s == 1
    with pytest.raises(InputError, match="frame rate"):
        read_dialogue(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PG\0\0\1", "pictures"),
        ("00:00:01:00 , 00:00:02:00 , Hot.", "Spruce"),
        ("Just prose.", "no subtitles"),
    ],
)
def test_refusals(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_dialogue(saved(content, "a.stl"))


PIECES = [
    "-",
    " ",
    "\n",
    "PETRA:",
    "Hot.",
    "(",
    ")",
    "<i>",
    "<v A>",
    "<v ",
    ">>",
    "♪",
    "{\\c&H1&}",
    "<00:01.000>",
    "'",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), max_size=5))
def test_any_cues_give_clean_lines(texts):
    for line in lines(*texts):
        assert line.text.isprintable() and not line.text.startswith("-")
        assert 0 <= line.share[0] <= line.share[1] <= 1
