import shutil

import lxml.html
import made_up
import made_videos
import pytest
from browser import chromium, page  # noqa: F401

import onscreen
from onscreen.app.results.folder import save_result
from onscreen.drivers.video import probe


def parsed(folder, *records):
    return lxml.html.parse(save_result(folder, *records, "").report).getroot()


def test_the_report_shows_everyone_and_needs_no_other_file(tmp_path):
    root = parsed(tmp_path, *made_up.scene())
    assert root.xpath("//*[@id='cast']//h3//text()") == ["Ines", "Tobias"]
    assert root.xpath("//*[@class='who']/text()") == ["Ines", "Tobias", "Person 3", "Radio"]
    assert root.xpath("//path[@class='seen']/@d")[1] == "M400 0h400v1H400z"
    for section, text in {"unnamed": "Person 3", "unseen": "Radio", "notes": "damaged frame"}.items():
        assert text in root.get_element_by_id(section).text_content()
    links = [link for _, _, link, _ in root.iterlinks()]
    assert len(links) > 4 and all(link.startswith(("data:", "#")) for link in links)
    assert " ".join(root.xpath("//*[@class='what']")[0].text_content().split()) == "2.0 s Ines and Tobias"
    assert root.xpath("//*[@id='support']//li//bdi/text()") == ["The ferry is late.", "It always is."]


def test_users_text_stays_text(tmp_path):
    text = '"><script>alert(1)<img src=x onerror="x">{{ 1 }}'
    analysis, dialogue, labels = made_up.scene(text)
    analysis.video.path, dialogue.notes, dialogue.lines[2].speaker = text, [text], text + "!"
    root = parsed(tmp_path, analysis, dialogue, labels)
    assert len(root.xpath("//script")) == 2 and not root.xpath("//*[@onerror]")
    assert root.xpath("//h1//text() | (//h3)[1]//text()") == [text, text]


@pytest.mark.parametrize("start_s", [0, 30])
def test_a_click_plays_the_video_there_with_names(tmp_path, page, start_s):  # noqa: F811
    from playwright.sync_api import expect

    text = "</script><img src=x>"
    analysis, dialogue, labels = made_up.scene(second=text)
    video = made_videos.write_video(tmp_path / "a #1?.mkv", count=250, start_s=start_s, sounds=())
    analysis.video = probe(video)
    report = save_result(tmp_path / "out", analysis, dialogue, labels, "").report
    page.add_init_script("HTMLMediaElement.prototype.play = async () => {}")  # Holds the frame.
    page.goto(report.as_uri())
    page.locator("#support summary").nth(1).click()
    page.get_by_text("It always is.").click()
    expect(page.locator("#player canvas")).to_have_attribute("aria-label", f"Ines, {text}")
    expect(page.locator("#player .said")).to_have_text(f"{text}: It always is.")
    assert page.evaluate("() => document.querySelector('video').currentTime") == pytest.approx(
        start_s + 2.5, abs=0.01
    )
    lane = page.locator(".lane svg").nth(2)
    lane.click(position={"x": 0.9 * lane.bounding_box()["width"], "y": 10}, force=True)
    expect(page.locator("#player canvas")).to_have_attribute("aria-label", "Person 3")

    copy = onscreen.export(report.parent, "mp4", tmp_path / "copy.mp4")[0]
    original = shutil.copy(video, video.with_stem("moved"))
    video.write_bytes(b"no longer a video")
    page.reload()
    page.locator("#cast button").first.click()
    expect(page.locator("#player .failed")).to_be_visible()
    for chosen, clock_s in [(copy, 2.5), (original, start_s + 2.5)]:  # An export starts at zero.
        page.reload()
        page.locator("#support summary").nth(1).click()
        page.get_by_text("It always is.").click()
        expect(page.locator("#player .failed")).to_be_visible()
        page.locator("#player input").set_input_files(chosen)
        expect(page.locator("#player canvas")).to_have_attribute("aria-label", f"Ines, {text}")
        assert page.evaluate("() => document.querySelector('video').currentTime") == pytest.approx(
            clock_s, abs=0.01
        )
