"""How well subtitles that are pictures are read: real dialogue, on streams made by spumux and FFmpeg.

    python benchmarks/picture_subtitles.py DATA WORK [CUES]

It needs Debian's `ffmpeg`, `dvdauthor`, `fonts-dejavu` and `fonts-liberation`.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pysubs2
from PIL import ImageFont
from rapidfuzz.distance import Levenshtein

from onscreen.actors.subtitle_pictures import read_pictures
from onscreen.dialogue.reading import dialogue_from_cues
from onscreen.drivers.text_tracks import picture_file, read_text_track
from onscreen.drivers.video import probe

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from made_subtitles import mux, write_sup  # pyright: ignore[reportMissingImports]

FONTS = Path("/usr/share/fonts/truetype")
FFMPEG = "ffmpeg", "-v", "error", "-y"
Cues = list[tuple[float, float, str]]


def streams(cues: Cues, work: Path) -> Iterator[tuple[str, Path]]:
    def sup(name: str, size: tuple[int, int], font: str, **style: object) -> Path:
        typeface = ImageFont.truetype(next(FONTS.rglob(f"{font}.ttf")), size[1] / 21)
        return write_sup(work / f"{name}.sup", cues, size, typeface, **style)

    blank, source = work / "blank.mkv", f"color=gray:720x576:r=5:d={cues[-1][1] + 2}"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", source, "-c:v", "mpeg2video", blank], check=True)
    subprocess.run([*FFMPEG, "-i", blank, "-c", "copy", "-f", "dvd", work / "blank.mpg"], check=True)
    yield "Blu-ray, beside the video", sup("hd", (1920, 1080), "LiberationSans-Regular")
    italic = sup("italic", (1920, 1080), "LiberationSerif-Italic", fill=210)
    yield (
        "Blu-ray in Matroska, serif italics",
        mux(blank, italic, work / "hd.mkv", "copy"),
    )
    boxed = sup("boxed", (720, 576), "DejaVuSansCondensed", outline=None, box=True)
    yield "DVB in a transport stream, boxed", mux(blank, boxed, work / "dvb.ts", "dvbsub")
    outlined = sup("sd", (720, 576), "LiberationSans-Bold")
    yield "DVD in Matroska, by FFmpeg", mux(blank, outlined, work / "dvd.mkv", "dvdsub")

    text = pysubs2.SSAFile()
    text.extend(
        pysubs2.SSAEvent(round(a * 1000), round(b * 1000), t.replace("\n", r"\N")) for a, b, t in cues
    )
    text.save(str(work / "text.srt"))
    (work / "spumux.xml").write_text(
        f'<subpictures format="PAL"><stream><textsub filename="{work / "text.srt"}" characterset="UTF-8" '
        f'fontsize="26" font="{next(FONTS.rglob("LiberationSans-Regular.ttf"))}" outline-thickness="2" '
        'horizontal-alignment="center" left-margin="20" right-margin="20"/></stream></subpictures>'
    )
    with (work / "blank.mpg").open("rb") as plain, (work / "disc.vob").open("wb") as disc:
        subprocess.run(
            ["spumux", work / "spumux.xml"], stdin=plain, stdout=disc, stderr=subprocess.DEVNULL, check=True
        )
    yield "DVD with no palette, by spumux", work / "disc.vob"


def main(data: Path, work: Path, count: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    os.environ["ONSCREEN_CACHE"] = str(work / "cache")
    for folder in (data / "programmes/dialogues", data / "programmes/one-liners"):
        events = pysubs2.load(str(folder / "subtitles.srt"))[:count]
        cues = [(3 * n + 1.0, 3 * n + 3.5, wrapped(each.plaintext)) for n, each in enumerate(events)]
        truth = " ".join(" ".join(cue[2] for cue in cues).split())
        speakers = [line.speaker for line in dialogue_from_cues(cues, folder / "script.txt").lines]
        for title, path in streams(cues, work):
            began_s = time.process_time()
            beside = picture_file(path) if path.suffix == ".sup" else None
            track = read_pictures(beside) if beside else read_text_track(probe(path), None, read_pictures)
            cost_ms = 1000 * (time.process_time() - began_s) / len(cues)
            assert track
            read = " ".join(" ".join(cue.text for cue in track.cues).split())
            theirs = [line.speaker for line in dialogue_from_cues(track.cues, folder / "script.txt").lines]
            print(
                f"{folder.name}, {title}: {Levenshtein.distance(truth, read) / len(truth):.2%} of "
                f"{len(truth)} characters wrong, {Levenshtein.distance(speakers, theirs)} of {len(speakers)} "
                f"lines with another speaker, {cost_ms:.0f} ms a cue"
            )


def wrapped(text: str) -> str:
    """At most 42 characters a row, as subtitlers keep to."""
    return "\n".join(
        part.strip() for row in text.splitlines() for part in re.findall(r".{1,42}(?:\s|$)", row)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 100)
