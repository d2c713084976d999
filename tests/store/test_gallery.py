import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from onscreen.protocol.errors import InputError
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Identity,
    Prototype,
    Sight,
    Spread,
    speller,
)
from onscreen.store import gallery_edits as edits
from onscreen.store.gallery import GalleryFile
from onscreen.store.video_keys import video_key

MODELS = {"embedding": "first"}


def prototype(face, **evidence):
    random = np.random.default_rng(face)
    descriptors = {kind: random.normal(size=32).astype(np.float32) for kind in ("embedding", "hair")}
    return Prototype(
        descriptors=descriptors,
        weights=dict.fromkeys(descriptors, 1.0),
        counts=dict.fromkeys(descriptors, 1),
        seconds=10.0,
        evidence={"lips": {name: float(value) for name, value in evidence.items()}},
    )


def learnt(learnt, source, prototypes):
    """The memory after a source showed these people, by number, in place of what it showed before."""
    people = {
        known.id: Identity(
            id=known.id,
            name=known.name,
            prototypes={s: p for s, p in known.prototypes.items() if s != source},
        )
        for known in learnt.people
    }
    for number, shown in prototypes.items():
        people.setdefault(number, Identity(id=number, prototypes={})).prototypes[source] = shown
    scales = DistanceStatistics(
        apart={"embedding": Spread(count=3, total=1), "hair": Spread(count=2, total=1)}
    )
    kept = [known for known in people.values() if known.prototypes]
    return Gallery(people=kept, scales=learnt.scales | {source: scales})


def learn(gallery, source, prototypes, models=MODELS, before=None):
    before = before or gallery.load(models)
    sights = {
        number: Sight(
            max(shown.evidence["lips"], key=shown.evidence["lips"].get, default=None),
            b"JPEG%d." % number,
            0.5,
        )
        for number, shown in prototypes.items()
    }
    return gallery.save(before, learnt(before, source, prototypes), models, sights)


def sources(gallery):
    return {known.id: sorted(known.prototypes) for known in gallery.load(MODELS).people}


@pytest.fixture
def gallery(tmp_path):
    with GalleryFile(tmp_path / "cast.db", create=True) as opened:
        learn(opened, "a#0", {1: prototype(1, Orla=20, Wystan=-9), 2: prototype(2, Orla=-9, Wystan=20)})
        yield opened


def test_a_memory_comes_back(gallery):
    learnt = gallery.load(MODELS)
    shown = learnt.people[0].prototypes["a#0"]
    assert shown.total_evidence({}) == {"Orla": 20, "Wystan": -9}
    assert np.allclose(shown.descriptors["embedding"], prototype(1).descriptors["embedding"], atol=0.01)
    assert learnt.scales["a#0"].apart["embedding"].count == 3
    assert [(m.name, m.videos, m.thumbnail) for m in edits.members(gallery)] == [
        ("Orla", 1, b"JPEG1."),
        ("Wystan", 1, b"JPEG2."),
    ]


def test_two_runs_keep_each_others_work_and_share_a_new_main_character(gallery):
    before = gallery.load(MODELS)
    with GalleryFile(gallery.path) as other:
        learn(other, "b#0", {1: prototype(11), 3: prototype(3), 4: prototype(4, Petra=30)})
    numbers = learn(
        gallery, "c#0", {1: prototype(12), 3: prototype(5, Petra=25), 4: prototype(6)}, before=before
    )
    assert numbers == {1: 1, 2: 2, 3: 4, 4: 5}
    assert sources(gallery) == {
        1: ["a#0", "b#0", "c#0"],
        2: ["a#0"],
        3: ["b#0"],
        4: ["b#0", "c#0"],
        5: ["c#0"],
    }


def test_a_source_seen_again_keeps_its_numbers_and_a_stranger_never_takes_one(gallery):
    assert learn(gallery, "a#0", {1: prototype(2), 2: prototype(7)}) == {1: 2, 2: 3}
    assert sources(gallery) == {2: ["a#0"], 3: ["a#0"]}


def test_saving_as_it_goes(gallery):
    before = gallery.load(MODELS)
    learn(gallery, "b#0", {3: prototype(3)})
    first = learnt(before, "live#0", {3: prototype(8)})
    numbers = gallery.save(before, first, MODELS)
    assert gallery.save(first, learnt(first, "live#0", {3: prototype(9)}), MODELS, None, numbers)[3] == 4
    assert sources(gallery) == {1: ["a#0"], 2: ["a#0"], 3: ["b#0"], 4: ["live#0"]}


def test_edits_made_during_a_run_hold(gallery):
    learn(gallery, "b#0", {3: prototype(3)})
    before = gallery.load(MODELS)
    edits.forget(gallery, "wystan")
    edits.merge(gallery, 3, "Orla")
    edits.rename(gallery, "Orla", "Orla Finch")
    learn(gallery, "c#0", {1: prototype(11), 2: prototype(12), 3: prototype(13)}, before=before)
    [member] = edits.members(gallery)
    assert (member.person, member.name, member.videos, member.screen_time_s) == (1, "Orla Finch", 3, 40)


@pytest.mark.parametrize("models", [{"embedding": "second"}, {}])
def test_another_models_descriptors_are_kept_and_never_handed_out(gallery, caplog, models):
    learnt = gallery.load(models)
    assert (
        list(learnt.people[0].prototypes["a#0"].descriptors) == list(learnt.scales["a#0"].apart) == ["hair"]
    )
    assert "kept but not used" in caplog.text
    again = {1: prototype(1), 2: prototype(2)}
    for shown in again.values():
        shown.descriptors["embedding"] *= -1
    learn(gallery, "a#0", again, models)
    kept = gallery.load(MODELS).people[0].prototypes["a#0"].descriptors["embedding"]
    assert np.allclose(kept, prototype(1).descriptors["embedding"], atol=0.01)


def test_old_names_follow_renames_and_merges(gallery):
    def speakers():
        lines = [Line(cue=0, start_s=0, end_s=1, text="Hm.", speaker=name) for name in ("ORLA", "Wystan")]
        return [line.speaker for line in Dialogue(lines=lines).respelt(speller(gallery.spellings())).lines]

    edits.rename(gallery, "orla", "Dr Finch")
    edits.rename(gallery, 1, "Finch")
    assert speakers() == ["Finch", "Wystan"]
    with pytest.raises(InputError, match="merge them"):
        edits.rename(gallery, "Wystan", "finch")
    edits.merge(gallery, "Wystan", "Orla")
    assert speakers() == ["Finch", "Finch"]
    with pytest.raises(InputError, match="nobody called"):
        edits.rename(gallery, "Petra", "Pia")


def test_a_name_is_the_same_however_its_accents_are_encoded(gallery):
    edits.rename(gallery, "Orla", "Zo\u00eb")
    assert edits.enrol(gallery, "Zoe\u0308", {"key": (prototype(1), Sight(None, b"", 0))}, MODELS) == 1


def test_forgetting_leaves_nothing_in_the_bytes(gallery):
    edits.rename(gallery, "Orla", "Finch")
    traces = [b"JPEG1.", b"Finch", b"Orla", prototype(1).descriptors["embedding"].astype("<f2").tobytes()]
    assert all(trace in gallery.path.read_bytes() for trace in traces)
    edits.forget(gallery, "Finch")
    assert not any(trace in gallery.path.read_bytes() for trace in [*traces, b"orla"])
    assert list(gallery.path.parent.iterdir()) == [gallery.path]
    assert learn(gallery, "b#0", {3: prototype(3)}) == {2: 2, 3: 3}


def test_a_kill_leaves_the_gallery_whole(gallery):
    script = f"""
import os, signal, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_gallery import *
GalleryFile.show = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
gallery = GalleryFile({str(gallery.path)!r})
gallery.rows("PRAGMA cache_size = 1")
learn(gallery, "a#0", {{number: prototype(number) for number in range(3, 200)}})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert sources(gallery) == {1: ["a#0"], 2: ["a#0"]}


def test_a_newer_gallery_is_refused(gallery):
    with closing(sqlite3.connect(gallery.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer onscreen"):
        GalleryFile(gallery.path)


def test_a_video_is_known_by_its_content(tmp_path):
    content = np.random.default_rng(0).bytes(3_000_000)
    for name, held in {"a": content, "b": content, "c": content[:-1] + b"x"}.items():
        (tmp_path / name).write_bytes(held)
    assert video_key(tmp_path / "a") == video_key(tmp_path / "b") != video_key(tmp_path / "c")


@pytest.mark.parametrize(
    ("first", "second", "bearers"), [(2, 8, [4]), (8, 2, [3]), (2, 40, [4]), (40, 2, [3]), (40, 30, [3, 4])]
)
def test_a_name_from_a_live_source_is_shared_only_by_those_who_have_it_beyond_doubt(
    gallery, first, second, bearers
):
    learn(gallery, "monday#person-a", {3: prototype(3, Petra=first)})
    learn(gallery, "tuesday#person-b", {4: prototype(4, Petra=second)})
    assert gallery.numbers_named("Petra") == bearers
    assert list(sources(gallery)) == [1, 2, 3, 4]


def test_a_live_source_takes_no_name_from_someone_whom_a_user_named(gallery):
    learn(gallery, "monday#person-a", {3: prototype(3)})
    edits.rename(gallery, 3, "Petra")
    learn(gallery, "tuesday#person-b", {4: prototype(4, Petra=8)})
    assert gallery.numbers_named("Petra") == [3]
