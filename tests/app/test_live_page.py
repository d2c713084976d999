"""The live page in a browser, and what monitoring asks of the same server."""

import json
import math
import threading
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from browser import chromium, page  # noqa: F401
from processes import wait_until
from prometheus_client.parser import text_string_to_metric_families
from replays import transport_stream
from stream_servers import clip, tcp_server

from onscreen.app.live.session import Live

expect = pytest.importorskip("playwright.sync_api").expect
NAME = "<b>Marit Holm"


@contextmanager
def on_air(sources, **options):
    with Live(sources, engine="inline", speed=math.inf, web=0, **options) as live:
        thread = threading.Thread(target=list, args=(live,))
        thread.start()
        try:
            yield live
        finally:
            live.stop()
            thread.join()


def test_the_page_shows_the_picture_names_cast_and_health(page, demo_scene, tmp_path):  # noqa: F811
    (aliases := tmp_path / "aliases.csv").write_text(f"Marit,{NAME}\n")
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script, "aliases": aliases}
    opened, data = threading.Event(), transport_stream(demo_scene.video)
    with (
        tcp_server([opened, data, threading.Event()], length_s=6) as studio,
        tcp_server([clip(2), threading.Event()]) as bars,
        on_air([f"studio={studio}", f"bars={bars}"], **text) as live,
    ):
        page.goto(live.site.reading_url)
        expect(page.locator("#connection")).to_have_text("connected")
        opened.set()
        expect(page.locator("#boxes .face", has_text=NAME)).to_be_visible()
        expect(page.locator("#cast li", has_text="Idris")).to_contain_text("on screen")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth > 0)")
        expect(page.locator("#health tr", has_text="bars")).to_contain_text("stalled")
        page.get_by_role("button", name="bars").click()
        page.wait_for_function("() => document.getElementById('picture').naturalWidth === 160")
        expect(page.locator("#boxes .face")).to_have_count(0)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_health_metrics_and_server_sent_events_follow_the_source():
    def health():
        try:
            with urlopen(f"{live.site.origin}/health") as answer:
                return answer.status, json.load(answer)["sources"]["bars"]["state"]
        except HTTPError as refusal:
            return refusal.code, json.load(refusal)["sources"]["bars"]["state"]

    with tcp_server([clip(3), threading.Event()], length_s=2) as url, on_air(f"bars={url}") as live:
        wait_until(lambda: health() == (200, "running"), "pictures")
        wait_until(lambda: health() == (503, "stalled"), "the stall")
        with urlopen(f"{live.site.origin}/metrics") as answer:
            families = text_string_to_metric_families(answer.read().decode())
            values = {sample.name: sample.value for family in families for sample in family.samples}
        with urlopen(f"{live.site.origin}/events?topic=status.") as stream:
            event = json.loads(next(line for line in stream if line.startswith(b"data:"))[5:])
    assert values["onscreen_frames_total"] > 60
    assert (values["onscreen_up"], values["onscreen_frames_shed_total"]) == (0, 0)
    assert (event["topic"], event["state"]) == ("status.bars.", "stalled")
