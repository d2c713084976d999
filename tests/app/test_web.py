import json

import cv2
import flask
import numpy as np
import pytest
import urllib3
from browser import chromium, page  # noqa: F401
from processes import PATIENCE_S, wait_until

from onscreen.app.web import Broadcast, LatestPicture, create_app, published_events, serve
from onscreen.app.web.feeds import MOST_STREAMS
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
