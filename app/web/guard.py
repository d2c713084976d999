"""Who may ask what: the checks on every request, and the headers on every answer."""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from flask import Response, abort, current_app, g, request

from ...protocol.errors import InputError
from ...protocol.transport.addresses import is_loopback
from ..secret_files import read_secret
from .run_state import RunState

RUN_HEADER = "Onscreen-Run"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        "media-src 'self' blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    port: int
    loopback: bool
    private: bool  # Even reading needs the token.
    token: str = field(repr=False)
    origins: frozenset[str] = frozenset()  # Of other sites' pages, which may read but never write.

    @property
    def cookie(self) -> str:
        return f"onscreen-{self.port}"  # Browsers share cookies between the ports of a host.

    def matches(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), self.token.encode())


def new_token() -> str:
    return secrets.token_urlsafe(24)


def kept_token(path: Path) -> str:
    """The token in a file. A file that is missing is made, for its owner's eyes only."""
    try:
        with suppress(FileExistsError):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "w") as file:
                file.write(f"{new_token()}\n")
    except OSError as error:
        raise InputError(str(path), f"cannot keep the token here: {error.strerror}") from error
    token = read_secret(path).strip()
    if not re.fullmatch(r"[A-Za-z0-9._~+/=-]{16,512}", token):
        cause = "a token is one line of 16 to 512 letters, digits and ._~+/=-; delete the file for a new one"
        raise InputError(str(path), cause)
    return token


def parse_origin(text: str) -> str:
    """As a browser sends it. A page that is opened from a file has the origin `null`."""
    found = re.fullmatch(r"(https?://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\]))(:[0-9]{1,5})?/?|null", text.lower())
    if not found:
        raise InputError(text, "an origin is http://HOST[:PORT] or https://HOST[:PORT], with no path")
    usual_port = ":443" if found[0].startswith("https") else ":80"
    return found[0].rstrip("/").removesuffix(usual_port)


def check_request() -> None:
    access: Access = current_app.config["ACCESS"]
    # Another site can point its own name at 127.0.0.1. Beyond loopback, the token stops it.
    if access.loopback and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        abort(403, "This server answers only to localhost.")
    fetch, reading = request.headers, request.method in ("GET", "HEAD")
    g.guest = request.origin in access.origins and (reading or request.method == "OPTIONS")
    foreign = (request.origin is not None and request.origin.partition("://")[2] != request.host) or (
        fetch.get("Sec-Fetch-Site", "").endswith("-site") and fetch.get("Sec-Fetch-Mode") != "navigate"
    )
    if foreign and not g.guest:
        abort(403, "This server answers only its own page.")
    if g.guest and not reading:
        abort(Response(status=204, headers={"Access-Control-Allow-Headers": "Authorization, Last-Event-ID"}))
    # With a token that outlives its run, a tab left open could change a track that it never showed.
    if not reading and fetch.get(RUN_HEADER) not in (None, RunState.of(current_app).id):
        abort(409, "This page belongs to an earlier run: reload it.")

    g.token_in_url = access.matches(request.args.get("token"))
    shown = g.token_in_url or access.matches(fetch.get("Authorization", "").removeprefix("Bearer "))
    # A browser sends its cookie whoever asks, so the cookie alone changes nothing.
    if shown or (reading and not g.guest and access.matches(request.cookies.get(access.cookie))):
        g.token = "" if g.guest else access.token
    elif not reading or (access.private and request.endpoint != "static"):
        abort(403, "Open the full address that onscreen printed, with its token.")


def finish_response(response: Response) -> Response:
    access: Access = current_app.config["ACCESS"]
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers[RUN_HEADER] = RunState.of(current_app).id
    if g.get("guest"):
        response.headers["Access-Control-Allow-Origin"] = str(request.origin)
    elif g.get("token_in_url"):
        response.set_cookie(access.cookie, access.token, httponly=True, samesite="Strict")
    return response
