import csv

import made_up
import numpy as np
import pytest
from archives import EXTRA, INES, PORTER, TOBIAS
from made_up import name_made_up
from msgspec.structs import replace

import onscreen
from onscreen.app.results.folder import save_result
from onscreen.app.review.review import Review
from onscreen.protocol.errors import InputError
from onscreen.protocol.records.identities import Programme
from onscreen.store import gallery_edits
from onscreen.store.gallery import GalleryFile


def name(folder, analysis, dialogue, method="joint", gallery=None):
    (labels,), _ = name_made_up([Programme.of(analysis, dialogue, folder.name)], gallery, method)
    return save_result(folder, analysis, dialogue, labels, f"1 {folder.name}")


def who(result, tracks):
    return {track.name or track.person for track in result.tracks if track.id in tracks}


def column(folder, field="name"):
    with (folder / "tracks.csv").open(encoding="utf-8") as file:
        return [row[field] for row in csv.DictReader(file)]


@pytest.fixture
def folder(tmp_path):
    return name(tmp_path / "out" / "one", *made_up.crowd()).folder


def test_one_answer_spreads_and_undo_restores_every_file(folder):
    files = {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".onscreen"}
    with Review(folder) as review:
        asked = [set(question.tracks) for question in review.questions()]
        assert [tracks <= set(EXTRA) for tracks in asked[:2]] == [
            tracks.isdisjoint(PORTER) for tracks in asked[:2]
        ]
        assert asked[0] | asked[1] <= {*EXTRA, *PORTER}
        review.name(PORTER[:1], "Pavel")
        assert who(review.result(), PORTER) == {"Pavel"} == who(onscreen.load(folder), PORTER)
        assert who(review.result(), INES) == {"Ines"} and "Pavel" not in who(review.result(), EXTRA)
        assert set(review.questions()[0].tracks) <= set(EXTRA)
    assert column(folder).count("Pavel") == 8 and "Pavel" in (folder / "report.html").read_text(
        encoding="utf-8"
    )
    with Review(folder) as review:
        assert review.undo() == "Named 1 track Pavel" and review.undo() is None
    assert {path: path.read_bytes() for path in files} == files


def test_split_merge_and_rename(folder):
    review = Review(folder)
    review.split(INES[:4])
    (apart,) = who(review.result(), INES[:4])
    assert isinstance(apart, int) and who(review.result(), INES[4:]) == {"Ines"}
    review.merge(apart, "ines")
    assert who(review.result(), INES) == {"Ines"}
    review.merge(*who(review.result(), EXTRA + PORTER))
    assert len(who(review.result(), EXTRA + PORTER)) == 1
    for old, new in [("Ines", "x"), ("Tobias", "Ines"), ("X", "Tobias")]:
        review.rename(old, new)
    assert who(review.result(), INES) == {"Tobias"} and review.result().dialogue.lines[0].speaker == "Tobias"
    review.merge("Ines", "Tobias")
    assert [(person.name, len(person.support)) for person in review.result().cast] == [("Tobias", 32)]


def test_what_is_not_a_face_leaves_every_table(folder):
    with Review(folder) as review:
        review.not_a_face(EXTRA)
    result = onscreen.load(folder)
    assert column(folder, "track") == [str(track) for track in range(48) if track not in EXTRA]
    assert [face.name for face in result.on_screen(3)] == ["Tobias"] and len(result.unnamed) == 1
    assert len((folder / "faces.csv").read_text().splitlines()) == 1 + 40 * 50


@pytest.mark.parametrize("method", ["joint", "mkl"])
def test_corrections_survive_a_new_script_method_and_analysis(folder, method):
    review = Review(folder)
    review.name([PORTER[0]], "Pavel")
    review.not_this_person([TOBIAS[0]], "Tobias")
    review.not_a_face([EXTRA[0]])
    review.rename("Ines", "Inès")
    review.close()

    analysis, dialogue = made_up.crowd(speakers=("INES", "Tobias"))
    # Another detector: other boxes, one face missed, and the porter's first track broken in two.
    tracks = [replace(track, boxes=track.boxes + np.float32(0.02)) for track in analysis.tracks[1:]]
    whole, fields = tracks[4], ("times_s", "boxes", "yaw_deg", "lips", "speaking")
    tracks[4:5] = [
        replace(whole, **{f: getattr(whole, f)[part] for f in fields}) for part in (np.s_[:20], np.s_[25:])
    ]
    result = name(folder, made_up.analysis(tracks, frames=1625), dialogue, method)
    assert [face.name for face in result.on_screen(3.5)] != ["Tobias"] and len(result.on_screen(3.5)) == 1
    assert [result.on_screen(time_s)[1].name for time_s in (7.2, 8.8)] == ["Pavel", "Pavel"]
    assert {line.speaker for line in result.dialogue.lines} == {"Inès", "Tobias"}

    shorter = made_up.analysis(tracks[:8], frames=400)
    result = name(folder, shorter, dialogue)
    assert "Pavel" not in who(result, range(8)) and "lacks their faces: 3 corrections" in result.notes[-1]


def test_a_review_keeps_up_with_a_rerun_and_with_another_review(folder):
    first, second = Review(folder), Review(folder)
    first.name(PORTER, "Pavel")
    second.name(EXTRA, "Edda")
    name(folder, *made_up.crowd(speakers=("Agnes", "Tobias")))
    first.not_in_cast(TOBIAS)
    first.close()
    assert set(column(folder)) == {"Agnes", "Pavel", "Edda", ""}


def test_a_season_shares_renames_and_new_names(folder):
    other = name(folder.with_name("two"), *made_up.crowd(1)).folder
    with Review(folder.parent) as review:
        review.rename("Ines", "Agnes")
        review.rename("Tobias", "Tobi", "two")
        review.name(PORTER, "Pavel", "one")
        assert who(review.result("two"), PORTER) == {"Pavel"}
        review.name(PORTER, "Piet", "one")
    assert set(column(other)) == {"Agnes", "Tobi", "Piet", ""} and "Tobias" in column(folder)
    assert "Piet,two" in (folder.parent / "season.csv").read_text()
    with Review(folder.parent) as review:
        review.undo(), review.undo()
    assert set(column(other)) == {"Agnes", "Tobi", ""}


def test_a_seasons_report_follows_under_any_name_and_keeps_episodes_in_order(tmp_path):
    for episode in ("e2", "e10"):
        name(tmp_path / episode, *made_up.crowd())
    (tmp_path / "season.csv").write_text("the user's own")
    table = tmp_path / "season-2.csv"
    with Review(tmp_path) as review:
        review.rename("Ines", "Agnes")
    rows = [row.split(",") for row in table.read_text().splitlines()]
    assert [row[1] for row in rows if row[0] == "Agnes"] == ["e2", "e10"] == review.videos


def test_the_gallery_learns_and_unlearns_and_its_names_stay_under_review(folder, tmp_path):
    path, (analysis, _) = tmp_path / "cast.gallery", made_up.crowd(1)

    def known():
        with GalleryFile(path) as gallery:
            gallery, members = gallery.load(analysis.models), gallery_edits.members(gallery)
        result = name(tmp_path / "new", analysis, made_up.dialogue(), gallery=gallery)
        assert {member.name for member in members if member.name} == {person.name for person in result.cast}
        return {person.name for person in result.cast}

    with Review(folder, path) as review:
        review.name(PORTER[:1], "Pavel")
        review.save()
        review.rename("Ines", "Agnes")
        review.save()
        assert known() == {"Agnes", "Tobias", "Pavel"}
        review.undo(), review.undo()
    assert known() == {"Ines", "Tobias"}
    review = Review(tmp_path / "new")
    review.name(EXTRA[:1], "Edda")
    assert [who(review.result(), tracks) for tracks in (INES, TOBIAS, EXTRA)] == [
        {"Ines"},
        {"Tobias"},
        {"Edda"},
    ]


def test_bad_corrections_are_refused_and_leave_nothing(folder):
    review = Review(folder)
    for mistake in (
        lambda: review.name([48], "Pavel"),
        lambda: review.name([], "Pavel"),
        lambda: review.name([0], " \n"),
        lambda: review.name([0], "Pavel", "../two"),
        lambda: review.name([0], "person 5"),
        lambda: review.rename("Nobody", "Pavel"),
        lambda: review.merge("Ines", "INES"),
        lambda: review.split(INES),
    ):
        with pytest.raises(InputError):
            mistake()
    assert review.last_done is None
    (folder / "corrections.onscreen").write_bytes(b"cut short")
    with pytest.raises(InputError, match="restore it"):
        name(folder, *made_up.crowd())


def test_correcting_a_video_seen_again_without_text_keeps_the_gallerys_names(folder, tmp_path):
    path, (analysis, _) = tmp_path / "cast.gallery", made_up.crowd()

    def names():
        with GalleryFile(path) as gallery:
            gallery = gallery.load(analysis.models)
        return {
            person.name
            for person in name(
                tmp_path / "new", made_up.crowd(1)[0], made_up.dialogue(), gallery=gallery
            ).cast
        }

    with Review(folder, path) as review:
        review.not_in_cast(EXTRA)
    with GalleryFile(path) as gallery:
        name(folder, analysis, made_up.dialogue(), gallery=gallery.load(analysis.models))
    with Review(folder, path) as review:
        review.name(PORTER, "Pavel")
        review.name(INES[:1], "Ines")
        review.save()
        assert names() == {"Ines", "Tobias", "Pavel"}
        review.undo(), review.undo()
    assert names() == {"Ines", "Tobias"}


def test_results_with_no_tracks_or_no_faces_can_be_reviewed(tmp_path):
    name(tmp_path / "empty", made_up.analysis(), made_up.dialogue((1, 2, "Radio", "Fog.")))
    name(
        tmp_path / "bare",
        made_up.analysis([made_up.track(0, 9, faces=0), made_up.track(20, 1, faces=0)]),
        made_up.dialogue(),
    )
    with Review(tmp_path, tmp_path / "cast.gallery") as review:
        assert review.questions("empty") == [] and review.questions("bare")
        review.name([1], "Pavel", "bare")
        review.rename("radio", "Announcer")
    assert column(tmp_path / "bare")[1] == "Pavel"
    assert onscreen.load(tmp_path / "empty").unseen[0].name == "Announcer"


@pytest.mark.parametrize("answer", ["name", "not_this_person"])
def test_mending_a_wrong_track_leaves_the_two_right_ones_of_its_name(tmp_path, answer):
    analysis, dialogue = made_up.crowd()
    (labels,), _ = name_made_up([Programme.of(analysis, dialogue, "")])
    wrong, right = TOBIAS[0], PORTER[:2]
    for track in (wrong, *right):
        labels.tracks[track] = replace(
            labels.tracks[track], person=99, guess="Pavel", confidence=0.9, accepted=True
        )
    with Review(save_result(tmp_path / "one", analysis, dialogue, labels, "").folder) as review:
        getattr(review, answer)([wrong], "Tobias" if answer == "name" else "Pavel")
        assert who(review.result(), right) == {"Pavel"} and who(review.result(), [wrong]) != {"Pavel"}
        assert who(review.result(), TOBIAS[1:]) == {"Tobias"}
