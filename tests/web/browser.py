"""Debian's Chromium, driven by Playwright."""

import shutil
import socket
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import PATIENCE

DESKTOP = {"width": 1360, "height": 850}
PHONE = {"width": 375, "height": 740}
FULL_BROWSER = ("chromium", "chromium-browser")
# The full browser draws its own toolbars for each profile, which costs a second of CPU a test.
CHEAPEST_FIRST = ("chromium-headless-shell", *FULL_BROWSER)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def chromium(programs=CHEAPEST_FIRST):
    path = next(filter(None, map(shutil.which, programs)), None)
    if path is None:
        pytest.skip(f"needs Chromium on PATH: apt-get install {programs[0]}")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()


class Visitor:
    """A browser profile of its own, with one tab. `faults` gathers script and policy errors."""

    def __init__(self, browser, **options):
        # A running job's mark would turn, and be painted in software, all through the test.
        defaults = {"viewport": DESKTOP, "reduced_motion": "reduce"}
        self.context = browser.new_context(**defaults | options)
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.origin = None
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        self.page.on("console", self._note)

    def log_in(self, home, port=None):
        """`port` is the near end of a tunnel or a proxy."""
        link = home.client.request("POST", "/web/link")
        self.origin = f"http://127.0.0.1:{port or link['port']}"
        self.open(f"/#login={link['code']}")
        return self.page

    def open(self, path):
        self.page.goto(self.origin + path)
        self.page.locator("h1").wait_for()
        return self.page

    def _note(self, message):
        # Chromium logs each refusal that the page goes on to show.
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)
