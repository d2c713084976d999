import json
from itertools import takewhile

import cv2
import flask
import numpy as np
import pytest
import urllib3
from browser import chromium, page  # noqa: F401
from processes import PATIENCE_S, wait_until
from stream_servers import free_port

from onscreen.app.web import Broadcast, LatestPicture, RunState, create_app, published_events, serve
from onscreen.app.web.feeds import MOST_STREAMS
from onscreen.app.web.guard import kept_token, parse_origin
from onscreen.protocol.errors import InputError
from onscreen.protocol.events import Status
from onscreen.protocol.transport.publisher import Publisher

PAGE = """{% extends "base.html" %}
{% block head %}<script type="module" src="/page.js"></script>{% endblock %}
{% block main %}<div class="columns"><div class="screen"><img alt=""></div>
<div class="panel"><p id="said"></p><button class="primary">Save</button></div></div>{% endblock %}"""
SCRIPT = """import { listen, notify, post, watch } from "/static/base.js";
watch(document.querySelector("img"), "/picture");
listen("/events", { status: (event) => (said.textContent = event.detail) });
document.querySelector("button").onclick = () =>
  post("/change", { n: 1 }).then(() => notify("saved"), (error) => notify(error.message));"""


@pytest.fixture
def app():
    app = create_app()
    app.config["MAX_CONTENT_LENGTH"] = 1000
    app.picture, app.news, app.publisher, app.changes = LatestPicture(), Broadcast(), Publisher(None), []
    app.get("/", endpoint="page")(lambda: flask.render_template_string(PAGE))
    app.get("/page.js", endpoint="script")(lambda: flask.Response(SCRIPT, mimetype="text/javascript"))
    app.get("/picture", endpoint="picture")(app.picture.stream)
    app.get("/news", endpoint="news")(app.news.stream)
    app.get("/events", endpoint="events")(lambda: published_events(app.publisher))
    app.post("/change", endpoint="change")(lambda: app.changes.append(flask.request.json) or {})
    return app


def ask(url, method="GET", **options):
    return urllib3.PoolManager(retries=False, timeout=PATIENCE_S).request(method, url, **options)


def status(detail, source="a"):
    return Status(source=source, time_s=0, state="running", detail=detail)


def test_on_loopback_anyone_may_read_and_only_the_token_may_change(app):
    with serve(app) as site:
        plain, bearer = ask(site.reading_url), {"Authorization": f"Bearer {site.token}"}
        assert plain.status == 200
        assert site.token.encode() not in plain.data
        assert "default-src 'none'" in plain.headers["Content-Security-Policy"]
        cookie = ask(site.url).headers["Set-Cookie"].partition(";")[0]
        for headers in ({}, {"Cookie": cookie}, {"Authorization": "Bearer é"}, bearer | {"Origin": "null"}):
            assert ask(f"{site.origin}/change", "POST", json=1, headers=headers).status == 403
        assert ask(f"{site.origin}/change", "POST", json="x" * 2000, headers=bearer).status == 413
        assert ask(f"{site.origin}/change", "POST", json=2, headers=bearer).status == 200
    assert app.changes == [2]


def test_other_sites_and_other_files_are_refused(app):
    with serve(app) as site:
        for headers in (
            {"Host": "x.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert ask(site.url, headers=headers).status == 403
        for path in ("base.html", "..%2Fcli.py", "none.js"):
            assert ask(f"{site.origin}/static/{path}").status == 404


def test_a_private_site_needs_the_token_to_read_and_a_busy_port_is_named(app):
    with serve(app, private=True) as site:
        assert [ask(url).status for url in (site.origin, site.url + "x", site.reading_url)] == [403, 403, 200]
        with pytest.raises(InputError, match=f"{site.port}.*in use"), serve(create_app(), site.port):
            pass


def test_the_event_stream_starts_with_the_state_and_ends_with_the_last_event(app):
    app.publisher.publish(status("before"))
    with serve(app) as site:
        stream = ask(f"{site.origin}/events?topic=status.a.", preload_content=False)
        app.publisher.publish(status("other", source="b"))
        app.publisher.publish(status("two\n\nlines"))
    data = [json.loads(line[5:]) for line in stream.read().splitlines() if line.startswith(b"data:")]
    assert [event["detail"] for event in data] == ["before", "two\n\nlines"]


def test_a_client_that_does_not_read_is_told_and_cut_off(app):
    with serve(app) as site:
        stream = ask(f"{site.origin}/news", preload_content=False)
        for _ in range(100_000):
            app.news.send("tick", "x" * 500)
        assert stream.read().rsplit(b"event: ", 1)[1].startswith(b"gap")


def test_streams_cannot_take_every_thread(app):
    with serve(app) as site:
        streams = [ask(f"{site.origin}/news", preload_content=False) for _ in range(MOST_STREAMS + 1)]
        assert [stream.status for stream in streams] == [200] * MOST_STREAMS + [503]
        assert ask(site.origin).status == 200
        for stream in streams:
            stream.close()
        wait_until(
            lambda: (
                app.news.send("tick", 0) or ask(f"{site.origin}/news", preload_content=False).status == 200
            ),
            "a free place",
        )


def test_a_page_shows_the_picture_and_events_and_makes_a_change(app, page):  # noqa: F811
    with serve(app, private=True) as site:
        page.goto(site.url)
        assert page.url == f"{site.origin}/"
        app.picture.show(np.full((1080, 1920, 3), 99, np.uint8))
        page.wait_for_function("() => document.querySelector('img').naturalWidth === 960")
        page.reload()
        app.publisher.publish(status("<b>plain</b>"))
        page.get_by_text("<b>plain</b>").wait_for()
        page.click("button")
        page.get_by_text("saved").wait_for()
    assert app.changes == [{"n": 1}]


def test_a_picture_is_encoded_only_when_asked_for_and_once(app, monkeypatch):
    real, encoded = cv2.imencode, []
    monkeypatch.setattr(cv2, "imencode", lambda *arguments: encoded.append(1) or real(*arguments))
    for level in (0, 99):
        app.picture.show(np.full((9, 16), level, np.uint8))
    assert app.picture.snapshot().data == app.picture.snapshot().data
    app.picture.show(b"a JPEG already")
    assert (app.picture.snapshot().data, len(encoded)) == (b"a JPEG already", 1)


def test_a_page_says_whether_its_run_is_going_stalled_finished_or_replaced(app, page):  # noqa: F811
    from playwright.sync_api import expect

    run, badge, banner = RunState.of(app), page.locator("#connection"), page.locator("#run")
    with serve(app, free_port()) as site:
        page.goto(site.url)
        expect(badge).to_have_text("connected")
        run.alive("The camera is silent.", within_s=0.01)
        expect(banner).to_have_text("The camera is silent.")
        run.alive(within_s=1000)
        expect(banner).to_be_hidden()
        run.finish("80 of 133 saved.")
    expect(badge).to_have_text("finished")
    page.click("button")
    expect(page.locator("#notice")).to_have_text("80 of 133 saved.")
    later = create_app()
    later.post("/change")(lambda: pytest.fail("an old page changed a new run"))
    with serve(later, site.port, token=site.token, private=True):
        expect(badge).to_have_text("replaced")
        with page.expect_console_message(lambda message: "409" in message.text):
            page.get_by_text("Save", exact=True).click()
        expect(page.locator("#notice")).to_contain_text("earlier run")
    assert "409" in page.errors.pop()


def test_server_sent_events_resume_from_an_id_or_tell_of_a_gap(app):
    def read(last_id, until):
        stream = ask(f"{site.origin}/events", headers={"Last-Event-ID": last_id}, preload_content=False)
        lines = (line.decode().strip() for line in stream)
        fields = [line.split(": ", 1) for line in takewhile(lambda line: until not in line, lines) if line]
        stream.close()
        details = [json.loads(value)["detail"] for name, value in fields if name == "data"]
        return details, [value for name, value in fields if name == "id"]

    app.publisher = Publisher(None, history_events=4)
    with serve(app) as site:
        for word in ("one", "two", "three", "last"):
            app.publisher.publish(status(word))
        details, ids = read(f"{app.publisher.epoch}-0", "last")
        assert details == ["one", "two", "three"]
        assert read(ids[0], "last")[0] == ["two", "three"]
        for word in ("five", "last"):
            app.publisher.publish(status(word))
        for too_old in (ids[0], "1-1", "x"):
            assert read(too_old, "last")[0] == ["events were missed, and the present state follows"]


def test_an_allowed_origin_may_read_but_never_write(app):
    guest = {"Origin": "http://graphics.example"}
    with serve(app, origins=[parse_origin("HTTP://Graphics.example:80/")]) as site:
        answer = ask(site.url, headers=guest | {"Sec-Fetch-Site": "cross-site"})
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, guest["Origin"])
        assert site.token.encode() not in answer.data
        assert ask(f"{site.origin}/change?token={site.token}", "POST", json=1, headers=guest).status == 403
        assert ask(site.url, headers={"Origin": "http://other.example"}).status == 403
    with pytest.raises(InputError, match="an origin is"):
        parse_origin("*")


def test_a_token_file_is_made_once_and_read_as_editors_save_it(tmp_path):
    token = kept_token(path := tmp_path / "token")
    assert (kept_token(path), path.stat().st_mode & 0o077) == (token, 0)
    path.write_text(f"{token}\r\n", encoding="utf-16")
    assert kept_token(path) == token
    path.write_text("")
    with pytest.raises(InputError, match="16 to 512"):
        kept_token(path)
