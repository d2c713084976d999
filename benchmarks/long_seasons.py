"""The CPU and memory that pooling a long season takes, and the size and load time of its gallery.

python benchmarks/long_seasons.py ../shared/data/episodes/buffy-s05e01 [--episodes 10 100]

One episode's real tracks and text are replayed. Descriptors are random, at about their real lengths: the
credited cast keeps theirs, and each episode has new extras. So it measures cost, and not accuracy.
"""

import argparse
import resource
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
from episodes import read_episode
from msgspec.structs import replace

from onscreen.app.batch.naming import NewVideo, name_videos
from onscreen.app.results.archive import Archive
from onscreen.protocol.records.analysis import Analysis, DescribedFace
from onscreen.protocol.records.identities import Labels
from onscreen.store.results import Basis, Names
from onscreen.vision.models.finding import find_models

_LENGTHS = {"embedding": 128, "hog_frontal": 1944, "hair": 512, "clothes": 512}
_FACES_PER_TRACK = 3


def measure(folder: Path, count: int) -> str:
    episode, models = read_episode(folder), find_models(detector="hog")

    def drawn(seed: str, rows: int) -> np.ndarray:
        random = np.random.default_rng(zlib.crc32(seed.encode()))
        return random.random((rows, sum(_LENGTHS.values())), np.float32)

    def analysis(key: str) -> Analysis:
        tracks = []
        for track, person in zip(episode.analysis.tracks, episode.people, strict=True):
            face = drawn(person if person in episode.credited else person + key, 1)
            noise = 0.3 * drawn(f"{key} {track.id}", _FACES_PER_TRACK + 1)
            faces = []
            for row in (face + noise[0] + noise[1:]).astype(np.float16):
                parts = np.split(row, np.cumsum(list(_LENGTHS.values()))[:-1])
                described = dict(zip(_LENGTHS, parts, strict=True))
                faces.append(
                    DescribedFace(
                        time_s=0, yaw_deg=0, quality=0.8, descriptors=described, thumbnail=bytes(3000)
                    )
                )
            tracks.append(replace(track, faces=faces))
        return replace(episode.analysis, tracks=tracks, models=models.identities)

    with tempfile.TemporaryDirectory() as scratch, Archive(Path(scratch)) as archive, archive.turn():
        start_s = time.process_time()
        gallery, videos = archive.gallery, []
        for key in map(str, range(count)):
            names = Names(episode.dialogue, Labels(tracks=[], line_tracks=[]))
            basis = Basis(gallery="", key=key, method="joint", learnt=True)
            size = len(episode.analysis.tracks)
            videos.append(
                NewVideo(Path(scratch, key), partial(analysis, key), "", names, basis, size, nullcontext)
            )
        name_videos(archive, videos, progress=False)
        cpu_s = time.process_time() - start_s
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        people = len(gallery.load(models.identities).people)
        load_s = time.process_time() - start_s - cpu_s
        hours, size_mb = count * episode.analysis.video.duration_s / 3600, gallery.path.stat().st_size / 1e6
    cost = f"{cpu_s / hours:.1f} | {peak_mb:.0f}"
    return f"| {count} | {hours:.1f} | {cost} | {people} | {size_mb:.0f} | {load_s:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episode", type=Path)
    parser.add_argument("--episodes", type=int, nargs="+", default=[10, 100])
    args = parser.parse_args()
    print("| Episodes | Hours | CPU s an hour | Peak MB | People | Gallery MB | CPU s to load it |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for count in args.episodes:
            print(fresh.submit(measure, args.episode, count).result(), flush=True)


if __name__ == "__main__":
    main()
