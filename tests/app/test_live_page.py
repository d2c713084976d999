"""The live page in a browser, and what monitoring asks of the same server."""

import json
import sys
import threading
from contextlib import contextmanager
from urllib.request import Request, urlopen

import heads
import pytest
from brokers import Mosquitto
from browser import chromium, page  # noqa: F401
from on_air import lasting_stalls, on_air  # noqa: F401
from processes import PATIENCE_S, started, wait_until
from prometheus_client.parser import text_string_to_metric_families
from replays import transport_stream
from stream_servers import clip, free_port, mjpeg_server, numbered_picture, tcp_server

from onscreen.app.results.result import load_all
from onscreen.protocol.subscriber import Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.store import gallery_edits
from onscreen.store.gallery import GalleryFile

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("lasting_stalls")
GRAPHICS = "http://graphics.example"
NAME = "<b>Marit Holm of the Royal Society for the Preservation of Ferries and of Very Long Names"


@contextmanager
def freezing_camera():
    """Gives its address, and a function that makes it fall silent."""
    going = threading.Event()
    going.set()
    with mjpeg_server(lambda number: going.wait() and numbered_picture(number)) as url:
        try:
            yield url, going.clear
        finally:
            going.set()


def is_within(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return a and all(
        b[start] - 1 <= a[start] and a[start] + a[size] <= b[start] + b[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_the_wall_shows_every_source_with_its_state_on_one_connection(page, demo_scene, tmp_path):  # noqa: F811
    (aliases := tmp_path / "aliases.csv").write_text(f"Marit,{NAME}\n")
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script, "aliases": aliases}
    port, streams = free_port(), []
    page.set_viewport_size({"width": 1280, "height": 800})
    page.on("request", lambda request: request.resource_type == "eventsource" and streams.append(request.url))
    studio, bars = (page.locator(f".tile[data-source={source}]") for source in ("studio", "bars"))
    with (
        tcp_server([transport_stream(demo_scene.video), threading.Event()]) as first,
        freezing_camera() as (second, freeze),
        on_air([f"studio={first}", f"bars={second}"], **text, web=port) as desk,
    ):
        page.goto(desk.site.reading_url)
        expect(page.locator("#connection")).to_have_text("connected")
        expect(bars.locator(".state")).to_have_text("on air")
        freeze()
        tag = studio.locator(".names span", has_text=NAME)
        wait_until(lambda: is_within(tag, studio.locator(".frame")), "the long name, inside its picture")
        expect(page.locator("#cast li", has_text="Idris")).to_contain_text("on screen")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth > 0)")
        expect(bars.locator(".state")).to_have_text("stalled")
        expect(bars.locator("canvas")).to_have_attribute("width", "160")
        expect(bars.locator(".trouble")).to_contain_text("No picture for")
        for tile in (studio, bars):
            expect(tile).to_be_in_viewport(ratio=1)
        assert len(streams) == 1
        expect(studio.locator(".state")).to_have_text("stalled")
        page.reload()
        expect(studio.locator(".lines li")).to_have_count(3)
        expect(page.locator("#cast li", has_text=" 0.0 s")).to_have_count(0)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    with tcp_server([clip(1), threading.Event()]) as url, on_air(f"studio={url}", web=port):
        expect(page.locator("#run")).to_contain_text("Another run")
        expect(studio.locator(".state")).to_have_text("not connected")


def test_a_correction_on_the_wall_reaches_a_subscriber_the_broker_the_overlay_and_the_gallery(
    page,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    def published(name):
        return wait_until(lambda: (e := subscriber.receive(0)) and e.name == name and e, f"the label {name}")

    monkeypatch.setattr("onscreen.app.live.desk._SAVED_WITHIN_S", PATIENCE_S)
    picture, dialog = heads.frame((1, 0, 0)), page.locator("#correct")
    work = {"voices": False, "lower_thirds": False, "max_gap_s": PATIENCE_S}  # It must stay one track.
    kept = {"gallery": tmp_path / "people.db", "out": tmp_path / "log", "token_file": tmp_path / "token"}
    with (
        Mosquitto(tmp_path) as broker,
        broker.listener() as heard,
        mjpeg_server(lambda _: picture, rate=5) as url,
        on_air(f"studio={url}", **kept, **work, publish=FREE_ENDPOINT) as desk,
        Subscriber(desk.live.endpoint, "label.") as subscriber,
        started([sys.executable, "-m", "onscreen", "subscribe", desk.live.endpoint, "--mqtt", broker.url]),
    ):
        overlay = page.context.new_page()
        overlay.goto(f"{desk.site.origin}/overlay/studio")
        page.goto(desk.site.reading_url)
        face = page.locator(".face").first
        face.click()
        expect(page.locator("#notice")).to_contain_text("token")
        page.goto(f"{desk.site.origin}/?token={kept['token_file'].read_text().strip()}")
        face.click()
        page.keyboard.type("<i>Zoë\n")
        label = published("<i>Zoë")
        expect(overlay.locator(".name")).to_have_text(["<i>Zoë"])
        assert overlay.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgba(0, 0, 0, 0)"
        wait_until(lambda: heard.last("onscreen/studio/on_screen", "names") == ["<i>Zoë"], "the broker")
        expect(page.locator("#decisions li")).to_contain_text([f"#{label.person} is <i>Zoë"])
        with GalleryFile(kept["gallery"]) as gallery:
            wait_until(lambda: gallery.numbers_named("<i>zoë") == [label.person], "the gallery")
        for button in ("Not <i>Zoë", "Take the name off"):
            expect(dialog).to_be_hidden()
            page.get_by_role("button", name="Correct <i>Zoë").press("Enter")
            page.get_by_label("Every face of <i>Zoë").set_checked(button.startswith("Not"))
            page.get_by_role("button", name=button).click()
            expect(overlay.locator(".name")).to_have_count(0)
            expect(page.locator("#decisions li")).not_to_contain_text(["is <i>Zoë"])
            page.get_by_role("button", name="Undo").click()
            expect(overlay.locator(".name")).to_have_text(["<i>Zoë"])
            expect(page.locator("#decisions li")).to_contain_text(["is <i>Zoë"])

        path, bearer = f"/tracks/studio/{label.track}", {"Authorization": f"Bearer {desk.site.token}"}
        for arguments, status in (
            ((path, {"name": "Eve"}, {}), 403),
            ((path, {"name": "Eve"}, bearer | {"Origin": GRAPHICS}), 403),
            (("/tracks/studio/999", {"name": "Eve"}), 404),
            ((f"/tracks/gone/{label.track}", {"name": "Eve"}), 404),
            (("/decisions/1/undo", {}), 404),
            *(
                ((path, body), 400)
                for body in (b"Eve", {}, {"name": 5}, {"not": " "}, {"name": "E", "not": "F"})
            ),
        ):
            assert desk.ask(*arguments)[0] == status, arguments
        status, answer = desk.ask(path, {"name": "Zoë Holm"})
        assert (status, answer["person"], answer["saved"]) == (200, label.person, True)
        assert [each["id"] for each in desk.ask("/decisions")[1]] == [answer["id"]]
        published("Zoë Holm")
    expect(overlay.locator(".name")).to_have_count(0)
    assert "Zoë Holm" in {person.name for person in load_all(kept["out"])[0].cast}
    with GalleryFile(kept["gallery"]) as gallery:
        assert {member.name for member in gallery_edits.members(gallery)} - {None} == {"Zoë Holm"}


def test_health_metrics_and_server_sent_events_follow_the_source():
    def health():
        status, answer = live.ask("/health")
        return status, answer["sources"]["bars"]["state"]

    with freezing_camera() as (url, freeze), on_air(f"bars={url}", allow_origin=GRAPHICS) as live:
        wait_until(lambda: health() == (200, "running"), "pictures")
        freeze()
        wait_until(lambda: health() == (503, "stalled"), "the stall")
        with urlopen(f"{live.site.origin}/metrics") as answer:
            families = text_string_to_metric_families(answer.read().decode())
            values = {sample.name: sample.value for family in families for sample in family.samples}
        with urlopen(
            Request(f"{live.site.origin}/events?topic=status.", headers={"Origin": GRAPHICS})
        ) as stream:
            assert stream.headers["Access-Control-Allow-Origin"] == GRAPHICS
            event = json.loads(next(line for line in stream if line.startswith(b"data:"))[5:])
    assert 0 < values["onscreen_frames_total"] <= len(live.of("faces."))
    assert (values["onscreen_up"], values["onscreen_frames_shed_total"]) == (0, 0)
    assert (event["topic"], event["state"]) == ("status.bars.", "stalled")
