"""Plays things again as if live: finished tracks to a live classifier, and a file as a transport stream."""

import io
import time
from itertools import pairwise

import av
import numpy as np
from made_up import TalkingTrack, mouths
from msgspec.structs import replace

from onscreen.actors.live_classifier import LiveClassifier
from onscreen.naming.live_gallery import with_delta
from onscreen.protocol.evidence import MOUTH
from onscreen.protocol.live_messages import (
    GalleryDelta,
    LineUpdate,
    LiveFindings,
    LiveInfo,
    LiveReport,
    LoadGallery,
    ResumePoint,
)
from onscreen.protocol.messages import Settings, Tracklet
from onscreen.protocol.records.analysis import DescribedFace, Observation, Sound, series_by_frame
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import Gallery

RATE = 25
SETTINGS = Settings(detector_path="unused", embedder_path="unused")


def runs_of(tracks, dialogue, *, observations=None, cuts_s=(), run_s=0.4, origin="file", resume_point=None):
    """The tracks are in order of their start, and their frames are `RATE` to a second."""
    spans = np.rint(RATE * np.array([track.times_s[[0, -1]] for track in tracks])).astype(int)
    count, cuts = spans.max() + 1, {0, *np.rint(RATE * np.array(cuts_s)).astype(int).tolist()}
    edges = sorted({*range(0, count, round(run_s * RATE)), *(cut for cut in cuts if cut < count), count})
    lines, heard, nothing = dialogue.lines, 0, np.empty((0, 2), np.float32)
    observations, over = observations or mouths(tracks), np.zeros(len(tracks), bool)
    motions, speaking = (series_by_frame(tracks, observations, MOUTH, column) for column in range(2))
    for index, (start, stop) in enumerate(pairwise(edges)):
        low = start if start in cuts else start - 1
        times_s = np.arange(low, stop) / RATE
        tracklets, seen = [], []
        for number in np.flatnonzero((spans[:, 0] < stop) & (spans[:, 1] >= start)).tolist():
            track, (first, last) = tracks[number], spans[number]
            frames = np.arange(max(low, first), min(stop, last + 1))
            rows = track.times_s.searchsorted(frames / RATE - 0.02).clip(0, len(track.times_s) - 1)
            places = np.clip([round(face.time_s * RATE) for face in track.faces], first, last)
            tracklet = Tracklet(
                first=int(frames[0] - low),
                boxes=track.boxes[rows],
                scores=np.ones(len(rows), np.float32),
                yaw_deg=track.yaw_deg[rows],
                first_points=nothing,
                last_points=nothing,
                mouths=None,
                crops=[],
                track=number,
                faces=[face for face, at in zip(track.faces, places, strict=True) if start <= at < stop],
                is_face=True,
            )
            tracklets.append(tracklet)
            shown_s, values = frames / RATE, np.column_stack([motions[number][rows], speaking[number][rows]])
            when = {"start_s": shown_s[0], "end_s": shown_s[-1], "times_s": shown_s}
            seen.append(Observation(kind=MOUTH, track=number, values=values, **when))
        before = heard
        while heard < len(lines) and lines[heard].start_s <= times_s[-1]:
            heard += 1
        fresh = replace(dialogue, lines=lines[before:heard])
        info = LiveInfo(
            span="span",
            index=index,
            times_s=times_s,
            starts_shot=start in cuts,
            ends_span=stop == count,
            sound=Sound(first=0, level_db=np.empty(0, np.float32)),
            pts_s=times_s.tolist(),
            wall_s=[time.time()] * len(times_s),
            size_px=(640, 360),
            resume_point=None
            if index
            else resume_point or ResumePoint(source="studio", key="feed", is_file=False, paced=False),
            text=LineUpdate(from_s=fresh.lines[0].start_s, dialogue=fresh, origin=origin)
            if fresh.lines
            else None,
        )
        gone = (spans[:, 1] < stop - RATE) | (spans[:, 1] < start) & (start in cuts)
        ended, over = np.flatnonzero(gone & ~over).tolist(), over | gone
        yield LiveFindings(info=info, tracklets=tracklets, observations=seen, ended=ended)


class Replay:
    """What came of it. `labels` has the events of each of the tracks, and `gallery` all that was taught."""

    def __init__(self, tracks, dialogue=None, gallery=None, settings=SETTINGS, **options):
        self.gallery, self.seen, self.labels = gallery or Gallery(), [], [[] for _ in tracks]
        classifier, owners = LiveClassifier(settings), {}
        list(classifier.feed(LoadGallery(gallery=self.gallery)))
        for findings in runs_of(tracks, dialogue or Dialogue(), **options):
            for message in classifier.feed(findings):
                if isinstance(message, GalleryDelta):
                    self.gallery = with_delta(self.gallery, message)
                elif isinstance(message, LiveReport):
                    self.seen.append(message)
                    for piece in message.stretch.tracks if message.stretch else ():
                        # A piece holds its tracklet's own array of boxes.
                        owners[piece.id] = [
                            each.track for each in findings.tracklets if each.boxes is piece.boxes
                        ]
                    for label in message.labels:
                        for owner in owners[label.track]:
                            self.labels[owner].append(label)

    @property
    def names(self):
        """Each track's last."""
        return [labels[-1].name if labels else None for labels in self.labels]


def invented(*shots, shot_s=3):
    """Tracks, dialogue and cuts. A shot is "who is seen:who is heard", or that and its own length."""
    random = np.random.default_rng(len(shots))
    tracks, lines, cuts_s, first = [], [], [], 0
    for shot, each in enumerate(shots):
        text, length_s = (each, shot_s) if isinstance(each, str) else each
        seen, _, heard = text.partition(":")
        count = round(length_s * RATE)
        times_s, first = np.arange(first, first + count) / RATE, first + count
        cuts_s.append(times_s[0])
        if heard:
            start_s, end_s = times_s[[0, -1]].tolist()
            lines.append(
                Line(cue=shot, start_s=start_s, end_s=end_s, text="Aye.", speaker=heard, confidence=1)
            )
        for place, person in enumerate(seen.split()):
            look = np.random.default_rng(list(person.encode())).normal(size=256) + random.normal(0, 0.4, 256)
            embeddings = (look + random.normal(0, 0.4, (2, 256))).astype(np.float32)
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            faces = [
                DescribedFace(
                    time_s=at_s, yaw_deg=0, quality=0.8, descriptors={"embedding": each}, thumbnail=b""
                )
                for at_s, each in zip(times_s[[0, count // 3]].tolist(), embeddings, strict=True)
            ]
            track = TalkingTrack(
                id=len(tracks),
                shot=shot,
                times_s=times_s,
                boxes=np.tile(np.float32([0.2 * place, 0.3, 0.15, 0.3]), (count, 1)),
                yaw_deg=np.zeros(count, np.float32),
                lips=np.ones(count, np.float32),
                speaking=random.normal(2 if person == heard else -2, 1, count).astype(np.float32),
                faces=faces,
            )
            tracks.append(track)
    return tracks, Dialogue(lines=lines), cuts_s


def transport_stream(video):
    data = io.BytesIO()
    with av.open(str(video)) as source, av.open(data, "w", format="mpegts") as out:
        copies = [out.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.size:
                packet.stream = copies[packet.stream_index]
                out.mux(packet)
    return data.getvalue()
