from pathlib import Path

import made_up
from lxml import etree

from onscreen.app.results.report import kernel_maps
from onscreen.app.results.result import Result


def test_weights_are_drawn_where_they_fall_and_names_stay_text():
    name = '</title><script>"Ines"'
    analysis, dialogue, labels = made_up.scene(name)
    result = Result(Path("result"), analysis, dialogue, labels)
    assert kernel_maps(result) == {}

    blocks = [0.0] * 81
    blocks[2 * 9 + 5] = 0.75
    labels.kernel_weights = {name: {"hog_frontal": blocks, "hog_profile": [0.0] * 81, "hair": [0.25]}}
    picture = etree.fromstring(kernel_maps(result)[name])
    assert [(block.get("x"), block.get("y")) for block in picture.xpath("//rect[@x]")] == [("44", "20")]
    assert picture.xpath("//text/text()") == ["frontal 75%", "profile 0%", "hair 25%"]
    assert name in picture.findtext("title")
