"""Receiving a taught bundle as a zip file, and proving it before it takes the place of the model in use."""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from edge.appliance.setup import Setup
from edge.bundles import MANIFEST_FILE
from edge.capture import read_health
from edge.compactness import Gauge
from edge.files import flush_to_disk
from edge.vision import Detections, load_detector
from firmware_bridge.errors import RowscoutError

MODELS_FOLDER = ".models"
MAX_BYTES = 64 * 10**6  # zipped, and unpacked
MAX_FILES = 200
TRIAL_S = 120
_ENTRY_SIGNATURE = b"PK\x01\x02"
_ZIP_IT = "Zip the folder that `rowscout train` or the labelling page wrote."


class ModelUpload:
    """Receives a zip in pieces, so that the server never has to accept a large request."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._turn = setup, threading.Lock()
        self._folder = Path(setup.given.out, MODELS_FOLDER).absolute()
        self._archive = self._folder / "upload.zip"

    def add(self, name: str, size: int, offset: int, piece: bytes) -> None:
        """Append a piece. After the last, the bundle is tried, and put to use if it runs."""
        if size > MAX_BYTES:
            raise RowscoutError(f"The file is over the limit of {MAX_BYTES // 10**6} MB. {_ZIP_IT}")
        with self._turn:
            if offset == 0:
                self._begin(size)
            if not self._archive.exists() or self._archive.stat().st_size != offset:
                raise RowscoutError("The upload was interrupted. Choose the file again.")
            if offset + len(piece) > size:
                raise RowscoutError("The file is longer than it was said to be. Choose it again.")
            with self._archive.open("ab") as file:
                file.write(piece)
            if offset + len(piece) == size:
                self._install(re.sub(r"[^\w-]+", "-", PurePosixPath(name).stem)[:50] or "taught")

    def _begin(self, size: int) -> None:
        self._folder.mkdir(exist_ok=True)
        health = read_health(self._folder, self._setup.given.limits)
        if health.free_bytes - size - MAX_BYTES < 2 * health.reserve_bytes:
            raise RowscoutError("The disk is too full for a model. Sync the surveys, and delete them.")
        self._archive.write_bytes(b"")

    def _install(self, name: str) -> None:
        bundle = Path(tempfile.mkdtemp(dir=self._folder), name)
        try:
            _unpack(self._archive, bundle)
            _try_in_another_process(bundle)
            self._setup.change({"model": str(bundle)})
        finally:
            self._archive.unlink()
            in_use = Path(self._setup.config.model or "").parent
            for folder in set(self._folder.iterdir()) - {in_use}:
                shutil.rmtree(folder, ignore_errors=True)


def _unpack(path: Path, bundle: Path) -> None:
    """Unpack the files beside the zip's one manifest, under their bare names."""
    content = path.read_bytes()
    if content.count(_ENTRY_SIGNATURE) > MAX_FILES:  # before zipfile makes an object of each
        raise RowscoutError(f"The zip holds over {MAX_FILES} files. {_ZIP_IT}")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
            if any(name.is_absolute() or ".." in name.parts for name in entries):
                raise RowscoutError(f"The zip names a file outside its own folder. {_ZIP_IT}")
            if sum(each.file_size for each in entries.values()) > MAX_BYTES:
                raise RowscoutError(f"The zip unpacks to over {MAX_BYTES // 10**6} MB. {_ZIP_IT}")
            if any(each.compress_type > zipfile.ZIP_DEFLATED for each in entries.values()):
                raise RowscoutError(f"The zip is not compressed in the usual way, by deflate. {_ZIP_IT}")
            folders = [name.parent for name in entries if name.name == MANIFEST_FILE]
            if len(folders) != 1:
                raise RowscoutError(f"The zip must hold one bundle, and has {len(folders)}. {_ZIP_IT}")
            bundle.mkdir()
            for name, entry in entries.items():
                if name.parent == folders[0] and name.suffix in (".json", ".onnx", ".npy"):
                    with archive.open(entry) as source, (bundle / name.name).open("wb") as target:
                        shutil.copyfileobj(source, target)
                    flush_to_disk(bundle / name.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise RowscoutError(f"The file is damaged, or is no zip ({error}). {_ZIP_IT}") from error


def _try_in_another_process(bundle: Path) -> None:
    """Run the bundle once, where a crash or a hang cannot take the survey with it."""
    command = [sys.executable, "-I", "-m", __name__, bundle.name]
    try:
        trial = subprocess.run(command, cwd=bundle.parent, capture_output=True, text=True, timeout=TRIAL_S)
    except subprocess.TimeoutExpired as error:
        raise RowscoutError("The model is too slow for this board. Teach a smaller one.") from error
    if trial.returncode:
        raise RowscoutError(trial.stdout.strip() or "The model does not run. Train it again.")


def _try(bundle: Path) -> None:
    detector = load_detector(bundle.absolute())
    image = np.random.default_rng(0).integers(0, 255, (360, 640, 3), np.uint8)
    detector.detect(image)
    box, mask = np.array([[100, 100, 200, 200]], np.float32), np.ones((36, 64), np.uint16)
    bunch = Detections(box, np.ones(1, np.float32), mask, (640, 360))
    Gauge(detector.bundle).measure(bunch.view(image, 0))


if __name__ == "__main__":
    os.nice(19)
    try:
        _try(Path(sys.argv[1]))
    except RowscoutError as refusal:
        print(str(refusal).replace(f"{Path.cwd()}/", ""))
        sys.exit(1)
