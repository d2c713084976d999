"""The first live stage: a stream as short runs, with its text. It sheds pictures rather than fall behind."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
from msgspec.structs import asdict

from ..dialogue.live import Transcript
from ..drivers.picture import displayed_size
from ..drivers.streams.items import Arrival, Caption, Item, Notice, PictureCaption
from ..drivers.streams.sources import Source
from ..drivers.streams.stream import Stream
from ..drivers.text_tracks import picture_file
from ..drivers.video_decoding import Picture
from ..protocol.live_messages import (
    LineUpdate,
    LiveInfo,
    LiveMessage,
    LiveRun,
    SourceStatus,
    StreamJob,
)
from ..protocol.messages import Run, Settings
from ..protocol.records import Array
from ..vision.resampling import resized
from .runs import Runs
from .subtitle_pictures import LivePictures, read_pictures

RUN_S = 0.15
_HURRIED_RUN_S = 0.4
# What is given up, as a picture's delay passes each of these:
_HURRY_S = 0.12  # some detections, since longer runs have fewer;
_DROP_S, _CAUGHT_UP_S = 0.7, 0.1  # the pictures, until it has caught up;
_SKIP_S = 1.5  # and their decoding, until a key frame.
_STATUS_S = 0.5
_PREVIEW_WIDTH_PX = 640


class LiveSource:
    def __init__(self, settings: Settings) -> None:
        self._samples = settings.needs("sound")

    def feed(self, message: LiveMessage) -> Iterator[LiveMessage]:
        if isinstance(message, StreamJob):
            yield from _Playing(message, self._samples).play()
        else:
            yield message


class _Playing:
    def __init__(self, job: StreamJob, samples: bool) -> None:
        self._job = job
        subtitles, *paths = (
            Path(path) if path else None for path in (job.subtitles, job.script, job.aliases)
        )
        pictures = picture_file(subtitles, job.language) if subtitles else None
        self._coming = deque(read_pictures(pictures).cues if pictures else ())
        self._pictures = LivePictures(job.shown, waits=not job.resume_point.paced)
        self._transcript = Transcript(
            None if pictures else subtitles,
            *paths,
            timing=job.timing,
            cast=Path(job.cast) if job.cast else None,
        )
        self._transcript.skip_to(job.resume_point.start_s)
        self._text: LineUpdate | None = None
        self._runs = Runs(
            job.span, run_s=RUN_S, opening_run_s=0, sound_wait_s=None, look_ahead=0, samples=samples
        )
        # A file is taken up again by reading on to its place, so from there its pace is kept here.
        self._resuming = job.resume_point.is_file and job.resume_point.start_s > 0
        self._resumed_wall_s: float | None = None
        self._shift_s = 0.0 if job.resume_point.is_file else job.resume_point.start_s
        self._stream = Stream(
            Source(job.resume_point.source, job.kind, job.location, job.shown),
            speed=math.inf if self._resuming else job.speed,
            most_delay_s=_SKIP_S,
            caption_channel=None if job.subtitles else job.caption_channel,
            language=job.language,
        )
        self._stamps: dict[float, tuple[float, float]] = {}
        self._now_s = job.resume_point.start_s
        self._size_px = (0, 0)
        self._dropping, self._dropped = False, 0
        self._explained_shed, self._sent_s = 0, 0.0
        self._told_shed = 0

    def play(self) -> Iterator[LiveMessage]:
        yield from self._send(self._runs.pause())  # So that the first frame goes out alone, as after a cut.
        with self._stream as stream:
            while not stream.ended:
                for item in stream.read(_STATUS_S):
                    yield from self._take(item)
                for item in self._pictures.take(all_of_them=stream.ended):
                    yield from self._take(item)
                if time.monotonic() - self._sent_s > _STATUS_S:
                    yield self._status()
        self._text = self._text or self._transcript.take(self._now_s)
        yield self._status()
        yield from self._send(self._runs.flush())

    def _take(self, item: Item) -> Iterator[LiveMessage]:
        match item:
            case Arrival(Picture() as picture, pts_s, wall_s):
                yield from self._see(picture._replace(time_s=picture.time_s + self._shift_s), pts_s, wall_s)
            case Arrival(samples) if not self._dropping and self._stamps:
                yield from self._send(
                    self._runs.feed(samples._replace(time_s=samples.time_s + self._shift_s))
                )
            case Caption((start_s, end_s, text), final) if (
                end_s + self._shift_s >= self._job.resume_point.start_s
            ):
                self._transcript.hear(
                    (start_s + self._shift_s, end_s + self._shift_s, text), final, self._now_s
                )
            case PictureCaption():
                self._pictures.hear(item)
            case Notice("damaged") if self._stream.frames_shed > self._explained_shed:
                self._explained_shed = self._stream.frames_shed  # The gap is of our own making.
            case Notice(state, detail) if state != "ended":
                if state in ("stalled", "reconnecting", "shed"):
                    yield from self._send(self._runs.pause())
                yield self._status(state, detail)

    def _see(self, picture: Picture, pts_s: float, wall_s: float) -> Iterator[LiveMessage]:
        if self._resuming:
            if picture.time_s < self._job.resume_point.start_s:
                return
            wall_s = self._await_turn(picture.time_s)
        delay_s = time.time() - wall_s
        self._now_s = picture.time_s
        while self._coming and self._coming[0].start_s + self._shift_s <= self._now_s:
            yield from self._take(Caption(self._coming.popleft()))
        if delay_s > _DROP_S and not self._dropping and self._job.resume_point.paced:
            self._dropping = True
            yield from self._send(self._runs.pause())
            yield self._status("shed", f"Naming is {delay_s:.1f} s behind; dropping pictures.")
        self._dropping &= delay_s > _CAUGHT_UP_S
        if self._dropping:
            self._dropped += 1
            return
        if self._shed != self._told_shed:
            yield self._status()
        self._stamps[picture.time_s] = pts_s, wall_s
        self._picture = picture
        self._runs.run_s = _HURRIED_RUN_S if delay_s > _HURRY_S and self._job.resume_point.paced else RUN_S
        yield from self._send(self._runs.feed(picture))

    def _await_turn(self, time_s: float) -> float:
        if not self._job.resume_point.paced:
            return time.time()
        self._resumed_wall_s = self._resumed_wall_s or time.time()
        due_s = self._resumed_wall_s + (time_s - self._job.resume_point.start_s) / self._job.speed
        time.sleep(min(max(due_s - time.time(), 0), _SKIP_S))
        return min(due_s, time.time())

    def _send(self, runs: Iterable[Run]) -> Iterator[LiveRun]:
        for run in runs:
            times_s = run.info.times_s.tolist()
            stamps = [self._stamps[time_s] for time_s in times_s]
            if times_s:
                self._stamps = {at_s: each for at_s, each in self._stamps.items() if at_s >= times_s[-1]}
            if run.info.starts_shot:
                self._size_px = displayed_size(self._picture.frame, self._picture.pixel_aspect)
            info = LiveInfo(
                **asdict(run.info),
                pts_s=[pts_s for pts_s, _ in stamps],
                wall_s=[wall_s for _, wall_s in stamps],
                size_px=self._size_px,
                resume_point=self._job.resume_point if run.info.index == 0 else None,
                text=self._text,
                preview=_preview(run.pictures.colour[-1]) if self._job.previews and times_s else b"",
            )
            self._sent_s = time.monotonic()
            yield LiveRun(info=info, pictures=run.pictures)
            self._text = self._transcript.take(self._now_s)  # Aligned while the run is on its way.

    @property
    def _shed(self) -> int:
        return self._dropped + self._stream.frames_shed

    def _status(self, state: str = "", detail: str = "") -> SourceStatus:
        self._sent_s, self._told_shed = time.monotonic(), self._shed
        return SourceStatus(span=self._job.span, state=state, detail=detail, frames_shed=self._shed)


def _preview(picture: Array) -> bytes:
    height, width = picture.shape[:2]
    if width > _PREVIEW_WIDTH_PX:
        picture = resized(picture, _PREVIEW_WIDTH_PX, max(1, round(height * _PREVIEW_WIDTH_PX / width)))
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
