"""How many subtitle cues get the right speaker, and how fast.

    python benchmarks/alignment.py ../shared/data/episodes [--errors]

Each episode folder holds subtitles.srt, a script, and perhaps speakers.csv (start_s,end_s,speaker).
A cue is named if any of its parts is. It is right only if every name given is a labelled speaker of that cue.
Exits with 1 if a target is missed.
"""

import argparse
import csv
import sys
import tempfile
import time
from collections import defaultdict
from itertools import permutations
from pathlib import Path

from onscreen.dialogue.reading import dialogue_from_cues, load_aligner, read_dialogue
from onscreen.dialogue.subtitles import read_cues
from onscreen.dialogue.words import letters
from onscreen.protocol.records.dialogue import Dialogue, Line

# The labels and the scripts call these people by different names.
SAME = {"lesley": "leslie", "lawyer": "ted", "erdoc": "erdoctor", "attending": "drrose"}
TARGETS = {"script": (0.97, 0.985), "shooting-script": (0.92, 0.97)}
MAX_WRONG_EPISODE = 0.02
MAX_CPU_S = 0.5
MAX_TENFOLD_RATIO = 15


def person(name: str) -> str:
    key = letters(name).rstrip("0123456789")
    return SAME.get(key, key)


def labelled_cues(dialogue: Dialogue, truth: Path) -> list[tuple[list[Line], set[str]]]:
    """Each cue's lines, with the speakers whose labels overlap it by half of the shorter of the two."""
    with truth.open(encoding="utf-8") as file:
        labels = [
            (float(row["start_s"]), float(row["end_s"]), row["speaker"]) for row in csv.DictReader(file)
        ]
    cues: dict[int, list[Line]] = defaultdict(list)
    for line in dialogue.lines:
        cues[line.cue].append(line)
    found = []
    for lines in cues.values():
        start_s, end_s = lines[0].start_s, lines[0].end_s
        speakers = {
            person(name)
            for begin_s, stop_s, name in labels
            if min(end_s, stop_s) - max(start_s, begin_s) > 0.5 * min(end_s - start_s, stop_s - begin_s)
        }
        # "unknown" pools the extras, so no name can be checked against it.
        if speakers and "unknown" not in speakers:
            found.append((lines, speakers))
    return found


def named_share(dialogue: Dialogue) -> float:
    spoken = {line.cue for line in dialogue.lines if line.spoken}
    return len({line.cue for line in dialogue.lines if line.speaker}) / len(spoken)


def accuracy(episodes: list[Path], show_errors: bool) -> bool:
    met = True
    bands: dict[str, list[bool]] = defaultdict(list)
    print(f"{'episode':34} {'cues':>5} {'named':>7} {'right':>7} {'CPU s':>6}")
    for episode in episodes:
        for script in sorted(episode.glob("*script.*")):
            began_s = time.process_time()
            dialogue = read_dialogue(episode / "subtitles.srt", script)
            cpu_s = time.process_time() - began_s
            title = f"{episode.name}/{script.stem}"
            if not (episode / "speakers.csv").exists():
                count = len({line.cue for line in dialogue.lines})
                print(f"{title:34} {count:5} {named_share(dialogue):7.1%} {'-':>7} {cpu_s:6.2f}")
                continue
            cues = labelled_cues(dialogue, episode / "speakers.csv")
            named = right = 0
            for lines, speakers in cues:
                given = {person(line.speaker) for line in lines if line.speaker}
                named, right = named + bool(given), right + (bool(given) and given <= speakers)
                for line in filter(lambda line: line.speaker, lines):
                    band = "0.95 up" if line.confidence >= 0.95 else "below 0.95"
                    bands[band].append(person(line.speaker or "") in speakers)
                if show_errors and not (given and given <= speakers):
                    print(
                        "   ", lines[0].start_s, speakers, [(x.speaker, x.confidence, x.text) for x in lines]
                    )
            least_named, least_right = TARGETS[script.stem]
            good = named >= least_named * len(cues) and right >= least_right * named and cpu_s < MAX_CPU_S
            met &= good
            figures = f"{len(cues):5} {named / len(cues):7.1%} {right / max(named, 1):7.1%} {cpu_s:6.2f}"
            print(f"{title:34} {figures}{'' if good else '  MISSED'}")
    for band, outcomes in sorted(bands.items()):
        print(f"confidence {band}: {sum(outcomes) / len(outcomes):.1%} of {len(outcomes)} lines right")
    return met


def wrong_episodes(episodes: list[Path]) -> bool:
    """Every script against every other episode. Names that the subtitles give themselves do not count."""
    aligners = {episode: load_aligner(next(episode.glob("script.*"))) for episode in episodes}
    cues = {episode: read_cues(episode / "subtitles.srt")[0][0] for episode in episodes}
    shares, reported = [], 0
    for shown, written in permutations(episodes, 2):
        dialogue = aligners[written].align(cues[shown])
        by_script = {line.cue for line in dialogue.lines if line.speaker and line.scene is not None}
        shares.append(len(by_script) / len(cues[shown]))
        reported += any("do not match" in note for note in dialogue.notes)
    print(f"wrong episode: at most {max(shares):.1%} named; {reported} of {len(shares)} pairs reported")
    return max(shares) <= MAX_WRONG_EPISODE and reported == len(shares)


def scaling(episode: Path) -> bool:
    """Repeats one episode, the hardest case: every phrase then has ten equally good places."""
    script = next(episode.glob("script.*"))
    cues = read_cues(episode / "subtitles.srt")[0][0]
    costs_s = []
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            long_script = Path(folder) / script.name
            long_script.write_bytes((script.read_bytes() + b"\n") * times)
            long_cues = [(a + k * 10_000, b + k * 10_000, text) for k in range(times) for a, b, text in cues]
            began_s = time.process_time()
            dialogue = dialogue_from_cues(long_cues, long_script)
            costs_s.append(time.process_time() - began_s)
            print(f"{times} x {episode.name}: {costs_s[-1]:.2f} CPU s, {named_share(dialogue):.1%} named")
    return costs_s[1] <= MAX_TENFOLD_RATIO * costs_s[0]


def live_window(episode: Path, size: int = 12) -> None:
    aligner = load_aligner(next(episode.glob("script.*")))
    cues = read_cues(episode / "subtitles.srt")[0][0]
    whole = {line.start_s: line.speaker for line in aligner.align(cues).lines}
    began_s = time.process_time()
    newest = [aligner.align(cues[max(0, end - size) : end]).lines[-1] for end in range(1, len(cues) + 1)]
    cost_ms = 1000 * (time.process_time() - began_s) / len(cues)
    named = [line for line in newest if line.speaker]
    agree = sum(line.speaker == whole[line.start_s] for line in named) / len(named)
    print(
        f"newest of {size} cues, {episode.name}: {len(named) / len(cues):.1%} named, "
        f"{agree:.1%} as in the whole file, {cost_ms:.1f} CPU ms a cue"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path)
    parser.add_argument("--errors", action="store_true", help="list the cues that are unnamed or wrong")
    args = parser.parse_args()
    episodes = sorted(path.parent for path in args.episodes.glob("*/subtitles.srt"))
    met = [accuracy(episodes, args.errors), wrong_episodes(episodes), scaling(episodes[0])]
    live_window(episodes[0])
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
