"""The simulated camera: MJPEG over HTTP on loopback, as a network camera sends it."""

import itertools
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import cv2

from ...protocol.records.poses import RigidPose
from .acts import ACTS
from .world import World

_TRUTH_FRAMES = 50_000


class SimulatedCamera:
    """Opening `url` starts the subject's act afresh, and `url/NAME` starts the act of that name."""

    def __init__(self, world: World) -> None:
        # Each frame's number (see `world.number_of`), moment and true head pose.
        self.taken: deque[tuple[int, float, RigidPose]] = deque(maxlen=_TRUTH_FRAMES)
        self._world, self._usual_act = world, world.act
        self._numbers = itertools.count()
        self._closing = threading.Event()
        self._viewers: set[object] = set()
        world.picture(0)  # Paints the head now, and not while someone waits.
        film = self._film

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                with suppress(ConnectionError):
                    film(self)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/camera"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _film(self, request: BaseHTTPRequestHandler) -> None:
        world, name = self._world, request.path.removeprefix("/camera").strip("/")
        if name and name not in ACTS:
            request.send_error(404)
            return
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=picture")
        request.end_headers()
        began_s = time.monotonic()
        if name or not self._viewers:
            world.begin(name or self._usual_act, began_s)
        self._viewers.add(request)
        try:
            request.wfile.write(b"--picture\r\n")
            frame = 0
            while not self._closing.is_set():
                # Like a camera, it drops a frame rather than send it late.
                frame = max(frame + 1, int((time.monotonic() - world.delay_s - began_s) * world.fps) + 1)
                taken_s, number = began_s + frame / world.fps, next(self._numbers)
                jpeg = cv2.imencode(".jpg", world.picture(taken_s, number))[1].tobytes()
                self.taken.append((number, taken_s, world.head_pose(taken_s)))
                time.sleep(max(taken_s + world.delay_s - time.monotonic(), 0))
                head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                request.wfile.write(head + jpeg + b"\r\n--picture\r\n")
        finally:
            self._viewers.discard(request)
