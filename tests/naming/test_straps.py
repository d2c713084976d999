"""Which names in the picture are lower thirds, and whose. The looks are made up, one a second."""

import made_up
import numpy as np
from made_up import LEFT, RATE, RIGHT
from msgspec.structs import replace

from onscreen.naming.straps import find_straps, offers_names
from onscreen.protocol.lower_thirds import LOWER_THIRD
from onscreen.protocol.records.analysis import Observation
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import Programme


def looks(name, start_s, end_s, *, role="", plate=True, x=0.1, y=0.8):
    values, box = np.array([4.0, plate]), (x, y, 0.25, 0.06)
    return [
        Observation(kind=LOWER_THIRD, start_s=t, end_s=t + 1, name=name, text=role, box=box, values=values)
        for t in range(start_s, end_s)
    ]


def face(start_s, end_s, box=LEFT, speaking=0.0):
    track = made_up.track(start_s * RATE, (end_s - start_s) * RATE, box)
    track.speaking[:] = speaking
    return track


def straps(faces, observations, speakers=(), people=None):
    tracks = [replace(track, id=number) for number, track in enumerate(faces)]
    lines = [Line(cue=0, start_s=0, end_s=1, text="Hello", speaker=speaker) for speaker in speakers]
    return find_straps(
        Programme("", tracks, Dialogue(lines=lines), made_up.mouths(tracks) + observations), people
    )


def named(*given, **more):
    return {(strap.name, strap.track) for strap in straps(*given, **more) if strap.is_sure}


def test_it_takes_a_plate_or_a_role_to_tell_a_strap_from_a_credit():
    alone = [face(0, 10)]
    assert named(alone, looks("Marta Quill", 3, 7)) == {("Marta Quill", 0)}
    assert named(alone, looks("Marta Quill", 3, 7, plate=False, role="Harbour pilot")) == {("Marta Quill", 0)}
    assert named(alone, looks("Marta Quill", 3, 7, plate=False)) == set()
    assert named(alone, looks("Marta Quill", 3, 7, y=0.05)) == set()
    assert named(alone, looks("Marta Quill", 3, 7, x=0)) == set()


def test_the_speaker_gets_the_name_wherever_the_strap_begins():
    both = [face(0, 10, LEFT, -2), face(0, 10, RIGHT, 1.5)]
    assert named(both, looks("Marta Quill", 3, 7)) == {("Marta Quill", 1)}


def test_two_who_talk_at_once_leave_it_in_doubt():
    (strap,) = straps([face(0, 10, LEFT, 1.5), face(0, 10, RIGHT, 1.5)], looks("Marta Quill", 3, 7))
    assert not strap.is_sure
    assert min(strap.probabilities()[0], strap.probabilities()[1]) > 0.2


def test_the_sound_does_not_decide_between_two_whose_lips_both_move():
    both = [face(0, 10, LEFT, 1.5), face(0, 10, RIGHT, -1)]
    both[1].lips[:] = 2
    assert named(both, looks("Marta Quill", 3, 7)) == set()


def test_of_two_who_talk_at_once_the_one_with_another_name_gives_way_but_not_to_a_listener():
    observed = looks("Peter Holm", 1, 4) + looks("Marta Quill", 10, 14)
    talking = [face(0, 5), face(5, 20, LEFT, 1.5), face(5, 20, RIGHT, 1.5)]
    assert named(talking, observed, people=[0, 0, 1]) == {("Peter Holm", 0), ("Marta Quill", 2)}
    listening = [*talking[:2], face(5, 20, RIGHT, -2)]
    assert ("Marta Quill", 2) not in named(listening, observed, people=[0, 0, 1])


def test_in_a_split_screen_each_has_the_name_below_though_only_one_speaks():
    both = [face(0, 10, LEFT, 1.5), face(0, 10, RIGHT, -3)]
    observed = looks("Marta Quill", 3, 7) + looks("Peter Holm", 3, 7, x=0.6)
    assert named(both, observed) == {("Marta Quill", 0), ("Peter Holm", 1)}


def test_a_strap_that_outlasts_its_shot_does_not_name_the_listener():
    assert named([face(0, 6), face(6, 12)], looks("Marta Quill", 3, 8)) == {("Marta Quill", 0)}


def test_words_that_stay_over_one_face_after_another_name_nobody():
    shots, title = [face(0, 10), face(10, 20), face(20, 30)], looks("Marta Quill", 0, 30, role="Tonight")
    assert named(shots, title) == set()
    assert named(shots, title, people=[0, 0, 0]) != set()


def test_a_misreading_is_merged_but_a_relative_is_not():
    shots = [face(0, 20), face(20, 30)]
    observed = looks("Mark Quill", 2, 8) + looks("Mark Quiil", 14, 16) + looks("Mary Quill", 23, 27)
    assert named(shots, observed) == {("Mark Quill", 0), ("Mary Quill", 1)}


def test_the_script_gives_the_spelling():
    assert named([face(0, 10)], looks("Jose Nunez", 3, 7), ["José Núñez"]) == {("José Núñez", 0)}


def test_a_credit_is_no_reason_to_replace_what_a_video_taught():
    credit, strap = (looks("Marta Quill", 3, 7, plate=plate) for plate in (False, True))
    assert [offers_names(Programme("", [face(0, 10)], Dialogue(), each)) for each in (credit, strap)] == [
        False,
        True,
    ]
