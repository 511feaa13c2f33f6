"""A person at the console, a server that can be made to misbehave, and calls for them. All is made up."""

import asyncio
from dataclasses import replace

import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from selenium.webdriver import Keys
from store.samples import KEY

from sayso import Guard, Identity
from sayso.core import Message, ToolCall
from sayso.serve.console import router

PREFIX = "/guard"
RULE = {"name": "large-refunds", "tools": ["refund"], "when": "args.amount > 200", "outcome": "ask"}
_GUARD = Guard({"rules": [RULE]})


def refund(store, order="A-1", user="mira", tenant="harbor", ttl=3600, **first):
    """A call that waits by a rule. `first` are arguments that stand before the disputed one."""
    messages = [Message("user", f"Refund 340 euros on order {order}. {' '.join(first.values())}")]
    call = ToolCall("c1", "refund", first | {"order": order, "amount": 340})
    decision = replace(_GUARD.check(messages, call), identity=Identity(user=user, tenant=tenant))
    [entry] = store.record([decision], messages, calls=[call])
    return store.approvals.request(KEY, messages, call, decision=entry, ttl=ttl)


class Server:
    """The console behind a proxy that strips PREFIX. Requests by a `frozen` or `failing` method do that."""

    def __init__(self, store):
        self._app = FastAPI()
        self._app.include_router(router(store))
        self.frozen, self.failing = set(), set()
        self.held, self.paths, self.sent = 0, [], 0

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, method = scope["path"].removeprefix(PREFIX), scope["method"]
        self.paths.append(path)
        self.held += method in self.frozen
        while method in self.frozen:
            await asyncio.sleep(0.02)
        app = JSONResponse({"error": "the disk is full"}, 503) if method in self.failing else self._app

        async def count(message):
            self.sent += len(message.get("body", b""))
            await send(message)

        return await (app if path != scope["path"] else JSONResponse({}, 404))(
            scope | {"path": path}, receive, count
        )

    def count(self, end):
        return sum(path.endswith(end) for path in self.paths)


class Reviewer:
    """Works the page with a pointer."""

    def __init__(self, browser, address, token, is_on_phone):
        self.browser, self.address, self.token, self.is_on_phone = browser, address, token, is_on_phone

    def visit(self, query=""):
        self.browser.get(f"{self.address}/console{query}")
        self.browser.one("#token")
        self.browser.press(self.token, Keys.ENTER)
        self.browser.until(lambda: "Live" in self.text("#who"))

    def visit_entry(self, entry):
        self.visit(f"?entry={entry}")
        self.sees(".head", f"entry {entry}")

    def text(self, selector):
        return "".join(self.browser.texts(selector))

    def sees(self, selector, words):
        """Wait for the words, which must be on the screen."""
        self.browser.until(lambda: words in self.text(selector) and self.browser.is_in_view(selector))

    def lists(self, *keys):
        script = "return [...document.querySelectorAll('.row:has(header)')].map((row) => row.dataset.key)"
        self.browser.until(lambda: self.browser.execute_script(script) == list(map(str, keys)))

    def press(self, selector):
        centre = "arguments[0].matches('.bar *, .head *') || arguments[0].scrollIntoView({block: 'center'})"
        self.browser.execute_script(centre, self.browser.ready(selector))
        self.browser.click(selector)

    def press_twice(self, selector):
        """Two clicks on one spot, of which the second waits until the first has had its effect."""
        self.browser.ready(selector)
        spot = self.browser.centre(selector)
        self.browser.click_at(spot)
        self.browser.click_at(spot, count=2)
        return lambda: self.browser.click_at(spot)

    def tick(self, selector):
        self.press(selector)

    def type(self, selector, *keys):
        self.browser.click(selector)
        self.browser.press(*keys)

    def to_list(self):
        if self.is_on_phone and self.browser.all(".is-open"):
            self.browser.click(".back")

    def open(self, key):
        self.to_list()
        self.press(f'.row[data-key="{key}"]')


class Typist(Reviewer):
    """Works the page by keyboard alone."""

    def reach(self, selector, key=Keys.TAB):
        """Gives the number of presses that it took."""
        self.browser.ready(selector)
        for presses in range(60):
            if self.browser.has_focus(selector):
                return presses
            self.browser.press(key)
        raise AssertionError(f"the keyboard does not reach {selector}")

    def press(self, selector):
        self.reach(selector)
        self.browser.press(Keys.ENTER)

    def press_twice(self, selector):
        self.reach(selector)
        self.browser.press(Keys.ENTER, Keys.ENTER)
        return lambda: self.browser.press(Keys.ENTER, Keys.SPACE)

    def hold_enter(self):
        """The repeats of a key that is held down."""
        event = {"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
        for _ in range(3):
            self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", event | {"autoRepeat": True})

    def tick(self, selector):
        self.reach(selector)
        self.browser.press(Keys.SPACE)

    def type(self, selector, *keys):
        self.reach(selector)
        self.browser.press(*keys)

    def to_list(self):
        if self.browser.has_focus("#pane, #pane *"):
            self.browser.press(Keys.ESCAPE)

    def open(self, key):
        self.to_list()
        self.reach(".row")
        self.browser.press(Keys.HOME)
        self.reach(f'.row[data-key="{key}"]', Keys.DOWN)
        self.browser.press(Keys.ENTER)


def only(*ways):
    """Has a test run in these of the conftest's ways."""
    return pytest.mark.parametrize("ana", ways, indirect=True)
