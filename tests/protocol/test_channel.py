from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from toy_stages import run

from onscreen.actors.engines.ray_local import private_folder
from onscreen.protocol.errors import ProtocolError
from onscreen.protocol.messages import Message, Progress, SpanAnalysis
from onscreen.protocol.records.analysis import Stretch, Track
from onscreen.protocol.transport import encoding
from onscreen.protocol.transport.channel import (
    HEADER,
    Limits,
    Receiver,
    Sender,
    from_frames,
    local_endpoint,
    to_frames,
    wait,
)

PATIENCE_S = 30


def note(number):
    return Progress(span="a", seconds=number)


@pytest.fixture
def own():
    with ExitStack() as stack:
        yield lambda end: stack.enter_context(closing(end))


@pytest.fixture(params=["local", "tcp"])
def listen(request, own):
    with private_folder() as folder:
        yield lambda *limits: own(
            Receiver(local_endpoint(folder) if request.param == "local" else "tcp://127.0.0.1:*", *limits)
        )


@pytest.fixture
def raw_peer(own):
    def connect(receiver):
        socket = own(zmq.Context.instance().socket(zmq.DEALER))
        socket.linger = 0
        socket.connect(receiver.endpoint)
        return socket

    return connect


def test_a_long_stream_arrives_whole_and_in_order(listen, own):
    receiver = listen()
    sender = own(Sender([receiver.endpoint], window=3))

    def send():
        for index in range(100):
            sender.send(run("a", index))
        return sender.flush(PATIENCE_S)

    with ThreadPoolExecutor() as pool:
        flushed = pool.submit(send)
        received = []
        for _ in range(100):
            received.append(receiver.receive(PATIENCE_S))
            receiver.acknowledge()
    assert flushed.result()
    assert all(encoding.encode(got) == encoding.encode(run("a", index)) for index, got in enumerate(received))


def test_credit_returns_on_acknowledgement_and_not_on_receipt(listen, own):
    receiver = listen()
    sender = own(Sender([receiver.endpoint], window=2))
    sender.send(note(0))
    sender.send(note(1))
    assert receiver.receive(PATIENCE_S) == note(0)
    assert not sender.flush(0.05)
    assert sender.credit() == 0
    receiver.acknowledge()
    assert wait(sender, timeout_s=PATIENCE_S)
    assert sender.credit() == 1


def test_work_goes_round_a_stuck_receiver(listen, own):
    stuck, quick = listen(), listen()
    sender = own(Sender([stuck.endpoint, quick.endpoint], window=4))
    sender.send(note(0))
    for number in range(1, 10):
        sender.send(note(number))
        assert quick.receive(PATIENCE_S) == note(number)
        quick.acknowledge()
        assert wait(sender, timeout_s=PATIENCE_S)
    assert stuck.receive(PATIENCE_S) == note(0)


def test_a_span_may_hold_more_arrays_than_a_message_has_frames(listen, own):
    ones = np.ones(50, np.float32)
    track = Track(id=0, shot=0, times_s=ones, boxes=ones, yaw_deg=ones, tilt_deg=ones, faces=[])
    receiver = listen()
    own(Sender([receiver.endpoint], window=1)).send(
        SpanAnalysis(span="a", stretch=Stretch(frame_times_s=ones, tracks=[track] * 14_000))
    )
    tracks = receiver.receive(PATIENCE_S).stretch.tracks
    assert sum(track.tilt_deg.sum() for track in tracks) == 14_000 * 50


def test_pictures_are_not_copied_into_frames():
    sent = run("a", 0)
    assert np.shares_memory(
        from_frames(to_frames(sent, Limits()), Limits()).pictures.grey[0], sent.pictures.grey[0]
    )


def test_malformed_messages_are_dropped_and_counted(listen, raw_peer):
    receiver = listen()
    peer = raw_peer(receiver)
    good = to_frames(note(1), Limits())
    bad = [[b""], [HEADER], [HEADER, b"\xc1"], [HEADER, b"\x90"], [*good, b"more"], [b"onscreen/0", good[1]]]
    for frames in [*bad, good]:
        peer.send_multipart(frames)
    assert [receiver.receive(PATIENCE_S) for _ in range(len(bad) + 1)] == [None] * len(bad) + [note(1)]
    assert receiver.dropped == len(bad)


@given(st.lists(st.binary(), max_size=3))
def test_any_frames_are_a_message_or_refused(frames):
    with suppress(ProtocolError):
        assert isinstance(from_frames([HEADER, *frames], Limits()), Message)


def test_a_sender_of_another_schema_is_told_so(listen, own, monkeypatch):
    receiver = listen()
    sender = own(Sender([receiver.endpoint], window=1))
    with monkeypatch.context() as patch:
        patch.setattr("onscreen.protocol.transport.channel.HEADER", b"onscreen/999")
        sender.send(note(0))
    assert receiver.receive(PATIENCE_S) is None
    with pytest.raises(ProtocolError, match="onscreen/999"):
        sender.flush(PATIENCE_S)


@pytest.mark.parametrize("limits", [Limits(frames=2), Limits(message_bytes=10**5)])
def test_both_ends_keep_the_limits(listen, own, limits):
    receiver = listen(limits)
    with pytest.raises(ProtocolError, match="limit"):
        own(Sender([receiver.endpoint], 1, limits)).send(run("a", 0))
    heedless = own(Sender([receiver.endpoint], 1))
    heedless.send(run("a", 0))
    assert receiver.receive(PATIENCE_S) is None
    with pytest.raises(ProtocolError, match="limit"):
        heedless.flush(PATIENCE_S)


def test_an_oversized_frame_ends_only_that_connection(listen, own, raw_peer):
    receiver = listen(Limits(frame_bytes=1000))
    peer = raw_peer(receiver)
    hang_ups = own(peer.get_monitor_socket(zmq.EVENT_DISCONNECTED))
    peer.send_multipart(to_frames(run("a", 0), Limits()))
    assert hang_ups.poll(PATIENCE_S * 1000)
    peer.disable_monitor()
    own(Sender([receiver.endpoint], 1)).send(note(1))
    assert receiver.receive(PATIENCE_S) == note(1)


def test_an_endpoint_in_use_is_named(own):
    first = own(Receiver("tcp://127.0.0.1:*"))
    with pytest.raises(OSError, match=first.endpoint):
        Receiver(first.endpoint)
