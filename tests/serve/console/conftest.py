"""One Chromium for each file, and a reviewer at each size and by keyboard."""

import pytest
from serve.console.browsing import CHROMIUM, DESKTOP, DRIVER, PHONE, Browser
from serve.console.reviewing import PREFIX, Reviewer, Server, Typist
from serve.provider import served

from sayso.store import Store

WAYS = {
    "desktop": (Reviewer, DESKTOP),
    "phone": (Reviewer, PHONE),
    "keyboard": (Typist, DESKTOP),
    "narrow-keyboard": (Typist, PHONE),
}


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and DRIVER):
        pytest.skip("needs Chromium and chromedriver")
    with Browser() as opened:
        yield opened


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "audit.db") as opened:
        yield opened


@pytest.fixture
def server(store):
    return Server(store)


@pytest.fixture(params=["desktop", "phone", "keyboard"])
def ana(request, browser, store, server):
    """No script on her page may fail, and nothing may be refused by the page's own policy."""
    kind, size = WAYS[request.param]
    browser.resize(size)
    with served(server) as address:
        browser.get_log("browser")
        yield kind(browser, address + PREFIX, store.tokens.ensure("ana"), size == PHONE)
        server.frozen.clear()
        browser.execute_script("localStorage.clear(); sessionStorage.clear()")
        browser.get("about:blank")
    logged = [line for line in browser.get_log("browser") if line["level"] == "SEVERE"]
    assert [line["message"] for line in logged if line["source"] != "network"] == []
