from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from toy_stages import run

from onscreen.protocol.errors import ProtocolError
from onscreen.protocol.messages import Failure, Message, Progress
from onscreen.protocol.records.analysis import DescribedFace, Sound
from onscreen.protocol.transport import encoding

ARRAYS = arrays(
    st.sampled_from(["?", "u1", "i1", "u2", "i2", "i4", "i8", "f2", "f4", "f8"]),
    array_shapes(min_dims=0, max_dims=3, min_side=0),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def sound_with(**changes):
    place = {"dtype": "<f4", "shape": [2], "buffer": 0, **changes}
    return [msgpack.packb({"first": 0, "level_db": place}), bytes(8)]


@given(st.dictionaries(st.text(), ARRAYS, max_size=4), st.binary(), st.booleans())
def test_arrays_of_any_shape_and_layout_come_back_exactly(descriptors, thumbnail, transposed):
    sent = {key: value.T if transposed else value for key, value in descriptors.items()}
    face = DescribedFace(time_s=1, yaw_deg=2, quality=1, descriptors=sent, thumbnail=thumbnail)
    back = encoding.decode([bytes(frame) for frame in encoding.encode(face)], DescribedFace)
    assert back.thumbnail == thumbnail
    assert [(key, a.dtype, a.shape, a.tobytes()) for key, a in back.descriptors.items()] == [
        (key, a.dtype, a.shape, a.tobytes()) for key, a in sent.items()
    ]


@given(st.binary())
def test_file_names_need_not_be_utf8(name):
    failure = Failure(span=None, subject=name.decode(errors="surrogateescape"), cause="")
    assert encoding.decode(encoding.encode(failure), Message) == failure


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int64])
def test_numpy_numbers_become_plain_ones(kind):
    seconds = encoding.decode(encoding.encode(Progress(span="a", seconds=kind(2))), Message).seconds
    assert type(seconds) is float
    assert seconds == 2


def test_pictures_are_shared_and_read_only():
    sent = run("a", 0)
    picture = encoding.decode(encoding.encode(sent), Message).pictures.grey[0]
    assert np.shares_memory(picture, sent.pictures.grey[0])
    assert not picture.flags.writeable
    assert sent.pictures.grey[0].flags.writeable


def test_arrays_of_objects_are_not_sent():
    with pytest.raises(TypeError):
        encoding.encode(Sound(first=0, level_db=np.array([print])))


@pytest.mark.parametrize(
    "frames",
    [
        [],
        [b""],
        [b"\x91" * 5000],
        [b"\xdd\xff\xff\xff\xff"],
        [b"\x81\x90\x00"],
        sound_with()[:1],
        sound_with(dtype="|O"),
        sound_with(buffer=-1),
        sound_with(shape=[3]),
        sound_with(shape=[-1]),
        sound_with(shape=None),
        sound_with(shape=[2**64 - 1]),
    ],
)
def test_malformed_frames_are_refused(frames):
    assert encoding.decode(sound_with(), Sound).level_db.shape == (2,)
    with pytest.raises(ProtocolError):
        encoding.decode(frames, Sound)


@settings(max_examples=300)
@given(st.sampled_from(["dtype", "shape", "buffer"]), VALUES)
def test_an_array_is_as_described_or_refused(field, value):
    frames = sound_with(**{field: value})
    with suppress(ProtocolError):
        level_db = encoding.decode(frames, Sound).level_db
        assert list(level_db.shape) == msgpack.unpackb(frames[0])["level_db"]["shape"]


@settings(max_examples=300)
@given(st.integers(0, 400), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_message_is_a_message_or_refused(at, lost, gained):
    head, *buffers = encoding.encode(run("a", 0))
    with suppress(ProtocolError):
        assert isinstance(
            encoding.decode([head[:at] + gained + head[at + lost :], *buffers], Message), Message
        )
