"""Who speaks each line, on invented programmes in which each person has a noisy face and a noisy voice."""

import numpy as np
from made_up import TalkingTrack, mouths

from onscreen.dialogue.reading import dialogue_from_cues
from onscreen.naming import voices
from onscreen.naming.corrections import Corrector
from onscreen.naming.gallery_update import shown_by
from onscreen.naming.namer import Namer
from onscreen.protocol.evidence import VOICE
from onscreen.protocol.records.analysis import DescribedFace, Observation
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Corrections, Programme

TALK = ["Ines:Ines", "Tobias:Tobias", "Ines Tobias:Ines", "Ada:Ada", "Tobias Ada:Tobias", "Ada Ines:Ada"] * 4


def own(key, length):
    return np.random.default_rng(list(key.encode())).normal(size=length)


def programme(*shots, key="pilot", script=True, voice=str, said=None):
    """Each shot is "who is seen:who is heard". `voice` says whose voice each speaker has."""
    random, tracks, heard, cues = np.random.default_rng(list(key.encode())), [], [], []
    for shot, (seen, speaker) in enumerate(each.split(":") for each in shots):
        times_s = 3 * shot + np.arange(75) / 25
        words = (said or {}).get(shot, f"It is {shot} o'clock.")
        cues.append((3 * shot, 3 * shot + 2.5, f"<v {speaker}>" * script + words))
        for start_s in (3 * shot, 3 * shot + 1.25):
            values = own(f"voice {voice(speaker)}", 192) + random.normal(size=192)
            values /= np.linalg.norm(values)
            heard.append(Observation(kind=VOICE, start_s=start_s, end_s=start_s + 1.25, values=values))
        for place, person in enumerate(seen.split()):
            embeddings = np.float32(
                own(person, 64) + random.normal(0, 0.5, 64) + random.normal(0, 0.4, (2, 64))
            )
            face = {"time_s": times_s[0], "yaw_deg": 0, "quality": 0.8, "thumbnail": b""}
            track = TalkingTrack(
                id=len(tracks),
                shot=shot,
                times_s=times_s,
                boxes=np.tile(np.float32([0.4 * place, 0.3, 0.3, 0.3]), (75, 1)),
                yaw_deg=np.zeros(75),
                lips=np.ones(75),
                speaking=random.normal(2 if person == speaker else -2, 1, 75),
                faces=[DescribedFace(**face, descriptors={"embedding": each}) for each in embeddings],
            )
            tracks.append(track)
    return Programme(key, tracks, dialogue_from_cues(cues), [*mouths(tracks), *heard])


def speakers(programme, gallery=None):
    return Namer().name([programme], gallery).labels[0].speakers


def truth(shots):
    return [each.partition(":")[2] for each in shots]


def test_the_gallery_names_a_line_from_off_screen_and_someone_never_seen():
    gallery = Namer().name([programme(*TALK, *["Ines:Radio"] * 4)]).gallery
    shots = [*TALK[:6], "Tobias:Ines", ":Radio", "Ada:Stranger", "Ines:Stranger"]
    found = speakers(programme(*shots, key="next", script=False), gallery)
    assert [each.name for each in found] == [*truth(shots[:-2]), None, None]
    assert [each.off_screen for each in found] == [False] * 6 + [True] * 4
    assert found[-1].person == found[-2].person not in {each.person for each in found[:-2]}


def test_someone_who_is_heard_once_in_each_episode_is_one_person_unless_that_is_a_role():
    season = [
        programme(*TALK, ":Orla", ":Waiter", key=key, voice=lambda who, key=key: f"{who} in {key}")
        for key in ("one", "two", "three")
    ]
    heard = [labels.speakers[-2:] for labels in Namer().name(season).labels]
    assert [len({each.person for each in part}) for part in zip(*heard, strict=True)] == [1, 3]


def test_without_text_speech_is_grouped_and_tied_to_faces_but_not_to_the_listener():
    shots = [*TALK, *["Ines:Narrator"] * 6]
    silent = programme(*shots)
    silent.dialogue = Dialogue()
    labels = Namer().name([silent]).labels[0]
    by_name = {shots[int(each.start_s // 3)].partition(":")[2]: each.person for each in labels.speakers}
    assert len({each.person for each in labels.speakers}) == len(set(by_name.values())) == 4
    assert (by_name["Ines"], by_name["Tobias"]) == (labels.tracks[0].person, labels.tracks[1].person)
    assert by_name["Narrator"] not in {each.person for each in labels.tracks}
    assert (labels.speakers[-1].start_s, labels.speakers[-1].end_s) == (72, 89.5)  # One turn.


def test_dubbing_does_no_harm():
    gallery = Namer().name([programme(*TALK)]).gallery
    for voice in ("dubbed {}".format, lambda _: "one translator"):
        labels = Namer().name([programme(*TALK, key="abroad", script=False, voice=voice)], gallery).labels[0]
        assert [each.name for each in labels.speakers] == truth(TALK)
        assert [each.name for each in labels.tracks] == [
            who for shot in TALK for who in shot.split(":")[0].split()
        ]


def test_a_voice_follows_its_face_when_an_editor_names_that():
    first = programme(*TALK, script=False)
    [automatic], learnt, *_ = Namer().name([first])
    first.corrections = Corrections(names={0: "Marit"})
    labels = Corrector(first, automatic).correct(first.corrections)[1]
    gallery = shown_by(first, labels, automatic, {}, learnt, Namer())
    assert [
        each.name for each in speakers(programme(":Ines", ":Ines", key="radio", script=False), gallery)
    ] == ["Marit"] * 2


def test_naming_again_does_not_count_a_voice_twice():
    once = Namer().name([programme(*TALK)]).gallery
    twice = Namer().name([programme(*TALK)], once).gallery
    worths = [
        sorted(person.prototypes["pilot#voices"].weights[VOICE] for person in each.people)
        for each in (once, twice)
    ]
    assert len(worths[0]) == 3 and np.allclose(*worths)


def test_introductions_and_calls_name_people_but_talk_about_someone_does_not():
    scenes = [
        ["Ines:Ines", "Tobias:Tobias"] * 8,
        ["Ada:Ada", "Tobias:Tobias"] * 8,
        ["Ada:Ada", "Marit:Marit"] * 8,
    ]
    shots = [shot for scene in scenes * 2 for shot in scene]
    said = dict.fromkeys((1, 7, 13, 49, 55, 61), "Thanks, Ines.") | dict.fromkeys(
        (18, 24), "I met Quill and Ines."
    )
    said[33] = "Hello, I'm Marit Holm."
    labels = Namer().name([programme(*shots, script=False, said=said)]).labels[0]
    assert [labels.tracks[shot].name for shot in (0, 1, 16, 33)] == ["Ines", None, None, "Marit Holm"]
    assert labels.tracks[0].reasons["spoken"] > 3 and labels.speakers[0].name == "Ines"


def test_a_reporter_who_is_only_heard_gets_the_name_of_the_handover():
    shots = [*["Ines:Ines"] * 4, *[":Ada"] * 4]
    found = speakers(programme(*shots, script=False, said={3: "Over to our reporter, Ada Marsh."}))
    assert [each.name for each in found] == [None] * 4 + ["Ada Marsh"] * 4


def test_a_long_recording_is_grouped_in_blocks(monkeypatch):
    monkeypatch.setattr(voices, "_BLOCK", 10)
    pieces = voices.voice_pieces(programme(*TALK))
    groups = voices.group_voices(voices.voices_of(voices.wordless_lines(pieces), pieces))
    assert len(set(zip(groups, np.repeat(truth(TALK), 2), strict=True))) == groups.max() + 1 == 3
