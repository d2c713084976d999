"""Headless Chromium for tests of pages. A test module takes the fixtures with

    from browser import chromium, page  # noqa: F401

An error in the console (which includes a breach of the security policy and any 4xx or 5xx answer) or
an uncaught exception fails the test. One that provokes an error takes it out of `page.errors`.
The policy forbids `eval`, so give `page.wait_for_function` a function, or use Playwright's `expect`.
"""

import re
import shutil

import pytest

_PATIENCE_MS = 60_000
# A page outlives its server in many tests. A request then fails before its answer or midway.
_SERVER_GONE = re.compile(
    r"net::ERR_(CONNECTION_|SOCKET_NOT_CONNECTED|EMPTY_RESPONSE|CONTENT_LENGTH_MISMATCH|INCOMPLETE_CHUNKED)"
)
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


# Not for the whole session: while Playwright runs, its event loop keeps `asyncio.run` from working.
@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("there is no chromium on PATH")
    playwright.expect.set_options(timeout=_PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    context = chromium.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(_PATIENCE_MS)
    tab = context.new_page()
    tab.errors = []

    def note(message):
        if message.type == "error" and not _SERVER_GONE.search(message.text):
            tab.errors.append(message.text)

    tab.on("console", note)
    tab.on("pageerror", lambda error: tab.errors.append(str(error)))
    yield tab
    context.close()
    assert not tab.errors, f"the page logged errors: {tab.errors}"
