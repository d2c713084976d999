import made_up
import pytest

from onscreen.protocol.errors import InputError
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.store import results
from onscreen.store.record_file import write_record


def stored(folder):
    folder.mkdir(parents=True)
    analysis, dialogue, labels = made_up.scene()
    results.write_analysis(folder, analysis, "print")
    results.write_names(folder, results.Names(dialogue, labels))
    return folder


def test_an_analysis_is_reused_only_under_its_fingerprint(tmp_path):
    assert results.load_analysis(tmp_path / "a", "print") is None
    folder = stored(tmp_path / "a")
    assert len(results.load_analysis(folder, "print").tracks) == 4
    assert results.load_analysis(folder, "other") is None


def test_a_damaged_analysis_cannot_be_read_but_can_be_made_again(tmp_path):
    folder = stored(tmp_path / "a")
    (folder / results.ANALYSIS).write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        results.read_stored(folder)
    assert results.load_analysis(folder, "print") is None
    results.check_writable(folder)


def test_a_newer_result_is_never_replaced(tmp_path):
    folder = stored(tmp_path / "a")
    write_record(folder / results.NAMES, Dialogue(), results.FORMAT + 1)
    with pytest.raises(InputError, match="newer"):
        results.check_writable(folder)


def test_only_our_own_or_an_empty_folder_is_writable(tmp_path):
    results.check_writable(tmp_path / "not" / "yet")
    assert not list(tmp_path.iterdir())
    (tmp_path / "faces.csv").write_text("somebody's labels")
    with pytest.raises(InputError, match="not an onscreen result"):
        results.check_writable(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        results.check_writable(tmp_path / "faces.csv" / "video")
    with pytest.raises(InputError, match="cannot be written"):
        results.check_writable(tmp_path / ("n" * 300))


def test_results_are_found_below_a_parent(tmp_path):
    with pytest.raises(InputError, match="no results"):
        results.find_results(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        results.find_results(tmp_path / "absent")
    folders = [stored(tmp_path / "a"), stored(tmp_path / "season" / "b")]
    stored(tmp_path / ".onscreen-0.draft")
    (tmp_path / "season" / "loop").symlink_to(tmp_path)
    assert results.find_results(tmp_path) == folders
    assert results.find_results(folders[0]) == folders[:1]
