"""Which text goes with which video."""

import csv
import io
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_videos import write_video

import onscreen
from onscreen.app.api import pair
from onscreen.app.batch.file_names import natural_order, read_name
from onscreen.app.cli import main

SUBTITLES = "1\n00:00:00,100 --> 00:00:00,900\nThe ferry is late again.\n"
SCRIPT = "ORLA: The ferry is late again.\nWYSTAN: It always is.\nORLA: Then we walk.\nWYSTAN: Not I.\n"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "v.mp4"
    write_video(path)
    return path.read_bytes()


@pytest.fixture
def lay_out(video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            kinds = {".srt": SUBTITLES.encode(), ".vtt": SUBTITLES.encode(), ".txt": SCRIPT.encode()}
            path.write_bytes((kinds | {".sup": b"PG\0\0\0\0"}).get(path.suffix.lower(), video))

    return write


def paired(videos=".", **options):
    def shown(path):
        return path and path.absolute().relative_to(Path.cwd()).as_posix()

    return {
        shown(each.video): str(each.error) if each.error else (shown(each.subtitles), shown(each.script))
        for each in pair(videos, **options)
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"ep1.mp4": ("ep1.SRT", "ep1 script.txt"), "ep10.mp4": ("ep10.en.sdh.srt", None)},
        {"Quay.S05E01.720p.mkv": ("Subs/quay 5x01.srt", "Scripts/0501.txt"), "Quay.S05E11.mkv": (None, None)},
        {
            "Season 1/01 Tide.mkv": ("subs/S01E01.srt", None),
            "Season 2/Episode 1.mkv": ("subs/2x01.srt", None),
        },
        {"Alpha.S01E01.mkv": (None, None), "The.Dome.2019.S01E02.mkv": ("dome 1x02.srt", None)},
        {"Out of the Dome S01E01.mkv": ("OotD.1x01.srt", "Transcript 1x01.txt")},
        {"a/title.mkv": ("a/title.srt", None), "b/title.mkv": (None, None)},
        {"Quay S01E01.mkv": ("quay.1x01.srt", None), "Dome S01E01.mkv": (None, None)},
        {"a/video.mp4": ("a/subtitles.srt", "a/transcript.txt"), "b/x.mp4": ("b/Subs/2_English.srt", None)},
        {"one.mkv": ("Subs/one/French.srt", None), "two.mkv": ("Subs/two/French.srt", None)},
        {"video/e1.mkv": ("subtitles/e1.pt-BR.srt", "scripts/e1.txt")},
        {
            "Tide.mkv": ("Tide.srt", None),
            "Tide.mp4": ("Tide.srt", None),
            "Tide It.mkv": ("Tide It.srt", None),
        },
    ],
)
def test_layouts(expected, lay_out):
    lay_out(
        *expected, *filter(None, sum(expected.values(), ())), "._ep1.mp4", "Tide Returns.srt", "S07E01.txt"
    )
    lay_out(*["Beta.S01E01.srt"] * ("Alpha.S01E01.mkv" in expected))
    assert paired() == expected
    assert all(paired(video) == {video: texts} for video, texts in expected.items() if "Season" not in video)


def test_a_language_settles_what_is_otherwise_reported(lay_out):
    lay_out("e.mkv", "e.eng.srt", "e.en.forced.srt", "e.fr.srt", "e.de.sup")
    with pytest.raises(onscreen.InputError, match=r"2 files could be its subtitles .*--language"):
        paired()
    assert paired(language="en") == {"e.mkv": ("e.eng.srt", None)}
    assert paired(language="fre") == {"e.mkv": ("e.fr.srt", None)}
    assert paired(subtitles="e.fr.srt") == {"e.mkv": ("e.fr.srt", None)}
    assert paired(language="de") == {"e.mkv": (None, None)}  # Its pictures are damaged, which gets a note.
    for language, cause in {
        "fi": "no subtitles in fi",
        "the usual": "not a language",
    }.items():
        with pytest.raises(onscreen.InputError, match=cause):
            paired(language=language)


def test_a_text_that_fits_two_programmes_goes_to_neither(lay_out):
    lay_out("Quay S01E01.mkv", "Dome S01E01.mkv", "1x01.srt")
    assert all("1x01.srt could be its subtitles or that of" in said for said in paired().values())
    with pytest.raises(onscreen.InputError, match="one file cannot be the subtitles of 2 videos"):
        paired(subtitles="1x01.srt")


def test_damaged_picture_subtitles_fail_only_a_video_that_was_given_them(lay_out):
    lay_out("a.mkv", "a.sup", "b.mkv", "b.sup", "b.txt", "c.mkv", "c.sup", "c.srt")
    found = paired()
    assert (found["a.mkv"], found["c.mkv"]) == ((None, None), ("c.srt", None))
    assert found["b.mkv"] == (None, None)
    with pytest.raises(onscreen.InputError, match="pictures, but they are empty or too damaged"):
        paired("b.mkv", subtitles="b.sup")


def test_text_in_another_folder(lay_out):
    lay_out("tv/Quay.S01E02.mkv", "tv/Quay.S01E02.srt", "fans/0102.txt", "fans/0103.txt")
    assert paired("tv", script="fans") == {"tv/Quay.S01E02.mkv": ("tv/Quay.S01E02.srt", "fans/0102.txt")}
    with pytest.raises(onscreen.InputError, match="give the subtitles too"):
        paired("tv", script="fans/0102.txt", search=False)


@pytest.mark.parametrize("form", ["utf-8-sig ,", "cp1252 ;", "utf-16 \t", "xlsx"])
def test_manifests_as_spreadsheets_save_them(form, lay_out):
    first = "m/L\u2019été, déjà.mkv"
    lay_out(first, "m/t/x.srt", "m/y.txt", "m/b.mkv", "m/b.srt", "m/b.txt")
    table = [["Deliveries"], [], ["Transcript", "Subs checked", " Video", "SUBS"]]
    table += [["y.txt", "", first[2:], "t\\x.srt"], ["", "", "", ""], ["-", "late", "b.mkv ", ""]]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save("m/list")
    else:
        with Path("m/list").open("w", encoding=form.split(" ")[0], newline="") as file:
            csv.writer(file, delimiter=form[-1]).writerows(table)
    assert paired((), manifest="m/list") == {first: ("m/t/x.srt", "m/y.txt"), "m/b.mkv": ("m/b.srt", None)}


def test_a_dry_run_prints_a_manifest_and_writes_nothing(lay_out, capsys):
    lay_out("e2.mkv", "e2.srt", "e2.txt", "e10.mkv")
    assert main(["name", ".", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert [Path(row["video"]).name for row in csv.DictReader(io.StringIO(printed))] == ["e2.mkv", "e10.mkv"]
    assert not Path("onscreen-out").exists()
    Path("list.csv").write_text(printed, encoding="utf-8")
    assert paired((), manifest="list.csv", search=False) == paired()


def test_captions_and_bitmaps_inside_real_broadcasts(data, lay_out):
    lay_out("s.txt")
    [found] = pair(data / "broadcast/multi-channel-608-captions.ts", language="CC3")
    assert found.inside == "closed captions (CC3)"
    [found] = pair(data / "broadcast/tsduck-026.ts", script="s.txt")
    assert (found.inside, found.script) == (None, None)


@given(
    st.text(st.characters(exclude_characters="/\0", exclude_categories=["Nd", "No", "Nl"]), max_size=20),
    st.integers(0, 99),
    st.integers(0, 99),
    st.sampled_from(["S{:02}E{:02}", "s{}.e{}", "{}x{:02}", "Season {} Episode {}"]),
)
def test_an_episode_number_is_found_after_any_title(title, season, episode, form):
    path = Path(f"{title}.{form.format(season, episode)}.1920x1080.x264.mkv")
    assert read_name(path).number == (season, episode)
    assert natural_order(path)
