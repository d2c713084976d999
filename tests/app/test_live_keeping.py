"""What users decide while a classifier is on air: in the gallery, and at the desk."""

import pytest
from replays import invented
from studio import MODELS, Studio

from onscreen.actors.live_window import WindowLimits
from onscreen.app.live import gallery_link
from onscreen.naming.namer import Namer
from onscreen.protocol.errors import OnscreenError
from onscreen.protocol.records.decisions import Decision
from onscreen.protocol.records.identities import Programme
from onscreen.store import gallery_edits as edits
from onscreen.store.gallery import GalleryFile

TALK = ("Ann:Ann", "Bo:Bo", "Ann Bo:Ann", "Ann Bo:Bo") * 2


@pytest.fixture
def studio(tmp_path):
    with (
        GalleryFile(tmp_path / "people.db", create=True) as gallery,
        GalleryFile(tmp_path / "people.db") as editor,
    ):
        yield Studio(gallery, editor)


def test_a_stranger_who_has_only_just_appeared_can_be_named(studio):
    studio.cue("Ann Bo", "Ann Bo", "Ann Bo", "Bo", "Ann")
    assert set(studio.play(8)) == {None}
    edits.rename(studio.editor, 1, "Annika")
    assert studio.play() == ["Annika", None] * 3 + [None, "Annika"]
    assert studio.saved() == [("Annika", 0, 1), (None, 0, 1)]


def test_a_rename_also_applies_to_the_lines_already_heard(studio):
    studio.cue(*("Ann:Ann", "Bo:Bo", "Ann Bo:Ann", "Ann Bo:Bo") * 2, "Ann Bo")
    assert set(studio.play(24)) == {"Ann", "Bo"}
    edits.rename(studio.editor, "Ann", "Annika")
    assert studio.play() == ["Annika", "Bo"] * 7


def test_someone_enrolled_on_air_is_named_and_stays_one_person(studio):
    studio.cue("Bo Cy", "Bo Cy", "Ann Bo", "Ann", "Ann Cy")
    studio.play(2)
    studio.enrol("Ann", 4)
    studio.play(3)
    studio.enrol("Ann", 6)
    assert studio.play() == [None] * 4 + ["Ann", None, "Ann", "Ann", None]
    assert studio.saved() == [("Ann", 2, 1), (None, 0, 1), (None, 0, 1)]
    studio.replace_classifier()
    studio.cue("Ann")
    assert studio.play() == ["Ann"]


def test_a_stranger_takes_the_name_of_whoever_they_are_merged_into(studio):
    studio.cue("Ann Bo", "Ann Bo", "Ann Bo", "Ann", "Cy")
    studio.play(8)
    edits.merge(studio.editor, 1, studio.enrol("Annika", 7))
    assert studio.play(11.9) == ["Annika", None] * 3 + ["Annika"]
    assert [each for each in studio.saved() if each[0]] == [("Annika", 1, 1)]
    assert len({label.person for label in studio.labels.values() if label.name}) == 1


def test_someone_forgotten_right_after_enrolling_is_not_saved_back(studio):
    studio.cue("Bo", "Ann")
    studio.enrol("Ann", 1)
    studio.play(0.4)
    edits.forget(studio.editor, "Ann")
    assert studio.play() == [None, None]
    assert studio.saved() == [(None, 0, 1)]


def test_someone_forgotten_is_neither_named_nor_learnt_again_even_by_a_later_run(studio, tmp_path):
    studio.cue(*TALK, *TALK)
    studio.play(24)
    edits.forget(studio.editor, "Ann")
    studio.settle()
    told = len(studio.speech)
    assert set(studio.play()) == {None, "Bo"}
    assert {line.speaker for line in studio.speech[told:]} == {None, "Bo"}
    assert [member.name for member in studio.roster.members()] == ["Bo"]
    studio.link.close()
    later = Studio(studio.editor, studio.editor)
    later.cue(*TALK)
    assert set(later.play()) == {None, "Bo"}
    assert later.saved() == [("Bo", 0, 1)]
    assert b"Ann" not in (tmp_path / "people.db").read_bytes()


def test_a_speaker_who_was_renamed_before_having_a_face_has_the_new_name_and_an_undo_takes_it_back(studio):
    step = studio.editor.log.add([Decision(kind="rename", old_name="Ann", name="Annika")])
    studio.settle()
    studio.cue(*TALK, *TALK)
    assert set(studio.play(24)) == {"Annika", "Bo"}
    edits.undo(studio.editor, step)
    assert set(studio.play()) == {"Ann", "Bo"}
    assert {name for name, *_ in studio.saved()} == {"Ann", "Bo"}


def test_person_is_the_gallerys_number_while_another_program_numbers_people_too(studio, monkeypatch):
    monkeypatch.setattr(gallery_link, "_BLOCK", 8)
    studio.link.close()
    studio = Studio(studio.link._gallery, studio.editor)
    studio.cue("Zed", *(f"guest{n}" for n in range(12)), *TALK)
    studio.play(1)
    zed = studio.enrol("Zed", 0)
    studio.play()
    on_air = {label.person: label.name for label in studio.labels.values()}
    assert on_air == {member.person: member.name for member in edits.members(studio.editor)}
    assert [person for person, name in on_air.items() if name == "Zed"] == [zed]


def test_a_stranger_who_is_named_keeps_their_number_and_is_known_after_a_restart_until_it_is_undone(studio):
    studio.cue("Ann Bo", "Bo", "Ann", "Ann Bo", "Ann")
    studio.play(8)
    number = studio.labels[3].person
    studio.say(3, "name", "Anm")
    studio.say(3, "name", "Annika")
    assert studio.names == ["Annika", None, None, "Annika"]
    assert (studio.labels[3].person, studio.labels[3].confidence) == (number, 1)
    assert studio.play()[4:] == ["Annika", None, "Annika"]
    studio.link.close()
    assert [(m.person, m.name, m.given) for m in edits.members(studio.editor)][:1] == [
        (number, "Annika", True)
    ]
    (logged,) = studio.editor.log.read()
    later = Studio(studio.link._gallery, studio.editor)
    later.cue("Bo Ann", "Ann")
    assert later.play(2) == [None, "Annika"]
    later.undo(logged.step)
    assert later.play() == [None] * 3
    assert later.saved() == [(None, 0, 1)] * 2
    assert [member.name for member in later.roster.members()] == [None, None]


@pytest.mark.parametrize(
    ("kind", "name", "then"), [("name", "bo", "Bo"), ("refuse", "Ann", None), ("stranger", "", None)]
)
def test_a_word_on_one_face_holds_against_its_lines_and_can_be_undone(studio, kind, name, then):
    studio.cue(*TALK, "Ann:Ann", "Ann Bo")
    before = studio.play(26)
    step = studio.say(12, kind, name)
    assert studio.names[12] == then
    assert studio.play(28)[12] == then
    studio.undo(step)
    assert studio.play()[:13] == before
    assert sorted(studio.saved()) == [("Ann", 0, 1), ("Bo", 0, 1)]
    assert studio.editor.log.read() == []


def test_a_refusal_frees_the_name_for_its_owner_and_outlasts_the_window_and_the_classifier(
    studio, monkeypatch
):
    monkeypatch.setattr("onscreen.actors.live_classifier.WINDOW", WindowLimits(20.0, 64))
    studio.replace_classifier()
    studio.cue(*("Cy:Cy", "Bo:Bo") * 3, *("Ann:Ann", "Bo:Bo", "Cy") * 5, Cy="Ann")
    assert studio.play(17)[4] == "Ann"
    studio.say(4, "refuse", "Ann")
    assert studio.play()[-3:] == ["Ann", "Bo", None]
    studio.replace_classifier()
    studio.cue("Cy:Cy", "Cy:Cy", "Ann", Cy="Ann")
    assert studio.play() == [None, None, "Ann"]


@pytest.mark.parametrize("whole", [False, True])
def test_a_refusal_also_binds_the_naming_of_a_file_through_a_rename_until_it_is_undone(studio, whole):
    def named():
        tracks, dialogue, _ = invented(*("Cy:Cy", "Bo:Bo") * 4)
        dialogue = dialogue.respelt(lambda name: studio.editor.log.ledger.shown(name.replace("Cy", "Ann")))
        (labels,), _ = Namer().name([Programme("file", tracks, dialogue)], studio.editor.load(MODELS))
        return [label.name for label in labels.tracks]

    studio.cue(*("Cy:Cy", "Bo:Bo") * 3, Cy="Ann")
    assert studio.play(17)[4] == "Ann"
    step = studio.say(4, "refuse", "Ann", whole=whole)
    studio.play()
    assert named() == [None, "Bo"] * 4
    studio.editor.log.add([Decision(kind="rename", old_name="Ann", name="Annika")])
    assert named() == [None, "Bo"] * 4
    studio.undo(step)
    assert named() == ["Annika", "Bo"] * 4


def test_a_name_is_on_one_of_two_faces_in_a_picture_and_an_undo_brings_back_the_word_before(studio):
    studio.cue(*TALK, ("Ann Bo", 6))
    studio.play(26)
    studio.say(13, "name", "Cy")
    step = studio.say(13, "name", "Ann")
    assert studio.names[13] == "Ann" != studio.names[12]
    studio.undo(step)
    assert studio.names[12:] == ["Ann", "Cy"]
    assert [each.name for each in studio.editor.log.read()] == ["Cy"]


@pytest.mark.parametrize(
    ("kind", "name", "then"), [("name", "Cy", "Cy"), ("refuse", "Ann", None), ("stranger", "", None)]
)
def test_a_word_on_the_whole_person_reaches_all_their_faces(studio, kind, name, then):
    studio.cue(*TALK, *TALK)
    before = studio.play(23)
    step = studio.say(10, kind, name, whole=True)
    assert studio.names == [then, "Bo"] * 6
    assert studio.play(40) == [then, "Bo"] * 10
    assert {name for name, *_ in studio.saved()} == {then, "Bo"}
    assert kind != "name" or studio.say(18, "name", "Di", whole=True) is None
    assert [member.name for member in studio.roster.members()] in ([then, "Bo"], ["Bo", then])
    studio.undo(step)
    assert studio.names[:12] == before
    assert {name for name, *_ in studio.saved()} == {"Ann", "Bo"}


def test_corrections_work_with_no_gallery():
    studio = Studio(None)
    studio.cue("Ann", "Bo", "Ann")
    studio.play(2)
    studio.say(0, "name", "Annika")
    assert studio.play() == ["Annika", None, "Annika"]


def test_a_save_that_fails_loses_no_name_or_decision(studio, monkeypatch):
    def refuse(*_):
        raise OnscreenError("the disk is full")

    studio.cue(("Ann", 8))
    studio.play(2)
    with monkeypatch.context() as patch, pytest.raises(OnscreenError):
        patch.setattr(GalleryFile, "writing", refuse)
        studio.say(0, "name", "Ann")
    assert studio.names == ["Ann"]
    studio.play()
    assert studio.saved() == [("Ann", 0, 1)]
