"""Archives of tiny videos that `name` takes for made-up crowds, so that a test can name hundreds of times."""

import csv
import functools
from contextlib import nullcontext

import made_up
import made_videos
import pytest
from msgspec.structs import replace

import onscreen
from onscreen.app.batch import job
from onscreen.app.results.tables import timestamp

INES, TOBIAS, EXTRA, PORTER = (
    [track for track in range(48) if made_up.CROWD[track % 6] == who] for who in dict.fromkeys(made_up.CROWD)
)
crowd = functools.cache(made_up.crowd)


class Tapes:
    """A folder of videos and its output folder. A video's number of frames says which crowd it shows."""

    def __init__(self, folder, monkeypatch):
        self.videos, self.out, self.decoded = folder / "tapes", folder / "out", []
        self.videos.mkdir(parents=True)

        def analysis(work, models):
            self.decoded.append(work.video.path)
            return replace(crowd(round(work.video.duration_s - 70) // 10)[0], video=work.video, models=models)

        monkeypatch.setattr(job, "open_engine", lambda *_, **__: nullcontext())
        monkeypatch.setattr(job, "analyse_videos", lambda *_: None)
        monkeypatch.setattr(job.Work, "analysis", analysis)

    def add(self, stem, seed, speakers=("Ines", "Tobias")):
        """With no `speakers`, it has no text."""
        video = made_videos.write_video(self.videos / f"{stem}.mkv", count=75 + 10 * seed, rate=1, sounds=())
        if speakers:
            cues = (
                f"{timestamp(line.start_s)} --> {timestamp(line.end_s)}\n<v {line.speaker}>{line.text}\n"
                for line in crowd(seed, speakers)[1].lines
            )
            video.with_suffix(".vtt").write_text("\n".join(["WEBVTT\n", *cues]), encoding="utf-8")
        return video

    def name(self, **options):
        return onscreen.name_all(self.videos, **{"out": self.out, "retime": False, **options})

    def shown(self, stem, tracks):
        """The names that `tracks.csv` has for these tracks."""
        return {row["name"] for row in rows(self.out / stem / "tracks.csv") if int(row["track"]) in tracks}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def tapes(tmp_path, monkeypatch):
    return Tapes(tmp_path, monkeypatch)
