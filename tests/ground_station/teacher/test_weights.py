import hashlib
import logging
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edge.bundles import TeacherRecipe
from ground_station.teacher import BackboneError, backbone_weights
from tests.tiny_teacher import random_weights, safetensors

huggingface_hub = pytest.importorskip("huggingface_hub")

CONTENT = safetensors.save(random_weights())
RECIPE = TeacherRecipe("tests/tiny", hashlib.sha256(CONTENT).hexdigest(), megabytes=2)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        if self.server.fault == "silent":
            return
        self.send_response(200)
        headers = {"Content-Length": len(CONTENT), "ETag": f'"{RECIPE.sha256}"', "X-Repo-Commit": "a" * 40}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if self.server.fault == "cut":
            self.server.fault = "silent"
            self.wfile.write(CONTENT[:1000])
        elif not self.server.fault:
            self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The real client, with an empty cache, and a server of our own."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fault, server.requests = None, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        download = partial(huggingface_hub.hf_hub_download, endpoint=f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(time, "sleep", lambda _: None)  # between its attempts
        yield server
        server.shutdown()


def test_the_backbone_is_downloaded_once_with_a_message(hub, caplog):
    caplog.set_level(logging.INFO, "ground_station")
    assert backbone_weights(RECIPE).keys() == random_weights().keys()
    requests = hub.requests
    backbone_weights(RECIPE)
    assert hub.requests == requests
    assert caplog.text.count("Downloading the teacher's backbone, tests/tiny (2 MB)") == 1


@pytest.mark.parametrize("fault", ["silent", "cut"])
def test_a_failed_download_says_how_to_bring_the_file_and_spoils_no_later_one(hub, fault):
    hub.fault = fault
    with pytest.raises(BackboneError, match=r"could not be downloaded.*tests/tiny.*--backbone"):
        backbone_weights(RECIPE)
    hub.fault = None
    assert backbone_weights(RECIPE)


def test_a_cache_that_cannot_be_written_is_explained(hub, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    with pytest.raises(BackboneError, match=r"cannot be stored in .*HF_HOME"):
        backbone_weights(RECIPE)


@pytest.mark.parametrize(
    ("content", "message"), [(None, "There is no backbone"), (CONTENT[:-1], "cut short")], ids=["none", "cut"]
)
def test_a_folder_must_hold_the_very_backbone_and_never_leads_to_a_download(hub, tmp_path, content, message):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(BackboneError, match=message):
        backbone_weights(RECIPE, tmp_path)
    assert hub.requests == 0
