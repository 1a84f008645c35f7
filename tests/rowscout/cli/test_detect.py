import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

from edge import parallel
from edge.compactness import Gauge
from edge.images import Photo, read_photo
from edge.vision import load_detector
from rowscout import detect_photos, grade_olives
from testbed.charts import CASTS, relit
from tests.commands import rowscout
from tests.edge.olives.trays import charted, saved, tray, with_room
from tests.vineyard import drawn_photo

VINE = drawn_photo(0)[0]
PICTURE = PIL.Image.fromarray(VINE[..., ::-1])


def detected(*words):
    result = rowscout("detect", *words, "--json", "-")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def boxes(photo):
    return np.array(sorted(bunch["box"] for bunch in photo["bunches"]))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    (photo,) = detected(saved(tmp_path_factory.mktemp("clean") / "a.png", VINE))
    assert len(photo["bunches"]) == 4
    return photo


def save_turned(path, **options):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PICTURE.transpose(PIL.Image.Transpose.ROTATE_90).save(path, exif=exif.tobytes(), **options)


LOSSLESS = {
    "Côte d'Or 1.PNG": PICTURE.save,
    "alpha.png": PICTURE.convert("RGBA").save,
    "sixteen.png": lambda path: saved(path, VINE * np.uint16(257)),
    "sixteen.tif": lambda path: saved(path, VINE * np.uint16(257)),
    "turned.png": save_turned,
    "turned.tif": save_turned,
}
LOSSY = {
    "UPPER.JPG": lambda path: PICTURE.save(path, quality=98),
    "progressive.jpeg": lambda path: PICTURE.save(path, quality=98, progressive=True),
    "cmyk.jpg": lambda path: PICTURE.convert("CMYK").save(path, quality=98),
    "turned.jpg": lambda path: save_turned(path, quality=98),
    "IMG_0001.HEIC": lambda path: save_turned(path, quality=90),
}


@pytest.mark.parametrize("name", LOSSLESS | LOSSY)
def test_a_photo_saved_another_way_gives_the_same_bunches(clean, tmp_path, name):
    if name.endswith("HEIC"):
        pytest.importorskip("pillow_heif").register_heif_opener()
    (LOSSLESS | LOSSY)[name](tmp_path / name)
    for stray in (".DS_Store", f"._{name}", "Thumbs.db"):
        (tmp_path / stray).write_bytes(b"\0\5\26\7")
    (photo,) = detected(tmp_path)
    assert (photo["image"], photo["width"], photo["height"]) == (name, 640, 480)
    assert boxes(photo) == pytest.approx(boxes(clean), abs=3)
    assert name in LOSSY or photo["bunches"] == clean["bunches"]


def test_heic_without_its_extra_names_the_install_command(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").touch()
    saved(tmp_path / "b.png", VINE)
    batch = detect_photos(tmp_path)
    assert (batch.skipped, [each.image for each in batch.photos]) == (["a.heic"], ["b.png"])
    assert '".[heic]"' in caplog.text


def test_one_photo_is_not_spoken_of_as_several(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"no photo")
    assert "1 of 1 photo could not be read" in rowscout("detect", tmp_path).stderr


def test_a_grey_photo_is_unreliable_for_grapes_and_refused_for_olives(tmp_path, caplog):
    PICTURE.convert("L").save(tmp_path / "a.jpg")
    assert detected(tmp_path)[0]["unreliable"] and "no colour" in caplog.text
    caplog.clear()
    assert grade_olives(tmp_path).skipped == ["a.jpg"] and "a.jpg has no colour" in caplog.text


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="encoding H.264 and H.265 needs ffmpeg")
@pytest.mark.parametrize(("name", "codec"), [("vol à 1.MP4", "libx264"), ("IMG_1.MOV", "libx265")])
def test_compressed_video_counts_the_bunches_of_its_frames(tmp_path, name, codec):
    row = np.hstack([drawn_photo(seed)[0] for seed in range(3)])
    (tmp_path / "frames").mkdir()
    for number in range(17):
        saved(tmp_path / "frames" / f"frame{number}.png", row[:, 80 * number :][:, :640])
    encode = f"ffmpeg -v error -r 10 -i frames/frame%d.png -c:v {codec} -preset ultrafast -crf 16"
    subprocess.run([*encode.split(), "-pix_fmt", "yuv420p", name], cwd=tmp_path, check=True)
    counts = []
    for source in ("frames", name):
        out = tmp_path / f"survey of {source}"
        assert rowscout("run", "--camera", tmp_path / source, "--fps", 10, "--out", out).exit_code == 0
        assert rowscout("export", out, "-o", out / "a.geojson").exit_code == 0
        counts.append(len(json.loads((out / "a.geojson").read_bytes())["features"]))
    assert counts[0] == counts[1] == pytest.approx(12, abs=1)


def decoded_sides(monkeypatch):
    sides, decode = [], Photo.decode

    def noting(*arguments):
        image = decode(*arguments)
        sides.append(max(image.shape))
        return image

    monkeypatch.setattr(Photo, "decode", noting)
    return sides


def test_a_large_photo_is_read_at_half_size_and_reported_at_its_own(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.jpg", cv2.resize(VINE, (3201, 2400), interpolation=cv2.INTER_CUBIC))
    image, sides = read_photo(path), decoded_sides(monkeypatch)
    found = load_detector().detect(image)
    berry_px = np.mean([Gauge().measure(found.view(image, index)).traits.berry_px for index in range(4)])
    (photo,) = detected(path, "--masks", tmp_path / "masks")
    assert (sides, photo["width"], photo["height"]) == ([1601], 3201, 2400)
    assert boxes(photo) == pytest.approx(np.array(sorted(found.boxes.tolist())), abs=10)
    assert np.mean([each["berry_px"] for each in photo["bunches"]]) == pytest.approx(berry_px, rel=0.1)
    assert read_photo(tmp_path / "masks" / "a.png").shape == image.shape
    assert detected(path, "--overlay", tmp_path / "overlay") == [photo]
    assert read_photo(tmp_path / "overlay" / "a.jpg").shape == image.shape


def test_small_berries_in_a_large_photo_are_measured_at_full_size(tmp_path, monkeypatch):
    larger = cv2.resize(VINE, None, fx=1.25, fy=1.25, interpolation=cv2.INTER_CUBIC)
    path, sides = saved(tmp_path / "a.jpg", np.tile(larger, (1, 4, 1))), decoded_sides(monkeypatch)
    (photo,) = detected(path, "--bunch-px", 100)
    assert sides == [1600, 3200]
    assert np.median([each["berry_px"] or 0 for each in photo["bunches"]]) == pytest.approx(11, abs=2)


def test_one_core_and_many_give_the_same_results(tmp_path, monkeypatch):
    for folder in ("vines", "trays"):
        (tmp_path / folder).mkdir()
    for number in range(5):
        saved(tmp_path / "vines" / f"{number}.jpg", drawn_photo(number)[0])
        image = (charted if number in (1, 3) else with_room)(tray().image)
        saved(tmp_path / "trays" / f"{number}.png", relit(image, CASTS["warm"], -0.2 * number))
    results = []
    for workers in (1, 4):
        monkeypatch.setattr(parallel, "worker_count", lambda workers=workers: workers)
        results.append((detect_photos(tmp_path / "vines"), grade_olives(tmp_path / "trays")))
    assert results[0] == results[1]
    assert [each.calibrated_by for each in results[1][1].photos] == [None, "1.png", "1.png", "3.png", "3.png"]
