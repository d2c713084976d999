"""`onscreen live` as a command, on Ray, with deaths."""

import signal
import sys
import threading
import time
from itertools import pairwise

from processes import PATIENCE_S, actors_called, started, wait_until
from replays import transport_stream
from stream_servers import clip, tcp_server

from onscreen.app.results.result import load_all
from onscreen.protocol.subscriber import Subscriber
from onscreen.store import gallery_edits
from onscreen.store.gallery import GalleryFile

LIVE = [sys.executable, "-m", "onscreen", "live", "--publish", "tcp://127.0.0.1:0"]


def subscriber_of(family):
    lines = family.command.stderr
    return Subscriber(
        next(line.split()[-1] for line in lines if line.startswith("Publishing")), until_end=True
    )


def read_until(subscriber, events, condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s and not subscriber.ended:
        if event := subscriber.receive(1):
            events.append(event)
            if condition(event):
                return event
    raise AssertionError(f"it never came, after {events[-5:]}")


def test_it_outlives_its_actors_and_keeps_what_it_learnt(demo_scene, tmp_path):
    text = ["--subtitles", demo_scene.subtitles, "--script", demo_scene.script]
    command, events = [*LIVE, demo_scene.video, *text, "--speed", "inf", "--out", tmp_path], []
    with started(command) as family, subscriber_of(family) as subscriber:
        stages = ("DetectorShard", "LiveClassifier", "LiveSource")
        victims = [
            wait_until(lambda s=stage: actors_called(s, family.living()), stage)[0] for stage in stages
        ]
        read_until(subscriber, events, lambda event: event.kind == "faces")
        for victim in victims:
            victim.kill()
            read_until(subscriber, events, lambda event: getattr(event, "state", "") == "restarting")
            read_until(subscriber, events, lambda event: event.kind == "faces")
        events += subscriber
        code, out, err = family.finish()
    assert code == 0, err
    assert "Marit" in out
    times_s = [event.time_s for event in events if event.kind == "faces"]
    assert len(times_s) == 460
    assert all(a < b for a, b in pairwise(times_s))
    lives = [(event.state, event.track) for event in events if event.kind == "label"]
    begun, ended = ([track for state, track in lives if state == each] for each in ("new", "end"))
    assert begun == sorted(set(begun)) == sorted(ended)
    assert all(stage in str(events) for stage in stages)
    assert len(load_all(tmp_path)[0].analysis.frame_times_s) == 460
    wait_until(lambda: not family.living(), "every process to end")


def test_a_kill_leaves_the_gallery_and_the_log_as_they_were_a_moment_before(demo_scene, tmp_path):
    gallery = tmp_path / "people.db"

    def names():
        with GalleryFile(gallery) as opened:
            return {member.name for member in gallery_edits.members(opened)}

    text = ["--subtitles", demo_scene.subtitles, "--script", demo_scene.script]
    kept = ["--gallery", gallery, "--out", tmp_path / "log"]
    with (
        tcp_server([transport_stream(demo_scene.video), threading.Event()]) as url,
        started([*LIVE, url, *text, *kept, "--engine", "inline", "--speed", "inf"]) as family,
    ):
        wait_until(lambda: list(tmp_path.glob("log/*Z/tracks.csv")) and "Marit" in names(), "the saving")
        family.signal_group(signal.SIGKILL)
        family.finish()
    assert "Marit" in names()
    assert load_all(tmp_path / "log")[0].tracks


def test_pipes_reach_the_actors_and_a_stop_is_a_clean_end(tmp_path):
    events = []
    (recording := tmp_path / "bars.ts").write_bytes(clip(1))
    shell = ["bash", "-c", 'exec "$@" - bars=<(cat "$0") --speed inf', recording]
    with started([*shell, *LIVE]) as family, subscriber_of(family) as subscriber:
        feeding = threading.Thread(target=family.command.stdin.buffer.write, args=(clip(20),), daemon=True)
        feeding.start()
        read_until(subscriber, events, lambda event: event.kind == "faces" and event.time_s > 10)
        feeding.join()
        read_until(
            subscriber, events, lambda event: (event.source, getattr(event, "state", "")) == ("bars", "ended")
        )
        family.command.send_signal(signal.SIGTERM)
        events += subscriber
        assert family.command.wait(PATIENCE_S) == 0
    assert {(event.source, event.state) for event in events[-2:]} == {("stdin", "ended"), ("bars", "ended")}
    assert sum(event.topic == "faces.bars." for event in events) == 25
