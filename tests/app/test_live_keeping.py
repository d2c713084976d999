"""What a user changes in the gallery while a classifier is on air."""

import pytest
from replays import SETTINGS, invented, runs_of

from onscreen.actors.classifier import LiveClassifier
from onscreen.app.live.gallery_link import GalleryLink
from onscreen.protocol.errors import OnscreenError
from onscreen.protocol.live_messages import GalleryDelta, LiveReport
from onscreen.protocol.records.identities import Prototype, Sight
from onscreen.store import gallery_edits as edits
from onscreen.store.gallery import GalleryFile

MODELS = {"embedding": "invented"}


class Studio:
    """A classifier with its keeper, and the gallery as an editor has it open."""

    def __init__(self, gallery, editor):
        self.editor, self.names, self.sights = editor, {}, {}
        self.keeper, self._classifier = GalleryLink(gallery, MODELS), LiveClassifier(SETTINGS)
        self._feed(self.keeper.load())

    def cue(self, *shots):
        self.tracks, dialogue, cuts_s = invented(*shots)
        self._runs = list(runs_of(self.tracks, dialogue, cuts_s=cuts_s))

    def play(self, until_s=float("inf")):
        """Returns each track's name so far."""
        while self._runs and self._runs[0].info.times_s[-1] < until_s:
            self._feed(self._runs.pop(0))
            self.keeper.save()
            while self.keeper.edits:
                self._feed(self.keeper.edits.popleft())
        return list(self.names.values())

    def enrol(self, name, track):
        face = self.tracks[track].faces[0]
        one = {"embedding": 1}
        prototype = Prototype(descriptors=face.descriptors, weights=one, counts=one, seconds=0, evidence={})
        return edits.enrol(self.editor, name, {str(track): (prototype, Sight(None, b"", 0))}, MODELS)

    def saved(self):
        return [(member.name, member.photos, member.videos) for member in edits.members(self.editor)]

    def _feed(self, message):
        for answer in self._classifier.feed(message):
            if isinstance(answer, GalleryDelta):
                self.keeper.learn(answer, self.sights)
            elif isinstance(answer, LiveReport):
                self.names |= {label.track: label.name for label in answer.labels}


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
    studio.sights = {1: Sight("Ann", b"", 0)}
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
    assert [person.name for person in studio.keeper.load().gallery.people if person.name] == ["Ann"]


def test_a_stranger_takes_the_name_of_whoever_they_are_merged_into(studio):
    studio.cue("Ann Bo", "Ann Bo", "Ann Bo", "Cy Bo", "Ann")
    studio.play(8)
    edits.merge(studio.editor, 1, studio.enrol("Annika", 6))
    assert studio.play() == ["Annika", None] * 3 + ["Annika", None, "Annika"]
    assert studio.saved() == [("Annika", 1, 1), (None, 0, 1)]


def test_someone_forgotten_right_after_enrolling_is_not_saved_back(studio):
    studio.cue("Bo", "Ann")
    studio.enrol("Ann", 1)
    studio.play(0.4)
    edits.forget(studio.editor, "Ann")
    assert studio.play() == [None, None]
    assert studio.saved() == [(None, 0, 1)] * 2


def test_a_save_that_fails_loses_no_name_or_face(studio, monkeypatch):
    def refuse(*_):
        raise OnscreenError("the disk is full")

    studio.cue(("Ann", 8))
    studio.sights = {1: Sight("Ann", b"face", 1)}
    with monkeypatch.context() as patch, pytest.raises(OnscreenError):
        patch.setattr(GalleryFile, "save", refuse)
        studio.play()
    studio.keeper.save()
    assert [(each.name, each.thumbnail) for each in edits.members(studio.editor)] == [("Ann", b"face")]
