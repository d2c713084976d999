"""Subtitles gain their speakers, and lose nothing."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.dialogue.delivery import CuePart, deliver
from onscreen.dialogue.reading import dialogue_from_cues, read_dialogue

SRT = """1
00:00:01,000 --> 00:00:02,500 X1:10 X2:90 Y1:5 Y2:20
{\\an8}<i>The “ferry” is
late again.</i>

2
00:00:03,000 --> 00:00:04,000
[horn blows]

3
00:00:04,000 --> 00:00:06,000
- [sighs] Fog & rain.
- <font color="#12ab34">¿Qué?</font>

4
00:00:06,000 --> 00:00:07,000
It always is.

"""
VTT = """WEBVTT - the harbour

STYLE
::cue(.sea) { color: #0077be }

opening
00:00:01.000 --> 00:00:02.500 line:0 align:left
<c.sea>The ferry</c> is <00:00:02.000>late &amp; wet.

NOTE checked twice

00:00:03.000 --> 00:00:04.000
<c.yellow>It &lt;b&gt; is.</c>

"""


def delivered(tmp_path, text, syntax, *speakers):
    """A speaker with a star is off screen."""
    (tmp_path / "subtitles").write_text(text, encoding="utf-8")
    dialogue = read_dialogue(tmp_path / "subtitles")
    spoken = [line for line in dialogue.lines if line.spoken]
    said = [
        CuePart(x.cue, x.text, who.strip("*"), "*" in who) for x, who in zip(spoken, speakers, strict=False)
    ]
    return deliver(dialogue.cues, said, syntax)


@pytest.mark.parametrize(("text", "syntax"), [(SRT, "srt"), (VTT, "vtt")])
def test_without_speakers_a_file_comes_back_as_it_was(tmp_path, text, syntax):
    assert delivered(tmp_path, text, syntax) == text


def test_subrip_is_labelled_where_the_speaker_changes(tmp_path):
    assert delivered(tmp_path, SRT, "srt", "Ines*", "Ines", "Tobias", "Tobias") == (
        SRT.replace("<i>The", "Ines (off screen): <i>The")
        .replace("[sighs]", "Ines: [sighs]")
        .replace("- <font", "- Tobias: <font")
    )


def test_a_name_that_the_subtitler_gave_is_not_repeated(tmp_path):
    text = "1\n00:00:01,000 --> 00:00:02,000\nINES: It is late.\n\n"
    assert delivered(tmp_path, text, "srt", "Ines") == text


def test_webvtt_gains_voices_and_its_own_are_replaced(tmp_path):
    once = delivered(tmp_path, VTT, "vtt", "Ines*", "<Tobias>")
    assert "\n<v.off-screen Ines><c.sea>The" in once and "<v &lt;Tobias&gt;><c.yellow>" in once
    assert re.sub(r"</?v[^>]*>", "", once) == VTT
    assert delivered(tmp_path, once, "vtt", "Ines*", "<Tobias>") == once


def test_styles_and_places_cross_between_formats(tmp_path):
    vtt = delivered(tmp_path, SRT, "vtt", "Ines", "Ines", "Tobias")
    assert "00:00:02.500 line:0\n<v Ines><i>The “ferry” is\nlate again.</i></v>" in vtt
    assert "- <v Ines>[sighs] Fog &amp; rain.</v>\n- <v Tobias><c.colour-12ab34>¿Qué?</c></v>" in vtt
    assert "::cue(.colour-12ab34) { color: #12ab34 }" in vtt
    srt = delivered(tmp_path, VTT, "srt", "Ines", "Ines")
    assert '{\\an7}Ines: <font color="#0077be">The ferry</font> is late & wet.' in srt
    assert '\n<font color="#ffff00">It <\u2060b> is.</font>' in srt


def test_the_overrides_of_a_track_inside_a_video_become_tags():
    dialogue = dialogue_from_cues([(1, 2, r"0,0,Default,,0,0,0,,{\an8\i1}It is{\i0}\N{\c&H0000FF&}late.")])
    assert deliver(dialogue.cues, [], "srt").endswith(
        '{\\an8}<i>It is</i>\n<font color="#ff0000">late.</font>\n\n'
    )


def test_ttml_keeps_its_region_and_colour(tmp_path):
    ttml = """<tt xmlns="http://www.w3.org/ns/ttml" xmlns:s="http://www.w3.org/ns/ttml#styling" xml:lang="en">
    <head><layout><region xml:id="top" s:origin="10% 5%" s:extent="80% 20%"/></layout></head>
    <body><div><p region="top" begin="1s" end="2s" s:color="yellow">It is late.</p></div></body></tt>"""
    assert "line:5% position:50%\n<c.yellow>It is late.</c>" in delivered(tmp_path, ttml, "vtt")
    assert '{\\an8}<font color="#ffff00">It is late.</font>' in delivered(tmp_path, ttml, "srt")


@given(st.lists(st.sampled_from(["- ", "\n", "Fog", " ", ".", "<i>", "</i>", "[ah]", "İß", "&", "♪", ">>"])))
def test_labels_are_all_that_is_added(pieces):
    dialogue = dialogue_from_cues([(1, 2, "".join(pieces))])
    said = [CuePart(line.cue, line.text, f"P{k}") for k, line in enumerate(dialogue.lines) if line.spoken]
    assert re.sub(r"P\d+: ", "", deliver(dialogue.cues, said, "srt")) == deliver(dialogue.cues, [], "srt")
