"""Who may ask what: the checks on every request, and the headers on every answer."""

import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import Response, abort, current_app, g, request

from ...protocol.transport.addresses import is_loopback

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
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def cookie(self) -> str:
        return f"onscreen-{self.port}"  # Browsers share cookies between the ports of a host.

    def matches(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), self.token.encode())


def check_request() -> None:
    access: Access = current_app.config["ACCESS"]
    # Another site can point its own name at 127.0.0.1. Beyond loopback, the token stops it.
    if access.loopback and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        abort(403, "This server answers only to localhost.")
    if request.origin is not None and request.origin.partition("://")[2] != request.host:
        abort(403, "This server answers only its own page.")
    fetch = request.headers
    if fetch.get("Sec-Fetch-Site", "").endswith("-site") and fetch.get("Sec-Fetch-Mode") != "navigate":
        abort(403, "This server answers only its own page.")

    g.token_in_url = access.matches(request.args.get("token"))
    shown = g.token_in_url or access.matches(fetch.get("Authorization", "").removeprefix("Bearer "))
    # A browser sends its cookie whoever asks, so the cookie alone changes nothing.
    reading = request.method in ("GET", "HEAD")
    if shown or (reading and access.matches(request.cookies.get(access.cookie))):
        g.token = access.token
    elif access.private or not reading:
        abort(403, "Open the full address that onscreen printed, with its token.")


def finish_response(response: Response) -> Response:
    access: Access = current_app.config["ACCESS"]
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if g.get("token_in_url"):
        response.set_cookie(access.cookie, access.token, httponly=True, samesite="Strict")
    return response
