import httpx
import pytest

from firmware_bridge.errors import RowscoutError
from ground_station.labelling import LabellingSession, listen
from testbed.labelling import as_the_page, serving

CLICK = {"kind": "grapes", "photo": "vine0.png", "add": [[5, 5, "grape"]]}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_page_of_this_folder_changes_labels(photos):
    session = LabellingSession(photos)
    with serving(session) as link, as_the_page(link) as client:
        for headers, status in (
            ({"origin": "http://other.invalid"}, 403),
            ({"origin": "null"}, 403),
            ({"sec-fetch-site": "same-site"}, 403),
            ({"host": "other.invalid", "origin": "http://other.invalid"}, 403),
            ({"x-rowscout": "another folder"}, 409),
        ):
            assert client.post("/api/labels", json=CLICK, headers=headers).status_code == status
        assert client.get("/api/folder", headers={"host": "other.invalid"}).status_code == 403
        assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
        assert client.post("/api/labels", content=b" " * 500_001).status_code == 413
        del client.headers["x-rowscout"]
        assert client.post("/api/labels", json=CLICK).status_code == 403
    assert files_in(session.folder.root) == {}


def test_with_a_token_nothing_is_served_without_it(photos):
    with serving(LabellingSession(photos), token="secret") as link:
        with httpx.Client(base_url=link.split("?")[0], trust_env=False, verify=False) as stranger:
            for path in ("/", "/main.js", "/api/folder", "/?token=wrong", "/?token=", "/?token=é"):
                assert stranger.get(path).status_code == 401
        with as_the_page(link) as client:
            assert client.post("/api/labels", json=CLICK).json()["tally"]["counts"] == {"grape": 1}


@pytest.mark.parametrize(("host", "needs_token"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_any_address_but_loopback_gets_a_token(host, needs_token):
    listener = listen(host, 0)
    with listener.socket:
        assert ("?token=" in listener.links()[0]) == needs_token
        with pytest.raises(RowscoutError, match="Change --host or --port"):
            listen(host, listener.socket.getsockname()[1])


def test_no_request_reaches_outside_the_folders(photos, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (photos / "vine3.png").rename(outside / "private.png")
    (photos / "link.png").symlink_to(outside / "private.png")
    session, before = LabellingSession(photos), files_in(outside)
    (session.folder.root / "drafts").symlink_to(outside)
    (session.folder.root / "points.csv").symlink_to(outside / "points.csv")
    with serving(session) as link, as_the_page(link) as client:
        for name in (
            "../outside/private.png",
            str(outside / "private.png"),
            "link.png",
            "../vine0.png",
            "\0",
        ):
            for path in ("picture", "labels", "overlay", "guesses"):
                assert client.get(f"/api/{path}", params={"kind": "grapes", "photo": name}).status_code == 400
            assert client.post("/api/labels", json=CLICK | {"photo": name}).status_code == 400
        assert client.get("/%2e%2e/session.py").status_code == 404
        for change in (CLICK, CLICK | {"kind": "boxes", "add": [[1, 1, 9, 9]]}):
            assert "leads out of" in client.post("/api/labels", json=change).json()["detail"]
    assert files_in(outside) == before


def test_a_change_that_training_would_refuse_is_not_saved(photos):
    session = LabellingSession(photos)
    with serving(session) as link, as_the_page(link) as client:
        for kind, mark in (
            ("grapes", [640, 5, "grape"]),
            ("grapes", [-1, 5, "grape"]),
            ("grapes", ["NaN", 5, "grape"]),
            ("grapes", [5, 5, "purple"]),
            ("boxes", [9, 9, 9, 20]),
            ("boxes", [9, 9, 20, 481]),
            ("compactness", [1, 10]),
            ("apples", [1, 1]),
        ):
            assert client.post("/api/labels", json=CLICK | {"kind": kind, "add": [mark]}).status_code == 400
    assert files_in(session.folder.root) == {}
