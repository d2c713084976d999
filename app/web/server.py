"""Makes a guarded Flask application, and serves it in the background."""

import logging
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from socket import gethostname
from urllib.parse import quote

from cheroot import wsgi
from flask import Flask, Response, send_from_directory
from werkzeug.exceptions import HTTPException, NotFound

from ...protocol.errors import InputError, OnscreenError
from ...protocol.transport.addresses import Address, is_loopback
from .feeds import MOST_STREAMS, Streams, only_the_run
from .guard import Access, check_request, finish_response, new_token
from .run_state import RunState

log = logging.getLogger(__name__)

PAGES = Path(__file__).parents[1] / "pages"
_REQUEST_BYTES = 2**20
_ASSETS = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app() -> Flask:
    """An application to add routes to. Templates, and `/static/` scripts and styles, are in app/pages.

    GET must change nothing: every other method needs the token. A route refuses with `flask.abort`
    or `InputError` (400), and the page gets the cause as plain text.
    """
    app = Flask(__name__, template_folder=PAGES, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _REQUEST_BYTES
    app.config["RUN"] = RunState()
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.before_request(check_request)
    app.after_request(finish_response)
    app.add_url_rule("/static/<filename>", "static", _asset)
    app.add_url_rule("/run", "run_state", only_the_run)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(InputError, lambda error: Response(f"{error}\n", 400, mimetype="text/plain"))
    return app


def _asset(filename: str) -> Response:
    if Path(filename).suffix not in _ASSETS:
        raise NotFound
    return send_from_directory(PAGES, filename, mimetype=_ASSETS[Path(filename).suffix])


def _refusal(error: HTTPException) -> Response:
    headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    return Response(f"{error.description}\n", error.code, headers, mimetype="text/plain")


@dataclass(frozen=True)
class Site:
    port: int
    origin: str  # `http://HOST:PORT`, with no token: enough for a read-only page on loopback.
    token: str = field(repr=False)  # Programs send it as `Authorization: Bearer TOKEN`.
    private: bool

    @property
    def url(self) -> str:
        """The address that allows everything."""
        return f"{self.origin}/?token={quote(self.token)}"

    @property
    def reading_url(self) -> str:
        """The shortest address that shows the page."""
        return self.url if self.private else f"{self.origin}/"


class _Server(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.debug("%s", msg, exc_info=traceback)

    def listen(self) -> None:
        """Threads that a daemon starts are daemons, so a Ctrl-C during `stop` still ends the program."""
        outcome = Future[None]()

        def prepare() -> None:
            try:
                outcome.set_result(self.prepare())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=prepare, daemon=True).start()
        outcome.result()


@contextmanager
def serve(
    app: Flask, where: str | int = 0, *, private: bool = False, token: str = "", origins: Iterable[str] = ()
) -> Iterator[Site]:
    """Serves on `PORT` or `HOST:PORT` until the block ends. Port 0 is any free one.

    With `private`, and always beyond loopback, every request needs the token. Without `token`, a new one
    is made. Pages from `origins` may read.
    """
    address = Address.parse(where)
    server = _Server(
        tuple(address),
        app,
        numthreads=MOST_STREAMS + 8,
        server_name="onscreen",
        request_queue_size=64,
        shutdown_timeout=1,
    )
    server.max_request_header_size = 2**16
    server.max_request_body_size = app.config["MAX_CONTENT_LENGTH"]
    server.expiration_interval = 0.2  # Also how long stopping takes.
    try:
        server.listen()
    except OSError as error:
        cause = str(error).rpartition("] ")[2].rstrip(")")
        raise InputError(str(address), f"cannot serve the page here: {cause}") from error
    port = int(server.bind_addr[1])
    loopback = is_loopback(address.host)
    access = Access(port, loopback, private or not loopback, token or new_token(), frozenset(origins))
    app.config["ACCESS"] = access
    streams = app.config["STREAMS"] = Streams()
    thread = threading.Thread(target=server.serve, name="web", daemon=True)
    thread.start()
    try:
        host = gethostname() if address.host in ("0.0.0.0", "::") else address.host
        yield Site(port, f"http://{Address(host, port)}", access.token, access.private)
    except Exception as error:
        RunState.of(app).fail(str(error) if isinstance(error, OnscreenError) else "")
        raise
    finally:
        RunState.of(app).finish()
        streams.stopping.set()
        server.stop()
        thread.join()
