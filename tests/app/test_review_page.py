"""The command, its server and its page, as an editor meets them."""

import subprocess
import sys
import threading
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
        expect(page.locator("#done")).to_contain_text(f" {MARKUP}. 8 tracks changed")
        press("f", corrections=2)
        expect(page.locator("#people")).to_contain_text("Not faces")
        press("u", corrections=1)
        press("x", corrections=2)
        press("j", "r", "agnes", "Enter", corrections=3)
        expect(page.locator("#topic")).to_have_text("agnes")
        press("ArrowRight", "Space", "d", corrections=4)
        page.locator("#people button", has_text="Person").first.click()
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
        ("GET", "/clip?start=0&end=1", {}, None, 400),
        ("POST", "/matches", {}, '{"limit": 5, "said": "\\"*"}', 400),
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


def test_no_thread_of_the_server_can_outlast_a_second_interrupt(tmp_path):
    before = set(threading.enumerate())
    with Review(named(tmp_path / "one")) as review, serve(ReviewPage(review).app):
        assert {thread.daemon for thread in set(threading.enumerate()) - before} == {True}


def test_the_dialogs_and_undo_by_real_clicks(tmp_path, page):  # noqa: F811
    from playwright.sync_api import expect

    one, two = named(tmp_path / "one"), named(tmp_path / "two", seed=1)
    with Review(tmp_path) as review, serve(ReviewPage(review).app, private=True) as site:
        held = []
        page.route("**/state?*", lambda route: held.append(route), times=1)
        with page.expect_request("**/state?*"):
            page.goto(site.url)
        expect(page.get_by_role("button", name="An extra")).to_be_hidden()  # Until there is a question.
        while not held:
            page.evaluate("0")  # Playwright calls its handlers only within a call.
        held[0].continue_()
        page.get_by_role("button", name="An extra").click()
        expect(page.locator("#done")).to_contain_text("as an extra")
        page.mouse.down(click_count=2), page.mouse.up(click_count=2)  # The rest of a slow double click.
        page.locator("#people button", has_text="Ines").click()
        expect(page.locator("#people")).to_contain_text("Extras")
        page.keyboard.press("r")
        page.keyboard.press("Enter")  # Unchanged.
        page.keyboard.press("r")
        page.get_by_label("In every video").click()
        expect(page.get_by_label("In every video")).not_to_be_checked()
        page.get_by_label("Name", exact=True).fill("Agnes")
        page.keyboard.press("Enter")
        expect(page.locator("#done")).to_contain_text("Renamed Ines to Agnes.")
        expect(page.locator("body")).to_have_attribute("data-corrections", "2")

        page.keyboard.press("r")
        page.keyboard.type("tobias\n")
        expect(page.locator("#confirming")).to_contain_text("Is Agnes the same person?")
        page.get_by_role("button", name="Cancel").click()
        page.locator("#people button", has_text="Person").first.click()
        page.keyboard.type("rPerson 5\n")
        expect(page.locator("#notice")).to_contain_text("cannot be a name")
        page.keyboard.type("rFax\n")  # Each of these letters is a key too.
        expect(page.locator("#topic")).to_have_text("Fax")

        review.rename("Tobias", "Tobi")  # As in another tab.
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#notice")).to_contain_text("Undo now means: Renamed Tobias to Tobi")
        expect(page.locator("#people")).not_to_contain_text("Tobias")
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#done")).to_contain_text("Undone: Renamed Tobias to Tobi")
        page.errors[:] = [error for error in page.errors if "400" not in error and "409" not in error]
    assert [{person.name for person in onscreen.load(each).cast} - {"Fax"} for each in (one, two)] == [
        {"Agnes", "Tobias"},
        {"Ines", "Tobias"},
    ]
    report = (one / "report.html").read_text(encoding="utf-8")
    assert "Marked as extras" in report and "too little evidence" not in report


def test_a_stranger_is_named_once_and_each_match_plays(tmp_path, page):  # noqa: F811
    from playwright.sync_api import expect

    # No browser plays MPEG-2, so the server must cut a clip.
    video = made_videos.write_video(tmp_path / "one.ts", count=325, rate=5, codec="mpeg2video", sounds=())
    folders = named(tmp_path / "out" / "one", video), named(tmp_path / "out" / "two", seed=1)
    with reviewing(tmp_path / "out") as (_, url):
        page.goto(url)
        page.get_by_role("link", name="People").click()
        expect(page.locator("#unnamed .card small")).to_have_text(["2 videos · 32.0 s"] * 2)
        page.get_by_role("button", name="Name", exact=True).first.click()
        page.keyboard.type(f"{MARKUP}\n")
        expect(page.locator("#named .card bdi")).to_have_text(["Ines", "Tobias", MARKUP])
        assert all(MARKUP.replace('"', '""') in (each / "tracks.csv").read_text() for each in folders)
        page.locator("#named a").last.click()
        expect(page.locator("#summary")).to_have_text("16 matches.")

        page.get_by_label("Person", exact=True).fill("Tobyas")
        page.keyboard.press("Enter")
        expect(page.locator("#summary")).to_contain_text("the nearest is Tobias")
        page.get_by_role("button", name="Clear").click()
        page.get_by_label("Words said").fill("line 10")
        page.keyboard.press("Enter")
        expect(page.locator("#found li")).to_have_count(2)
        page.keyboard.press("ArrowDown")
        expect(page.locator("#player .said")).to_have_text("Tobias: Line 10.")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#notice")).to_contain_text("no video")
        page.errors[:] = [error for error in page.errors if "400" not in error]
