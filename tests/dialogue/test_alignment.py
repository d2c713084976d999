import random

import pytest

from onscreen.dialogue.reading import dialogue_from_cues, load_aligner, read_dialogue


def invented(seed, count=120):
    """Speeches from one vocabulary in which a few words are very common, as in real talk."""
    rng = random.Random(seed)
    vocabulary = [a + b + c for a in "bdfgkmprst" for b in "aeiou" for c in "nrstx"]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    return [
        (rng.choice(["Petra", "Yusuf", "Amsel"]), " ".join(rng.choices(vocabulary, weights, k=8)) + ".")
        for _ in range(count)
    ]


def script_text(talk):
    return "".join(f"{name}: {said}\n" for name, said in talk)


def cues(texts):
    return [(k, k + 1, text) for k, text in enumerate(texts)]


def speakers(saved, script, texts):
    return [line.speaker for line in dialogue_from_cues(cues(texts), saved(script)).lines]


TALK = invented(1)


@pytest.mark.parametrize(
    "aired",
    [TALK[60:64], TALK[:20] + TALK[70:], TALK[80:] + TALK[40:80] + TALK[:40]],
    ids=["clip", "cut", "moved"],
)
def test_edited_programmes(saved, aired):
    assert speakers(saved, script_text(TALK), [said for _, said in aired]) == [name for name, _ in aired]


def test_shortened_lines(saved):
    texts = [" ".join(word for k, word in enumerate(said.split()) if k not in (1, 6)) for _, said in TALK]
    assert speakers(saved, script_text(TALK), texts) == [name for name, _ in TALK]


def test_recap_stays_unnamed(saved):
    found = speakers(saved, script_text(TALK), [said for _, said in invented(2, 10) + TALK])
    assert found == [None] * 10 + [name for name, _ in TALK]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [([said for _, said in invented(2)], "another episode"), (["Печь горит."], "language")],
)
def test_mismatch_is_reported(saved, texts, cause):
    dialogue = dialogue_from_cues(cues(texts), saved(script_text(TALK)))
    assert not any(line.speaker for line in dialogue.lines)
    assert cause in dialogue.notes[0]


SCRIPT = """PETRA: I'm going to fire all fifteen, okay?
YUSUF: It's all still damp inside.
He taps one.
PETRA: Then we wait until the morning.
"""


@pytest.mark.parametrize(
    "texts",
    [
        ["I'm gonna fire all 15, OK?", "lt's aII stiII damp", "Then we wait till the morning."],
        ["I'm going to fire all fifteen, okay?\nIt's all still damp inside.", "Then we wait."],
        ["I'm going to fire all fifteen, okay?", "They're not dry yet.", "Then we wait until the morning."],
        [
            "我要全部烧掉\nI'm going to fire all fifteen.",
            "还是湿的\nIt's all still damp.",
            "等吧\nThen we wait.",
        ],
    ],
    ids=["respelt", "no dash", "rewritten", "bilingual"],
)
def test_differences(saved, texts):
    assert speakers(saved, SCRIPT, texts) == ["Petra", "Yusuf", "Petra"]


def test_song_is_not_guessed(saved):
    texts = ["I'm going to fire all fifteen, okay?", "♪ Spin, wheel ♪", "Then we wait until the morning."]
    assert speakers(saved, SCRIPT, texts) == ["Petra", None, "Petra"]


def test_characters_are_aligned(saved):
    script = "周明：窑已经很热了。\n李青：那就把碗放进去吧。"
    assert speakers(saved, script, ["窑很热了", "把碗放进去"]) == ["周明", "李青"]


def test_unlabelled_paragraph_is_speech_if_the_subtitles_have_it(saved):
    script = "PETRA: Good evening to you all.\n\nThe kiln is lit at last.\n\nYUSUF: So I see."
    texts = ["Good evening to you all.", "The kiln is lit at last.", "So I see."]
    assert speakers(saved, script, texts) == ["Petra", "Petra", "Yusuf"]


def test_evidence_for_faces(saved):
    script = "INT. SHED\nPETRA (O.S.): Bring the tongs here.\nEXT. YARD\nYUSUF: They are lost again."
    dialogue = dialogue_from_cues(cues(["Bring the tongs here.", "They are lost again."]), saved(script))
    assert [(x.off_screen, dialogue.scene_casts[x.scene]) for x in dialogue.lines] == [
        (True, ["Petra"]),
        (False, ["Yusuf"]),
    ]


def test_window_of_recent_cues(saved):
    aligner = load_aligner(saved(script_text(TALK)))
    shown = cues(said for _, said in TALK)
    newest = [
        aligner.align(shown[max(0, end - 4) : end]).lines[-1].speaker for end in range(1, len(TALK) + 1)
    ]
    assert newest == [name for name, _ in TALK]


@pytest.mark.parametrize("episode", ["bbt-s01e03", "buffy-s05e05", "frasier-s02e01"])
def test_real_episodes(data, episode):
    folder = data / "episodes" / episode
    spoken = [x for x in read_dialogue(folder / "subtitles.srt", folder / "script.txt").lines if x.spoken]
    assert sum(bool(line.speaker) for line in spoken) > 0.95 * len(spoken)
    wrong = read_dialogue(data / "episodes" / "bbt-s01e01" / "subtitles.srt", folder / "script.txt")
    assert not any(line.speaker for line in wrong.lines)
