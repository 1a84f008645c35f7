"""Recordings and logs as they come off cameras, from ../shared/cases. All are of one drive."""

import csv
import io
import sqlite3
from contextlib import closing

import cv2
import pytest

from edge.cameras import open_sources
from edge.survey import summarise
from firmware_bridge.utc import format_iso
from tests.commands import rowscout

START = "2026-09-12T08:00:00.000Z"
MOUNT = "--side right --distance 1.2 --hfov 60"


@pytest.fixture
def cases(shared_data):
    if not (shared_data.parent / "cases").is_dir():
        pytest.skip("../shared/cases is not here")
    return shared_data.parent / "cases"


@pytest.mark.parametrize(
    ("case", "options", "start", "margin_deg"),
    [
        ("gpx-network-point", "drive.mp4 --gps track.gpx", START, 3e-6),
        ("photos-repeat-times", f"photos --gps track.gpx --start {START}", START, 3e-6),
        ("exif-gps-time-stale", "photos --gps track.gpx", START, 3e-6),
        ("exif-direction-is-travel", "photos", START, 3e-6),
        ("pixel-name-utc", "PXL_20260912_080000000.mp4 --gps track.gpx --config scout.toml", START, 3e-6),
        ("raw-h264", "drive.h264 --gps track.gpx --fps 10", START, 3e-6),
        ("srt-lat-first-with-home", "DJI_0001.MP4", None, 3e-6),
        ("srt-embedded", "DJI_0002.MP4", None, 1e-4),  # its fixes have four decimals
        ("gopro-embedded-gps", "GX010001.MP4", START, 3e-6),
    ],
)
def test_a_recording(cases, tmp_path, monkeypatch, case, options, start, margin_deg):
    monkeypatch.chdir(cases / case)
    assert rowscout("run", "--camera", *options.split(), *MOUNT.split(), "--out", tmp_path).exit_code == 0
    summary = summarise(next(tmp_path.glob("*.sqlite")))
    with closing(sqlite3.connect(summary.path)) as database:
        extent = database.execute("SELECT min(lat), max(lat), min(lon), max(lon) FROM bunches").fetchone()
    assert summary.bunches == pytest.approx(35, abs=2) and summary.duration_s == pytest.approx(6.3, abs=0.11)
    assert extent == pytest.approx((44.499993, 44.500050, 4.800008, 4.800037), abs=margin_deg)
    assert (summary.started_utc_ns and format_iso(summary.started_utc_ns)) == start
    assert summary.wild_fixes == (case == "gpx-network-point")


def test_a_trimmed_recording(cases, tmp_path, monkeypatch):
    monkeypatch.chdir(cases / "trimmed-mp4")
    options = f"--camera trimmed.mp4 --gps track.gpx --start 2026-09-12T08:00:01.500Z {MOUNT}"
    result = rowscout("run", *options.split(), "--out", tmp_path)
    assert result.exit_code == 0 and "49 over 4.8 s, 49 with a position" in result.stdout


@pytest.mark.parametrize(
    ("name", "count", "quality"),
    [
        ("ardupilot-bin/00000001.BIN", 40, "gps"),
        ("px4-ulog/flight.ulg", 40, "gps"),
        ("rtklib-pos/rover.pos", 9, "rtk_fixed"),
        ("rtklib-pos/rover.LLH", 9, "rtk_fixed"),
        ("gopro-embedded-gps/GX010001.MP4", 70, "gps"),
        ("gopro-embedded-gps", 70, "gps"),
    ],
)
def test_a_track(cases, name, count, quality):
    rows = list(csv.DictReader(io.StringIO(rowscout("track", cases / name).stdout)))
    assert (len(rows), rows[0]["time"], rows[0]["quality"]) == (count, START, quality)
    assert (float(rows[0]["lat"]), float(rows[0]["lon"])) == pytest.approx((44.4999883, 4.7999899), abs=1e-7)


@pytest.mark.parametrize(("options", "duration_s"), [((), None), (("--fps", 10), pytest.approx(6.3))])
def test_a_recording_without_times_has_a_duration_only_by_its_rate(cases, tmp_path, options, duration_s):
    photos = tmp_path / "photos"
    photos.mkdir()
    with open_sources(str(cases / "raw-h264" / "drive.h264")) as (camera, _):
        for frame in camera:
            cv2.imwrite(str(photos / f"{frame.index}.jpg"), frame.image)
    for source in (photos, cases / "raw-h264" / "drive.h264"):
        out = tmp_path / f"from-{source.name}"
        result = rowscout("run", "--camera", source, *options, "--out", out)
        assert summarise(next(out.glob("*.sqlite"))).duration_s == duration_s
        assert ("64 over" in result.stdout) == bool(options)
    assert rowscout("report", out, "-o", tmp_path / "report.html").exit_code == 0
