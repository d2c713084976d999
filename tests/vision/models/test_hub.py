import dataclasses
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from model_files import needs_makers_package, stand_in_campplus, stand_in_sface

from onscreen.app.cli import main
from onscreen.vision.models import finding, hub
from onscreen.vision.models.finding import find_models

CONTENT = stand_in_sface()
FILE = dataclasses.replace(hub.SFACE, sha256=hashlib.sha256(CONTENT).hexdigest(), size_bytes=len(CONTENT))


@pytest.fixture
def server(monkeypatch):
    """A hub on loopback."""
    state = SimpleNamespace(content=CONTENT, status=200, asked=[], answering=threading.Event(), headers=[])
    state.answering.set()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.answering.wait()
            state.headers.append(self.headers)
            self.send_response(state.status)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{FILE.sha256}"')
            self.send_header("Content-Length", str(len(state.content)))
            self.end_headers()

        def do_GET(self):
            state.asked.append(self.path)
            self.do_HEAD()
            self.wfile.write(state.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{http.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setattr(hub, "SFACE", FILE)
        monkeypatch.setattr(hub, "_ANSWER_S", 60)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)  # Read once, at import.
        yield state
        state.answering.set()
        http.shutdown()


@needs_makers_package
def test_sface_is_announced_and_fetched_once_unless_its_copy_is_damaged(server, caplog):
    models = find_models(None)
    assert models.identities["embedding"] == f"sface-{FILE.sha256[:12]}"
    assert find_models(None) == models
    assert server.asked == [f"/opencv/face_recognition_sface/resolve/main/{FILE.name}"]
    (line,) = (record.message for record in caplog.records if record.name.startswith("onscreen"))
    assert line.startswith(f"Downloading {FILE.name}")
    FILE.path.write_bytes(CONTENT[:100])
    assert find_models(None) == models
    assert len(server.asked) == 2


def test_yunet_comes_from_the_hub_where_its_package_is_missing(server, data, monkeypatch):
    monkeypatch.setattr(finding, "_makers_library", lambda: None)
    server.content = (data / "models" / hub.YUNET.name).read_bytes()
    found = find_models(None)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert found == find_models(None) == find_models(data / "models", embedding=False)


@pytest.mark.parametrize(
    ("status", "content"),
    [(403, b""), (200, CONTENT[:-1]), (200, CONTENT + b"x"), (200, CONTENT[::-1])],
    ids=["refused", "short", "long", "altered"],
)
def test_a_bad_download_is_not_kept_and_the_next_run_tries_again(server, status, content):
    server.status, server.content = status, content
    with pytest.raises(hub.Unavailable, match=r"403|size|checksum"):
        hub.download(FILE)
    assert not FILE.path.exists()
    server.status, server.content = 200, CONTENT
    hub.download(FILE)
    assert FILE.path.read_bytes() == CONTENT
    assert not any("agent/" in each["User-Agent"] or "torch" in each["User-Agent"] for each in server.headers)


def test_a_silent_hub_is_waited_for_once(server, monkeypatch):
    server.answering.clear()
    monkeypatch.setattr(hub, "_ANSWER_S", 0.2)
    with pytest.raises(hub.Unavailable, match="did not answer"):
        hub.download(FILE)
    server.answering.set()
    with pytest.raises(hub.Unavailable, match="did not answer"):
        hub.download(hub.YUNET)
    monkeypatch.setattr(hub, "_silent_since_s", {})  # As in the next run.
    monkeypatch.setattr(hub, "_ANSWER_S", 60)
    hub.download(FILE)
    assert FILE.is_at(FILE.path)


def test_models_are_listed_and_fetched_for_another_machine(
    server, data, folder, monkeypatch, capsys, tmp_path
):
    assert main(["models"]) == 0
    assert "face embedding: missing" in capsys.readouterr().out
    assert server.headers == []
    assert main(["models", "--fetch", str(folder)]) == 1  # This hub has only one of the three.
    assert hub.YUNET.name in capsys.readouterr().err.splitlines()[-2]
    server.content = stand_in_campplus()
    monkeypatch.setattr(hub, "CAMPPLUS", dataclasses.replace(hub.CAMPPLUS, size_bytes=len(server.content)))
    assert main(["models", "--fetch", str(folder)]) == 1
    assert server.asked[-1].endswith(f"/resolve/{hub.CAMPPLUS.revision}/voxceleb_CAM%2B%2B_LM.onnx")
    server.content = (data / "models" / hub.YUNET.name).read_bytes()
    assert main(["models", "--fetch", str(folder)]) == 0
    assert f"face embedding: {folder / FILE.name}" in capsys.readouterr().out
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("ONSCREEN_CACHE", str(tmp_path / "elsewhere"))
    assert find_models(folder, "yunet").embedder_path


def test_offline_asks_nothing(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    with pytest.raises(hub.Unavailable, match="HF_HUB_OFFLINE"):
        hub.download(FILE)
    assert server.asked == []


def test_a_name_look_up_that_hangs_is_left_behind(server, monkeypatch):
    released = threading.Event()

    def hang(*_):
        released.wait(60)
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    monkeypatch.setattr(hub, "_ANSWER_S", 0.2)
    with pytest.raises(hub.Unavailable, match="did not answer"):
        hub.download(FILE)
    released.set()
