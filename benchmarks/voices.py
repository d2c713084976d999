"""Measures voices, speech to text and spoken names.

    python benchmarks/voices.py [lines] [faces] [sound] [transcribe] [spoken] [--models DIR] [--cache DIR]

lines       who speaks each line of half a programme, given subtitles and a gallery from the other half
faces       faces named with and without voices
sound       speakers confused in recordings that have no picture and no text
transcribe  faces named from a script, with speech to text in place of subtitles
spoken      whole episodes (real tracks, stand-in faces) named from their subtitles alone
"""

import argparse
import csv
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import av
import numpy as np
from episodes import Casting, cast_episode, episode_folders, read_episode
from msgspec.structs import replace
from scenes import header, row
from scipy.optimize import linear_sum_assignment

import onscreen
from onscreen.app.labelled import labelled_folders, read_labelled
from onscreen.dialogue.reading import read_dialogue
from onscreen.naming.labelled import Labelled, figures
from onscreen.naming.namer import Namer
from onscreen.naming.voices import voice_pieces
from onscreen.protocol.evidence import VOICE
from onscreen.protocol.records.identities import Programme
from onscreen.vision.models.finding import find_models

DATA = Path(os.environ.get("ONSCREEN_DATA", "../shared/data"))
_MAIN_CAST = 0.04  # Of an episode's tracks.


def programmes(args: argparse.Namespace) -> dict[Path, Labelled]:
    return {
        folder: read_labelled(folder, args.cache / args.models.name / folder.name, models=args.models)
        for folder in labelled_folders([DATA / "programmes"])
    }


def deaf(programme: Programme) -> Programme:
    return replace(programme, observations=[each for each in programme.observations if each.kind != VOICE])


def unscripted(programme: Programme, keep_every: int = 10**9) -> Programme:
    lines = [
        line if (k + 1) % keep_every == 0 else replace(line, speaker=None, confidence=0.0, scene=None)
        for k, line in enumerate(programme.dialogue.lines)
    ]
    return replace(programme, dialogue=replace(programme.dialogue, lines=lines))


def lines(args: argparse.Namespace) -> None:
    header("Programme", "Voices", "Known people's lines", "Right", "Wrong", "Strangers' lines named")
    for folder, labelled in programmes(args).items():
        for title, heard in (("yes", lambda each: each), ("no", deaf)):
            halves, counts = [heard(half.programme) for half in labelled.halves()], Counter()
            for first, second in (halves, halves[::-1]):
                gallery = Namer().name([first]).gallery
                known = {line.speaker for line in first.dialogue.lines} - {None, "Person"}
                given = Namer().name([unscripted(second)], gallery).labels[0].line_speakers()
                for index, line in enumerate(second.dialogue.lines):
                    name = given[index].name if index in given else None
                    if line.speaker in known:
                        counts.update(
                            known=1, right=name == line.speaker, wrong=name not in (None, line.speaker)
                        )
                    elif line.speaker:
                        counts.update(strangers=1, named=name is not None)
            shares = (f"{counts[key] / counts['known']:.1%}" for key in ("right", "wrong"))
            row(folder.name, title, counts["known"], *shares, f"{counts['named']} of {counts['strangers']}")


def faces(args: argparse.Namespace) -> None:
    print("\nCast faces named rightly / precision.")
    header(
        "Programme", "Face embedding", "Script", "With voices", "Without", "With another programme's sound"
    )
    wholes = programmes(args)
    for (folder, whole), other in zip(wholes.items(), np.roll(list(wholes), 1), strict=True):
        foreign = voice_pieces(wholes[other].programme)
        for embedded, labelled in (("yes", whole), ("no", whole.without_embedding())):
            for script, programme in (
                ("whole", labelled.programme),
                ("a third", unscripted(labelled.programme, 3)),
            ):
                dubbed = replace(programme, observations=deaf(programme).observations + foreign)
                found = (
                    figures(labelled, Namer().name([each]).labels[0].tracks)
                    for each in (programme, deaf(programme), dubbed)
                )
                row(
                    folder.name,
                    embedded,
                    script,
                    *(f"{f.named_rightly:.1%} / {f.precision:.1%}" for f in found),
                )


def with_blank_picture(recording: Path, video: Path) -> Path:
    with av.open(recording) as source, av.open(video, "w") as target:
        picture = target.add_stream("mpeg4", rate=2, width=64, height=48)
        track = target.add_stream_from_template(source.streams.audio[0])
        packets = [packet for packet in source.demux(audio=0) if packet.size]
        blank, shown = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24"), 0
        for packet in packets:
            while shown / 2 <= packet.pts * packet.time_base + 0.5:
                blank.pts, shown = shown, shown + 1
                target.mux(picture.encode(blank))
            packet.stream = track
            target.mux(packet)
        target.mux(picture.encode())
    return video


def sound(args: argparse.Namespace) -> None:
    print("\nIn steps of 10 ms, with no collar. Where several speak at once, any of them is right.")
    header("Recording", "Speakers", "Found", "Confused", "Labelled time covered")
    args.cache.mkdir(parents=True, exist_ok=True)
    for recording in sorted((DATA / "voices").glob("*.opus")):
        video = args.cache / f"{recording.stem}.mkv"
        result = onscreen.name(
            video if video.exists() else with_blank_picture(recording, video),
            out=args.cache / "sound" / recording.stem,
            again=True,
            models=args.models,
        )
        with recording.with_suffix(".csv").open() as file:
            turns = [
                (float(r["start_s"]), float(r["end_s"]), r["speaker"])
                for r in csv.DictReader(file)
                if r["speaker"]
            ]

        def by_step(
            turns: list[tuple[float, float, object]], steps: int = round(100 * result.duration_s)
        ) -> np.ndarray:
            people = list(dict.fromkeys(who for *_, who in turns))
            table = np.zeros((len(people), steps))
            for start_s, end_s, who in turns:
                table[people.index(who), round(100 * max(start_s, 0)) : round(100 * end_s)] = 1
            return table

        true, found = (
            by_step(turns),
            by_step([(t.start_s, t.end_s, t.person) for t in result.labels.speakers]),
        )
        shared, both = true @ found.T, (true.any(axis=0) & found.any(axis=0)).sum()
        confused = 1 - shared[linear_sum_assignment(-shared)].sum() / both
        row(recording.stem, len(true), len(found), f"{confused:.1%}", f"{both / true.any(axis=0).sum():.0%}")


def transcribe(args: argparse.Namespace) -> None:
    header("Programme", "Subtitles", "`--transcribe`", "CPU s per second", "Times real time")
    for folder, labelled in programmes(args).items():
        started_s, used_s = time.monotonic(), time.process_time()
        heard = onscreen.name(
            next(folder.glob("video.*")), script=folder / "script.txt", search=False, transcribe=True,
            models=args.models, engine="inline", again=True, out=args.cache / "transcribed" / folder.name,
        )  # fmt: skip
        costs = (
            (time.process_time() - used_s) / heard.duration_s,
            heard.duration_s / (time.monotonic() - started_s),
        )
        found = (
            figures(labelled, Namer().name([labelled.programme]).labels[0].tracks),
            figures(labelled, heard.labels.tracks),
        )
        row(
            folder.name,
            *(f"{f.named_rightly:.1%} / {f.precision:.1%}" for f in found),
            f"{costs[0]:.3f}",
            f"{costs[1]:.1f}",
        )


def spoken(args: argparse.Namespace) -> None:
    print("\nThe main cast are those with 4% of the tracks or more. AP is over their tracks.")
    header("Episode", "Named", "AP", "Main cast's tracks named rightly", "Precision")
    models, seasons = find_models(args.models), {}
    for folder in episode_folders(DATA / "episodes"):
        seasons.setdefault(folder.name.partition("-")[0], []).append((read_episode(folder), folder))
    for episodes in seasons.values():
        regulars, season = sorted(set().union(*(episode.credited for episode, _ in episodes))), []
        for episode, folder in episodes:
            subtitles = read_dialogue(folder / "subtitles.srt")
            cast_episode(episode, DATA / "faces", models, Casting(1, True), args.cache, regulars)
            season.append((episode, Programme.of(episode.analysis, subtitles, episode.title)))
        together = Namer().name([programme for _, programme in season]).labels
        for (episode, programme), pooled in zip(season, together, strict=True):
            counts = Counter(episode.people)
            main = np.array(
                [
                    counts[who] >= _MAIN_CAST * counts.total() and who in episode.credited
                    for who in episode.people
                ]
            )
            for how, labels in (("alone", Namer().name([programme]).labels[0]), ("with its season", pooled)):
                right = np.array([
                    label.guess in episode.names[who]
                    or who.rstrip("2") in (label.guess or "").lower().split()
                    for label, who in zip(labels.tracks, episode.people, strict=True)
                ])  # fmt: skip
                given = np.array([label.accepted for label in labels.tracks])
                order = np.argsort([-label.confidence for label in labels.tracks], kind="stable")
                ap = (
                    (right & main)[order]
                    @ (right[order].cumsum() / np.arange(1, len(order) + 1))
                    / main.sum()
                )
                precision = f"{right[given].mean():.1%}" if given.any() else "none named"
                row(episode.title, how, f"{ap:.2f}", f"{(right & given)[main].mean():.1%}", precision)


def main() -> None:
    parts = {part.__name__: part for part in (lines, faces, sound, transcribe, spoken)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--models", type=Path, default=DATA / "models")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onscreen-benchmarks")
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
