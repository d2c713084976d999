"""The command, its server and its page, as an editor meets them."""

import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import made_up
import made_videos
import pytest
from browser import chromium, page  # noqa: F401
from made_up import name_made_up

import onscreen
from onscreen.app.results.folder import save_result
from onscreen.app.review.page import ReviewPage
from onscreen.app.review.review import Review
from onscreen.app.web import serve
from onscreen.protocol.records.identities import Programme

MARKUP = '<img src=x onerror="x">'


def named(folder, video="gone.mkv", seed=0):
    analysis, dialogue = made_up.crowd(seed)
    analysis.video.path = str(video)
    (labels,), _ = name_made_up([Programme.of(analysis, dialogue, "")])
    return save_result(folder, analysis, dialogue, labels, "").folder


@contextmanager
def reviewing(folder):
    command = [sys.executable, "-m", "onscreen", "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_review_by_keyboard_survives_a_killed_server(tmp_path, page):  # noqa: F811
    from playwright.sync_api import expect

    video = made_videos.write_video(tmp_path / "one.mkv", count=64, rate=1, sounds=())
    folder = named(tmp_path / "out" / "one", video)
    other = named(tmp_path / "out" / "two", seed=1)

    def press(*keys, corrections):
        for key in keys:
            page.keyboard.press(key) if len(key) == 1 or key[0].isupper() else page.keyboard.type(key)
        expect(page.locator("body")).to_have_attribute("data-corrections", str(corrections))

    with reviewing(folder.parent) as (process, url):
        page.goto(url)
        expect(page.locator("#topic")).to_have_text("Who is this?")
        press("p", corrections=0)
        page.wait_for_function("() => document.querySelector('video').currentTime > 1")
        press("t", MARKUP, "Enter", corrections=1)
        expect(page.locator("#done")).to_contain_text(f"Named 4 tracks {MARKUP}. 8 tracks changed")
        press("f", corrections=2)
        expect(page.locator("#people")).to_contain_text("Not faces8")
        press("u", corrections=1)
        press("x", corrections=2)
        press("j", "r", "agnes", "Enter", corrections=3)
        expect(page.locator("#topic")).to_have_text("agnes")
        press("ArrowRight", "Space", "d", corrections=4)
        page.locator("#people button", has_text="Person").last.click()
        press("m", "agn", "Enter", corrections=5)
        expect(page.locator("#about")).to_contain_text("16 tracks")
        press("Space", "n", corrections=6)
        press("v", corrections=1)
        expect(page.locator("#people")).to_contain_text(MARKUP)
        process.kill()
        process.wait()
        page.keyboard.press("x")
        expect(page.locator("#notice")).to_contain_text("not saved")

    assert {person.name for person in onscreen.load(other).cast} == {"agnes", "Tobias", MARKUP}
    with reviewing(folder.parent) as (process, url):
        page.goto(url)
        expect(page.locator("#undo")).to_have_attribute("title", "Marked 1 track as not agnes")
        process.terminate()
        assert process.wait(60) == 0
    assert all("<v agnes>" in (each / "speakers.vtt").read_text() for each in (folder, other))


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "status"),
    [
        ("GET", "/state", {}, None, 200),
        ("GET", "/state", {"Authorization": ""}, None, 403),
        ("GET", "/face/0", {"Host": "elsewhere.invalid"}, None, 403),
        (
            "POST",
            "/correct",
            {"Origin": "http://elsewhere.invalid"},
            '{"do": "not_a_face", "tracks": [0]}',
            403,
        ),
        ("POST", "/correct", {}, '{"do": "not_a_face", "tracks": [0], "edition": "old"}', 409),
        ("POST", "/correct", {}, '{"do": "close"}', 400),
        ("POST", "/correct", {}, '{"do": "name", "tracks": [-1], "name": "A"}', 400),
        ("GET", "/video", {}, None, 400),  # What the result calls its video is a text file.
        ("GET", "/face/48", {}, None, 404),
        ("GET", "/state?video=1", {}, None, 404),
        ("GET", "/../notes.txt", {}, None, 404),
    ],
)
def test_the_server_answers_only_its_page_and_serves_only_its_files(
    tmp_path, method, path, headers, body, status
):
    (tmp_path / "notes.txt").write_text("private")
    review = Review(named(tmp_path / "one", tmp_path / "notes.txt"))
    with serve(ReviewPage(review).app, private=True) as site:
        connection = HTTPConnection("127.0.0.1", site.port, timeout=60)
        connection.request(method, path, body, {"Authorization": f"Bearer {site.token}"} | headers)
        response = connection.getresponse()
        assert (response.status, b"private" in response.read()) == (status, False)
        connection.close()
    assert review.last_done is None


def test_a_review_that_is_interrupted_while_it_saves_still_ends_up_to_date(tmp_path, monkeypatch):
    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    folder = named(tmp_path / "one")
    with onscreen.Review(folder) as review:
        review.rename("Tobias", "Tobit")
        monkeypatch.setattr("onscreen.store.results.write_names", interrupt)
        with pytest.raises(KeyboardInterrupt):
            review.catch_up()
    assert "<v Tobit>" in (folder / "speakers.vtt").read_text()
