"""Text as it arrives."""

from onscreen.dialogue.live import Transcript

SRT = """1
00:00:01,000 --> 00:00:03,000
The ferry leaves at seven tonight.

2
00:00:04,000 --> 00:00:06,000
Then we had better find the tickets.
"""
SCRIPT = "INES: The ferry leaves at seven tonight.\nTOBIAS: Then we had better find the tickets.\n" + (
    "INES: They are under the teapot.\nTOBIAS: Of course they are.\n"
)


def said(text):
    return [(line.speaker, line.text.split()[0]) for line in text.dialogue.lines]


def transcript_of_files(folder):
    (folder / "ferry.srt").write_text(SRT)
    (folder / "ferry.txt").write_text(SCRIPT)
    return Transcript(folder / "ferry.srt", folder / "ferry.txt")


def test_a_files_cues_come_only_at_their_times_and_silence_the_streams(tmp_path):
    transcript = transcript_of_files(tmp_path)
    transcript.hear((0.0, 1.0, "ANNOUNCER: Coming up next."), True, 0.0)
    assert transcript.take(0.9) is None
    assert said(transcript.take(1.0)) == [("Ines", "The")]
    assert transcript.take(3.9) is None
    assert said(transcript.take(4.0)) == [("Ines", "The"), ("Tobias", "Then")]


def test_lines_before_a_restart_are_not_given_again(tmp_path):
    transcript = transcript_of_files(tmp_path)
    transcript.skip_to(3.5)
    assert said(transcript.take(4.0)) == [("Tobias", "Then")]


def test_roll_up_grows_in_place_and_a_tag_holds_until_the_next_speaker():
    transcript = Transcript()
    transcript.hear((1.0, 1.0, ">> INES: The"), False, 1.0)
    transcript.hear((1.0, 1.0, ">> INES: The ferry is late."), False, 2.0)
    text = transcript.take(2.0)
    assert (said(text), text.origin, text.growing_s) == ([("Ines", "The")], "typed", 1.0)
    transcript.hear((1.0, 3.0, ">> INES: The ferry is late."), True, 3.0)
    transcript.hear((3.0, 3.0, "Fog again."), False, 3.0)
    assert said(transcript.take(3.0)) == [("Ines", "The"), ("Ines", "Fog")]
    assert transcript.take(9.0).growing_s is None
    assert transcript.take(10.0) is None
    transcript.hear((3.0, 600.0, "Fog again."), True, 600.0)
    assert transcript.take(600.0).dialogue.lines[-1].end_s < 8


def test_a_days_captions_give_only_the_latest_lines():
    transcript = Transcript()
    for second in range(0, 86400, 3):
        transcript.hear((second, second + 2, f"INES: Bulletin number {second}."), True, second)
        if second == 86394:
            assert len(transcript.take(second).dialogue.lines) <= 32
    assert len(transcript.take(86400).dialogue.lines) == 6
