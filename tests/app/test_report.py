import lxml.html
import made_up
from onscreen.app.saving import save_result


def page(folder, *records):
    return lxml.html.parse(save_result(folder, *records, "").report).getroot()


def test_the_report_shows_everyone_and_needs_no_other_file(tmp_path):
    root = page(tmp_path, *made_up.scene())
    assert root.xpath("//*[@id='cast']//h3//text()") == ["Ines", "Tobias"]
    assert root.xpath("//*[@class='who']/text()") == ["Ines", "Tobias", "Person 3", "Radio"]
    assert root.xpath("//path[@class='seen']/@d")[1] == "M400 0h400v1H400z"
    for section, text in {"unnamed": "Person 3", "unseen": "Radio", "notes": "damaged frame"}.items():
        assert text in root.get_element_by_id(section).text_content()
    links = [link for _, _, link, _ in root.iterlinks()]
    assert len(links) == 4 and all(link.startswith("data:image/jpeg;base64,/9j/") for link in links)


def test_users_text_stays_text(tmp_path):
    text = '"><script>alert(1)<img src=x onerror="x">{{ 1 }}'
    analysis, dialogue, labels = made_up.scene(text)
    analysis.video.path, dialogue.notes, dialogue.lines[2].speaker = text, [text], text + "!"
    root = page(tmp_path, analysis, dialogue, labels)
    assert not root.xpath("//script | //*[@onerror]")
    assert root.xpath("//h1//text() | (//h3)[1]//text()") == [text, text]
