"""From the picture to a name, in files and live."""

import base64
import html
import shutil
from dataclasses import replace

import pytest

import onscreen
from onscreen.app import gallery
from onscreen.drivers.rendering.demo import DEMO_WITH_GUEST
from onscreen.drivers.rendering.scene import render_scene
from onscreen.drivers.rendering.screenplay import StagedStrap

ROLE = "<b>Astronomer</b>"


@pytest.fixture(scope="module")
def interview(tmp_path_factory):
    """A host under a headline and a credit, and then the guest's two shots."""
    host, *_, wide, close = DEMO_WITH_GUEST.shots
    straps = (
        StagedStrap(("Talks with Marta Quill collapse",), 0, 2.4, y=0.88),
        StagedStrap(("Peter Holm",), 0, 2.4, x=0.65, y=0.74, plate=False),
        StagedStrap(("Dr. Henrik Okafor", ROLE), 4.0, 7.2),
    )
    scene = replace(DEMO_WITH_GUEST, shots=(host, wide, close), lines=(), straps=straps, frames_per_s=12.5)
    return render_scene(scene, tmp_path_factory.mktemp("interview")).video


def test_only_the_guest_is_named_and_in_his_earlier_shot_too(interview, tmp_path):
    result = onscreen.name(interview, out=tmp_path, search=False)
    assert [result.on_screen(time_s)[0].name for time_s in (1, 3, 6)] == [None, *["Henrik Okafor"] * 2]
    assert result.roles == {"Henrik Okafor": ROLE}
    report, (strap,) = result.report.read_text(encoding="utf-8"), result.lower_thirds["Henrik Okafor"]
    assert strap.frame and base64.b64encode(strap.frame).decode() in report
    assert html.escape(ROLE) in report and ROLE not in report
    assert [each.role for each in gallery.list_people(tmp_path) if each.name] == [ROLE]
    known = tmp_path / ".onscreen/gallery.db"
    unread = {"search": False, "lower_thirds": False}
    later = shutil.copy(interview, tmp_path / "later.mp4")
    with later.open("ab") as file:
        file.write(b"\0\0\0\x08free")  # So that it is another video.
    assert onscreen.name(later, out=tmp_path / "later-day", gallery=known, **unread).roles == result.roles
    assert onscreen.name(interview, out=tmp_path / "off", **unread).cast == []


@pytest.mark.parametrize("speed", [2, float("inf")])
def test_live(interview, speed):
    with onscreen.Live(interview, speed=speed, engine="inline") as live:
        named = [event for event in live if event.kind == "label" and event.name]
    assert {event.name for event in named} == {"Henrik Okafor"}
    assert named[-1].role == ROLE


def test_a_real_strap_over_two_who_talk_at_once_goes_to_no_wrong_face(data, tmp_path):
    result = onscreen.name(data / "scenes/panel/video.mp4", out=tmp_path)
    boxes = [track.boxes[0] for track in result.analysis.tracks]
    guest = next(at for at, (x, y, *_) in enumerate(boxes) if x > 0.5 and y < 0.3)
    assert result.labels.tracks[guest].guess
    assert {track.id for track in result.tracks if track.name} <= {guest}
