import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from onscreen.store import whole_folder
from onscreen.store.whole_folder import recover, replacing

NAMES = ("one", "two")
MINE = {"notes.txt": "mine", "fixes/one": "mine too"}

# Replaces the folder, and signals itself just before its nth dealing with the file system.
DYING = """
import os, signal, sys
from pathlib import Path
from onscreen.store import whole_folder
folder, left, how, swap = Path(sys.argv[1]), int(sys.argv[2]), getattr(signal, sys.argv[3]), sys.argv[4]
signal.signal(signal.SIGINT, signal.default_int_handler)
if swap == "False":
    whole_folder._swap = lambda *_: False
def count(event, _):
    global left
    if event in ("os.rename", "os.link", "os.remove", "os.rmdir", "os.mkdir", "ctypes.dlopen"):
        left -= 1
        if left == -1:
            signal.raise_signal(how)
sys.addaudithook(count)
with whole_folder.replacing(folder, ("one", "two")) as draft:
    (draft / "one").write_text("new")
    (draft / "two").write_text("new")
"""


def write(folder, text):
    with replacing(folder, NAMES) as draft:
        for name in NAMES:
            (draft / name).write_text(text)


def lived_in(folder):
    write(folder, "old")
    (folder / "fixes").mkdir()
    for name, text in MINE.items():
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def whole(text):
    return dict.fromkeys(NAMES, text) | MINE


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("how", "swap"), list(itertools.product(["SIGKILL", "SIGINT"], [True, False])))
def test_death_at_any_step_leaves_the_old_folder_or_the_new(tmp_path, how, swap):
    outcomes = []
    for step in itertools.count():
        folder = lived_in(tmp_path / str(step) / "result")
        command = [sys.executable, "-c", DYING, folder, str(step), how, str(swap)]
        if subprocess.run(command, capture_output=True).returncode == 0:
            break
        assert step < 100
        if how == "SIGKILL" and not swap:
            recover(folder, NAMES)
        outcomes.append(contents(folder))
        write(folder, "next")
        assert contents(folder) == whole("next")
        assert list(folder.parent.iterdir()) == [folder]
    assert all(outcome in (whole("old"), whole("new")) for outcome in outcomes)
    assert whole("old") in outcomes and whole("new") in outcomes


def test_ctrl_c_while_writing_a_first_result_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "result", NAMES) as draft:
        (draft / "one").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_links_read_only_folders_and_a_shell_in_the_folder_survive(tmp_path, monkeypatch):
    folder = lived_in(tmp_path / ("n" * 255))
    (folder / "video").symlink_to("nowhere")
    (folder / "fixes").chmod(0o555)
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(folder)
    write(tmp_path / "link", "new")
    assert contents(type(folder)()) == whole("new")
    assert (tmp_path / "link").is_symlink() and (folder / "video").is_symlink()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("can_swap", [True, False])
def test_a_file_saved_during_the_swap_is_kept(tmp_path, monkeypatch, can_swap):
    folder, swap, saved = lived_in(tmp_path / "result"), whole_folder._swap, {}

    def save_then_swap(*paths):
        name = f"fixes/late{len(saved)}"
        saved[name] = "late"
        (folder / name).write_text("late")
        return can_swap and swap(*paths)

    monkeypatch.setattr(whole_folder, "_swap", save_then_swap)
    write(folder, "new")
    assert saved and contents(folder) == whole("new") | saved


def test_writers_take_turns(tmp_path):
    folder = lived_in(tmp_path / "result")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [folder] * 8, "abcdefgh"))
    assert contents(folder) in map(whole, "abcdefgh")
