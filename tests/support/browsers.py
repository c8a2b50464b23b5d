"""Headless Chromium and Firefox behind one interface, and a page object for the explorer.

Playwright drives only its own build of Firefox, so an installed one is driven through WebDriver BiDi.
"""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
lazy from playwright.sync_api import sync_playwright
lazy from websockets.sync.client import connect

LARGE_VIEWPORT = (1900, 1200)
LARGE_VIEWPORT = (1900, 1200)
_LOCAL_SCHEMES = ("file:", "data:", "about:")


def _find_executable(environment_variable, *names):
    """Return the path in `environment_variable`, or the first of `names` on PATH. Skip the test if none."""
    path = os.environ.get(environment_variable) or next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(
            f"no {names[0]} on PATH or in {environment_variable}, so the explorer was not driven in it"
        )
    return path


class Chromium:
    """A Playwright tab. `errors` collects console errors, exceptions and non-local requests."""

    @classmethod
    @contextmanager
    def launch(cls, _profile_directory):
        path = _find_executable("O3PLOT_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
        disabled_features = ["gpu", "quic", "background-networking", "component-update", "sync"]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=path,
                args=[f"--disable-{name}" for name in disabled_features],
                ignore_default_args=["--hide-scrollbars"],
            )
            yield cls(browser.new_context(offline=True).new_page())
            browser.close()

    def __init__(self, tab):
        self.tab = tab
        self.errors = []
        self.open = tab.goto
        self.evaluate = tab.evaluate
        self.press = tab.keyboard.press
        self.move = tab.mouse.move
        self.click = tab.mouse.click
        tab.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        tab.on("pageerror", lambda error: self.errors.append(error))
        tab.on(
            "request",
            lambda request: request.url.startswith(_LOCAL_SCHEMES) or self.errors.append(request.url),
        )

    def resize(self, width, height):
        self.tab.set_viewport_size({"width": width, "height": height})


class Firefox:
    """A WebDriver BiDi tab. `errors` collects console errors and non-local requests."""

    @classmethod
    @contextmanager
    def launch(cls, profile_directory):
        path = _find_executable("O3PLOT_FIREFOX", "firefox", "firefox-esr")
        log_path = profile_directory / "log"
        command = [
            path,
            "--headless",
            "--no-remote",
            "--profile",
            profile_directory,
            "--remote-debugging-port",
            "0",
        ]
        with log_path.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                deadline = time.monotonic() + 120
                while not (address := re.search(r"listening on (ws://\S+)\n", log_path.read_text())):
                    assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()
                    time.sleep(0.1)
                with connect(f"{address[1]}/session", proxy=None, max_size=None) as socket:
                    yield cls(socket)
            finally:
                process.terminate()

    def __init__(self, socket):
        self.socket = socket
        self.errors = []
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
        self.tab = self._send_command("browsingContext.create", type="tab")["context"]

    def _send_command(self, method, **params):
        """Send a BiDi command and return its result, recording the errors among the events before it."""
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(120)))["type"] == "event":
            event = message["params"]
            if event.get("level") == "error":
                self.errors.append(event["text"])
            elif "request" in event and not event["request"]["url"].startswith(_LOCAL_SCHEMES):
                self.errors.append(event["request"]["url"])
        assert message["type"] == "success", message
        return message["result"]

    def _perform_actions(self, kind, *actions):
        self._send_command(
            "input.performActions", context=self.tab, actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def open(self, url):
        self._send_command("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def evaluate(self, code):
        code = f"Promise.resolve({code}).then((value) => JSON.stringify(value ?? null))"
        reply = self._send_command(
            "script.evaluate", expression=code, target={"context": self.tab}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def press(self, key):
        key_codes = {"Tab": 0x04, "Enter": 0x06, "Escape": 0x0C, "PageDown": 0x0F, "End": 0x10, "Home": 0x11}
        key_codes |= {"ArrowLeft": 0x12, "ArrowUp": 0x13, "ArrowRight": 0x14, "ArrowDown": 0x15}
        value = chr(0xE000 + key_codes[key]) if key in key_codes else key
        self._perform_actions("key", {"type": "keyDown", "value": value}, {"type": "keyUp", "value": value})

    def move(self, x, y):
        self._perform_actions("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def click(self, x, y):
        self.move(x, y)
        self._perform_actions(
            "pointer", {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}
        )

    def resize(self, width, height):
        self._send_command(
            "browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height}
        )


class ExplorerPage:
    """A page object that reads the explorer by its rendered text and geometry."""

    def __init__(self, browser):
        self.browser = browser

    def evaluate_all(self, selector, expression):
        """Evaluate the JavaScript `expression` in `e` for each element, after the page has rendered."""
        after_render = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.browser.evaluate(f"{after_render}.then(() => {elements}.map((e) => {expression}))")

    def get_texts(self, selector):
        return self.evaluate_all(selector, "e.checkVisibility() ? e.textContent : ''")

    def get_text(self, selector):
        return " ".join(self.get_texts(selector))

    def get_rects(self, selector):
        return self.evaluate_all(selector, "e.getBoundingClientRect().toJSON()")

    def get_centers(self, selector):
        return [
            (rect["x"] + rect["width"] / 2, rect["y"] + rect["height"] / 2)
            for rect in self.get_rects(selector)
        ]

    def click(self, selector, index=0):
        self.browser.click(*self.get_centers(selector)[index])

    def hover(self, x, y):
        """Move the pointer to (`x`, `y`), and return the tooltip text."""
        self.browser.move(x, y)
        return self.get_text("#tooltip")

    def get_cell_center(self, row, case):
        """Return a cell's center, by its index `row` among the visible rows and its column label `case`."""
        x, _ = self.get_centers("#cells .case")[self.get_texts("#cells .case").index(case)]
        return x, self.get_centers("#cells .row")[row][1]

    def find_marked_cells(self, selector):
        """Return the visible cells that have a mark matching `selector`, as {(row, case)}."""
        rows = self.get_centers("#cells .row")
        columns = self.get_centers("#cells .case")
        names = self.get_texts("#cells .case")
        return {
            (
                min(range(len(rows)), key=lambda row: abs(rows[row][1] - y)),
                names[min(range(len(names)), key=lambda column: abs(columns[column][0] - x))],
            )
            for x, y in self.get_centers(f"#cells {selector}")
        }

    def press_keys(self, *keys):
        for key in keys:
            self.browser.press(key)

    def search(self, name):
        self.evaluate_all("#search", "(e.focus(), e.select())")
        self.press_keys(*name, "Enter")

    def select_option(self, name, label):
        option = f"[...e.options].find((option) => option.text === {json.dumps(label)})"
        self.evaluate_all(f"#{name}", f"(e.value = {option}.value, e.dispatchEvent(new Event('change')))")

    @property
    def active_case(self):
        return self.get_text("#explanation h4").removeprefix("Case ")

    @property
    def active_subset(self):
        return tuple(self.get_text("#subset-name").removeprefix("Subset: ").split(", "))
