"""The same video and text, named as a file and played live."""

import math

import av
import numpy as np
import pytest
from made_videos import write_video

import onscreen
from onscreen.app.events import events_of
from onscreen.naming.namer import Namer
from onscreen.protocol.messages import Findings, RunInfo, Tracklet
from onscreen.protocol.records.analysis import Sound
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.linking import Linker


def play(video, **options):
    with onscreen.Live(video, speed=math.inf, engine="inline", **options) as live:
        return list(live)


def of_kind(kind, events):
    return [event for event in events if event.kind == kind]


def said(events):
    return [(each.start_s, each.end_s, each.speaker, each.text) for each in of_kind("speech", events)]


def test_tracks_lines_and_events_agree(demo_scene, demo_result, tmp_path):
    live = play(demo_scene.video, subtitles=demo_scene.subtitles, script=demo_scene.script, out=tmp_path)
    filed, logged = list(events_of(demo_result, "demo")), onscreen.load(tmp_path)

    np.testing.assert_allclose(logged.shots, demo_result.shots, atol=1e-6)
    assert [(each.shot, each.name) for each in logged.tracks] == [
        (each.shot, each.name) for each in demo_result.tracks
    ]
    for one, other in zip(logged.tracks, demo_result.tracks, strict=True):
        assert (one.start_s, one.end_s) == pytest.approx((other.start_s, other.end_s), abs=0.25)
    assert [(x.start_s, x.speaker, x.text) for x in logged.dialogue.lines] == [
        (x.start_s, x.speaker, x.text) for x in demo_result.dialogue.lines
    ]
    assert logged.labels.line_tracks == demo_result.labels.line_tracks

    assert said(live) == said(filed)
    for kind in ("shot", "faces"):
        assert [each.time_s for each in of_kind(kind, live)] == pytest.approx(
            [each.time_s for each in of_kind(kind, filed)]
        )
    for state in ("new", "end"):
        assert (
            len({sum(each.state == state for each in of_kind("label", events)) for events in (live, filed)})
            == 1
        )
    overlaps = [
        box_overlaps(*(np.array([face.box for face in each.faces]) for each in (one, other)))
        .max(axis=1)
        .min()
        for one, other in zip(of_kind("faces", live), of_kind("faces", filed), strict=True)
        if len(one.faces) == len(other.faces) > 0
    ]
    assert len(overlaps) > 0.95 * len(of_kind("faces", filed))
    assert np.median(overlaps) > 0.85  # The two detect on different frames.


def test_both_read_the_full_track_where_a_forced_one_comes_first(tmp_path):
    cues = [
        f"00:00:0{n // 2},{n % 2 * 5}00 --> 00:00:0{n // 2},{n % 2 * 5 + 4}00\nPETRA: Line {n}.\n"
        for n in range(5)
    ]
    (tmp_path / "signs.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nKILN ROOM\n")
    (tmp_path / "full.srt").write_text("\n".join(f"{n}\n{cue}" for n, cue in enumerate(cues, 1)))
    sources = [
        av.open(each)
        for each in (
            write_video(tmp_path / "a.mkv", count=75, sounds=()),
            tmp_path / "signs.srt",
            tmp_path / "full.srt",
        )
    ]
    with av.open(tmp_path / "b.mkv", "w") as out:
        copies = [out.add_stream_from_template(source.streams[0]) for source in sources]
        for source, copy in zip(sources, copies, strict=True):
            for packet in source.demux():
                if packet.size:
                    packet.stream = copy
                    out.mux(packet)
    filed = said(events_of(onscreen.name(tmp_path / "b.mkv", out=tmp_path / "out"), "b"))
    assert said(play(tmp_path / "b.mkv")) == filed
    assert len(filed) == 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.srt",
            "1\n00:00:00,400 --> 00:00:01,000\nPETRA: Load it.\n\n"
            "2\n00:00:00,400 --> 00:00:02,400\nBRAM: Not yet.\n",
        ),
        ("a.sub", "{10}{25}PETRA: Load it.\n{30}{60}BRAM: Not yet.\n"),
    ],
    ids=["cues that start together", "MicroDVD"],
)
def test_both_give_every_line(tmp_path, name, text):
    video = write_video(tmp_path / "a.mkv", count=75, sounds=())
    (tmp_path / name).write_text(text)
    filed = said(events_of(onscreen.name(video, out=tmp_path / "out"), "a"))
    assert said(play(video, subtitles=tmp_path / name)) == filed
    assert [speaker for _, _, speaker, _ in filed] == ["Petra", "Bram"]


def linked(scores, run_frames, max_gap_s=1.0):
    """The tracks that are faces. There is a score for each frame, at ten a second, or None for no face."""
    linker, faces, nothing = Linker(max_gap_s), set(), np.empty((0, 2), np.float32)
    for start in range(0, len(scores) - 1, run_frames):
        own, tracklets = scores[start : start + run_frames + 1], []
        for first in (
            at for at, score in enumerate(own) if score is not None and (not at or own[at - 1] is None)
        ):
            seen = np.float32(own[first : [*own, None].index(None, first)])
            boxes, points = (
                np.full((len(seen), 4), 0.3, np.float32),
                {"first_points": nothing, "last_points": nothing},
            )
            tracklets.append(
                Tracklet(
                    first=first, boxes=boxes, scores=seen, yaw_deg=0 * seen, mouths=None, crops=[], **points
                )
            )
        times_s, silence = np.arange(start, start + len(own)) / 10, Sound(first=0, level_db=np.empty(0))
        info = RunInfo(span="", index=0, times_s=times_s, starts_shot=False, ends_span=False, sound=silence)
        linker.link(Findings(info=info, tracklets=tracklets))
        faces |= {tracklet.track for tracklet in tracklets if tracklet.is_face}
    return len(faces)


@pytest.mark.parametrize("run_frames", [2, 20], ids=["live", "file"])
def test_one_rule_says_what_a_track_is(run_frames):
    lost_for_a_moment = [0.9] * 5 + [None] * 6 + [0.9] * 10
    assert linked(lost_for_a_moment, run_frames) == 1
    assert linked(lost_for_a_moment, run_frames, max_gap_s=0.5) == 2
    assert linked([0.75, 0, 0, 0.75, 0, None], run_frames) == 1
    assert linked([0, 0, 0.75, 0, 0, None], run_frames) == 0


def test_a_copy_of_a_video_is_not_named_again(tmp_path, monkeypatch):
    video, name, calls = write_video(tmp_path / "a.mkv"), Namer.name, []
    (tmp_path / "b.mkv").write_bytes(video.read_bytes())
    monkeypatch.setattr(Namer, "name", lambda *arguments: calls.append(arguments) or name(*arguments))
    assert len(onscreen.name_all(tmp_path, out=tmp_path / "out").folders) == 2
    assert len(calls) == 1
