import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.protocol.errors import InputError
from onscreen.protocol.records.analysis import Analysis
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.store.record_file import DamagedFileError, read_record, write_record


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("record") / "record"
    write_record(path, made_up.analysis([made_up.track(3, 7)], path="caf\udce9.mkv"), 1)
    return path


def test_a_record_reads_back_with_aligned_arrays(stored):
    analysis = read_record(stored, Analysis, 1)
    (track,) = analysis.tracks
    assert analysis.video.path == "caf\udce9.mkv"
    assert np.array_equal(track.times_s, np.arange(3, 10) / 25)
    assert track.times_s.flags.aligned and track.faces[0].descriptors["embedding"].flags.aligned
    assert track.faces[0].thumbnail == made_up.thumbnail(3)


@given(st.integers(0, 30) | st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_any_changed_byte_or_cut_is_refused(stored, place, change, cut):
    content = bytearray(stored.read_bytes())
    place %= len(content)
    content[place] ^= change
    damaged = stored.with_name("damaged")
    damaged.write_bytes(content[:place] if cut else content)
    with pytest.raises(InputError, match="damaged"):
        read_record(damaged, Analysis, 1)


def test_a_newer_file_is_not_taken_for_a_damaged_one(tmp_path):
    write_record(tmp_path / "record", Dialogue(), 2)
    with pytest.raises(InputError, match="newer onscreen") as caught:
        read_record(tmp_path / "record", Dialogue, 1)
    assert not isinstance(caught.value, DamagedFileError)


def test_another_kind_of_record_is_refused(tmp_path):
    write_record(tmp_path / "record", Dialogue(), 1)
    with pytest.raises(InputError, match="expected record"):
        read_record(tmp_path / "record", Analysis, 1)
