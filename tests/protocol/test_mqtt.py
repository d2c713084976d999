"""`onscreen subscribe --mqtt` against a real broker."""

import signal
import sys

from brokers import Mosquitto
from processes import started, wait_until
from stream_servers import background

from onscreen.app.cli import main
from onscreen.protocol.event_builder import Stamp
from onscreen.protocol.records.identities import TrackLabel
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.protocol.transport.publisher import Publisher

SUBSCRIBE = [sys.executable, "-m", "onscreen", "subscribe"]
STAMP = Stamp("studio", 1.0, None, 0.0)
PRESENT = "onscreen/studio/on_screen"


def label(state, track, name=None):
    return STAMP.label(state, track, TrackLabel(person=7, guess=name, accepted=True), (0, 0, 1, 1))


def beating(publisher):
    def beat(stop):
        while not stop.wait(0.1):
            publisher.publish(STAMP.status(state="running"))

    return background(beat)


def test_events_and_who_is_on_screen_reach_the_broker_and_a_death_is_announced(tmp_path):
    with Mosquitto(tmp_path) as broker, broker.listener() as heard, Publisher(FREE_ENDPOINT) as publisher:
        for event in (label("new", 1), label("update", 1, "Zoë"), label("new", 2), label("end", 2)):
            publisher.publish(event)
        with started([*SUBSCRIBE, publisher.endpoint, "--mqtt", broker.url]) as family:
            with beating(publisher):
                wait_until(lambda: heard.last(PRESENT, "names") == ["Zoë"], "the name")
                publisher.publish(label("update", 2, "Gone"))
                publisher.publish(label("new", 3, "Bo"))
                wait_until(lambda: heard.last("onscreen/studio/label", "seq") == 6, "the labels")
                wait_until(lambda: heard.last(PRESENT, "names") == ["Zoë", "Bo"], "both names")
                with broker.listener() as late:
                    wait_until(lambda: late.last(PRESENT) == heard.last(PRESENT), "the retained message")
            wait_until(lambda: heard.last(PRESENT, "state") == "lost", "the publisher's silence")
            assert heard.last(PRESENT, "people") == []
            publisher.publish(STAMP.status(state="removed"))
            wait_until(lambda: heard.last(PRESENT) == "", "the topic to be cleared")
            family.signal_group(signal.SIGKILL)
            wait_until(lambda: heard.on("onscreen/available") == ["online", "offline"], "the last will")
    assert [each["seq"] for each in heard.on("onscreen/studio/label")] == [1, 2, 3, 4, 5, 6]


def test_what_the_publisher_has_forgotten_is_in_a_gap(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        broker.listener() as heard,
        Publisher(FREE_ENDPOINT, history_events=2) as publisher,
    ):
        for number in range(5):
            publisher.publish(STAMP.shot(number))
        assert main(["subscribe", publisher.endpoint, "--mqtt", broker.url, "--count", "2"]) == 0
        wait_until(lambda: heard.last("onscreen/available") == "offline", "the bridge to end")
    (gap,) = heard.on("onscreen/studio/gap/shot")
    assert (gap["first_seq"], gap["last_seq"], gap["cause"]) == (1, 3, "publisher")
    assert [each["seq"] for each in heard.on("onscreen/studio/shot")] == [4, 5]


def test_whatever_a_killed_broker_loses_or_doubles_is_in_a_gap(tmp_path):
    def publish(tracks):
        for track in tracks:
            publisher.publish(label("new", track))
            publisher.publish(label("end", track))

    with (
        Mosquitto(tmp_path) as broker,
        broker.listener() as heard,
        Publisher(FREE_ENDPOINT) as publisher,
        beating(publisher),
        started([*SUBSCRIBE, publisher.endpoint, "--mqtt", broker.url, "--topic", "label."]),
    ):
        publish(range(10))
        wait_until(lambda: heard.last("onscreen/studio/label", "seq") == 20, "the first labels")
        broker.process.send_signal(signal.SIGSTOP)  # So that it dies with events under way.
        publish(range(10, 200))
        broker.kill()
        publish(range(200, 400))
        broker.start()
        wait_until(lambda: heard.last(PRESENT, "state") and heard.on("onscreen/studio/gap/label"), "a gap")
        wait_until(lambda: heard.on("onscreen/available") == ["online"] * 2, "the bridge")
        publisher.publish(label("new", 400, "Ann"))
        wait_until(lambda: heard.last("onscreen/studio/label", "seq") == 801, "the last label")
        wait_until(lambda: heard.last(PRESENT, "names") == ["Ann"], "the present")
    assert len(heard.last(PRESENT, "people")) == 1
    seqs, gaps = (
        [each["seq"] for each in heard.on("onscreen/studio/label")],
        heard.on("onscreen/studio/gap/label"),
    )
    for seq in range(1, 802):
        assert seqs.count(seq) == 1 or any(
            gap["first_seq"] <= seq <= (gap["last_seq"] or 801) for gap in gaps
        )


def test_a_broker_is_reached_with_tls_and_a_password_and_refusals_say_why(tmp_path, capsys):
    (password := tmp_path / "password").write_text("s3cret #1\r\n", encoding="utf-16")
    with (
        Mosquitto(tmp_path, login=("desk", "s3cret #1"), tls=True) as broker,
        broker.listener() as heard,
        Publisher(FREE_ENDPOINT) as publisher,
    ):

        def bridge(login, *more):
            url = broker.url.replace("//", f"//{login}@") + "/site/a"
            code = main(["subscribe", publisher.endpoint, "--mqtt", url, "--count", "1", *map(str, more)])
            errors = capsys.readouterr().err
            assert "s3cret" not in errors
            return code, errors

        publisher.publish(label("new", 1, "Ann"))
        trust = "--mqtt-ca", broker.certificate
        for arguments, cause in (
            (["desk:s3cret%20%231"], "certificate is not trusted"),
            (["desk:s3cret", *trust], "refuses this user"),
            (["desk:s3cret #1", *trust], "expected mqtt"),
            (["desk", "--mqtt-ca", password], "cannot read a certificate"),
        ):
            code, errors = bridge(*arguments)
            assert (code, cause in errors) == (2, True), errors
        assert bridge("desk", *trust, "--mqtt-password-file", password)[0] == 0
        assert bridge("desk:s3cret%20%231", *trust)[0] == 0
        wait_until(lambda: heard.on("site/a/available") == ["online", "offline"] * 2, "both runs")
    assert [each["name"] for each in heard.on("site/a/studio/label")] == ["Ann"] * 2
