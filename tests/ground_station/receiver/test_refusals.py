"""Each is refused with its reason, and leaves nothing behind."""

import msgspec
import pytest
import sqlalchemy as sa
import zstandard

from edge.sync import remote, wire
from edge.sync.snapshot import snapshot_of
from edge.sync.target import TargetFault
from ground_station.receiver import revoke_credential
from testbed import random_surveys as surveys
from testbed.station import fetch, rows_on_disk, select, stored


@pytest.fixture
def chunks(tmp_path):
    with snapshot_of(surveys.make(tmp_path, bunches=5)) as snapshot:
        return {chunk.info.table: chunk for chunk in snapshot.chunks()}


def put(receiver, content, body=None, survey="one"):
    path = f"surveys/{survey}/chunks/{wire.checksum(content)}"
    return receiver.ask("PUT", path, content=zstandard.compress(content) if body is None else body)


def commit(receiver, chunks, revision=1):
    manifest = wire.SyncManifest(wire.SurveyVersion(1, 1, revision, True), [chunk.info for chunk in chunks])
    return receiver.ask("PUT", "surveys/one", content=msgspec.json.encode(manifest))


def refusal(response):
    return f"{response.status_code} {response.json()['detail']}"


def is_empty(store):
    return rows_on_disk(store) == 0 and select(store, "SELECT * FROM holdings") == []


def test_a_wrong_or_revoked_token_or_a_readers_password(receiver, tmp_path):
    path = surveys.make(tmp_path, bunches=5)
    revoke_credential(receiver.store, "device", "atv")
    for token in ("wrong", receiver.token, receiver.login[1]):
        with pytest.raises(TargetFault, match="token is wrong or revoked"):
            receiver.sync(path, token=token, retries=5)
    assert is_empty(receiver.store)


def test_every_request_in_the_description_needs_its_own_kind_of_login(station):
    description = fetch("GET", f"{station.url}/openapi.json").json()
    as_device = {"headers": {"Authorization": f"Bearer {station.token}"}}
    strangers = [{}, {"auth": ("atv", station.token)}, {"headers": {"Authorization": "Basic %%é".encode()}}]
    assert len(description["paths"]) == 7 and "SyncManifest" in description["components"]["schemas"]
    for path, methods in description["paths"].items():
        url = station.url + path.format(survey_id="one", checksum="0")
        other_kind = {"auth": station.login} if path.startswith("/api/") else as_device
        for method in methods:
            assert {fetch(method, url, **who).status_code for who in (*strangers, other_kind)} == {401}
    assert station.read().status_code == 200
    assert fetch("GET", station.url, auth=("Ann", station.login[1])).status_code == 401
    revoke_credential(station.store, "reader", "José")
    assert station.read().status_code == 401


@pytest.mark.parametrize("name", ["FORMAT_VERSION", "PROTOCOL_VERSION"])
def test_an_unknown_version(station, tmp_path, monkeypatch, name):
    monkeypatch.setattr(remote, name, 99)
    with pytest.raises(TargetFault, match=r"sends (protocol|survey format) 99, and the receiver takes up to"):
        station.sync(surveys.make(tmp_path, bunches=5))
    assert is_empty(station.store)


def test_an_oversized_upload(station):
    large = bytes(wire.MAX_UPLOAD_BYTES + 1)
    for body in (large, iter([large]), zstandard.compress(large)):  # stated, not stated, and once unpacked
        assert refusal(put(station, b"", body)).startswith("413 ")
    assert "at most 20,000,000 bytes" in refusal(station.ask("PUT", "surveys/one", content=large))
    assert is_empty(station.store)


def test_a_damaged_upload(station, chunks):
    content = chunks["thumbnails"].content
    body = wire.compress(content)
    for damaged in (b"", b"words", body[:-9], body + b"more", body[:99] + b"\0\1" + body[101:]):
        assert refusal(put(station, content, damaged)).startswith("409 The upload is damaged")
    assert is_empty(station.store)


def test_rows_that_do_not_fit(receiver, chunks):
    good = [1, b"jpeg"]
    for reason, content in [
        ("no table named", ["credentials", [good]]),
        ("Expected `bytes`, got `str`", ["thumbnails", [good, [2, "text"]]]),
        ("got `None`", ["thumbnails", [good, [2, None]]]),
        ("length 2", ["thumbnails", [good, [2, b"", 3]]]),
        ("<= 9223372036854775807", ["thumbnails", [good, [2**63, b""]]]),
        ("doubled", ["thumbnails", [good, good]]),
        ("length >= 1", ["thumbnails", []]),
    ]:
        assert reason in refusal(put(receiver, msgspec.msgpack.encode(content)))
    assert "not of the survey two" in refusal(put(receiver, chunks["survey"].content, survey="two"))
    assert refusal(put(receiver, chunks["bunches"].content, survey=".hidden")).startswith("400 survey_id")
    assert is_empty(receiver.store)


def test_a_manifest_that_is_no_whole_survey(receiver, chunks):
    first_bunch = wire.cut_chunk(wire.TABLES["bunches"], wire.read_rows(chunks["bunches"].content)[1][:1])
    for chunk in (chunks["survey"], chunks["bunches"], chunks["bunches"], first_bunch):
        assert put(receiver, chunk.content).status_code == 200
    assert "are not here" in refusal(commit(receiver, chunks.values()))
    assert "one chunk of the table survey" in refusal(commit(receiver, [chunks["bunches"]]))
    assert "twice" in refusal(commit(receiver, [chunks["survey"], chunks["bunches"], first_bunch]))
    assert "cannot be read" in refusal(receiver.ask("PUT", "surveys/one", content=b'{"version": '))
    assert stored(receiver.store) is None and select(receiver.store, "SELECT * FROM bunches") == []

    assert commit(receiver, [chunks["survey"], chunks["bunches"]]).status_code == 200
    assert "later state" in refusal(commit(receiver, [chunks["survey"]], revision=0))
    assert rows_on_disk(receiver.store) == 1 + chunks["bunches"].info.rows


def test_a_full_disk(station, tmp_path):
    path = surveys.make(tmp_path, bunches=300)
    with station.store.writing() as connection:
        connection.execute(sa.text("PRAGMA max_page_count = 1"))
    with pytest.raises(TargetFault, match="disk is full"):
        station.sync(path, delete=True, retries=5)
    assert stored(station.store) is None and path.exists()
