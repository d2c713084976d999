"""Shows the latest picture of a camera or a stream, at no cost while nobody looks."""

import threading
import time
from collections.abc import Generator

import cv2
import numpy as np
from flask import Response, abort

from .feeds import KEEP_ALIVE_S, WAKE_S, endless


class LatestPicture:
    """`show` it every frame. Pictures become JPEG on the server's threads, and only when asked for."""

    def __init__(self, *, most_fps: float = 15.0, most_width_px: int = 960, quality: int = 80) -> None:
        self._interval_s = 1 / most_fps
        self._width_px = most_width_px
        self._quality = quality
        self._changed = threading.Condition()
        self._encoding = threading.Lock()
        self._latest: tuple[int, np.ndarray | bytes] | None = None
        self._jpeg = (0, cv2.imencode(".jpg", np.zeros((9, 16), np.uint8))[1].tobytes())

    def show(self, picture: np.ndarray | bytes) -> None:
        """Takes a JPEG, or a BGR or grey array that must not be changed afterwards."""
        with self._changed:
            self._latest = (self._number() + 1, picture)
            self._changed.notify_all()

    def snapshot(self) -> Response:
        """The view for a route that gives one JPEG."""
        if self._latest is None:
            abort(503, "There is no picture yet.")
        return Response(self._encode()[1], mimetype="image/jpeg")

    def stream(self) -> Response:
        """The view for a route that an `<img>` plays (MJPEG). A slow viewer skips pictures."""
        return endless(self._parts(), "multipart/x-mixed-replace; boundary=picture")

    def _number(self) -> int:
        return self._latest[0] if self._latest else 0

    def _encode(self) -> tuple[int, bytes]:
        with self._encoding:
            if self._latest and self._latest[0] != self._jpeg[0]:
                number, picture = self._latest
                self._jpeg = number, picture if isinstance(picture, bytes) else self._as_jpeg(picture)
            return self._jpeg

    def _as_jpeg(self, pixels: np.ndarray) -> bytes:
        if (scale := self._width_px / pixels.shape[1]) < 1:
            pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1].tobytes()

    def _parts(self) -> Generator[bytes, None, None]:
        # A browser draws a part when the next one opens, so each ends with the next one's start.
        opening = b"--picture\r\nContent-Type: image/jpeg\r\n\r\n"
        sent, sent_s, start = 0, time.monotonic(), opening
        while True:
            with self._changed:
                fresh = self._number() != sent or (self._changed.wait(WAKE_S) and self._number() != sent)
            # Only writing shows that a viewer has left. Chromium takes nothing but pictures.
            if fresh or time.monotonic() - sent_s > KEEP_ALIVE_S:
                sent_s = time.monotonic()
                sent, jpeg = self._encode()
                yield start + jpeg + b"\r\n" + opening
                start = b""
                time.sleep(max(sent_s + self._interval_s - time.monotonic(), 0))
            else:
                yield b""
