"""An archive at scale: searching 10,000 hours, correcting among them, and adding one video to 1,000.

    python benchmarks/archive.py search WORK [--videos 10000]
    python benchmarks/archive.py nightly WORK [--videos 1000]
    python benchmarks/archive.py photo WORK

WORK keeps the analyses and the index, for the next run. `--models` is as for `onscreen name`.

search   The index is synthetic: each hour has 10 named people, 50 strangers, 600 appearances and 600 lines.
         The gallery has those who are named. One result is real: a programme, repeated to fill an hour.
nightly  The videos are copies of one short scene, whose stored faces are scrambled into other people.
photo    Each half of each labelled programme is named as a video of its own, and searched for faces cut from
         the other half. AP is over that person's labelled faces there, whether or not they were detected.
"""

import argparse
import os
import resource
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import msgspec
import numpy as np
from measuring import ONSCREEN, measure
from msgspec.structs import replace
from scenes import header, row

import onscreen
from onscreen.actors.engines.threads import one_thread
from onscreen.actors.file_pipeline import fingerprint
from onscreen.app.gallery import list_people
from onscreen.app.options import NameOptions
from onscreen.app.results.archive import Archive
from onscreen.app.results.folder import save_result
from onscreen.app.results.score import match_faces, read_truth
from onscreen.app.review.page import ReviewPage
from onscreen.app.web import serve
from onscreen.naming.namer import Namer
from onscreen.naming.retrieval import quantised, sketches_of
from onscreen.protocol.records.analysis import Analysis, Track
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Programme, Prototype
from onscreen.store.archive import NAMES, stamp_of
from onscreen.store.index import IndexedFaces, IndexedLine, IndexedPerson, IndexedVideo
from onscreen.store.results import Basis, write_analysis
from onscreen.store.video_keys import video_key

DATA = Path(os.environ.get("ONSCREEN_DATA", "../shared/data"))
PROGRAMMES = ("dialogues", "one-liners")
NAMED, STRANGERS, LINES, CAST, WORDS = 10, 50, 600, 2000, 20_000


def programme(title: str, work: Path, models: Path) -> onscreen.Result:
    if (work / title / "video" / NAMES).exists():
        return onscreen.load(work / title / "video")
    return onscreen.name(DATA / "programmes" / title / "video.mp4", out=work / title, models=models)


def part_of(
    result: onscreen.Result, start_s: float, end_s: float, times: int = 1
) -> tuple[Analysis, Dialogue]:
    """The tracks that start in a stretch, so many `times` over."""
    whole, tracks, seen, lines = result.analysis, [], [], []
    shifts_s = result.duration_s * np.arange(times)
    for shift_s in shifts_s.tolist():
        own = [track for track in whole.tracks if start_s <= track.times_s[0] < end_s]
        ids = {track.id: len(tracks) + place for place, track in enumerate(own)}
        tracks += [replace(track, id=ids[track.id], times_s=track.times_s + shift_s) for track in own]
        for each in whole.observations:
            if each.track in ids or (each.track is None and start_s <= each.start_s < end_s):
                times_s = None if each.times_s is None else each.times_s + shift_s
                moved = {"start_s": each.start_s + shift_s, "end_s": each.end_s + shift_s, "times_s": times_s}
                seen.append(replace(each, track=ids.get(each.track), **moved))
        lines += [
            replace(
                line, cue=len(lines) + line.cue, start_s=line.start_s + shift_s, end_s=line.end_s + shift_s
            )
            for line in result.dialogue.lines
            if start_s <= line.start_s < end_s
        ]
    frames_s = np.concatenate([whole.frame_times_s + shift_s for shift_s in shifts_s])
    video = replace(whole.video, duration_s=times * result.duration_s)
    analysis = replace(whole, video=video, frame_times_s=frames_s, tracks=tracks, observations=seen)
    return analysis, replace(result.dialogue, lines=lines, cues=[])


def saved(folder: Path, analysis: Analysis, dialogue: Dialogue, mark: str = "") -> onscreen.Result:
    [labels] = Namer().name([Programme.of(analysis, dialogue, "key")]).labels
    return save_result(folder, analysis, dialogue, labels, mark)


def cut_face(video: Path, time_s: float, box: tuple[float, ...], path: Path) -> Path:
    reader = cv2.VideoCapture(str(video))
    reader.set(cv2.CAP_PROP_POS_MSEC, 1000 * time_s)
    picture = reader.read()[1]
    x, y, w, h = np.multiply(box, picture.shape[1::-1] * 2)
    left, top, right, bottom = (
        np.array([x - 0.4 * w, y - 0.4 * h, x + 1.4 * w, y + 1.4 * h]).clip(0).astype(int)
    )
    cv2.imwrite(str(path), picture[top:bottom, left:right])
    return path


def fill(archive: Archive, count: int, maker: str, length: int) -> None:
    random, gallery = np.random.default_rng(0), archive.gallery
    vocabulary = np.array([f"w{number}" for number in range(WORDS)], object)
    sentences = [" ".join(each) for each in vocabulary[(random.zipf(1.2, (200_000, 7)) - 1) % WORDS]]
    fame = 1 / np.arange(1, CAST + 1)
    cast = gallery.reserve_numbers(CAST + count * STRANGERS)
    one = Prototype(descriptors={}, weights={}, counts={}, seconds=100)
    with archive.index.writing(), gallery.writing():
        for number in range(count):
            name, people = f"tape-{number:05}", []
            own = random.choice(CAST, NAMED, replace=False, p=fame / fame.sum()).tolist()
            own += range(CAST + number * STRANGERS, CAST + (number + 1) * STRANGERS)
            for who in own:
                starts_s = np.sort(random.choice(900, 45 if who < CAST else 3, replace=False) * 4.0)
                seen = np.column_stack([starts_s, starts_s + 3, random.uniform(0.8, 1, len(starts_s))])
                title, speech = f"Name {who}" if who < CAST else None, seen[::2, :2].tolist()
                people.append(
                    IndexedPerson(cast[who], title, 3.0 * len(seen), 60, 0.9, False, seen.tolist(), speech)
                )
                if title:
                    gallery.put_prototype(cast[who], f"{name}#0", one)
                    gallery.claim(cast[who], f"{name}#0", one, title)
            lines = [
                IndexedLine(6.0 * at, 6.0 * at + 4, *people[at % NAMED][:2], 0.9, sentences[sentence])
                for at, sentence in enumerate(random.integers(len(sentences), size=LINES).tolist())
            ]
            vectors = random.standard_normal((len(own), length), np.float32)
            descriptors = {
                cast[who]: each.tobytes() for who, each in zip(own, quantised(vectors), strict=True)
            }
            faces = IndexedFaces(maker, descriptors, sketches_of(vectors).tobytes())
            basis = Basis(gallery=gallery.log.id, key=name, method="joint", season="../season.html")
            basis.standings = [(each.person or 0, each.name or "") for each in people]
            basis.people, basis.names = [n for n, _ in basis.standings], [f"name {n}" for n in own[:NAMED]]
            (archive.root / name).mkdir()
            (archive.root / name / NAMES).touch()
            stamp, encoded = stamp_of(archive.root / name), msgspec.msgpack.encode(basis)
            video = IndexedVideo(
                name, stamp, "", name, f"/{name}.mxf", "", 3600, STRANGERS, "25 0.0 900000 0", encoded
            )
            archive.index.put(video, people, lines, faces, {})
        for who in range(CAST):
            gallery.sum_up(cast[who])


def timed(what: str, action: Callable[[], object], repeats: int = 3) -> None:
    costs, outcome = [], None
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        outcome = action()
        costs.append(np.array([time.perf_counter(), time.process_time()]) - start)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    row(
        what,
        len(outcome) if isinstance(outcome, list) else "",
        *(f"{s:.3f}" for s in np.median(costs, 0)),
        f"{peak_mb:.0f}",
    )


def build(out: Path, photo: Path, count: int, models: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    real = programme(PROGRAMMES[0], out.parent, models)
    saved(out / "hour", *part_of(real, 0, np.inf, round(3600 / real.duration_s)))
    track = max(real.analysis.tracks, key=lambda each: len(each.times_s))
    cut_face(Path(real.analysis.video.path), track.times_s[0], track.boxes[0], photo)
    length = next(len(f.descriptors["embedding"]) for f in track.faces if "embedding" in f.descriptors)
    with Archive(out) as archive:
        archive.catch_up()
        fill(archive, count - 1, real.analysis.models["embedding"], length)
        archive.catch_up()


def search(work: Path, count: int, models: Path) -> None:
    out, photo = work / f"archive-{count}", work / "face.png"
    if not (out / "season.html").exists():
        with ProcessPoolExecutor(1) as apart:  # So that building is not in the peak memory.
            apart.submit(build, out, photo, count, models).result()
    header("What", "Matches", "Seconds", "CPU seconds", "Peak MB so far")
    for what, query in {
        "A name, every match": {"person": "Name 500"},
        "The most seen name, best 100": {"person": "Name 0", "limit": 100},
        "Two names together, speaking": {"person": "Name 100", "with_": "Name 0", "speaking": True},
        "Two words, every match": {"said": "w40 w41"},
        "The most common word, best 100": {"said": "w0", "limit": 100},
        "A photo, every match": {"photo": photo, "models": models},
    }.items():
        timed(what, lambda query=query: onscreen.find(out, **query))
    for what, line in {
        "name": ["--person", "Name 500"],
        "photo": ["--photo", photo, "--models", models],
    }.items():
        cost = measure([*ONSCREEN, "find", out, *line], 0.02)
        row(
            f"The whole command, by {what}",
            "",
            f"{cost.wall_s:.3f}",
            f"{cost.cpu_s:.3f}",
            f"{cost.memory_mb:.0f}",
        )
    with (
        one_thread(),  # As `onscreen review` runs.
        onscreen.Review(out) as review,
        serve((page := ReviewPage(review)).app, private=True) as site,
    ):
        client = page.app.test_client()

        def ask(path: str, body: object = None) -> dict:
            headers = {"Authorization": f"Bearer {site.token}"}
            answer = client.open(
                site.origin + path, method="POST" if body else "GET", json=body, headers=headers
            )
            assert answer.status_code == 200, answer.text
            return answer.get_json()

        def correct() -> None:
            question = review.questions("hour")[0]
            ask("/correct", {"do": "name", "tracks": question.tracks, "name": question.suggestion or "Ada"})

        timed("The review page opens", lambda: ask("/state"), 1)
        timed("A correction on it", correct, 5)
        timed("The page of people", lambda: ask("/people/unnamed")["people"] + ask("/people/named")["people"])
        timed(
            "Renaming the most seen person",
            lambda: ask("/decide", {"do": "rename", "who": "Name 0", "name": "Bo"}),
            1,
        )
        while review.undo():
            pass
        timed("The season's page and table", review.archive.write_season, 1)
    sizes = (
        f"{path.name} {path.stat().st_size / 1e6:.1f} MB"
        for path in (*out.glob("season.*"), *out.glob(".*/*.db"))
    )
    print(", ".join(sizes))


def copied(scene: Path, folder: Path, number: int) -> Path:
    """Another video to onscreen, since its size differs."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"tape-{number:05}{scene.suffix}"
    path.write_bytes(scene.read_bytes() + bytes(8 + number))
    return path.absolute()


def scrambled(track: Track, seed: list[int]) -> Track:
    def mixed(descriptors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {kind: np.random.default_rng(seed).permutation(each) for kind, each in descriptors.items()}

    return replace(track, faces=[replace(face, descriptors=mixed(face.descriptors)) for face in track.faces])


def nightly(work: Path, count: int, models: Path) -> None:
    scene, night = next((DATA / "scenes/trio").glob("video.*")), work / "night"
    real, found = (
        onscreen.name(scene, out=work / "trio", models=models),
        NameOptions(models=models).find_models(),
    )
    shutil.rmtree(night, ignore_errors=True)
    tapes, out = night / "tapes", night / "out"
    for number in range(count):
        path = copied(scene, tapes, number)
        tracks = [
            scrambled(track, [label.person, number % 50 if label.person % 2 else number])  # Half recur.
            for track, label in zip(real.analysis.tracks, real.labels.tracks, strict=True)
        ]
        video = replace(real.analysis.video, path=str(path))
        mark = fingerprint(video, video_key(path), found.identities, found.settings())
        (out / path.stem).mkdir(parents=True)
        write_analysis(out / path.stem, replace(real.analysis, video=video, tracks=tracks), mark)

    def run(what: str, *words: object) -> None:
        cost = measure([*ONSCREEN, *words])
        row(what, f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}", f"{cost.memory_mb:.0f}")

    header(f"{count:,} videos", "Seconds", "CPU seconds", "Peak MB")
    name = "name", tapes, "--out", out, "--models", models
    run("`name`, from their analyses", *name)
    run("`name`, with nothing new", *name)
    new = copied(scene, tapes, count)
    run("`name`, with one new video", *name)
    run("That video alone", "name", new, "--out", night / "alone", "--models", models)
    most = max(list_people(out), key=lambda each: each.videos)
    run(f"`gallery rename` of a stranger in {most.videos}", "gallery", "rename", out, most.person, "Ada")
    run("`find --person`", "find", out, "--person", "Ada")
    run("`export --format appearances`", "export", out, "--format", "appearances")
    run("`forget`", "forget", out, "Ada")


def photo(work: Path, _: int, models: Path) -> None:
    header("Programme", "Photos", "Mean AP, named from text", "Mean AP, with no text")
    for title in PROGRAMMES:
        real, faces = programme(title, work, models), read_truth(DATA / "programmes" / title / "faces.csv")
        middle_s, scores = real.duration_s / 2, {True: [], False: []}
        asked = [face for face in faces if not face.extra and face.view != "other"][::3]
        for start_s, end_s in ((0, middle_s), (middle_s, np.inf)):
            analysis, dialogue = part_of(real, start_s, end_s)
            there, halves = [face for face in faces if start_s <= face.time_s < end_s], {}
            for has_text in scores:
                shutil.rmtree(out := work / f"half-{has_text}", ignore_errors=True)
                half = saved(out / "half", analysis, dialogue if has_text else Dialogue())
                people = [
                    match and half.labels.tracks[int(match.track)].person
                    for match in match_faces(half.folder, there)
                ]
                halves[has_text] = out, people
            for face in (face for face in asked if not start_s <= face.time_s < end_s):
                if (wanted := np.array([other.person == face.person for other in there])).any():
                    path = cut_face(Path(analysis.video.path), face.time_s, face.box, work / "face.png")
                    for has_text, (out, people) in halves.items():
                        scores[has_text].append(average_precision(out, path, models, people, wanted))
        row(title, len(scores[True]), *(f"{np.mean(each):.3f}" for each in scores.values()))


def average_precision(out: Path, photo: Path, models: Path, people: list, wanted: np.ndarray) -> float:
    """Each labelled face has the rank of its person's matches. A photo that is refused finds nothing."""
    try:
        sure = {match.person: match.confidence for match in onscreen.find(out, photo=photo, models=models)}
    except onscreen.InputError:
        return 0.0
    scores = np.array([sure.get(person, 0) for person in people])
    precisions = [wanted[scores >= score].mean() for score in scores[wanted] if score]
    return sum(precisions) / wanted.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["search", "nightly", "photo"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--videos", type=int)
    parser.add_argument("--models", type=Path, default=DATA / "models")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    count = args.videos or (10_000 if args.part == "search" else 1000)
    {"search": search, "nightly": nightly, "photo": photo}[args.part](args.work, count, args.models)


if __name__ == "__main__":
    main()
