import heads
import numpy as np
import pytest

from onscreen.actors.head_tracker import HeadTracker
from onscreen.app.spheres.people import find_detector
from onscreen.protocol.records.spheres import View
from onscreen.protocol.rig import TrackerFrame, TrackerSetup

WIDE = (480, 270)


@pytest.fixture(scope="module")
def tracker():
    made = HeadTracker(TrackerSetup(source="desk", detector_path=find_detector(None).detector_path))
    made.enrol("Ines", heads.sphere(1))
    photographs = [heads.frame((2, yaw, 0), size=WIDE) for yaw in (-50, 0, 50)]
    made.enrol("Tomas", [View(crop=photograph, yaw_deg=0, tilt_deg=0) for photograph in photographs])
    return made


def follow(tracker, pictures):
    tracker.begin()
    return [
        tracker.track(TrackerFrame(picture=p, time_s=number / heads.FPS)) for number, p in enumerate(pictures)
    ]


def states(results):
    return [(label.track, label.state) for one in results for label in one.labels if label.state != "update"]


def test_several_heads_are_followed_to_profile_and_a_stranger_gets_no_name(tracker):
    poses = heads.turning(40, 85)
    results = follow(tracker, (heads.frame((1, *p, -21), (2, *-p, 0), (3, *p, 21), size=WIDE) for p in poses))
    assert states(results) == [(1, "new"), (2, "new"), (3, "new")]
    errors = []
    for pose, result in list(zip(poses, results, strict=True))[3:]:
        ordered = sorted(result.heads, key=lambda seen: seen.pose.box[0])
        assert [seen.label.name for seen in ordered] == ["Ines", "Tomas", None]
        errors += [[(s.pose.yaw_deg, s.pose.tilt_deg) for s in ordered] - pose * [[1], [-1], [1]]]
    assert np.abs(errors).mean() < 5 and np.percentile(np.abs(errors), 90) < 15


def test_a_head_is_followed_as_it_rolls(tracker):
    rolls = 40 * np.sin(np.linspace(0, 2 * np.pi, 40))
    results = follow(tracker, (heads.frame((1, 20, 10), roll=roll) for roll in rolls))
    poses = [result.heads[0].pose for result in results]
    assert states(results) == [(1, "new")] and results[10].heads[0].label.name == "Ines"
    assert np.abs([pose.roll_deg for pose in poses] - rolls).mean() < 4
    assert np.abs(np.subtract([(pose.yaw_deg, pose.tilt_deg) for pose in poses], (20, 10))).mean() < 5


def test_a_hidden_head_keeps_its_track_and_one_that_returns_keeps_its_person(tracker):
    here, there, empty = heads.frame((3, 10, 0, -8)), heads.frame((3, 0, 0, 12)), heads.frame()
    results = follow(tracker, [here] * 3 + [empty] * 8 + [here] * 3 + [empty] * 25 + [there] * 6)
    assert states(results) == [(1, "new"), (1, "end"), (2, "new")]
    assert not results[5].heads and results[11].heads
    assert results[-1].heads[0].label.person == results[0].heads[0].label.person


def test_a_name_does_not_pass_to_whoever_takes_the_same_place(tracker):
    results = follow(tracker, [heads.frame((1, 0, 0))] * 8 + [heads.frame((4, 0, 0))] * 12)
    assert results[7].heads[0].label.name == "Ines"
    assert [seen.label.name for result in results[8:] for seen in result.heads] == [None] * 12


def test_colour_and_motion_find_a_newcomer_before_the_next_sweep(tracker):
    alone = heads.frame((1, 0, 0, -20), size=WIDE)
    together = [heads.frame((1, 0, 0, -20), (4, 0, 0, 22 - step), size=WIDE) for step in range(5)]
    assert len(follow(tracker, [alone] * 3 + together)[-1].heads) == 2


def test_grey_tiny_and_changing_pictures_are_fine(tracker):
    grey = heads.frame((1, 30, 0))[..., 1:2].repeat(3, axis=2)
    results = follow(tracker, [grey, grey[:1, :1], np.zeros((3, 900, 3), np.uint8), grey[:100, :150], grey])
    assert [results[at].heads[0].pose.yaw_deg for at in (0, -1)] == pytest.approx([30, 30], abs=8)
