"""A headless Chromium, and servers on loopback for it to visit."""

import os
import shutil

from fastapi import FastAPI
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait
from serve.provider import served

from sayso.serve.console import router

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
DESKTOP, PHONE = (1280, 800), (390, 720)

# Wholly on the screen, and with nothing over it.
IS_IN_VIEW = """
    const node = document.querySelector(arguments[0]);
    if (!node?.checkVisibility({visibilityProperty: true})) return false;
    const {left, top, right, bottom} = node.getClientRects()[0];
    if (left < 0 || top < 0 || right > innerWidth || bottom > innerHeight) return false;
    const isOnTop = (y) => node.contains(document.elementFromPoint((left + right) / 2, y));
    return getComputedStyle(node).pointerEvents === "none" || (isOnTop(top + 2) && isOnTop(bottom - 2));
"""


def console(store):
    app = FastAPI()
    app.include_router(router(store))
    return served(app)


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        flags = [
            "headless",
            "disable-gpu",
            "disable-dev-shm-usage",
            "no-proxy-server",
            "window-size=1360,1000",
        ]
        flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
        # It can reach nothing but loopback, where a made-up site's name leads too.
        flags += ["host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        # With the driver named, Selenium downloads nothing and reports nothing.
        super().__init__(options=options, service=webdriver.ChromeService(DRIVER))

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.execute_script(script, selector)

    def until(self, condition):
        return WebDriverWait(self, 60, 0.05, [StaleElementReferenceException]).until(lambda _: condition())

    def one(self, selector):
        return self.until(lambda: next((node for node in self.all(selector) if node.is_displayed()), None))

    def click(self, selector):
        self.until(lambda: self.ready(selector).click() or True)

    def ready(self, selector):
        """The element, once it would take a press."""
        return self.one(f"{selector}:not(:disabled, [aria-disabled=true])")

    def resize(self, size):
        """A window cannot be made as narrow as a phone, so the viewport is emulated."""
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": size == PHONE}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def is_in_view(self, selector):
        return self.execute_script(IS_IN_VIEW, selector)

    def centre(self, selector):
        box = self.execute_script("return arguments[0].getBoundingClientRect()", self.one(selector))
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click_at(self, point, count=1):
        """A click on whatever is there now. `count` is 2 for the second half of a double click."""
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": count}
            self.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def press(self, *keys):
        """Keys, to whatever has the focus."""
        webdriver.ActionChains(self, duration=0).send_keys(*keys).perform()

    def has_focus(self, selector):
        return self.execute_script("return document.activeElement.matches(arguments[0])", selector)

    def sign_in(self, address, token, query=""):
        self.get(f"{address}/console{query}")
        self.one("#token").send_keys(token, "\n")
