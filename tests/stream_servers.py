"""Live sources on loopback, for tests and benchmarks. Each server is a context manager that gives its URL."""

import base64
import io
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
from processes import lacking

RATE = 25
_PORTS = iter(range(20_000, 32_000, 2))  # Below those that the system hands out by itself.
_claims = []


def numbered_picture(number, size=(160, 96)):
    """A flat picture whose brightness tells its number, modulo 50."""
    return np.full((size[1], size[0], 3), 20 + number % 50 * 4, np.uint8)


def clip(length_s, *, start_s=10.0, size=(160, 96), form="mpegts", sound=True):
    """The bytes of numbered pictures in H.264, with a key frame every fifth of a second, and a tone."""
    data = io.BytesIO()
    options = {"mpegts_copyts": "1"} if form == "mpegts" else {}
    with av.open(data, "w", format=form, container_options=options) as out:
        coding = {"preset": "ultrafast", "tune": "zerolatency", "g": "5"}
        video = out.add_stream("libx264", RATE, coding, width=size[0], height=size[1])
        audio = out.add_stream("aac", 16000, layout="mono") if sound else None
        tone = np.sin(np.arange(640, dtype=np.float32) * np.pi / 16)[None] / 4
        first = round(start_s * RATE)
        for number in range(first, first + round(length_s * RATE)):
            frame = av.VideoFrame.from_ndarray(numbered_picture(number, size), "bgr24")
            frame.pts = number
            out.mux(video.encode(frame))
            if audio:
                samples = av.AudioFrame.from_ndarray(tone.astype(np.float32), "fltp", "mono")
                samples.sample_rate, samples.pts = 16000, number * 640
                out.mux(audio.encode(samples))
        for stream in out.streams:
            out.mux(stream.encode(None))
    return data.getvalue()


def free_port(kind=socket.SOCK_STREAM):
    """A port that stays ours while nothing listens on it. The next one up is free too.

    The same number is kept bound in the other protocol, so the tests of other processes pass over it.
    """
    other = socket.SOCK_DGRAM if kind == socket.SOCK_STREAM else socket.SOCK_STREAM
    for port in _PORTS:
        with ExitStack() as probes, suppress(OSError):
            claim = probes.enter_context(socket.socket(type=other))
            claim.bind(("127.0.0.1", port))
            for wanted in (port, port + 1):
                probes.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", wanted))
            _claims.append(claim.dup())
            return port
    raise OSError("no port is free")


@contextmanager
def background(work):
    """Runs `work(stop)` on a thread, and sets `stop` when the block ends."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(10)


def paced(data, length_s, stop):
    """Datagrams of a transport stream, spread over this long."""
    began_s = time.monotonic()
    for start in range(0, len(data), 1316):
        if stop.wait(max(began_s + length_s * start / len(data) - time.monotonic(), 0)):
            return
        yield data[start : start + 1316]


@contextmanager
def tcp_server(*connections, length_s=0.0):
    """Serves one list of steps to each client in turn, and hangs up on it.

    A step is bytes to send over `length_s`, or a `threading.Event` to wait for.
    """

    def work(stop):
        for steps in connections:
            client = None
            while client is None:
                if stop.is_set():
                    return
                with suppress(TimeoutError):
                    client, _ = listener.accept()
            with client, suppress(OSError):
                for step in steps:
                    if isinstance(step, bytes):
                        for piece in paced(step, length_s, stop):
                            client.sendall(piece)
                    else:
                        while not (step.wait(0.02) or stop.is_set()):
                            pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.05)
        with background(work):
            yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def udp_sender(data, length_s):
    """Sends a transport stream round and round."""
    port = free_port(socket.SOCK_DGRAM)

    def work(stop):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not stop.is_set():
                for piece in paced(data, length_s, stop):
                    sender.sendto(piece, ("127.0.0.1", port))

    with background(work):
        yield f"udp://127.0.0.1:{port}?localaddr=127.0.0.1"


@contextmanager
def _http(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # Clients hang up when they please.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def folder_server(folder, login=None, tls=None):
    """Serves files, such as an HLS playlist. `login` is the `user:password` that it demands."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            if (
                login
                and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}"
            ):
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="test"')
                self.send_header("Content-Length", "0")
                self.end_headers()
            else:
                super().do_GET()

    return _http(partial(Handler, directory=str(folder)), tls)


@contextmanager
def site(files, tls=None, needs=lambda request: True):
    """Serves a dictionary of paths, with ranges, and as a proxy too. Gives its URL and the requests made.

    A value that is text is a redirect. Every answer sets a cookie. `needs` may refuse a request.
    """
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            path, wanted = urlsplit(self.path).path[1:], self.headers["Range"]
            asked.append((path, wanted))
            body = files.get(path) if needs(self) else None
            if not isinstance(body, bytes):
                self.send_response(302 if body else 404)
                self.send_header("Location", body or "")
                return self.end_headers()
            first, _, last = (wanted or "=0-").partition("=")[2].partition("-")
            body = body[int(first) : int(last or len(body)) + 1]
            self.send_response(206 if wanted else 200)
            for header in (
                ("Accept-Ranges", "bytes"),
                ("Content-Length", len(body)),
                ("Set-Cookie", "seat=7; Path=/"),
            ):
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(body)

    with _http(Handler, tls) as url:
        yield url, asked


def certified(folder, host="IP:127.0.0.1"):
    """A server's TLS context, and the file of the certificate that it has signed itself."""
    key, certificate = folder / "key.pem", folder / f"{host.replace(':', '-')}.pem"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={host}"
    if not shutil.which("openssl"):
        lacking("openssl is not installed")
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


class Playlist:
    """Writes a live HLS stream with WebVTT into a folder, a second at a time. Its entry is index.m3u8."""

    def __init__(self, folder, start_s=100.0):
        self.folder, self.start_s, self.count = folder, start_s, 0
        (folder / "index.m3u8").write_text(
            '#EXTM3U\n#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",DEFAULT=YES,URI="vtt.m3u8"\n'
            '#EXT-X-STREAM-INF:BANDWIDTH=100000,SUBTITLES="s"\nts.m3u8\n'
        )

    def add(self, cues="", *, last=False):
        """`cues` is WebVTT whose times count from the first segment."""
        (self.folder / f"{self.count}.ts").write_bytes(
            clip(1, start_s=self.start_s + self.count, sound=False)
        )
        header = f"WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:{round(self.start_s * 90000)},LOCAL:00:00:00.000\n\n"
        (self.folder / f"{self.count}.vtt").write_text(header + cues, encoding="utf-8")
        self.count += 1
        for kind in ("vtt", "ts"):
            entries = "".join(f"#EXTINF:1.0,\n{number}.{kind}\n" for number in range(self.count))
            text = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n{entries}"
            (self.folder / "new").write_text(text + "#EXT-X-ENDLIST\n" * last)
            (self.folder / "new").replace(self.folder / f"{kind}.m3u8")


def mjpeg_server(draw=numbered_picture, rate=RATE):
    """An IP camera that shows `draw(number)`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for number in range(10**9):
                jpeg = cv2.imencode(".jpg", draw(number))[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(1 / rate)

    return _http(Handler)


_RTMP_PROGRAM = """
import av, io, sys, time
source = av.open(io.BytesIO(sys.stdin.buffer.read()))
out = av.open(sys.argv[1], "w", format="flv", container_options={"listen": "1"})
copies = [out.add_stream_from_template(stream) for stream in source.streams]
for packet in source.demux():
    if packet.size:
        packet.stream = copies[packet.stream_index]
        out.mux(packet)
        time.sleep(0.005)
time.sleep(600)
"""


@contextmanager
def rtmp_server(flv):
    """FFmpeg's own RTMP server, for one client. It holds the interpreter's lock while it listens."""
    url = f"rtmp://127.0.0.1:{free_port()}/live/key"
    with subprocess.Popen([sys.executable, "-c", _RTMP_PROGRAM, url], stdin=subprocess.PIPE) as server:
        try:
            server.stdin.write(flv)
            server.stdin.close()
            yield url
        finally:
            server.kill()


@contextmanager
def rtsp_server(transport_stream):
    """Just enough of RFC 2326 for one client: an H.264 stream as RTP, interleaved in the connection."""
    sdp = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    sdp += b"a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
    headers = {
        b"DESCRIBE": b"Content-Type: application/sdp\r\nContent-Length: %d\r\n\r\n%s" % (len(sdp), sdp),
        b"SETUP": b"Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }

    def work(stop):
        with suppress(OSError), listener.accept()[0] as client, client.makefile("rb") as lines:
            method = None
            while method != b"PLAY":
                request = b"".join(iter(lambda: lines.readline().removeprefix(b"\r\n"), b""))
                method, number = request.split()[0], request.split(b"CSeq:")[1].split()[0]
                client.sendall(b"RTSP/1.0 200 OK\r\nCSeq: %s\r\n%s" % (number, headers.get(method, b"\r\n")))
            count = 0
            with av.open(io.BytesIO(transport_stream)) as source:
                for packet in source.demux(video=0):
                    units = [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]]
                    for left, unit in zip(range(len(units) - 1, -1, -1), units, strict=True):
                        count += 1
                        head = bytes([0x80, 96 if left else 224]) + count.to_bytes(2) + packet.pts.to_bytes(4)
                        client.sendall(b"$\0" + (12 + len(unit)).to_bytes(2) + head + b"test" + unit)
                    stop.wait(0.01)
            stop.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener, background(work):
        yield f"rtsp://127.0.0.1:{listener.getsockname()[1]}/camera"
