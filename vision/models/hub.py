"""Pinned downloads from the Hugging Face hub."""

import hashlib
import logging
import os
import tempfile
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from .cache import cache_folder, store

logger = logging.getLogger(__name__)

# For a first sign of life: the name look-up, the connection and a file's headers. The download that
# follows may take any time.
_ANSWER_S = 8.5
_DEAD_FOR_S = 60.0  # A run that needs several files waits for a dead hub only once.

_silent_since_s: dict[str | None, float] = {}


class Unavailable(Exception):
    """The file cannot be had from the hub now. The message says why."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str | None  # A file that has none is pinned by its revision alone, and its size is rough.
    size_bytes: int
    revision: str | None = None
    folder: str = ""  # For a model of several files.

    @property
    def place(self) -> Path:
        """Within a folder of models."""
        return Path(self.folder, self.name)

    @property
    def path(self) -> Path:
        return cache_folder() / self.place

    def could_have(self, size_bytes: int | None) -> bool:
        return size_bytes is None or abs(size_bytes / self.size_bytes - 1) <= (0 if self.sha256 else 0.2)

    def matches(self, content: bytes) -> bool:
        return self.could_have(len(content)) and self.sha256 in (None, hashlib.sha256(content).hexdigest())

    def is_at(self, path: Path) -> bool:
        try:
            return self.could_have(path.stat().st_size) and self.matches(path.read_bytes())
        except OSError:
            return False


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
CAMPPLUS = HubFile(
    "Wespeaker/wespeaker-voxceleb-campplus-LM",
    "voxceleb_CAM++_LM.onnx",
    None,
    29_000_000,
    "c5e01c6fcffcce160861e7e79782828320192b5c",
)
WHISPER = [
    HubFile("openai/whisper-base", *file, "e37978b90ca9030d5170a5c07aadb050351a65bb", "whisper")
    for file in (
        ("config.json", "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1", 1983),
        ("generation_config.json", "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4", 3807),
        ("tokenizer.json", "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566", 2480466),
        ("model.safetensors", "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b", 290403936),
    )
]


def download(file: HubFile) -> None:
    """Fetches `file.path`, and keeps it only if it is the pinned file."""
    # The library reads these when it is imported, which takes longer than a run without it may spare.
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise Unavailable("HF_HUB_OFFLINE is set")
    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    try:
        if not file.could_have(_size_on_hub(file, endpoint)):
            raise ValueError("the hub's file has another size")
        logger.warning("Downloading %s (%.1f MB) from %s", file.name, file.size_bytes / 1e6, file.repository)
        from huggingface_hub import hf_hub_download

        with tempfile.TemporaryDirectory(prefix="onscreen-") as folder:
            path = hf_hub_download(
                file.repository, file.name, revision=file.revision, local_dir=folder, endpoint=endpoint
            )
            content = Path(path).read_bytes()
    except Exception as error:  # The errors of the library and of its transports share no narrower base.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else str(error).strip().partition("\n")[0]
        raise Unavailable(f"its download failed: {cause or 'the hub did not answer'}") from error
    if not file.matches(content):
        raise Unavailable("its download failed: the checksum is wrong")
    store(file.path, content)


def _size_on_hub(file: HubFile, endpoint: str | None) -> int | None:
    """Asks once. The library's own download would go on trying a dead hub for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if time.monotonic() - _silent_since_s.get(endpoint, -_DEAD_FOR_S) < _DEAD_FOR_S:
        raise TimeoutError
    # A socket's timeout does not cover the name look-up, so wait for a thread that can be left behind.
    answer: Future[int | None] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(file.repository, file.name, revision=file.revision, endpoint=endpoint)
            answer.set_result(get_hf_file_metadata(url, timeout=2 * _ANSWER_S, endpoint=endpoint).size)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(_ANSWER_S)
    except TimeoutError:
        _silent_since_s[endpoint] = time.monotonic()
        raise
