"""Fitting the parameters, on invented programmes and through the command."""

import json
from collections import Counter

import av
import cv2
import numpy as np
import pytest
from made_up import TalkingTrack, observed

from onscreen.app.cli import main
from onscreen.naming.fit import fit
from onscreen.naming.labelled import Labelled, figures
from onscreen.naming.namer import Namer
from onscreen.naming.parameters import find_parameters, shipped_parameters
from onscreen.protocol.errors import InputError
from onscreen.protocol.records.analysis import DescribedFace
from onscreen.protocol.records.dialogue import Dialogue, Line
from onscreen.protocol.records.identities import Programme, TrackLabel


def labelled(seed, telling):
    """Four people, who speak in every third shot. Only the `telling` descriptor says who each is."""
    random, tracks, lines, truth = np.random.default_rng(seed), [], [], []
    looks = random.normal(size=(4, 128))
    for shot in range(60):
        who, times_s, speaks = shot % 4, 3 * shot + np.arange(75) / 25, shot % 3 == 0
        descriptors = {
            kind: np.float32((looks[who] * (kind == telling) + random.normal(0, 0.9, 128)) * scale)
            for kind, scale in (("embedding", 1), ("hair", 0.045))
        }
        face = DescribedFace(
            time_s=times_s[0], yaw_deg=0, quality=0.8, descriptors=descriptors, thumbnail=b""
        )
        still = {"boxes": np.full((75, 4), 0.3, np.float32), "yaw_deg": np.zeros(75), "lips": np.ones(75)}
        speaking = np.full(75, 2.0 if speaks else -2.0)
        tracks.append(
            TalkingTrack(id=shot, shot=shot, times_s=times_s, speaking=speaking, faces=[face], **still)
        )
        times = {"start_s": 3 * shot, "end_s": 3 * shot + 3}
        lines += [Line(cue=shot, text="", speaker="ABCD"[who], confidence=1, **times)] * speaks
        truth.append(Counter("abcd"[who]))
    return Labelled(observed(Programme(str(seed), tracks, Dialogue(lines=lines))), truth, Counter())


def named_rightly(each, parameters):
    return figures(each, Namer(parameters).name([each.programme]).labels[0].tracks).named_rightly


def test_a_fit_learns_which_descriptor_tells_people_apart_and_names_another_programme_with_it():
    fitted, left_out = (
        fit([labelled(0, "hair"), labelled(1, "hair")], shipped_parameters()),
        labelled(2, "hair"),
    )
    assert abs(fitted.embedded.links["cosine"]) < 0.3 < fitted.embedded.links["hair"]
    assert named_rightly(left_out, shipped_parameters()) < 0.6
    assert named_rightly(left_out, fitted) > 0.9


def test_a_crowd_changes_only_the_weights_for_embeddings():
    drama, crowd = labelled(0, "embedding"), labelled(1, "hair").without_text()
    alone, beside = fit([drama], shipped_parameters()), fit([drama], shipped_parameters(), [crowd])
    assert beside.embedded.links["cosine"] < alone.embedded.links["cosine"]
    assert beside.bare == alone.bare


def test_figures_count_missed_faces_and_names_on_extras():
    truth = [Counter(ann=3), Counter(person1=1), Counter(bo=2)]
    given = [("Ann", 0.9, True), ("Ann", 0.8, True), ("Bo", 0.5, False)]
    labels = [TrackLabel(person=1, guess=name, confidence=p, accepted=sure) for name, p, sure in given]
    found = figures(Labelled(Programme("", [], Dialogue()), truth, Counter(bo=1, person2=5)), labels)
    assert found[:3] == pytest.approx((3 / 6, 3 / 4, (3 + 4 / 5 + 5 / 6) / 6))


def test_the_command_writes_parameters_and_refuses_a_folder_without_labels(demo_scene, tmp_path, capsys):
    folder, out = tmp_path / "programmes" / "demo", tmp_path / "models"
    folder.mkdir(parents=True)
    arguments = ["train", "naming", str(folder.parent), "--out", str(out)]
    assert main(arguments) != 0
    assert "faces.csv" in capsys.readouterr().err
    for stem, role in {
        "video": "video",
        "subtitles": "subtitles",
        "script": "script",
        "faces": "truth",
    }.items():
        (folder / stem).with_suffix(getattr(demo_scene, role).suffix).symlink_to(getattr(demo_scene, role))
    photos = [tmp_path / "photos" / person / "1.png" for person in ("Ann", "Bo")]
    for path, time_s in zip(photos, (1, 3.8), strict=True):
        path.parent.mkdir(parents=True)
        with av.open(demo_scene.video) as video:
            frame = next(frame for frame in video.decode(video=0) if frame.time >= time_s)
            cv2.imwrite(str(path), frame.to_ndarray(format="bgr24"))
    assert main([*arguments, "--photos", str(photos[0].parent)]) != 0
    assert "several people" in capsys.readouterr().err
    assert main([*arguments, "--photos", str(tmp_path / "photos")]) == 0
    assert json.loads(capsys.readouterr().out)["weights"] == str(out / "parameters.json")
    fitted = find_parameters(out)
    assert fitted.bare.links != shipped_parameters().bare.links
    assert fitted.embedded == shipped_parameters().embedded
    (out / "parameters.json").write_text("{}")
    with pytest.raises(InputError, match="train naming"):
        find_parameters(out)
