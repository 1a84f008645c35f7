"""Writes the store that later versions must open: python -m tests.ground_station.receiver.fixture

Run it once for each new format, and keep the older files.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from edge.sync import sync_surveys
from ground_station.receiver import add_credential, open_store
from ground_station.receiver.store.layout import FORMAT_VERSION
from testbed.random_surveys import writing
from testbed.station import serving
from tests.edge.capture import rig

PATH = Path(__file__).with_name("format-1.db")
TOKEN, PASSWORD = "a-token-for-tests", "a-password-for-tests"


def write(path):
    with tempfile.TemporaryDirectory() as scratch:
        survey = rig.survey(Path(scratch, "out"), block="North", device="quad").path
        with writing(survey) as database:
            database.execute("UPDATE survey SET config = json_set(config, '$.out', 'out')")
        with open_store(scratch) as store, serving(store) as url:
            with mock.patch("secrets.token_hex", side_effect=[TOKEN, PASSWORD]):
                add_credential(store, "device", "quad")
                add_credential(store, "reader", "office")
            sync_surveys(survey, url, token=TOKEN)
        with closing(sqlite3.connect(store.name)) as database:
            path.unlink(missing_ok=True)
            database.execute("VACUUM INTO ?", (str(path),))


if __name__ == "__main__":
    write(PATH.with_name(f"format-{FORMAT_VERSION}.db"))
