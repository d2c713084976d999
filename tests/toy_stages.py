"""A chain of small stages for testing the engines. A video's path says how its span goes wrong."""

import itertools
import os
import time
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from onscreen.actors.engines.pipeline import Layout, Link
from onscreen.protocol.errors import InputError
from onscreen.protocol.messages import (
    Failure,
    Findings,
    Pictures,
    Progress,
    Run,
    RunInfo,
    Settings,
    SpanAnalysis,
    SpanJob,
    Tagged,
)
from onscreen.protocol.records.analysis import Sound, Stretch, VideoInfo
from onscreen.store.record_file import read_record

CHAIN = (
    Link("toy_stages:Source", several=True),
    Link("toy_stages:Shard", several=True),
    Link("toy_stages:Gatherer"),
)
SETTINGS = Settings(detector_path="", embedder_path=None)
SLOW_MARK = "at-work"  # A source makes this file in its home whenever it starts a slow span.
SILENCE = Sound(first=0, level_db=np.zeros(0, np.float32))


def video(path):
    return VideoInfo(
        path=path,
        width_px=640,
        height_px=360,
        duration_s=9,
        frame_rate=(25, 1),
        start_pts_s=0,
        has_sound=False,
    )


def span_job(span, path="good", runs=30):
    return SpanJob(span=span, video=video(path), start_s=0, end_s=runs)


def run(span, index, last=False, notes=()):
    picture = np.random.default_rng(index).integers(0, 256, (360, 640), np.uint8)
    info = RunInfo(
        span=span,
        index=index,
        times_s=np.array([float(index)]),
        starts_shot=False,
        ends_span=last,
        sound=SILENCE,
        notes=list(notes),
    )
    return Run(info=info, pictures=Pictures(grey=[picture, picture[::2, ::2]], keys=[], colour=[]))


class Toy:
    takes = ()

    def __init__(self, settings):
        pass

    def feed(self, message):
        yield from self.work(message) if isinstance(message, self.takes) else [message]


class Source(Toy):
    takes = SpanJob

    def work(self, job):
        if job.video.path == "slow":
            (Path.home() / SLOW_MARK).touch()
        for index in range(int(job.end_s)):
            time.sleep(0.02 if job.video.path == "slow" else 0)
            if job.video.path == "truncated" and index == 5:
                raise InputError(job.video.path, "it breaks off")
            yield run(job.span, index, index == job.end_s - 1, [job.video.path])


class Shard(Toy):
    takes = Run

    def work(self, run):
        fault = run.info.notes[0] if run.info.index == 5 else None
        if fault == "bug":
            raise ZeroDivisionError("no faces")
        if fault == "crash":
            os._exit(3)
        run.info.times_s = np.array([picture.mean() for picture in run.pictures.grey])
        yield Findings(info=run.info, tracklets=None if fault == "mistyped" else [])


class Gatherer(Toy):
    takes = (Findings, Failure)

    def __init__(self, settings):
        self.spans = {}

    def work(self, message):
        if isinstance(message, Failure):
            self.spans.pop(message.span, None)
            yield message
        else:
            yield from self.gather(message.info)

    def gather(self, info):
        yield Progress(span=info.span, seconds=1.0)
        runs = self.spans.setdefault(info.span, [])
        runs.append(info)
        runs.sort(key=lambda run: run.index)
        if runs[-1].ends_span and runs[-1].index == len(runs) - 1:
            del self.spans[info.span]
            means = np.concatenate([run.times_s for run in runs])
            yield SpanAnalysis(span=info.span, stretch=Stretch(frame_times_s=means))


class Watch(Tagged, kw_only=True):
    """A job without end."""

    span: str


class Tick(Tagged, kw_only=True):
    span: str
    index: int
    text: str


class Ask(Tagged, kw_only=True):
    spans: list[str] | None = None  # In the answer, those that the last stage remembers.


class EndlessSettings(Settings, kw_only=True):
    text: str


Endless = Watch | Tick | Ask | Failure
ENDLESS = Layout(
    chain=(Link("toy_stages:Ticker"), Link("toy_stages:Relay", several=True), Link("toy_stages:Listener")),
    messages="toy_stages:Endless",
    sources=3,
)


class Ticker(Toy):
    takes = Watch

    def __init__(self, settings):
        self.text = settings.text

    def work(self, job):
        for index in itertools.count():
            yield Tick(span=job.span, index=index, text=self.text)
            time.sleep(0.02)


class Relay(Toy):
    takes = Tick

    def work(self, tick):
        if tick.span == "bug":
            raise ZeroDivisionError
        yield tick


class Listener:
    def __init__(self, settings):
        self.spans = set()

    def feed(self, message):
        if isinstance(message, Tick):
            self.spans.add(message.span)
        elif isinstance(message, Failure):
            self.spans.discard(message.span)
        yield Ask(spans=sorted(self.spans)) if isinstance(message, Ask) else message


class Recording(Struct):
    progress: list[Progress]
    analysis: SpanAnalysis


class Replayer(Toy):
    """Answers every job at once, with the recording that stands in for its detector."""

    takes = SpanJob

    def __init__(self, settings):
        self.recording = read_record(Path(settings.detector_path), Recording, 1)

    def work(self, job):
        for report in (*self.recording.progress, self.recording.analysis):
            yield replace(report, span=job.span)
