"""Whatever is done to an archive, in whatever order, it agrees with itself and with a fresh run."""

import os
import signal
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from archives import EXTRA, INES, PORTER, TOBIAS, Tapes, rows
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import onscreen
from onscreen.app import gallery
from onscreen.store.database import Database

FACES = {"Ines": INES, "Tobias": TOBIAS, "extra": EXTRA, "porter": PORTER}
people, picks = st.sampled_from([*FACES]), st.integers(0, 3)
# After how many writes to the disk the command is killed, to be run again.
kills = st.none() | st.integers(1, 40)


def killed(writes, command):
    if not (child := os.fork()):
        done = count(1)

        def counting(write):
            return lambda *given: (
                os.kill(os.getpid(), signal.SIGKILL) if next(done) == writes else write(*given)
            )

        os.fsync, Database.writing = counting(os.fsync), counting(Database.writing)
        try:
            command()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def names_in(out):
    return {
        result.analysis.video.duration_s: [t.name for t in result.tracks] for result in onscreen.load_all(out)
    }


class Nights(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.tapes = Tapes(self.folder, self.stack.enter_context(pytest.MonkeyPatch.context()))
        self.videos, self.serial = [], count()
        self.decisions, self.lasting = [], 0  # Those that survive, and how many cannot be undone.
        self.forgotten = set()

    @initialize(shared=st.booleans(), has_text=st.booleans())
    def first_night(self, shared, has_text):
        self.videos.append(self.tapes.add("first", 0, ("Ines", "Tobias") if has_text else None))
        self.tapes.name(gallery=self.folder / "cast.db" if shared else None)

    def run(self, kill, command=None):
        if kill:
            killed(kill, command or self.tapes.name)
        (command or self.tapes.name)()

    def decide(self, decision, kill):
        """A decision is a function of a review, so that a fresh run can be given the same."""
        with onscreen.Review(self.tapes.out) as review:
            before = review.last_step
            decision(review)
            self.decisions += [decision] * (review.last_step != before)
            if kill:
                killed(kill, self.tapes.name)

    def name_of(self, who):
        return max(name for video in self.videos for name in self.tapes.shown(video.stem, FACES[who]))

    @precondition(lambda self: len(self.videos) < 3)
    @rule(has_text=st.booleans(), kill=kills)
    def add_a_video(self, has_text, kill):
        seed = len(self.videos)
        self.videos.append(self.tapes.add(f"night{seed}", seed, ("Ines", "Tobias") if has_text else None))
        self.run(kill)

    @rule()
    def name_again(self):
        self.tapes.name(again=True)

    @rule(pick=picks, kill=kills)
    def move_a_video(self, pick, kill):
        video, stem = self.videos[pick := pick % len(self.videos)], f"moved{next(self.serial)}"
        for path in list(video.parent.glob(f"{video.stem}.*")):
            path.rename(path.with_stem(stem))
        self.videos[pick] = video.with_stem(stem)
        self.run(kill)

    @rule(
        pick=picks,
        who=st.sampled_from(["extra", "porter"]),
        how=st.sampled_from(["all", "one", "no face"]),
        kill=kills,
    )
    def correct(self, pick, who, how, kill):
        pick, name = pick % len(self.videos), self.name_of(who) or f"Name {next(self.serial)}"
        if who not in self.forgotten and how == "no face":
            self.decide(lambda review: review.not_a_face(FACES[who][-2:], self.videos[pick].stem), kill)
        elif who not in self.forgotten:
            tracks = FACES[who][: 1 if how == "one" else -2]
            self.decide(lambda review: review.name(tracks, name, self.videos[pick].stem), kill)

    @rule(who=people, into=st.none() | people, kill=kills)
    def rename_or_merge(self, who, into, kill):
        old, new = self.name_of(who), self.name_of(into) if into else f"Name {next(self.serial)}"
        if old and new:
            self.decide(lambda review: review.rename(old, new), kill)

    @precondition(lambda self: len(self.decisions) > self.lasting)
    @rule(kill=kills)
    def undo(self, kill):
        with onscreen.Review(self.tapes.out) as review:
            review.undo()
            self.decisions.pop()
            if kill:
                killed(kill, self.tapes.name)

    @rule(who=people, kill=kills)
    def forget(self, who, kill):
        if name := self.name_of(who):
            self.forgotten |= {other for other in FACES if self.name_of(other) == name}
            self.run(kill, lambda: onscreen.forget(self.tapes.out, name))
            self.decisions.append(lambda review: onscreen.forget(review.folder, name))
            self.lasting = len(self.decisions)

    @invariant()
    def results_gallery_index_and_season_agree(self):
        out, numbers, seen_s = self.tapes.out, defaultdict(set), {}
        results = onscreen.load_all(out)
        assert sorted(result.folder.name for result in results) == sorted(video.stem for video in self.videos)
        for result in results:
            table = rows(result.folder / "tracks.csv")
            assert [(int(row["person"]), row["name"] or None) for row in table] == [
                (t.person, t.name) for t in result.tracks
            ]
            seen_s |= {
                (person.name, result.folder.name): round(person.screen_time_s) for person in result.cast
            }
            for track in result.tracks:
                numbers[track.person].add(track.name)
        named = {(number, name) for number, names in numbers.items() for name in names if name}
        assert all(len(names) == 1 for names in numbers.values()) and len(dict(named)) == len(
            {*dict(named).values()}
        )
        assert named == {(each.person, each.name) for each in gallery.list_people(out) if each.name}
        assert {
            (m.name, m.video) for _, name in named for m in onscreen.find(out, person=name)
        } == seen_s.keys()
        if len(results) > 1:
            season = {
                (row["name"], row["episode"]): round(float(row["screen_time_s"]))
                for row in rows(out / "season.csv")
            }
            assert {key: seconds for key, seconds in season.items() if seconds} == seen_s
        assert not any(self.name_of(who) for who in self.forgotten) and not list(
            out.rglob(".onscreen-*.draft")
        )

    def teardown(self):
        with self.stack:
            if self.videos and not sys.exception():
                self.tapes.name(out=(fresh := self.folder / "fresh"))
                for decision in self.decisions:
                    with onscreen.Review(fresh) as review:
                        decision(review)
                assert names_in(self.tapes.out) == names_in(fresh)


TestNights = pytest.mark.skipif(not hasattr(os, "fork"), reason="it kills forked processes")(Nights.TestCase)
TestNights.settings = settings(
    max_examples=int(os.environ.get("ONSCREEN_SEQUENCES", "4")),
    stateful_step_count=9,
    phases=[Phase.generate],
)
