"""A real browser and a real service. `make test-browser` runs these in Chromium, which must be on PATH."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from serving import running

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=20_000)


def on_path(*names):
    executable = next(filter(None, map(shutil.which, names)), None)
    assert executable, f"these tests need {names[0]} on PATH"
    return executable


@pytest.fixture(scope="session")
def browser():
    """With `TEST_BROWSER=firefox`, the Firefox on PATH."""
    with sync_playwright() as playwright:
        if os.environ.get("TEST_BROWSER") == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=on_path("firefox", "firefox-esr"))
        else:
            executable = on_path("chromium", "chromium-browser", "google-chrome")
            yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    with running(tmp_path_factory.mktemp("served")) as http:
        yield http


@pytest.fixture
def db(shared):
    """That of the service which `page` visits. It begins empty."""
    yield shared.service.db
    for name in shared.service.db.names():
        shared.service.db.drop(name)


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
