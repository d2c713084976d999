"""Pinned downloads from the Hugging Face hub."""

import contextlib
import hashlib
import http.client
import logging
import os
import threading
import time
import urllib.request
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from .cache import cache_folder, store

logger = logging.getLogger(__name__)

_ANSWER_S = 2.8  # For the name look-up, the connection and any redirects together.
_STALL_S = 20.0  # For each read, once the hub has answered.
_RETRY_AFTER_S = 24 * 3600


class Unavailable(Exception):
    """The file cannot be had from the hub now. The message says why."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str
    size_bytes: int

    @property
    def url(self) -> str:
        endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        return f"{endpoint.rstrip('/')}/{self.repository}/resolve/main/{self.name}"

    @property
    def path(self) -> Path:
        return cache_folder() / self.name

    def matches(self, content: bytes) -> bool:
        return len(content) == self.size_bytes and hashlib.sha256(content).hexdigest() == self.sha256


YUNET = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    232589,
)
SFACE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    38696353,
)


def download(file: HubFile, *, needed: bool) -> None:
    """Fetches `file.path`. After a failure, a file that a run can do without is left alone for a day."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise Unavailable("HF_HUB_OFFLINE is set")
    failure = cache_folder() / f"failed-{hashlib.sha256(ascii(file.url).encode()).hexdigest()[:12]}"
    with contextlib.suppress(OSError):
        if not needed and abs(time.time() - failure.stat().st_mtime) < _RETRY_AFTER_S:
            raise Unavailable("its download failed within the last day")

    logger.warning("Downloading %s (%.1f MB) from %s", file.name, file.size_bytes / 1e6, file.repository)
    try:
        with _open(file.url) as response:
            content = response.read(file.size_bytes + 1)
        if not file.matches(content):
            raise ValueError("the size or checksum is wrong")
    except (OSError, ValueError, http.client.HTTPException) as error:
        store(failure, b"")
        cause = " ".join(str(error).split()) or "the hub did not answer"
        raise Unavailable(f"its download failed: {cause}") from error
    store(file.path, content)


def _open(url: str) -> http.client.HTTPResponse:
    # A socket's timeout does not cover the name look-up, so wait for a thread that can be left behind.
    answer: Future[http.client.HTTPResponse] = Future()

    def ask() -> None:
        try:
            answer.set_result(urllib.request.urlopen(url, timeout=_STALL_S))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(_ANSWER_S)
