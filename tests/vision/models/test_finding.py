import bz2
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from model_files import dlib_folder, needs_makers_package, stand_in_sface

from onscreen.protocol.errors import InputError, OnscreenError
from onscreen.vision.embedding import Embedder
from onscreen.vision.inference import open_session
from onscreen.vision.models import finding, hub
from onscreen.vision.models.finding import DLIB_NAME, find_models
from onscreen.vision.weight_files import FILE_NAMES, packed_weights, read_weights

pytestmark = needs_makers_package


def test_a_fresh_install_has_a_detector_and_says_once_how_to_get_an_embedding(caplog):
    find_models(None)
    models = find_models(None)
    assert models.embedder_path is None
    assert models.identities.keys() == {"detector", "locator"}
    assert models.identities["detector"] == "yunet-ebb566d40c05"
    (line,) = caplog.messages
    assert "without a face embedding" in line and hub.SFACE.name in line and "\n" not in line
    outputs = open_session(models.detector_path).run(
        ["cls_8", "bbox_16", "kps_32"], {"input": np.zeros((1, 3, 64, 96), np.float32)}
    )
    assert [output.shape for output in outputs] == [(1, 96, 1), (1, 24, 4), (1, 6, 10)]


def test_both_sources_of_yunet_match_the_published_graph(data):
    picture = cv2.imread(str(data / "faces/001/frontal_01.jpg"))
    feed = {"input": cv2.dnn.blobFromImage(picture, size=(640, 640))}
    published = open_session(str(data / "models" / hub.YUNET.name))
    # The C library holds its weights to three digits.
    for source, tolerance in ((data / "models", 1e-4), (None, 0.15)):
        ours = open_session(find_models(source).detector_path)
        assert [value.name for value in ours.get_outputs()] == [
            value.name for value in published.get_outputs()
        ]
        for found, expected in zip(ours.run(None, feed), published.run(None, feed), strict=True):
            np.testing.assert_allclose(found, expected, atol=tolerance)


def test_dlib_is_read_plain_or_compressed_and_only_when_asked_for(folder, monkeypatch):
    (folder / f"{DLIB_NAME}.bz2").write_bytes(bz2.compress((dlib_folder() / DLIB_NAME).read_bytes(), 1))
    plain = find_models(dlib_folder())
    assert plain.identities["embedding"] == "dlib-55533b28a958"
    assert find_models(None).embedder_path is None
    monkeypatch.setenv("ONSCREEN_MODELS", str(folder))
    assert find_models(None) == plain


def test_runs_can_fill_the_cache_together_and_a_later_one_needs_no_onnx(folder):
    (folder / hub.SFACE.name).write_bytes(stand_in_sface())
    code = (
        "import sys; from onscreen.vision.models.finding import find_models;"
        "print(find_models(sys.argv[1])); print('onnx' in sys.modules)"
    )
    command = [sys.executable, "-c", code, str(folder)]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    found = {run.communicate(timeout=120)[0].splitlines()[0] for run in runs}
    assert found == {str(find_models(folder))}
    assert subprocess.check_output(command, text=True).splitlines() == [*found, "False"]


def test_a_damaged_cache_is_made_again():
    path = Path(find_models(None).detector_path)
    whole = path.read_bytes()
    for file in (path, *path.parent.glob("*.json")):
        file.write_bytes(b"spoilt")
        assert Path(find_models(None).detector_path).read_bytes() == whole


def test_a_replaced_model_is_noticed(folder):
    (folder / hub.SFACE.name).write_bytes(stand_in_sface())
    find_models(folder)
    (folder / hub.SFACE.name).write_bytes(stand_in_sface(side_px=96))
    with pytest.raises(InputError, match="112 by 112"):
        find_models(folder)


@pytest.mark.parametrize("name", [hub.YUNET.name, hub.SFACE.name, DLIB_NAME, f"{DLIB_NAME}.bz2"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>Not found</html>",
        b"version https://git-lfs",
        b"BZh9 cut",
        b"\x08\x07",
        stand_in_sface()[:999],
    ],
    ids=["empty", "page", "pointer", "bzip2", "no graph", "cut short"],
)
def test_a_damaged_model_is_named_in_one_line(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError) as raised:
        find_models(folder)
    assert raised.value.subject == str(folder / name)
    assert "\n" not in str(raised.value)


def test_one_changed_bit_in_the_published_yunet_is_refused(data, folder):
    content = bytearray((data / "models" / hub.YUNET.name).read_bytes())
    content[100_000] ^= 1
    (folder / hub.YUNET.name).write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        find_models(folder)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: cannot open"):
        find_models(tmp_path / "absent")


def test_a_cache_that_cannot_be_written_names_the_way_out(tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(InputError, match="ONSCREEN_CACHE"):
        find_models(None)


@pytest.mark.parametrize("library", [None, Path("absent/libfacedetection.so")])
def test_without_any_yunet_the_error_says_how_to_get_it(monkeypatch, library):
    monkeypatch.setattr(finding, "_makers_library", lambda: library)
    with pytest.raises(OnscreenError, match=f"{hub.YUNET.name}.*--models"):
        find_models(None, "yunet")


def test_without_any_yunet_hog_runs_and_one_line_says_so(monkeypatch, caplog):
    monkeypatch.setattr(finding, "_makers_library", lambda: None)
    models = find_models(None)
    assert models.settings().detector == "hog"
    assert caplog.text.count("Detecting with HOG") == 1
    caplog.clear()
    assert find_models(None, "hog") == models
    assert "HOG" not in caplog.text


def test_an_unknown_detector_is_refused():
    with pytest.raises(InputError, match="haar: no such detector"):
        find_models(None, "haar")


@pytest.mark.parametrize("kind", ["detector", "locator"])
def test_weights_in_the_folder_are_used_and_have_their_own_identity(folder, kind):
    shipped = find_models(folder, "hog")
    arrays = read_weights(kind, None, dict)
    path = folder / FILE_NAMES[kind]
    path.write_bytes(packed_weights(kind, arrays))
    assert find_models(folder, "hog").identities == shipped.identities
    arrays["biases" if kind == "detector" else "frontal_leaves"] *= 0.5
    path.write_bytes(packed_weights(kind, arrays))
    own = find_models(folder, "hog")
    assert {role for role in own.identities if own.identities[role] != shipped.identities[role]} == {kind}
    assert getattr(own.settings(), f"{kind}_path") == str(path)


def test_mobilefacenet_is_an_embedding_with_an_identity_of_its_own(folder):
    (folder / "mobilefacenet.onnx").write_bytes(stand_in_sface())
    models = find_models(folder)
    assert models.identities["embedding"].startswith("mobilefacenet-")
    assert Embedder(models.embedder_path).length == 128
