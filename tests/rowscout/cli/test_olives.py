import csv
import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import PIL.Image
import pytest

from edge.survey import summarise
from testbed.cameras import write_photo
from testbed.charts import CASTS, relit
from testbed.receivers import nmea
from tests.commands import rowscout
from tests.edge.olives.trays import charted, saved, tray, with_room


def graded(*words):
    result = rowscout("olives", *words, "--json", "-")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def tagged(path, image, **tags):
    with PIL.Image.open(write_photo(path, **tags)) as blank:
        exif = blank.info["exif"]
    PIL.Image.fromarray(image[..., ::-1]).save(path, exif=exif, quality=95)


def exported(folder):
    assert rowscout("export", folder, "-o", folder / "lots.geojson").exit_code == 0
    return json.loads((folder / "lots.geojson").read_text())["features"]


def test_a_chart_calibrates_its_own_photo_and_those_of_the_next_hour(tmp_path):
    plain, chart = (relit(each(tray().image), CASTS["warm"], -0.5) for each in (with_room, charted))
    for name, image, taken in [
        (1, plain, "09:00"),
        (2, chart, "09:01"),
        (3, plain, "09:30"),
        (4, plain, "12:00"),
    ]:
        tagged(tmp_path / f"{name}.jpg", image, taken=f"{taken}:00")
    results = graded(tmp_path)
    assert [each["calibrated_by"] for each in results] == [None, "2.jpg", "2.jpg", None]
    assert results[2]["black"] == pytest.approx(tray().counts[4], abs=4)
    assert all(each["fruit"] == each["green"] + each["purple"] + each["black"] for each in results)
    (given,) = graded(tmp_path / "4.jpg", "--chart", tmp_path / "2.jpg")
    assert (given["calibrated"], given["classes"]) == (True, results[2]["classes"])


def test_a_chart_photo_without_a_chart_is_an_error(tmp_path):
    photo = saved(tmp_path / "a.png", tray().image)
    result = rowscout("olives", photo, "--chart", photo)
    assert (result.exit_code, "no usable 24-patch" in result.stderr) == (1, True)


def test_a_bad_file_and_an_unreadable_tray_are_skipped_and_make_no_lot(tmp_path):
    saved(tmp_path / "a.jpg", tray().image)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:3000])
    saved(tmp_path / "c.jpg", tray(fill=0).image)
    out = tmp_path / "out"
    result = rowscout("olives", tmp_path, "--json", out / "r.json", "--overlay", out, "--out", out)
    (full,) = json.loads((out / "r.json").read_text())
    assert (result.exit_code, full["calibrated"]) == (1, False)
    assert all(words in result.output for words in ("uncalibrated", "2 of 3 photos", "5 to 7"))
    assert sorted(path.name for path in out.glob("*.jpg")) == ["a.jpg", "c.jpg"]
    assert summarise(next(out.glob("*.sqlite"))).skipped_files == ("b.jpg", "c.jpg")
    assert [each["properties"]["lot"] for each in exported(out)] == ["a.jpg"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: image // 40, "too dark"),
        (lambda image: np.maximum(image, 225), "too bright"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 14), "in focus"),
        (lambda image: cv2.resize(image, (110, 110), interpolation=cv2.INTER_AREA), "too small"),
        (lambda image: charted(np.full_like(image, 150)), "a chart and no olives"),
    ],
)
def test_a_tray_that_cannot_be_read_is_an_error_that_names_the_cause(tmp_path, caplog, spoil, cause):
    photo = saved(tmp_path / "a.png", spoil(tray().image))
    result = rowscout("olives", photo, "--lot", "North", "--json", "-", "--out", tmp_path)
    assert (result.exit_code, json.loads(result.stdout)) == (1, [])
    assert cause in caplog.text + result.stderr
    with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as survey:
        assert survey.execute("SELECT * FROM olive_lots").fetchall() == []


def test_a_photo_of_the_chart_alone_calibrates_and_is_no_lot(tmp_path):
    saved(tmp_path / "1.png", charted(np.full_like(tray().image, 150)))
    saved(tmp_path / "2.png", tray().image)
    assert [(each["image"], each["calibrated_by"]) for each in graded(tmp_path)] == [("2.png", "1.png")]


def test_photos_and_hand_counts_make_one_lot_that_exports_with_its_place(tmp_path):
    tagged(tmp_path / "a.jpg", tray().image, taken="10:00:00", zone="+02:00", place=(42, 12))
    saved(tmp_path / "b.png", tray(seed=1).image)
    out = tmp_path / "out"
    options = "--lot", "=North", "--cultivar", "Leccino", "--hand-counts", "0,0,0,0,1,0,0,1", "--out", out
    classes = np.sum([each["classes"] for each in graded(tmp_path, *options)], axis=0)
    assert rowscout("place", next(out.glob("*.sqlite")), "--distance", 1).exit_code == 1
    (feature,) = exported(out)
    lot = feature["properties"]
    assert feature["geometry"]["coordinates"] == [12, 42]
    assert (lot["time"], lot["cultivar"], lot["full_index"]) == ("2026-09-15T08:00:00.000Z", "Leccino", 5.5)
    assert lot["maturity_index"] == pytest.approx(np.average(range(5), weights=classes), abs=1e-3)
    rowscout("export", out, "-o", out / "lots.csv")
    (row,) = csv.DictReader((out / "lots.csv").read_text().splitlines())
    assert (row["lot"], row["fruit"], row["calibrated"]) == ("'=North", str(classes.sum()), "false")


def test_one_cameras_clock_does_not_time_anothers_photo(tmp_path):
    tagged(tmp_path / "a.jpg", tray().image, taken="10:00:00", place=(42, 12), gps_time=(8, 0, 0))
    tagged(tmp_path / "b.jpg", tray().image, taken="11:00:00")
    assert [(each["utc_ns"] is None, each["camera_time"][-8:]) for each in graded(tmp_path)] == [
        (False, "10:00:00"),
        (True, "11:00:00"),
    ]


def test_hand_counts_need_no_photo():
    (lot,) = graded("--hand-counts", "0 5 20 30 25 15 5 0")
    assert (lot["full_index"], lot["maturity_index"]) == (3.4, None)


def test_a_cameras_frames_are_placed_by_the_receiver(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 2, (320, 320))
    for _ in range(5):
        video.write(tray().image)
    video.release()
    (tmp_path / "t.nmea").write_bytes(b"".join(map(nmea, range(4))))
    sources = "--camera", tmp_path / "v.avi", "--gps", tmp_path / "t.nmea"
    assert len(graded(*sources)) == 1
    results = graded(*sources, "--every", 1)
    assert [(each["lat"], each["fruit"] > 100) for each in results] == [(pytest.approx(44), True)] * 3


@pytest.mark.parametrize(
    "words",
    [
        "",
        "a.jpg --camera usb",
        "a.jpg --every 2",
        *(f"--hand-counts {each}" for each in ("1,2", "x", "0," * 7 + "0")),
    ],
)
def test_wrong_usage(words):
    assert rowscout("olives", *words.split()).exit_code == 2
