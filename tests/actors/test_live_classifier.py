"""The live classifier, on invented programmes in which each person has one noisy descriptor."""

from collections import Counter

import numpy as np
import pytest
from made_up import name_made_up
from msgspec.structs import replace
from replays import SETTINGS, Replay, invented, runs_of

from onscreen.actors import live_window
from onscreen.actors.live_classifier import LiveClassifier
from onscreen.naming import live_gallery, source_share
from onscreen.naming.identities import whole_prototype
from onscreen.protocol.live_messages import LeastConfidences, LiveReport, LoadGallery, ResumePoint
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Programme

TALK = ("Ann:Ann", "Bo:Bo", "Ann Bo:Ann", "Ann Bo:Bo") * 2
TALKERS = ["Ann", "Bo", "Ann", "Bo", "Ann", "Bo"] * 2
FILE = ResumePoint(source="pilot", key="pilot", is_file=True, paced=False)


def play(*shots, gallery=None, text=True, **options):
    tracks, dialogue, cuts_s = invented(*shots)
    return Replay(tracks, dialogue if text else None, gallery, cuts_s=cuts_s, **options)


def evidence(gallery):
    return sum((Counter(whole_prototype(person).total_evidence({})) for person in gallery.people), Counter())


@pytest.fixture(scope="module")
def talk():
    return play(*TALK, resume_point=FILE)


def test_names_come_with_evidence_and_correct_labels_that_have_ended():
    replay = play("Ann", "extra", *TALK)
    assert replay.names == ["Ann", None, *TALKERS]
    first = [(label.state, label.name) for label in replay.labels[0]]
    assert first[:3] == [("new", None), ("end", None), ("update", "Ann")]
    assert min(label.time_s for label in replay.labels[0] if label.name) > 6
    assert {labels[-1].person for labels in replay.labels} == {
        labels[-1].person for labels in replay.labels[:4]
    }
    assert replay.labels[0][0].person == replay.labels[-2][-1].person


def test_each_line_is_told_once_with_the_face_that_speaks_it():
    replay = play(*TALK[:3], "Bo:Ann")
    speech = [each for seen in replay.seen for each in seen.speech]
    assert [(each.speaker, each.track) for each in speech] == [
        ("Ann", 0),
        ("Bo", 1),
        ("Ann", 2),
        ("Ann", None),
    ]
    assert all(each.time_s >= each.end_s - 0.001 for each in speech)


def test_known_people_are_named_at_their_first_frames_and_strangers_never(talk):
    replay = play("Bo", "visitor", "Ann visitor", gallery=talk.gallery, text=False)
    assert replay.names == ["Bo", None, "Ann", None]
    for labels in (replay.labels[0], replay.labels[2]):
        assert next(label for label in labels if label.name).time_s < labels[0].time_s + 0.5
    assert not any(label.name for label in replay.labels[1] + replay.labels[3])


def test_a_replayed_file_adds_only_what_was_not_seen_before(talk):
    assert evidence(play(*TALK, gallery=talk.gallery, resume_point=FILE).gallery) == evidence(talk.gallery)
    half = play(*TALK[:4], resume_point=FILE)
    rest = play(*TALK, gallery=half.gallery, resume_point=FILE)
    assert evidence(half.gallery)["Ann"] < evidence(rest.gallery)["Ann"] < 1.4 * evidence(talk.gallery)["Ann"]
    assert rest.names == TALKERS


def test_a_file_that_was_named_whole_is_left_alone_unless_it_had_no_text():
    tracks, dialogue, _ = invented(*TALK)
    _, named = name_made_up([Programme("pilot", tracks, dialogue)])
    again = play(*TALK, gallery=named, resume_point=FILE)
    assert again.gallery is named
    assert again.names == TALKERS
    _, unnamed = name_made_up([Programme("pilot", tracks, Dialogue())])
    taught = play(*TALK, gallery=unnamed, resume_point=FILE).gallery
    assert set(evidence(taught)) == {"Ann", "Bo"}
    assert sum(whole_prototype(person).seconds for person in taught.people) == pytest.approx(36, abs=1)


def test_endless_strangers_leave_the_gallery_bounded_and_the_cast_known(talk, monkeypatch):
    monkeypatch.setattr(source_share, "MOST_STRANGERS", 6)
    monkeypatch.setattr(live_gallery, "_SHORTLIST", 4)
    monkeypatch.setattr("onscreen.actors.live_classifier.WINDOW", live_window.WindowLimits(20.0, 64))
    replay = play(
        *(f"guest{n}" for n in range(40)), ("Ann", 50), "Bo", gallery=talk.gallery, text=False, run_s=1
    )
    assert replay.names == [None] * 40 + ["Ann", "Bo"]
    assert len({labels[-1].person for labels in replay.labels}) > 35
    assert len(replay.gallery.people) == 2 + 6
    assert len(replay.gallery.scales) <= len(talk.gallery.scales) + 2 + 6 + 2


def test_late_captions_are_moved_back_to_the_speech():
    lengths_s = np.random.default_rng(0).integers(30, 100, 24) / 25
    tracks, dialogue, cuts_s = invented(*zip(("Ann Bo:Ann", "Ann Bo:Bo") * 12, lengths_s, strict=True))
    late = [replace(line, start_s=line.start_s + 3, end_s=line.end_s + 3) for line in dialogue.lines]
    replay = Replay(tracks, Dialogue(lines=late), cuts_s=cuts_s, origin="typed")
    assert [seen.lag_s for seen in replay.seen if seen.lag_s is not None][-1] == pytest.approx(3, abs=0.4)
    assert replay.names == ["Ann", "Bo"] * 24


def labels_of(classifier, runs):
    return [
        label for run in runs for m in classifier.feed(run) if isinstance(m, LiveReport) for label in m.labels
    ]


@pytest.mark.parametrize("labelled", [False, True])
def test_a_doubtful_track_is_no_label_until_it_is_borne_out(labelled):
    tracks, dialogue, _ = invented("poster")
    runs = list(runs_of(tracks, dialogue))
    for run in runs:
        run.tracklets[0].is_face = labelled and run.info.index > 1
    labels = labels_of(LiveClassifier(SETTINGS), runs)
    assert [(label.state, label.time_s > 0.5) for label in labels] == [
        ("new", True),
        ("end", True),
    ] * labelled


def test_a_sources_least_confidence_keeps_names_off_air_and_can_change_on_air(talk):
    classifier = LiveClassifier(SETTINGS)
    list(classifier.feed(LoadGallery(gallery=talk.gallery)))
    runs, names = list(runs_of(*invented(("Ann", 6))[:2])), []
    for least, part in (
        ({"studio": 1.0}, runs[:5]),
        ({"other": 1.0}, runs[5:10]),
        ({"studio": 1.0}, runs[10:]),
    ):
        list(classifier.feed(LeastConfidences(by_source=least)))
        names.append(labels_of(classifier, part)[-1].name)
    assert names == [None, "Ann", None]
