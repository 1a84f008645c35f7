"""`sync`, `serve`, `token` and `login`."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from ground_station.receiver import open_store
from ground_station.receiver.store.access import find_login
from testbed import random_surveys as surveys
from testbed.station import fetch, serve_command, stored
from tests.commands import rowscout


@pytest.fixture(autouse=True)
def priorities(tmp_path, monkeypatch):
    asked = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "nice", asked.append)  # the test's own process could never get its priority back
    return asked


def test_from_an_empty_folder_to_a_synced_survey_over_tls(tmp_path, monkeypatch, priorities):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 -keyout key.pem "
        "-out cert.pem -subj /CN=rowscout -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(certify.split(), check=True, capture_output=True)
    path, token = surveys.make(tmp_path / "out"), rowscout("token", "add", "atv").stdout.strip()
    password, expected = rowscout("login", "add", "office").stdout.strip(), surveys.contents(path)
    (tmp_path / "token.txt").write_bytes(f"\ufeff{token} \r\n\r\n".encode())
    with serve_command("--cert", "cert.pem", "--key", "key.pem") as (_, url):
        sync = ("sync", "out", "--to", url, "--token-file", "token.txt")
        untrusted = rowscout(*sync)
        assert untrusted.exit_code == 1 and "--ca" in untrusted.stderr
        assert "one.sqlite: sent" in rowscout(*sync, "--ca", "cert.pem").stdout
        assert 'value="one"' in fetch("GET", url, auth=("office", password)).text

        for name, value in {"SYNC_TO": url, "TOKEN": token, "CA": "cert.pem"}.items():
            monkeypatch.setenv(f"ROWSCOUT_{name}", value)
        assert "already there; deleted here" in rowscout("sync", "out", "--delete").stdout
        surveys.make(tmp_path / "out", "two")
        rowscout("token", "revoke", "atv")
        revoked = rowscout("sync", "out")
        assert revoked.exit_code == 1 and "wrong or revoked" in revoked.stderr
    with open_store(tmp_path) as store:
        assert stored(store) == expected and stored(store, "two") is None
    assert set(priorities) == {19}


def test_a_timer_exits_quietly_when_there_is_nothing_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWSCOUT_TOKEN", "secret")
    (tmp_path / "out").mkdir()
    assert rowscout("sync", "out", "--to", "stick").exit_code == 1
    assert rowscout("sync", "out", "--to", "stick", "--if-reachable").exit_code == 0
    surveys.make(tmp_path / "out")
    assert rowscout("sync", "out", "--to", "stick", "--if-reachable").exit_code == 0
    assert not (tmp_path / "stick").exists()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sync = ("sync", "out", "--to", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        timer, person = rowscout(*sync, "--if-reachable"), rowscout(*sync, "--retries", 0)
    assert (timer.exit_code, person.exit_code) == (0, 1)
    assert "cannot be reached" in timer.stderr and "cannot be reached" in person.stderr


def test_a_bad_file_gives_exit_1_after_the_rest(tmp_path):
    surveys.make(tmp_path / "out")
    (tmp_path / "out" / "bad.sqlite").write_text("words")
    assert rowscout("sync", "out", "--to", "stick").exit_code == 1
    assert (tmp_path / "stick" / "one.sqlite").exists()


def test_an_address_without_its_scheme_is_not_taken_for_a_folder(tmp_path):
    result = rowscout("sync", surveys.make(tmp_path / "out"), "--to", "127.0.0.1:8230", "--delete")
    assert (
        result.exit_code == 1
        and "https://" in result.stderr
        and list(tmp_path.iterdir()) == [tmp_path / "out"]
    )


@pytest.mark.parametrize("group", ["token", "login"])
def test_adding_listing_and_revoking(group, tmp_path):
    assert "no store" in rowscout(group, "list").stderr and not list(tmp_path.iterdir())
    secret = rowscout(group, "add", "one").stdout.strip()
    assert rowscout(group, "add", "one").exit_code == rowscout(group, "revoke", "two").exit_code == 1
    assert rowscout(group, "revoke", "one").exit_code == 0
    assert rowscout(group, "add", "one").stdout.strip() not in ("", secret)
    _, revoked, fresh = map(str.split, rowscout(group, "list").stdout.splitlines())
    assert revoked[0] == fresh[0] == "one" and revoked[2] != fresh[2] == "-"


def test_serve_refuses_what_would_be_unsafe_or_cannot_work(tmp_path, monkeypatch):
    (tmp_path / "words.pem").write_text("words")
    assert "PEM" in rowscout("serve", "--cert", "words.pem").stderr
    assert "postgresql://" in rowscout("serve", "--port", 0, "--store", "mysql:///db").stderr
    monkeypatch.setattr("ground_station.receiver.web.app.is_loopback", lambda bound: False)
    assert "--plain-http" in rowscout("serve", "--port", 0).stderr


def test_the_first_start_says_how_to_log_in_and_a_reader_never_becomes_an_editor(tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    first, second = (rowscout("serve", "--port", 0).stderr for _ in range(2))
    name, password = re.search(r"Name +(\w+)\s+Password +(\w+)", first).groups()
    assert "Log in as editor" in second and "Password" not in second
    other = rowscout("login", "add", "Ann", "--editor").stdout
    with open_store(tmp_path) as store:
        assert find_login(store, name, password).role == find_login(store, "Ann", other).role == "editor"
    rowscout("login", "add", "office", "--store", "old.db")
    assert "can only read" in rowscout("serve", "--port", 0, "--store", "old.db").stderr
