"""The default method, on invented programmes in which each person has one noisy descriptor."""

import numpy as np
import pytest
from made_up import TalkingTrack, name_made_up

from onscreen.naming import chunk
from onscreen.protocol.lower_thirds import LOWER_THIRD
from onscreen.protocol.records.analysis import DescribedFace, Observation
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import Programme


def programme(*shots, key="pilot", unit=1.0):
    """Each shot is "who is seen:who is heard", and lasts three seconds. A speaker moves their lips."""
    random = np.random.default_rng(list(key.encode()))
    tracks, lines = [], []
    for shot, text in enumerate(shots):
        seen, _, heard = text.partition(":")
        times_s = 3 * shot + np.arange(75) / 25
        if heard:
            lines.append(
                Line(cue=shot, start_s=3 * shot, end_s=3 * shot + 3, text="", speaker=heard, confidence=1)
            )
        for place, person in enumerate(seen.split()):
            face = np.random.default_rng(list(person.encode())).normal(size=256) + random.normal(0, 0.5, 256)
            embeddings = (unit * (face + random.normal(0, 0.4, (2, 256)))).astype(np.float32)
            track = TalkingTrack(
                id=len(tracks),
                shot=shot,
                times_s=times_s,
                boxes=np.full((75, 4), (0.4 * place, 0.3, 0.3, 0.3), np.float32),
                yaw_deg=np.zeros(75),
                lips=np.ones(75),
                speaking=random.normal(2 if person == heard else -2, 1, 75),
                faces=[
                    DescribedFace(
                        time_s=times_s[0],
                        yaw_deg=0,
                        quality=0.8,
                        descriptors={"embedding": each},
                        thumbnail=b"",
                    )
                    for each in embeddings
                ],
            )
            tracks.append(track)
    return Programme(key, tracks, Dialogue(lines=lines))


def names(labels):
    return [label.name for label in labels.tracks]


TALK = ("Ann:Ann", "Bo:Bo", "Ann Bo:Ann", "Ann Bo:Bo") * 3
TALKERS = ["Ann", "Bo", "Ann", "Bo", "Ann", "Bo"] * 3


@pytest.mark.parametrize("unit", [0.001, 1, 300])
def test_speakers_listeners_and_extras_whatever_the_models_units(unit):
    (labels,), _ = name_made_up([programme(*TALK, "Bo:Ann", "extra Ann:Ann", "extra", unit=unit)])
    assert names(labels) == [*TALKERS, "Bo", None, "Ann", None]
    assert labels.tracks[-1].person == labels.tracks[-3].person
    assert labels.line_tracks[-2:] == [None, len(TALKERS) + 2]


def test_one_wrong_line_decides_nothing():
    pilot = programme(*TALK, "Ann:Ann")
    pilot.dialogue.lines[-1].speaker = "Bo"
    assert names(name_made_up([pilot])[0][0]) == [*TALKERS, "Ann"]


def test_extras_in_other_scenes_do_not_compete_with_a_speaker_who_has_one_line():
    def confidence(extras):
        pilot = programme(*TALK, "Cy Ann:Cy", *[f"extra{n} other{n}" for n in range(extras)])
        pilot.tracks[len(TALKERS)].speaking -= 1.5
        return name_made_up([pilot])[0][0].tracks[len(TALKERS)].confidence

    assert confidence(15) > 0.8 * confidence(0) > 0.7


def test_a_listener_who_has_another_name_leaves_the_line_to_a_face_whose_lips_are_hidden():
    pilot = programme(*TALK, *["Cy Ann:Cy"] * 2)
    for track in pilot.tracks[len(TALKERS) :: 2]:
        track.speaking[:] = -1
    for track in pilot.tracks[len(TALKERS) + 1 :: 2]:
        track.speaking[:] = 1  # She laughs.
    assert names(name_made_up([pilot])[0][0]) == [*TALKERS, "Cy", "Ann", "Cy", "Ann"]


def test_a_character_whom_the_script_calls_by_two_names_gets_the_commoner():
    pilot = programme(*TALK, *["Cy:Cy", "Ann:Ann", "Bo:Bo"] * 25)
    for line in [line for line in pilot.dialogue.lines if line.speaker == "Cy"][:12]:
        line.speaker = "Visitor"
    assert set(names(name_made_up([pilot])[0][0])[len(TALKERS) :: 3]) == {"Cy"}


def test_long_silence_does_not_cancel_the_lines_that_someone_was_seen_to_speak():
    pilot = programme(*["Cy:Cy", *["Ann:Ann"] * 9] * 8, *["Cy", *[":Bo"] * 9] * 50)
    assert {label.name for label in name_made_up([pilot])[0][0].tracks[80:]} == {"Cy"}


def test_an_extra_who_is_long_in_view_does_not_take_the_name_of_a_bit_part_heard_off_screen():
    pilot = programme(*TALK * 3, *["diner Ann:Ann", "diner Bo:Bo"] * 20, "diner:Waiter")
    pilot.tracks[-1].speaking[:] = 0  # Their lips are hidden.
    assert "Waiter" not in names(name_made_up([pilot])[0][0])


def test_a_narrator_lends_no_name_to_those_who_are_shown():
    assert names(name_made_up([programme(*["one:Narrator", "two:Narrator"] * 5)])[0][0]) == [None] * 10


@pytest.mark.parametrize(
    ("shots", "expected"),
    [
        ((":Ann",), []),
        (("Ann",), [None]),
        (("Ann:Ann",), ["Ann"]),
        (("Ann:Ann",) * 6, ["Ann"] * 6),
        (("Ann:Ann", "Bo:Bo", "Cy:Cy"), ["Ann", "Bo", "Cy"]),
    ],
)
def test_very_little_gives_a_sensible_result(shots, expected):
    assert names(name_made_up([programme(*shots)])[0][0]) == expected


def test_a_track_without_faces_is_kept():
    pilot = programme(*TALK, "extra")
    pilot.tracks[-1].faces = []
    assert names(name_made_up([pilot])[0][0]) == [*TALKERS, None]


def test_a_silent_character_is_named_from_a_later_episode():
    first, second = programme("Cy Di:Di", "Cy", "Di:Di", key="1"), programme(*TALK, *["Cy:Cy"] * 3, key="2")
    assert names(name_made_up([first, second])[0][0]) == ["Cy", "Di", "Cy", "Di"]


def test_each_episode_may_have_its_own_waiter():
    episodes = [programme(*TALK, *[f"{actor}:Waiter"] * 2, key=actor) for actor in ("tall", "short")]
    for episode in episodes:
        for track in episode.tracks[-2:]:
            track.speaking += 4
    first, second = (labels.tracks[-1] for labels in name_made_up(episodes)[0])
    assert first.name == second.name == "Waiter"
    assert first.person != second.person


def test_gallery_names_a_face_with_no_text_and_leaves_a_stranger():
    (before,), gallery = name_made_up([programme(*TALK)])
    (labels,), _ = name_made_up([programme("Bo", "stranger", key="next")], gallery)
    assert names(labels) == ["Bo", None]
    assert labels.tracks[0].person == before.tracks[1].person


@pytest.mark.parametrize(("costume", "expected"), [("Ann", "Ann"), ("another", None)])
def test_without_an_embedding_a_look_is_known_again_only_in_its_own_clothes(costume, expected):
    def plain(each, costumes):
        random = np.random.default_rng(list(each.key.encode()))
        for track, (person, clothes) in zip(each.tracks, costumes, strict=True):
            for face in track.faces:
                seeds = {
                    "hog_frontal": (person, 0.7),
                    "hair": (person, 0.08),
                    "skin": (person, 0.06),
                    "clothes": (clothes, 0.1),
                }
                face.descriptors = {
                    kind: np.float32(
                        size * (np.random.default_rng(list(seed.encode())).normal(size=64))
                        + size * random.normal(0, 0.4, 64)
                    )
                    for kind, (seed, size) in seeds.items()
                }
        return each

    _, gallery = name_made_up([plain(programme(*TALK), zip(TALKERS, TALKERS, strict=True))])
    (labels,), _ = name_made_up([plain(programme("someone", key="next"), [("Ann", costume)])], gallery)
    assert names(labels) == [expected]


def test_a_users_name_outweighs_however_many_lines():
    _, gallery = name_made_up([programme(*TALK)])
    gallery.people[0].name = "Annika Holt"
    (labels,), _ = name_made_up([programme(*["Ann:Ann", "Bo:Bo"] * 150, key="next")], gallery)
    assert set(names(labels)[::2]) == {"Annika Holt"}


def test_seeing_a_video_again_neither_doubles_nor_loses_its_evidence():
    def evidence(gallery):
        return [[part.evidence for part in person.prototypes.values()] for person in gallery.people]

    pilot = programme(*TALK)
    _, once = name_made_up([pilot])
    assert evidence(name_made_up([pilot], once)[1]) == evidence(once)
    (labels,), mute = name_made_up([Programme(pilot.key, pilot.tracks, Dialogue())], once)
    assert names(labels) == TALKERS
    assert evidence(mute) == evidence(once)


def test_a_long_video_keeps_its_people_from_chunk_to_chunk(monkeypatch):
    monkeypatch.setattr(chunk, "_CHUNK_TRACKS", 18)
    (labels,), _ = name_made_up([programme(*TALK * 3)])
    assert names(labels) == TALKERS * 3
    assert {label.person for label in labels.tracks} == {1, 2}


def test_an_interpreter_whose_lips_always_move_takes_nobodys_name():
    pilot = programme(*["Ann inset:Ann", "Bo inset:Bo"] * 5)
    for track in pilot.tracks:
        track.speaking[:] = 3 if track.id % 2 else 0.7
    assert names(name_made_up([pilot])[0][0]) == ["Ann", None, "Bo", None] * 5


def test_a_photograph_does_not_speak():
    pilot = programme(*["Alan:Alan"] * 3)
    for track in pilot.tracks:
        track.speaking[:] = 0
    assert name_made_up([pilot])[0][0].tracks[0].confidence > 0.8
    for track in pilot.tracks:
        track.lips[:] = 0.5
    assert name_made_up([pilot])[0][0].tracks[0].confidence < 0.3


def test_a_role_names_someone_in_its_own_video_only():
    first = programme(*TALK, *["tall:Reporter"] * 15, key="1")
    for track in first.tracks[len(TALKERS) :]:
        track.speaking += 4
    (labels,), gallery = name_made_up([first])
    assert labels.tracks[-1].name == "Reporter"
    (later,), _ = name_made_up([programme("tall", "Ann", key="2")], gallery)
    assert names(later) == [None, "Ann"]


def test_a_label_for_anybody_names_nobody():
    assert set(names(name_made_up([programme(*TALK, *["Person:Person"] * 3)])[0][0])[-3:]) == {None}


@pytest.mark.parametrize("seed", range(4))
def test_one_person_has_one_name_however_poor_the_faces(seed):
    pilot, random = programme(*TALK * 3, "extra", "other"), np.random.default_rng(seed)
    for track in pilot.tracks:
        noise = random.normal(0, random.uniform(0, 6), 256).astype(np.float32)
        for face in track.faces:
            face.descriptors["embedding"] += noise
    labels = name_made_up([pilot])[0][0].tracks
    pairs = {(label.person, label.name) for label in labels}
    assert len(pairs) == len({person for person, _ in pairs})
    assert sorted(name for _, name in pairs if name) == ["Ann", "Bo"]


def test_a_face_that_is_followed_twice_is_one_person_and_twins_side_by_side_are_two():
    pilot = programme(*["Ann Ann"] * 4)
    assert len({label.person for label in name_made_up([pilot])[0][0].tracks[:2]}) == 2
    for track in pilot.tracks:
        track.boxes[:, 0] = 0
    assert len({label.person for label in name_made_up([pilot])[0][0].tracks}) == 1


def test_faces_that_the_network_finds_all_alike_are_told_apart_by_those_seen_together():
    pilot = programme(*TALK, "Cy:Cy", "extra Cy:Cy", "other")
    shared = np.random.default_rng(1).normal(0, 1.1, 256).astype(np.float32)
    for face in (face for track in pilot.tracks for face in track.faces):
        shifted = face.descriptors["embedding"] + shared
        face.descriptors["embedding"] = shifted / np.linalg.norm(shifted)
    assert names(name_made_up([pilot])[0][0]) == [*TALKERS, "Cy", None, "Cy", None]


def news(key, *guests):
    """Each guest is a face, a name and a role. They have two shots, and their lower third is in the first."""
    made = programme(*(face for face, *_ in guests for _ in range(2)), "host", "other", "host", key=key)
    shown = {"kind": LOWER_THIRD, "box": (0.1, 0.8, 0.25, 0.06), "values": np.array([4.0, 1])}
    made.observations = [
        Observation(**shown, start_s=6 * at + 0.5, end_s=6 * at + 2.5, name=name, text=role)
        for at, (_, name, role) in enumerate(guests)
        if name
    ]
    return made


@pytest.mark.parametrize(
    ("guest", "name", "role"),
    [
        (("marta", None, ""), "Marta Núñez", "Pilot"),
        (("marta", "Marta Nunez", "Mayor"), "Marta Núñez", "Mayor"),
        (("marta", "Marla Nuñez", ""), "Marta Núñez", "Pilot"),
        (("cousin", "Maria Núñez", ""), "Maria Núñez", ""),
    ],
)
def test_the_gallery_gives_the_role_and_mends_a_misreading_only_under_the_same_face(guest, name, role):
    _, gallery = name_made_up([news("monday", ("marta", "Marta Núñez", "Pilot"))])
    (labels,), _ = name_made_up([news("tuesday", guest)], gallery)
    assert [(label.name, label.role) for label in labels.tracks[:3]] == [(name, role)] * 2 + [(None, "")]


@pytest.mark.parametrize("seed", range(3))
def test_look_alikes_who_are_seen_briefly_stay_apart(seed):
    random, people = np.random.default_rng(seed), np.arange(90) // 3
    # As in a real embedding, people differ along far fewer axes than it has.
    looks = random.normal(size=(30, 150)) @ np.linalg.qr(random.normal(size=(512, 150)))[0].T / 150**0.5
    news = programme(*[f"guest{who}" for who in people])
    for who, track in zip(people, news.tracks, strict=True):
        seen = looks[who] + random.normal(0, 0.035, 512)
        track.faces = track.faces[:1]
        track.faces[0].descriptors["embedding"] = np.float32(seen / np.linalg.norm(seen))
    (labels,), _ = name_made_up([news])
    numbers = [label.person for label in labels.tracks]
    assert len(set(numbers)) == len(set(zip(numbers, people, strict=True))) == 30
