"""Against a stand-in on loopback, which answers as no receiver should."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from edge.sync import Unreachable, remote
from edge.sync.remote import open_receiver
from edge.sync.target import TargetFault

GREETING = (200, b'{"device": "atv"}')


@contextmanager
def answering(*answers):
    """Its address, and the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers[len(asked)]
            asked.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def greet(url, token="secret", plain_http=False, retries=2, wait=True):
    with open_receiver(url, token, None, plain_http, retries, wait):
        pass


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((307, b""), "never passed on"),
        ((200, b"<h1>Guest Wi-Fi</h1>"), "does not answer as a Rowscout receiver"),
        ((404, b""), "no Rowscout receiver"),
    ],
)
def test_something_else_at_the_address_is_asked_only_once(answer, message):
    with answering(answer) as (url, asked), pytest.raises(TargetFault, match=message):
        greet(f"{url}/farm")
    assert asked == ["/farm/api/device"]


def test_a_busy_receiver_is_asked_again_unless_a_timer_asks(monkeypatch):
    waits = [remote.BACK_OFF(SimpleNamespace(attempt_number=number)) for number in range(1, 10)]
    assert waits == pytest.approx([0.5, 1, 2, 4, 8, 16, 32, 60, 60], abs=0.25)
    monkeypatch.setattr(remote, "BACK_OFF", lambda state: 0)
    monkeypatch.setattr(remote, "CONNECT_TIMEOUT_S", 60)
    with answering((503, b""), (502, b""), GREETING) as (url, asked):
        greet(url)
    assert len(asked) == 3
    for options, tries in (({"retries": 1}, 2), ({"wait": False}, 1)):
        with answering((503, b""), (503, b"")) as (url, asked), pytest.raises(Unreachable):
            greet(url, **options)
        assert len(asked) == tries


def test_plain_http_goes_only_to_loopback_and_through_no_proxy(monkeypatch):
    hosts = ("localhost", "127.0.0.2", "::1", "localhost.example", "127.0.0.1.example", "192.0.2.1")
    assert list(map(remote._is_loopback, hosts)) == [True] * 3 + [False] * 3
    monkeypatch.setattr(remote, "_is_loopback", lambda host: False)
    with answering(GREETING) as (url, asked), answering(GREETING) as (proxy, proxied):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(TargetFault, match="--plain-http"):
            greet(url)
        assert asked == []
        greet(url, plain_http=True)
    assert len(asked) == 1 and proxied == []


def test_a_bad_address_or_token_is_refused_before_anything_is_sent():
    with answering() as (url, asked):
        for bad in (
            url.replace("http", "ftp"),
            url.replace("//", "//me:pw@"),
            f"{url}?a",
            f"{url}x",
            "http://",
        ):
            with pytest.raises(TargetFault, match="Give --to an address"):
                greet(bad)
        for token in (None, "", "two\nlines", "é"):
            with pytest.raises(TargetFault, match="rowscout token add"):
                greet(url, token)
    assert asked == []
