"""A real browser, for the tests and benchmarks of every page."""

import shutil
from contextlib import contextmanager

# The headless shell draws no window around a page, which is most of the whole browser's CPU time.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SCREENS = {
    "laptop": {"viewport": {"width": 1366, "height": 768}},
    "phone": {
        "viewport": {"width": 390, "height": 700},
        "device_scale_factor": 2,
        "has_touch": True,
        "is_mobile": True,
    },
}
PATIENCE_S = 60


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)


class Visitor:
    """Uses a page with a finger or a mouse."""

    def __init__(self, browser, screen):
        self.touch = screen == "phone"
        self.page = browser.new_context(**SCREENS[screen]).new_page()
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.faults, self.requests = [], []
        self.page.on("pageerror", lambda error: self.faults.append(error.message))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self._input = self.page.context.new_cdp_session(self.page)

    def press(self, selector):
        (self.page.tap if self.touch else self.page.click)(selector)

    def tap_screen(self, x, y):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(x, y)

    def drag(self, start, end):
        if self.touch:
            return self._fingers([start], [end])
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        return self.page.mouse.up()

    def zoom(self, x, y):
        """Twice as close, about this place."""
        if self.touch:
            return self._fingers([(x - 20, y), (x + 20, y)], [(x - 40, y), (x + 40, y)])
        self.page.mouse.move(x, y)
        self.page.mouse.wheel(0, -280)
        return self.page.evaluate("new Promise(requestAnimationFrame)")

    def _fingers(self, starts, ends):
        for event, places in (("touchStart", starts), ("touchMove", ends), ("touchEnd", [])):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            self._input.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
            if event == "touchMove":  # a finger lifted at speed flings, and the next tap only stops the fling
                self.page.wait_for_timeout(150)
