"""A real server and a real browser, for the tests and the benchmark."""

import time
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx

from ground_station.labelling import listen, make_server
from ground_station.labelling.server import Listener
from testbed.browser import PATIENCE_S, Visitor
from testbed.servers import running, server_command

# Without a GPU, the bar's animation takes more CPU time than the teaching that it waits for.
STILL_PROGRESS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("progress:indeterminate { visibility: hidden }");
  document.adoptedStyleSheets = [sheet];
}"""


@contextmanager
def serving(session, token=None, port=0):
    listener = Listener(listen("127.0.0.1", port).socket, token)
    try:
        with running(make_server(session, listener), listener.socket):
            yield listener.links()[0]
    finally:
        session.close()


def command(*arguments, **options):
    return server_command("label", "--no-browser", *arguments, **options)


@contextmanager
def as_the_page(link):
    with httpx.Client(
        base_url=link.split("?")[0], timeout=PATIENCE_S, trust_env=False, verify=False
    ) as client:
        client.get(link)
        client.headers["x-rowscout"] = client.get("/api/folder").json()["id"]
        yield client


def endless(progress):
    """A job's work that only Stop ends."""
    progress(0.25)
    time.sleep(600)


def finished(job):
    while job.status.state == "running":
        time.sleep(0.02)
    return job.status


def taught(session, kind):
    """The model that teaching makes, as the page lists it."""
    session.teach(kind)
    status = finished(session.job)
    assert status.state == "done", status.error
    return next(each for each in session.listed_models() if each.name == status.model)


class Grower(Visitor):
    """Uses the labelling page."""

    def __init__(self, browser, screen):
        super().__init__(browser, screen)
        self.page.add_init_script(STILL_PROGRESS)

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

    def open(self, link, kind, photo):
        self.page.goto("about:blank")
        self.page.goto(f"{link}#{urlencode({'kind': kind, 'photo': photo})}")
        self.await_photo()

    def box(self, box, size):
        self.drag(*self.places([(box[0] - 0.5, box[1] - 0.5), (box[2] - 0.5, box[3] - 0.5)], size))

    def double_press(self, selector):
        """Both presses come in one burst, however busy the computer is."""
        self.page.locator(selector).hover()
        place = self.page.locator(selector).bounding_box()
        self.page.mouse.dblclick(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)

    def teach(self, button="#teach"):
        """What the page reports."""
        self.press(button)
        self.page.wait_for_selector("#close-teaching", timeout=5000 * PATIENCE_S)
        return self.page.inner_text("#teaching")
