import shutil
import sqlite3
from contextlib import closing

import cv2
import pytest

from edge.cameras import CameraSettings, open_sources, replay_camera
from edge.survey import reading
from firmware_bridge.errors import RowscoutError
from ground_station.simulator import Scenario, Simulation
from rowscout import run_survey
from testbed.cameras import write_photo, write_video


def footage(source, **options):
    with open_sources(str(source), **options) as (camera, _):
        assert camera.footage
        return camera.footage


def photos(folder, levels, suffix=".jpg"):
    folder.mkdir()
    for number, level in enumerate(levels):
        write_photo(folder / f"{number}{suffix}", level)
    return folder


@pytest.mark.parametrize("kind", ["video", "photos"])
def test_names_places_and_options_do_not_change_it(tmp_path, kind):
    if kind == "video":
        original = write_video(tmp_path / "a.mp4")
        copy = shutil.copy(original, tmp_path / "VID_20260915_213000.mov")
    else:
        original, copy = photos(tmp_path / "a", [10, 20, 30]), photos(tmp_path / "b", [20, 30, 10])
        (copy / "0.jpg").rename(copy / "Viña.jpeg")
        (copy / "notes.txt").write_text("row 4")
    turned = CameraSettings(rotation_deg=90)
    assert footage(original) == footage(copy, fps=3, start="2026-09-15T21:30:00Z", camera_settings=turned)


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])  # bitmaps all have one size
def test_folders_that_share_their_ends_differ(tmp_path, suffix):
    folders = ([10, 20, 90], [10, 50, 90], [10, 20, 20, 90], [10, 90])
    assert len({footage(photos(tmp_path / str(levels), levels, suffix)) for levels in folders}) == 4


def test_one_photo_of_another_size_among_many_is_noticed(tmp_path):
    folder = photos(tmp_path / "a", [100] * 600)
    before = footage(folder)
    write_photo(folder / "301.jpg", 100, place=(44, 7))
    assert footage(folder) != before


def test_videos_that_differ_only_in_the_middle_differ(tmp_path):
    video = write_video(tmp_path / "a.avi", count=600, codec="MJPG")
    before, content = footage(video), bytearray(video.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 10_000] = bytes(10_000)
    video.write_bytes(content)
    assert footage(video) != before


def test_kept_frames_are_their_cameras_footage_however_they_are_given(tmp_path):
    cv2.imwrite(str(tmp_path / "vines.jpg"), Simulation(Scenario(length_m=1)).frame(5).image)
    path = run_survey(tmp_path / "vines.jpg", out=tmp_path / "out", keep_every_m=1)[0].path
    kept = path.with_name(f"{path.stem}-frames")
    for logged in ("a video", None):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE cameras SET footage = ?", (logged,))
        with reading(path) as database:
            replayed = replay_camera(database, path, 1).footage
        assert replayed == footage(kept / "camera-1") == (logged or f"{path.stem}/1")
    assert footage(shutil.copytree(kept, tmp_path / kept.name) / "camera-1") == f"{path.stem}/1"
    with pytest.raises(RowscoutError, match=f"give {path} to --camera"):
        footage(kept)
