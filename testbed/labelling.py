"""A real server and a real browser, for the tests and the benchmark."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx

from ground_station.labelling import listen, make_server
from ground_station.labelling.server import Listener
from testbed.browser import PATIENCE_S, Visitor


@contextmanager
def serving(session, token=None, port=0):
    listener = Listener(listen("127.0.0.1", port).socket, token)
    link, server = listener.links()[0], make_server(session, listener)
    thread = threading.Thread(target=server.run, args=([listener.socket],))
    thread.start()
    try:
        yield link
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def command(*arguments):
    """`rowscout label`, which is killed at the end with no chance to tidy up."""
    words = [sys.executable, "-m", "rowscout", "label", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@contextmanager
def as_the_page(link):
    with httpx.Client(
        base_url=link.split("?")[0], timeout=PATIENCE_S, trust_env=False, verify=False
    ) as client:
        client.get(link)
        client.headers["x-rowscout"] = client.get("/api/folder").json()["id"]
        yield client


def finished(job):
    while job.status.state == "running":
        time.sleep(0.02)
    return job.status


class Grower(Visitor):
    """Uses the labelling page."""

    def begin(self, link, kind):
        self.page.goto(link)
        self.press(f"#task-{kind}")
        self.await_photo()

    def await_photo(self, other_than=None):
        """The name of the photo that is open."""
        caption = self.page.locator(
            "#frame:has(#stage:not(.loading)) #caption", has_text="·", has_not_text=other_than
        )
        return caption.inner_text().split(" · ")[0]

    def places(self, pixels, size):
        """Where the browser has laid out these pixels' middles."""
        shown = self.page.evaluate("document.getElementById('photo').getBoundingClientRect().toJSON()")
        return [
            (
                shown["x"] + (x + 0.5) * shown["width"] / size[0],
                shown["y"] + (y + 0.5) * shown["height"] / size[1],
            )
            for x, y in pixels
        ]

    def tap(self, pixels, size):
        for place in self.places(pixels, size):
            self.tap_screen(*place)

    def await_saved(self):
        self.page.wait_for_selector("#saved.good")

    def teach(self):
        """What the page reports."""
        self.press("#teach")
        self.page.wait_for_selector("#close-teaching")
        return self.page.inner_text("#teaching")
