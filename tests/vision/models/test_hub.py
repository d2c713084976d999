import dataclasses
import hashlib
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from model_files import needs_makers_package, stand_in_sface

from onscreen.vision.models import finding, hub
from onscreen.vision.models.cache import cache_folder
from onscreen.vision.models.finding import find_models

CONTENT = stand_in_sface()
FILE = dataclasses.replace(hub.SFACE, sha256=hashlib.sha256(CONTENT).hexdigest(), size_bytes=len(CONTENT))


@pytest.fixture
def server(monkeypatch):
    """A hub on loopback. Like the real one, it redirects to the file."""
    state = SimpleNamespace(content=CONTENT, status=200, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/stored":
                self.send_response(state.status)
                self.end_headers()
                self.wfile.write(state.content)
            else:
                state.asked.append(self.path)
                self.send_response(302)
                self.send_header("Location", "/stored")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{http.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setattr(hub, "SFACE", FILE)
        monkeypatch.setattr(hub, "_ANSWER_S", 60)
        yield state
        http.shutdown()


@needs_makers_package
def test_sface_is_announced_and_fetched_once_unless_its_copy_is_damaged(server, caplog):
    models = find_models(None)
    assert models.identities["embedding"] == f"sface-{FILE.sha256[:12]}"
    assert find_models(None) == models
    assert server.asked == [f"/opencv/face_recognition_sface/resolve/main/{FILE.name}"]
    (line,) = caplog.messages
    assert line.startswith(f"Downloading {FILE.name}")
    FILE.path.write_bytes(CONTENT[:100])
    assert find_models(None) == models
    assert len(server.asked) == 2


def test_yunet_comes_from_the_hub_where_its_package_is_missing(server, data, monkeypatch):
    monkeypatch.setattr(finding, "_makers_library", lambda: None)
    server.content = (data / "models" / hub.YUNET.name).read_bytes()
    found = find_models(None)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert found == find_models(None) == find_models(data / "models")


@pytest.mark.parametrize(
    ("status", "content"),
    [(403, b""), (200, CONTENT[:-1]), (200, CONTENT + b"x"), (200, CONTENT[::-1])],
    ids=["refused", "short", "long", "altered"],
)
def test_a_bad_download_is_not_kept_or_tried_again_for_a_day(server, status, content):
    server.status, server.content = status, content
    for _ in range(2):
        with pytest.raises(hub.Unavailable):
            hub.download(FILE, needed=False)
    assert len(server.asked) == 1
    (failure,) = cache_folder().iterdir()
    assert failure != FILE.path

    server.status, server.content = 200, CONTENT
    os.utime(failure, (0, failure.stat().st_mtime - 25 * 3600))
    hub.download(FILE, needed=False)
    assert FILE.path.read_bytes() == CONTENT


def test_a_file_that_the_run_needs_is_always_tried_again(server):
    server.status = 503
    with pytest.raises(hub.Unavailable, match="503"):
        hub.download(FILE, needed=True)
    server.status = 200
    hub.download(FILE, needed=True)
    assert FILE.path.read_bytes() == CONTENT


def test_offline_asks_nothing(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    with pytest.raises(hub.Unavailable, match="HF_HUB_OFFLINE"):
        hub.download(FILE, needed=True)
    assert server.asked == []


def test_a_name_look_up_that_hangs_is_left_behind(server, monkeypatch):
    released = threading.Event()

    def hang(*_):
        released.wait(60)
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    monkeypatch.setattr(hub, "_ANSWER_S", 0.2)
    with pytest.raises(hub.Unavailable, match="did not answer"):
        hub.download(FILE, needed=False)
    released.set()
