"""Accuracy and speed of head pose and identity. Each part prints a Markdown table.

python benchmarks/pose.py speed|qmul|shipped|strangers|scenes|sphere [--data DIR] [--models DIR]
"""

import argparse
import copy
import csv
import dataclasses
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from measuring import ONSCREEN, measure

import onscreen  # noqa: F401 (It switches telemetry off before ONNX Runtime loads.)
from onscreen.actors.engines.threads import one_thread
from onscreen.actors.head_tracker import HeadTracker
from onscreen.actors.photos import PhotoReader, slide_show
from onscreen.app import gallery
from onscreen.app.spheres.exchange import add_views
from onscreen.app.spheres.people import Eyes
from onscreen.naming.namer import Namer
from onscreen.protocol import events
from onscreen.protocol.records.spheres import View, cell_of
from onscreen.protocol.rig import TrackerFrame, TrackerSetup
from onscreen.protocol.subscriber import Subscriber
from onscreen.store.gallery import GalleryFile
from onscreen.store.spheres import SphereDatabase
from onscreen.viewsphere.enrolled_people import EnrolledPeople
from onscreen.viewsphere.faces import FoundFace, cut_view
from onscreen.viewsphere.heads import Head
from onscreen.viewsphere.levelling import turned
from onscreen.viewsphere.methods import HeadPose, open_reader, shipped_model
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.models.finding import Models, find_models

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import heads


def table(*rows: Sequence[str]) -> None:
    print(
        *(f"| {' | '.join(map(str, row))} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])),
        sep="\n",
    )


def rows_of(labels: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(labels.read_text().splitlines()))


def pair(errors: np.ndarray) -> str:
    return "{:.2f}, {:.2f}".format(*np.abs(errors).mean(axis=0))


def tracker_with(models: Models, embedder_path: str | None, people: str | None = None) -> HeadTracker:
    paths = {"detector_path": models.detector_path, "embedder_path": embedder_path}
    return HeadTracker(TrackerSetup(source="bench", identities=models.identities, gallery=people, **paths))


def speed(args: argparse.Namespace, folder: Path) -> None:
    """One rendered head at 640x480 that turns from profile to profile, with six people enrolled."""
    pictures = [heads.frame((1, *pose), size=(640, 480)) for pose in heads.turning(150)]
    models, rows = find_models(args.models, "yunet"), []
    for people in (0, 6):
        tracker = tracker_with(models, models.embedder_path)
        for seed in range(1, 1 + people):
            tracker.enrol(str(seed), heads.sphere(seed))
        start_s, frames = time.process_time(), 6 * len(pictures)
        for number in range(frames):
            tracked = tracker.track(
                TrackerFrame(picture=pictures[number % len(pictures)], time_s=number / 30)
            )
        rate = frames / (time.process_time() - start_s)
        rows.append([f"Frames a CPU-second, {people} enrolled", f"{rate:.0f}"])

    estimator, box_px = HeadPose(models.detector_path), np.array(tracked.heads[0].box_px)
    start_s = time.process_time()
    for _ in range(2000):
        estimator.estimate(pictures[-1], box_px)
    rows.append(["`HeadPose.estimate`, CPU", f"{(time.process_time() - start_s) / 2:.2f} ms"])

    with SphereDatabase(folder / "people.db", create=True) as database:
        add_views(database, ((str(seed), "", view) for seed in range(1, 7) for view in heads.sphere(seed)))
    video = heads.write_video(folder / "turning.mp4", pictures * 2)
    command = [*ONSCREEN, "track", video, "--people", database.path, "--publish", "tcp://127.0.0.1:0"]
    command += ["--models", args.models] if args.models else []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        endpoint = next(line.split()[1] for line in process.stderr if line.startswith("Events:"))
        delays_ms = []
        with closing(Subscriber(endpoint, ["pose."], replay=False, until_end=True)) as subscriber:
            while not subscriber.ended:
                if isinstance(event := subscriber.receive(1), events.Pose):
                    delays_ms.append(1000 * (time.time() - event.wall_s))
    delays = "{:.1f}, {:.1f} ms".format(*np.percentile(delays_ms, [50, 95]))
    rows.append(["From a frame's packet to a subscriber: median, p95", delays])
    rows.append(["Peak memory of `track`", f"{measure([*command, '--speed', 'inf'], 0.05).memory_mb:.0f} MB"])
    table(["Embedding: " + models.identities.get("embedding", "none"), ""], *rows)


def qmul(args: argparse.Namespace, folder: Path) -> None:
    database = folder / "qmul.db"
    subprocess.run([*ONSCREEN, "sphere", "import", args.data / "pose/qmul/labels.csv", database], check=True)
    subprocess.run([*ONSCREEN, "sphere", "evaluate", database, "--splits", "8"], check=True)


def shipped(args: argparse.Namespace, _: Path) -> None:
    """`HeadPose` on one search's box, as `name` has it, for people and rooms that it has not learnt from."""
    eyes, estimator = Eyes(args.models), HeadPose(find_models(args.models, "yunet").detector_path)

    def poses(pictures: Iterable[np.ndarray], longest_px: int) -> np.ndarray:
        found = (eyes.finder.anywhere(picture, longest_px) for picture in pictures)
        return np.array([estimator.angles(f[0].picture, f[0].box_px) if f else (np.nan,) * 3 for f in found])

    def errors(name: str, estimates: np.ndarray, truth: np.ndarray) -> list[str]:
        misses = np.abs(estimates[:, : truth.shape[1]] - truth)
        found = f"{np.mean(~np.isnan(misses[:, 0])):.1%} found"
        return [f"{name} ({found})", ", ".join(f"{miss:.2f}" for miss in np.nanmean(misses, axis=0))]

    def views(name: str, estimates: np.ndarray, profile: np.ndarray) -> Iterator[list[str]]:
        yaws = np.abs(estimates[:, 0])
        for view, chosen in (("frontal", ~profile), ("profile", profile)):
            found = yaws[chosen & ~np.isnan(yaws)]
            right = np.mean((found > 45) == (view == "profile"))
            yield [
                f"{name}, {len(found):,} {view}",
                f"median yaw {np.median(found):.0f}; {right:.1%} that side of 45",
            ]

    rows = []
    for roll in (0, 30):
        truth = np.random.default_rng(1).uniform((-90, -30, -1), (90, 30, 1), (400, 3))
        truth[:, 2] = roll * np.sign(truth[:, 2])
        drawn = (
            heads.frame((100 + i // 20, yaw, tilt), wall=i // 20, roll=own)
            for i, (yaw, tilt, own) in enumerate(truth)
        )
        rows.append(errors(f"20 rendered people, rolled by {roll}", poses(drawn, 320), truth))

    labels = args.data / "pose/qmul/labels.csv"
    truth = np.array([(float(row["yaw"]), float(row["tilt"])) for row in rows_of(labels)])
    crops = [cv2.imread(str(labels.parent / row["path"])) for row in rows_of(labels)]
    level, unseen = poses(crops, 96), np.array([row["subject"] > "s10" for row in rows_of(labels)])
    reader = open_reader(shipped_model(), eyes.appearance.both_ways, eyes.finder)
    stills = np.array([reader.reported(reader.read(eyes.finder.in_picture(c)).pose_deg) for c in crops])
    for name, estimates in (("QMUL", level), ("QMUL, as `sphere predict` reads it", stills)):
        short = (np.sign(truth[:, 0]) * estimates[:, 0] - 90)[np.abs(truth[:, 0]) == 90]
        rows.append(errors(name, estimates, truth))
        rows.append(errors("The ten people who guided no choice", estimates[unseen], truth[unseen]))
        rows.append(["Bias in yaw at full profile", f"{np.nanmean(short):+.2f}"])

    # QMUL has no roll, so its pictures are turned, and the heads in them are taken to have been upright.
    near = np.flatnonzero(np.abs(truth[:, 0]) <= 40)
    turns = np.where(near % 2, 30.0, -30.0)
    padded = (cv2.copyMakeBorder(crops[i], *[20] * 4, cv2.BORDER_REPLICATE) for i in near)
    leaning = (
        cv2.warpAffine(
            crop, cv2.getRotationMatrix2D((69, 69), -by, 1), (139, 139), borderMode=cv2.BORDER_REPLICATE
        )
        for crop, by in zip(padded, turns, strict=True)
    )
    wanted = np.array([turned(np.append(truth[i], 0), by) for i, by in zip(near, turns, strict=True)])
    rows.append(errors("QMUL to a yaw of 40", level[near], np.pad(truth[near], ((0, 0), (0, 1)))))
    rows.append(errors("The same, turned by 30", poses(leaning, 128), wanted))

    estimates, profile = [], []
    for labels in sorted(args.data.glob("scenes/*/faces.csv")):
        waiting = sorted(
            (r for r in rows_of(labels) if r["view"] in ("frontal", "profile")),
            key=lambda r: float(r["time_s"]),
        )
        with av.open(str(next(labels.parent.glob("video.*")))) as video:
            for frame in video.decode(video=0):
                time_s, faces = frame.time - (video.start_time or 0) / 1e6, None
                while waiting and float(waiting[0]["time_s"]) <= time_s + 0.01:
                    width = round(frame.width * (video.streams.video[0].sample_aspect_ratio or 1))
                    picture, row = frame.to_ndarray(width=width, format="bgr24"), waiting.pop(0)
                    faces = faces or eyes.finder.anywhere(picture, 640)
                    box_px = np.array([[float(row[key]) for key in "xywh"]]) * np.tile(
                        picture.shape[1::-1], 2
                    )
                    for face in (face for face in faces if box_overlaps(box_px, face.box_px[None]) > 0.3):
                        estimates.append(estimator.estimate(picture, face.box_px))
                        profile.append(row["view"] == "profile")
    rows += views("Scenes (model-labelled)", np.array(estimates), np.array(profile))
    table(["Shipped model", "Mean error (yaw, tilt, roll), or agreement"], *rows)


def strangers(args: argparse.Namespace, _: Path) -> None:
    """Six people are enrolled, and are then tracked along with nine strangers. Shares are of frames."""
    eyes, labels = Eyes(args.models), args.data / "pose/qmul/labels.csv"
    crops = {
        (r["subject"], int(r["yaw"]), int(r["tilt"])): labels.parent / r["path"] for r in rows_of(labels)
    }

    def qmul_turn(seed: int, tilt: int) -> list[np.ndarray]:
        yaws = [*range(0, 80, 10), *range(80, -90, -10)]
        return [cv2.imread(str(crops[f"s{seed + 1:02}", yaw, tilt])) for yaw in yaws for _ in range(3)]

    def rendered_turn(seed: int, wall: int) -> list[np.ndarray]:
        poses = heads.turning(60, 80 - 5 * wall, 15 - 15 * wall)
        return [heads.frame((200 + seed, *pose), wall=wall) for pose in poses]

    sets = {
        "QMUL: enrolled level, tracked 20 degrees up": lambda seed, later: qmul_turn(seed, 20 * later),
        "Rendered: another room and path": lambda seed, later: rendered_turn(seed, 2 * later),
    }
    found, rows = find_models(args.models, "yunet"), []
    for title, turn in sets.items():
        known = [[eyes.finder.in_picture(picture) for picture in turn(seed, 0)[::3]] for seed in range(6)]
        films = [turn(seed, 1) for seed in range(15)]
        for embedder in dict.fromkeys((None, found.embedder_path)):
            tracker = tracker_with(found, embedder)
            for seed, faces in enumerate(known):
                tracker.enrol(str(seed), [cut_view(face.picture, face.box_px, 0, 0) for face in faces])
            said = []
            for seed, film in enumerate(films):
                tracker.begin()
                for number, picture in enumerate(film):
                    tracked = tracker.track(TrackerFrame(picture=picture, time_s=number / heads.FPS))
                    said += [(seed, seen.label.name) for seen in tracked.heads]
            own = [(name == str(seed), name not in (None, str(seed))) for seed, name in said if seed < 6]
            shares = *np.mean(own, axis=0), np.mean([name is None for seed, name in said if seed >= 6])
            rows.append([title, "yes" if embedder else "no", *(f"{share:.1%}" for share in shares)])
    table(["People", "Embedding", "Named rightly", "Named wrongly", "Strangers unknown"], *rows)


def scenes(args: argparse.Namespace, _: Path) -> None:
    """Each main character is enrolled alone from 15 s of `dialogues`, thrice, and sought elsewhere."""
    found, folder = find_models(args.models, "yunet"), args.data / "programmes/dialogues"
    waiting = [row for row in rows_of(folder / "faces.csv") if row["view"] != "other"]
    cast = [name for name, _ in Counter(row["person"] for row in waiting).most_common(5)]
    tracker, frames, labelled = tracker_with(found, found.embedder_path), defaultdict(list), []
    with av.open(str(folder / "video.mp4")) as video:
        for frame in video.decode(video=0):
            picture = frame.to_ndarray(format="bgr24")
            seen = tracker.track(TrackerFrame(picture=picture, time_s=frame.time)).heads
            for head in (head for head in tracker._heads.current if head.visible):
                frames[head.track].append(kept(head))
            while waiting and float(waiting[0]["time_s"]) <= frame.time + 0.01:
                row = waiting.pop(0)
                box = np.array([[float(row[key]) for key in "xywh"]])
                tracks = [s.pose.track for s in seen if box_overlaps(box, np.array([s.pose.box])) > 0.3]
                labelled.append((frame.time, row["person"], tracks[0] if tracks else None))
    person_of = {track: person for _, person, track in labelled if track}
    embedded = tracker._known.embedded
    embed = cache(lambda face, embed=embedded.embed: embed([face])[0])  # Trials share their frames.
    embedded.embed = lambda faces: np.array([embed(face) for face in faces])
    own, others = [], []
    for name in cast:
        shown = [head for track, film in frames.items() if person_of.get(track) == name for head in film]
        times_s, starts_s = np.array([head.seen_s for head in shown]), []
        for _ in range(3):
            free_s = [s for s in times_s[::10] if all(abs(s - used) > 45 for used in starts_s)]
            starts_s.append(start_s := max(free_s, key=lambda s: np.sum((times_s >= s) & (times_s < s + 15))))
            clear = [
                head for head in shown if start_s <= head.seen_s < start_s + 15 and head.face.score > 0.75
            ]
            best = {cell_of(*head.look.pose_deg): head for head in sorted(clear, key=lambda h: h.face.score)}
            known = EnrolledPeople(tracker._known.shipped, tracker._known.shipped, copy.copy(embedded))
            known.embedded.names = []
            known.enrol(name, [head.face for head in best.values()], np.zeros((len(best), 2)))
            for track, person in person_of.items():
                evidence = known.evidence()
                for head in frames[track]:
                    evidence.weigh(head)
                    if not start_s - 30 < head.seen_s < start_s + 45:
                        (own if person == name else others).append(evidence.name == name)
    followed = np.mean([track is not None for _, person, track in labelled if person in cast])
    table(
        ["Embedding", "Their faces followed", "Their frames named", "Strangers' frames named"],
        [found.identities["embedding"], f"{followed:.1%}", f"{np.mean(own):.1%}", f"{np.mean(others):.2%}"],
    )


def kept(head: Head) -> Head:
    """The head as it is now, with only its surroundings of the frame."""
    face = head.face
    low = np.maximum(face.box_px[:2] - 0.4 * face.box_px[3], 0).astype(int)
    right, bottom = (face.box_px[:2] + face.box_px[2:] + 0.4 * face.box_px[3]).astype(int)
    picture = face.picture[low[1] : bottom, low[0] : right].copy()
    face = FoundFace(picture, face.box_px - (*low, 0, 0), face.points_px - low, face.score)
    return dataclasses.replace(head, face=face)


def sphere(args: argparse.Namespace, folder: Path) -> None:
    """Ten of Pointing'04's people are enrolled from one sitting. All 15 are named in the other."""
    labels, found = args.data / "pose/pointing04/labels.csv", find_models(args.models, "yunet")
    rows, reader = rows_of(labels), PhotoReader(found.settings())
    for row in rows:  # Naming takes "Person01" for nobody in particular.
        row["subject"] = "Sitter " + chr(ord("A") + int(row["subject"][-2:]))
    known = sorted({row["subject"] for row in rows})[:10]
    with SphereDatabase(folder / "lab.db", create=True) as database:
        for row in (row for row in rows if row["series"] == "1" and row["subject"] in known):
            path, pose = labels.parent / row["path"], (float(row["yaw"]), float(row["tilt"]))
            view = View(crop=cv2.imread(str(path)), yaw_deg=pose[0], tilt_deg=pose[1])
            database.save_view(row["subject"], view)
            if pose == (0, 0):
                gallery.enrol(folder / "photo.db", path, name=row["subject"], models=args.models)
    gallery.enrol_sphere(folder / "sphere.db", folder / "lab.db", models=args.models)
    turns = defaultdict(list)  # Each person's six views in profile, to the left and to the right.
    for row in rows:
        if row["series"] == "2" and abs(float(row["yaw"])) >= 75 and abs(float(row["tilt"])) < 20:
            turns[row["subject"], float(row["yaw"]) > 0].append(labels.parent / row["path"])
    films = [list(map(reader.read, paths)) for paths in turns.values()]
    programme, lines = slide_show([film[0] for film in films]), []
    for track, film in zip(programme.tracks, films, strict=True):
        track.faces = film

    def score(title: str, said: list[tuple[str, str | None]]) -> None:
        own = np.mean([(name == who, name not in (who, None)) for who, name in said if who in known], axis=0)
        passed = np.mean([name is not None for who, name in said if who not in known])
        lines.append([title, *(f"{share:.1%}" for share in (*own, passed))])

    for title, file in (("one frontal photo", "photo.db"), ("the whole sphere", "sphere.db")):
        with GalleryFile(folder / file) as opened:
            [named] = Namer().name([programme], opened.load(found.identities)).labels
        said = [(who, label.name) for (who, _), label in zip(turns, named.tracks, strict=True)]
        score(f"`name`, {len(said)} tracks, from {title}", said)
        tracker, said = tracker_with(found, found.embedder_path, str(folder / file)), []
        for (who, _), path in ((turn, path) for turn, paths in turns.items() for path in paths):
            tracker.begin()
            picture = cv2.imread(str(path))
            seen = [tracker.track(TrackerFrame(picture=picture, time_s=n / 25)).heads for n in range(4)][-1]
            said.append((who, seen[0].label.name if seen else None))
        score(f"`track`, {len(said)} pictures, from {title}", said)
    table(["Profiles", "Named rightly", "Named wrongly", "Strangers named"], *lines)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, qmul, shipped, strangers, scenes, sphere)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    with one_thread(), tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](arguments, Path(scratch))
