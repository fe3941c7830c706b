"""A real browser and a real service. `make test-browser` runs these in Chromium, which must be on PATH."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from serving import drop_collections, running

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert executable, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    with running(tmp_path_factory.mktemp("served")) as http:
        yield http


@pytest.fixture
def db(shared):
    """That of the service which `page` visits. It begins empty."""
    yield shared.service.db
    drop_collections(shared.service.db)


@pytest.fixture
def page(browser, shared, db):
    """A page that must throw nothing, break no policy and call no other host."""
    faults = []
    with browser.new_context(base_url=shared.url) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: re.search("Policy|Trusted", message.text) and faults.append(message.text))
        page.on("request", lambda sent: re.match(r"data:|.*//127\.0\.0\.1:", sent.url) or faults.append(sent.url))
        yield page
    assert faults == []
