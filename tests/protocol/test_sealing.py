"""Channels and files between machines, here on loopback."""

import os
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pytest
from processes import wait_until

from onscreen.drivers import video_files
from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Picture
from onscreen.drivers.video_spans import SpanReader
from onscreen.protocol.errors import InputError
from onscreen.protocol.messages import Progress
from onscreen.protocol.transport.channel import Receiver, Sender
from onscreen.protocol.transport.curve import KeyPair
from onscreen.protocol.transport.remote_files import FileClient, FileServer

PATIENCE_S = 30
NOTE = Progress(span="a", seconds=1)


@pytest.fixture
def own():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def parties(own):
    listener, caller = own(KeyPair()), own(KeyPair())
    listener.admit([caller.public])
    return listener, caller


@pytest.fixture
def channel(own, parties):
    receiver = own(Receiver("inproc://inner", key_pair=parties[0]))
    return receiver, receiver.listen("127.0.0.1")


@pytest.fixture
def files(own, parties):
    server = own(FileServer(parties[0], "127.0.0.1"))
    return server, own(FileClient(parties[1], server.endpoint))


def test_only_admitted_keys_get_through_and_only_to_the_true_listener(own, parties, channel, monkeypatch):
    receiver, endpoint = channel
    stranger = own(KeyPair())
    mistaken = f"{endpoint.partition('#')[0]}#{stranger.public}"
    refused = [own(Sender([endpoint], 1, key_pair=stranger)), own(Sender([mistaken], 1, key_pair=parties[1]))]
    own(Sender([endpoint], 1, key_pair=parties[1])).send(NOTE)
    assert receiver.receive(PATIENCE_S) == NOTE
    monkeypatch.setattr("onscreen.protocol.transport.channel._LONGEST_CONNECT_S", 1)
    for sender in refused:
        assert wait_until(lambda sender=sender: sender.credit() or sender.drop_broken(), "a refusal") != 1
    assert receiver.receive(0) is None


def test_a_broken_connection_is_told_and_not_made_anew(own, parties, channel):
    receiver, endpoint = channel
    sender = own(Sender([endpoint], 2, key_pair=parties[1]))
    sender.send(NOTE)
    assert receiver.receive(PATIENCE_S) == NOTE
    assert sender.drop_broken() == []
    receiver.close()
    assert wait_until(sender.drop_broken, "the break") == [endpoint]
    assert sender.credit() == 0


def test_a_shunned_sender_is_not_heard(own, parties, channel):
    receiver, endpoint = channel
    receiver.shun("dead")
    for name, heard in (("dead", None), ("living", NOTE)):
        own(Sender([endpoint], 1, key_pair=parties[1], name=name)).send(NOTE)
        assert receiver.receive(PATIENCE_S) == heard


def test_only_offered_files_are_served_and_a_shared_one_is_not_sent(files, tmp_path):
    server, client = files
    path = tmp_path / "video"
    path.write_bytes(b"frames")
    with pytest.raises(InputError, match="not part of this job"):
        client.open_unless_shared(path)
    server.offer(str(path))
    assert client.open_unless_shared(path) is None
    path.unlink()
    with pytest.raises(InputError, match="No such file"):
        client.open_unless_shared(path)


@pytest.fixture
def unshared(files, monkeypatch):
    """Opens a file as a node does that has nothing at its path."""
    server, client = files
    monkeypatch.setattr("onscreen.protocol.transport.remote_files._is_here", lambda *_: False)

    def open_remote(path):
        server.offer(str(path))
        return client.open_unless_shared(path)

    return open_remote


def test_any_range_is_read_right_until_the_file_changes(unshared, tmp_path):
    random = np.random.default_rng(0)
    content = random.bytes(3_000_001)
    (path := tmp_path / "video").write_bytes(content)
    remote = unshared(path)
    for start, count in random.integers(0, [3_100_000, 400_000], (30, 2)).tolist():
        remote.seek(start)
        assert remote.read(count) == content[start : start + count]
    assert remote.seek(-1, os.SEEK_END) == 3_000_000
    remote = unshared(path)
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="changed"):
        remote.read(1)


def test_a_span_from_afar_is_the_same_and_is_never_cut_short_in_silence(
    unshared, demo_scene, tmp_path, monkeypatch
):
    def pictures(start_s=None, end_s=None):
        return (each for each in SpanReader(video, start_s, end_s) if isinstance(each, Picture))

    path = tmp_path / demo_scene.video.name
    shutil.copy(demo_scene.video, path)
    video = probe(path)
    expected = [(each.time_s, each.frame.to_ndarray().sum()) for each in pictures(5, 7)]
    monkeypatch.setattr(video_files, "open_elsewhere", unshared)
    monkeypatch.setattr("onscreen.protocol.transport.remote_files._BLOCK_BYTES", 2**12)
    assert [(each.time_s, each.frame.to_ndarray().sum()) for each in pictures(5, 7)] == expected != []
    reading = pictures()
    next(reading)
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="changed"):
        list(reading)
