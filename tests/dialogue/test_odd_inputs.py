"""Labels, clocks and alias tables as people really write them."""

import pytest

from onscreen.dialogue.cast import read_aliases
from onscreen.dialogue.labels import display
from onscreen.dialogue.reading import read_dialogue
from onscreen.protocol.errors import InputError
from onscreen.protocol.records.dialogue import VideoTiming

SAID = [
    "The kiln has gone cold again.",
    "Then somebody left the damper open all night.",
    "It was shut when I went home at six.",
    "Clay does not lie about such things, and neither do I.",
    "We will fire it once more on Monday.",
]


def subtitles(folder, origin_s=0):
    def stamp(time_s):
        return f"{time_s // 3600:02}:{time_s // 60 % 60:02}:{time_s % 60:02},000"

    cues = (
        f"{stamp(origin_s + 3 * n + 1)} --> {stamp(origin_s + 3 * n + 3)}\n{text}\n"
        for n, text in enumerate(SAID)
    )
    (folder / "a.srt").write_text("\n".join(cues))
    return folder / "a.srt"


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(
    ("label", "name"),
    [
        ('"BRAM":', "Bram"),
        ("“Bram”:", "Bram"),
        ("#2:", None),
        ("(BRAM):", "Bram"),
        ("[BRAM]", "Bram"),
        ("BRAM -", "Bram"),
        ("Bram —", "Bram"),
        ("???:", None),
        ("007:", None),
        ("*#!%:", None),
        ("Bram de la Cruz y Ortega:", "Bram de la Cruz y Ortega"),
        ("Bram Pieter Jan Willem Maria Visser:", None),
    ],
)
def test_an_odd_label_never_gives_its_line_to_the_last_speaker(tmp_path, label, name, times, gap):
    labels = ["PETRA:", label, "PETRA:", label if times == 2 else "ILSE:", "PETRA:"]
    (tmp_path / "a.txt").write_text(gap.join(map(" ".join, zip(labels, SAID, strict=True))), encoding="utf-8")
    speakers = [line.speaker for line in read_dialogue(subtitles(tmp_path), tmp_path / "a.txt").lines]
    assert speakers[::2] == ["Petra"] * 3
    assert speakers[1] in (name, None)


def test_ordinals_keep_their_small_letters():
    assert [display(name) for name in ("1ST GUARD", "22ND MAN", "ST JOHN")] == [
        "1st Guard",
        "22nd Man",
        "St John",
    ]


@pytest.mark.parametrize(
    ("origin_s", "timing", "first_s"),
    [
        (36000, VideoTiming(25, 20, 36000), 1),
        (36000, VideoTiming(25, 60, 35970), 31),
        (36000, VideoTiming(25, 20), 1),
        (36000, VideoTiming(), 1),
        (0, VideoTiming(25, 20, 36000), 1),
        (3600, VideoTiming(25, 7200), 3601),
    ],
)
def test_subtitles_on_a_tapes_clock_are_placed_on_the_video(tmp_path, origin_s, timing, first_s):
    assert read_dialogue(subtitles(tmp_path, origin_s), timing=timing).lines[0].start_s == first_s


def test_subtitles_wholly_outside_the_video_are_refused(tmp_path):
    with pytest.raises(InputError, match="at 601 s, but the video ends at 20 s"):
        read_dialogue(subtitles(tmp_path, 600), timing=VideoTiming(25, 20))


@pytest.mark.parametrize(
    "table",
    [
        'name,alias\n"Amsel, Dr.",Visitor\n',
        'Visitor,"Amsel, Dr."\n',
        'Visitor,"Amsel, Dr.",first scene\n',
        'Names in season five,,\n\nAlias,Note,Name\nVisitor,see = page 3,"Amsel, Dr."\n,,Petra\n',
        "Names in season five\nVisitor;Amsel, Dr.\n",
        "sep=;\nName;Alias\nAmsel, Dr.;Visitor\n",
        "Visitor = Amsel, Dr.\n",
    ],
)
def test_alias_tables(tmp_path, table):
    (tmp_path / "a.csv").write_text(table)
    assert read_aliases(tmp_path / "a.csv") == {"visitor": "Amsel, Dr."}
