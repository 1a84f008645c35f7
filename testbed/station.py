"""A real receiver, for the tests and the benchmarks."""

import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from edge.survey import FORMAT_VERSION
from edge.sync import sync_surveys, wire
from ground_station.receiver import add_credential, make_app, open_store
from ground_station.receiver.store.surveys import read_holding, rebuild_survey
from ground_station.web import addresses, bind, server_for
from testbed.random_surveys import contents
from testbed.servers import running, server_command

PATIENCE_S = 120


class Receiver:
    """With the device "atv" and the reader "José"."""

    def __init__(self, store, url):
        self.store, self.url = store, url
        self.token = add_credential(store, "device", "atv")
        self.login = "José", add_credential(store, "reader", "José")

    def sync(self, surveys, **options):
        return sync_surveys(surveys, self.url, **{"token": self.token, "retries": 0} | options)

    def ask(self, method, path, headers=(), **request):
        """As the device."""
        usual = {
            "Authorization": f"Bearer {self.token}",
            wire.PROTOCOL_HEADER: str(wire.PROTOCOL_VERSION),
            wire.FORMAT_HEADER: str(FORMAT_VERSION),
        }
        return fetch(method, f"{self.url}/api/{path}", headers=usual | dict(headers), **request)

    def read(self, path="", **query):
        return fetch("GET", f"{self.url}/{path}", auth=self.login, params=query)

    @contextmanager
    def session(self, login=None):
        """Of this login, or else of a new editor."""
        name, password = login or ("Ann", add_credential(self.store, "editor", "Ann"))
        with Session(base_url=self.url, timeout=PATIENCE_S, trust_env=False, verify=False) as client:
            page = client.post("login", data={"name": name, "password": password}, follow_redirects=True)
            client.token = re.search(r'name="token" value="(\w+)"', page.text)[1]
            yield client


class Session(httpx.Client):
    def submit(self, address, files=None, **fields):
        """One of the page's forms."""
        return self.post(address, data={"token": self.token} | fields, files=files)


def fetch(method, url, **request):
    return httpx.request(method, url, timeout=PATIENCE_S, trust_env=False, verify=False, **request)


@contextmanager
def serving(store, cert=None, key=None):
    with bind("127.0.0.1", [0]) as bound, running(server_for(make_app(store), cert, key), bound):
        yield f"{'https' if cert else 'http'}://{addresses(bound)[0]}"


@contextmanager
def receiving(place):
    with open_store(place) as store, serving(store) as url:
        yield Receiver(store, url)


def serve_command(*options):
    return server_command("serve", "--port", 0, *options)


def stored(store, survey_id="one"):
    """What a reader gets, or None."""
    if read_holding(store, survey_id) is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        return contents(rebuild_survey(store, survey_id, Path(folder)))


def select(store, query):
    with store.reading() as connection:
        return list(map(tuple, connection.exec_driver_sql(query)))


def rows_on_disk(store):
    """Shown or not."""
    return sum(select(store, f"SELECT count(*) FROM rows_{name}")[0][0] for name in wire.TABLES)
