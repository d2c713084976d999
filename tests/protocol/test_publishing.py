import asyncio
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from processes import PATIENCE_S, started, wait_until
from stream_servers import free_port

from onscreen.app.cli import main
from onscreen.protocol import events
from onscreen.protocol.errors import InputError, ProtocolError
from onscreen.protocol.events import Face, Faces, Label, Shot
from onscreen.protocol.subscriber import AsyncSubscriber, Gap, Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT, Address
from onscreen.protocol.transport.curve import Keys
from onscreen.protocol.transport.publisher import Publisher
from onscreen.protocol.transport.replay import History


def shot(number=0, source="a"):
    return Shot(source=source, time_s=number, shot=number)


def label(track, state, name=None):
    return Label(
        source="a", time_s=1, track=track, person=1, state=state, name=name, confidence=0.5, box=(0, 0, 1, 1)
    )


def take(subscriber, count):
    return [subscriber.receive(PATIENCE_S) for _ in range(count)]


@pytest.fixture
def publisher():
    with Publisher(f"tcp://127.0.0.1:{free_port()}") as opened:  # Some tests open it again.
        yield opened


def ask(publisher, *frames):
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, PATIENCE_S * 1000
        socket.connect(Address.parse(publisher.endpoint).next_up().endpoint)
        socket.send_multipart(frames)
        head, *rest = socket.recv_multipart()
    return msgpack.unpackb(head), [msgpack.unpackb(payload) for payload in rest[1::2]]


def test_a_label_has_exactly_the_documented_fields(publisher):
    publisher.publish(label(4, "new"))
    head, (event,) = ask(publisher, msgpack.packb({"request": "state"}))
    fields = "schema source epoch seq time_s pts_s wall_s track person state name confidence box role"
    assert list(event) == fields.split()
    assert head["latest"] == {"label.a.": 1}


def test_numpy_values_are_sent_as_plain_numbers():
    event = Faces(source="a", time_s=np.float64(1), faces=[Face(np.int64(2), np.ones(4, np.float32))])
    assert events.decode([b"faces.a.", events.encode(event)]).faces == [Face(2, (1, 1, 1, 1))]


@given(st.sampled_from([b"label.a.", b"", b"x."]), st.binary())
def test_junk_is_never_an_event(topic, payload):
    with pytest.raises(ProtocolError):
        events.decode([topic, payload])


@given(st.lists(st.sampled_from("abc"), max_size=40), st.integers(1, 12), st.integers(0, 9))
def test_the_history_gives_what_it_has_in_order(sources, size, seen):
    history, kept = History(size), []
    for source in sources:
        topic = f"shot.{source}."
        kept.append(
            history.add(topic, Shot(source=source, time_s=0, shot=0, seq=history.next_seq(topic)), b"")
        )
    remembered = sorted({*kept[-size:], *{each.topic: each for each in kept}.values()})
    expected = [each for each in remembered if each.topic != b"shot.a." or each.seq > seen]
    assert history.since([""], {"shot.a.": seen}) == (expected, False)


def test_a_late_subscriber_gets_the_history_and_then_the_present(publisher):
    sent = [publisher.publish(shot(n, "ab"[n % 2])) for n in range(2500)]
    with Subscriber(publisher.endpoint) as everything, Subscriber(publisher.endpoint, "shot.b.") as some:
        assert take(everything, 2500) == sent
        sent.append(publisher.publish(shot(source="b")))
        assert take(everything, 1) == sent[-1:]
        assert take(some, 1251) == [event for event in sent if event.source == "b"]
        assert everything.receive(0.05) is None


def test_what_is_forgotten_is_told_and_tracks_on_screen_are_not_forgotten():
    with Publisher(FREE_ENDPOINT, history_events=3) as publisher:
        steps = (1, "new"), (2, "new"), (2, "end"), (2, "update")
        labels = [publisher.publish(label(*step)) for step in steps]
        shots = [publisher.publish(shot(n)) for n in range(5)]
        with Subscriber(publisher.endpoint) as subscriber:
            gaps = Gap("shot.a.", publisher.epoch, 1, 2), Gap("label.a.", publisher.epoch, 2, 4)
            assert take(subscriber, 6) == [labels[0], gaps[0], *shots[2:], gaps[1]]
        with Subscriber(publisher.endpoint, replay=False) as subscriber:
            assert take(subscriber, 2) == publisher.state() == [labels[0], shots[-1]]
            assert publisher.publish(shot()) == subscriber.receive(PATIENCE_S)


def test_a_subscriber_asleep_until_after_the_end_loses_nothing(publisher):
    def flood():
        for _ in range(15_000):
            publisher.publish(shot(source="a" * 64))

    with Subscriber(publisher.endpoint, until_end=True) as subscriber:
        wait_until(lambda: subscriber.receive(0) or subscriber.answered, "an answer")
        threads = [threading.Thread(target=flood) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        publisher.close()
        assert [event.seq for event in subscriber] == list(range(1, 60_001))


def test_a_subscriber_follows_a_clean_restart_with_no_gap(publisher):
    with Subscriber(publisher.endpoint) as subscriber:
        sent = [publisher.publish(shot())]
        received = take(subscriber, 1)
        sent.append(publisher.publish(shot()))
        publisher.close()
        with Publisher(publisher.endpoint) as second:
            sent += [second.publish(shot()) for _ in range(3)]
            assert received + take(subscriber, 4) == sent


def test_a_publisher_that_was_killed_leaves_an_open_gap():
    program = (
        "from onscreen.protocol import events; from onscreen.protocol.transport import publisher;"
        f"p = publisher.Publisher('{free_port()}');"
        "p.publish(events.Shot(source='a', time_s=0, shot=1)); print(p.endpoint, flush=True); input()"
    )
    with started([sys.executable, "-c", program]) as family:
        endpoint = family.command.stdout.readline().strip()
        subscriber = Subscriber(endpoint)
        first = subscriber.receive(PATIENCE_S)
    with subscriber, Publisher(endpoint) as second:
        sent = second.publish(shot())
        assert take(subscriber, 2) == [Gap("shot.a.", first.epoch, 2, None), sent]


def test_the_async_subscriber_lets_other_tasks_run(publisher):
    async def produce():
        for number in range(20):
            publisher.publish(shot(number))
            await asyncio.sleep(0.002)

    async def follow():
        async with AsyncSubscriber(publisher.endpoint, until_end=True) as subscriber:
            producer, numbers = asyncio.create_task(produce()), []
            async for event in subscriber:
                numbers.append(event.shot)
                if event.shot == 19:
                    publisher.close()
            await producer
            return numbers

    assert asyncio.run(asyncio.wait_for(follow(), PATIENCE_S)) == list(range(20))


def test_bad_requests_are_answered_and_counted(publisher):
    good = msgpack.packb({"request": "since"})
    bad = [b"\xc1"], [b"\x91" * 50_000], [bytes(2**20)], [good, good], [msgpack.packb({"request": "dance"})]
    assert all(ask(publisher, *frames)[0]["error"] for frames in bad)
    assert publisher.rejected == len(bad)
    assert ask(publisher, good)[0]["error"] is None


def test_a_subscriber_survives_junk_and_refuses_a_newer_schema(publisher):
    with Subscriber(publisher.endpoint) as subscriber:

        def send(payload):
            with publisher._lock:
                publisher._pub.send_multipart([b"shot.a.", payload])
            subscriber.receive(0.01)

        wait_until(lambda: send(b"\xc1") or subscriber.malformed, "the junk")
        assert publisher.publish(shot()) == subscriber.receive(PATIENCE_S)
        with pytest.raises(ProtocolError, match="schema 2"):
            wait_until(lambda: send(msgpack.packb({"schema": 2})), "the refusal")


def test_bad_endpoints_are_refused_before_anything_opens(publisher):
    for endpoint, cause in [
        ("tcp://*:0", "keys"),
        ("x", "PORT"),
        ("70000", "PORT"),
        (publisher.endpoint, "use"),
    ]:
        with pytest.raises(InputError, match=cause):
            Publisher(endpoint)


def test_only_listed_keys_are_let_in(tmp_path):
    assert main(["keys", str(tmp_path), "graphics"]) == 0
    secret = (tmp_path / "graphics" / "own.key_secret").read_bytes()
    assert main(["keys", str(tmp_path), "graphics", "former"]) == 0
    assert (tmp_path / "graphics" / "own.key_secret").read_bytes() == secret
    assert (tmp_path / "server" / "own.key_secret").stat().st_mode & 0o077 == 0
    (tmp_path / "server" / "allowed" / "former.key").unlink()
    with Publisher(FREE_ENDPOINT, keys=tmp_path / "server") as publisher:
        sent = publisher.publish(shot())
        for keys in (tmp_path / "former", None):
            before = publisher.rejected
            with Subscriber(publisher.endpoint, keys=keys) as stranger:
                wait_until(lambda: stranger.receive(0.01) or publisher.rejected > before, "a refusal")  # noqa: B023
                assert stranger.receive(0.2) is None
                assert not stranger.answered
        with Subscriber(publisher.endpoint, keys=tmp_path / "graphics") as subscriber:
            assert subscriber.receive(PATIENCE_S) == sent
    for folder in (tmp_path, tmp_path / "graphics"):
        with pytest.raises(InputError):
            Publisher(FREE_ENDPOINT, keys=folder)


def test_a_client_that_was_shut_out_comes_back_only_with_new_keys(tmp_path):
    allowed = tmp_path / "server" / "allowed" / "graphics.key"
    assert main(["keys", str(tmp_path), "graphics"]) == 0
    old = Keys.load(tmp_path / "graphics")
    allowed.unlink()
    assert main(["keys", str(tmp_path), "graphics", "archive"]) == 0
    new, server = Keys.load(tmp_path / "graphics"), Keys.load(tmp_path / "server")
    assert [server.callback("", each.public) for each in (old, new)] == [False, True]
    assert old.server == new.server
    assert main(["keys", str(tmp_path), "server"]) == 2


@pytest.mark.parametrize("topic", ["labels", "studio", "Label."])
def test_a_topic_that_can_match_nothing_is_refused(publisher, topic):
    with pytest.raises(InputError, match="label, faces"):
        Subscriber(publisher.endpoint, ["lab", "label.studio.", topic])


def test_the_command_prints_json_lines(publisher, capsys):
    publisher.publish(shot())
    publisher.publish(label(1, "new", "Zoë\n"))
    assert main(["subscribe", publisher.endpoint, "--topic", "label.", "--count", "1"]) == 0
    line = json.loads(capsys.readouterr().out)
    assert (line["topic"], line["name"], line["box"]) == ("label.a.", "Zoë\n", [0, 0, 1, 1])


def test_a_stop_is_the_commands_usual_end(publisher):
    publisher.publish(shot())
    with started([sys.executable, "-m", "onscreen", "subscribe", publisher.endpoint]) as family:
        family.command.stdout.readline()
        family.command.terminate()
        assert family.finish()[::2] == (0, "")


@pytest.mark.parametrize("index", [0, 1])
def test_the_examples_in_the_manual_run(publisher, index):
    manual = (Path(__file__).parents[2] / "docs" / "events.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[index]
    assert len(example.splitlines()) <= 10
    lines = []
    with started(
        [sys.executable, "-uc", example.replace("tcp://127.0.0.1:5570", publisher.endpoint)]
    ) as family:
        threading.Thread(target=lambda: lines.append(family.command.stdout.readline()), daemon=True).start()
        wait_until(lambda: publisher.publish(label(1, "new", "Oriel")) and lines, "a line")
    assert lines[0].split()[-1] == "Oriel"


def test_the_subscriber_loads_nothing_heavy():
    program = (
        "import sys, onscreen.protocol.subscriber; print(*{'ray', 'cv2', 'numpy', 'av'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
