import subprocess
import sys

import pytest

SUBTITLES = """1
00:00:01,000 --> 00:00:03,500
- Is the kiln hot, Zoë?
- Nearly there.

2
00:00:09,000 --> 00:00:10,000
=SUM
"""


@pytest.fixture
def align(tmp_path):
    (tmp_path / "a.srt").write_text(SUBTITLES, encoding="utf-8")
    (tmp_path / "a.txt").write_text("VISITOR: Is the kiln hot, Zoë?\nZOË: Nearly there.\n", encoding="utf-8")
    (tmp_path / "aliases.txt").write_text("Visitor = Amsel\n")
    (tmp_path / "prose.txt").write_text("Is the kiln hot?\n")

    def run(*arguments):
        command = [sys.executable, "-m", "onscreen", "align", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run


def test_a_row_per_part(align):
    done = align("a.srt", "a.txt", "--aliases", "aliases.txt")
    assert [row.rpartition(",")[0] for row in done.stdout.splitlines()] == [
        "start_s,end_s,speaker,text",
        '1.000,3.500,Amsel,"Is the kiln hot, Zoë?"',
        "1.000,3.500,Zoë,Nearly there.",
        "9.000,10.000,,'=SUM",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.srt", "a.txt"], "gone.srt: no such file"),
        (["a.txt", "a.srt"], "a.txt: holds no subtitles"),
        (["a.srt", "prose.txt"], "prose.txt: the script names no speakers"),
        (["a.srt"], "give a script"),
    ],
)
def test_bad_input_gets_one_line(align, arguments, message):
    done = align(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
