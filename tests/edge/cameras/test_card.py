import os
from fractions import Fraction

import av
import numpy as np
import pytest

from edge.cameras import open_sources, open_video
from testbed.cameras import write_photo
from testbed.recordings import write_clip


def put(path, write=write_clip):
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path)
    return path


def frames_of(source):
    with open_sources(str(source)) as (camera, _):
        return len(list(camera)), camera.skipped


def test_a_path_that_is_not_utf8_is_read(tmp_path):
    put(tmp_path / os.fsdecode(b"vi\xf1a") / "a.mp4")
    assert frames_of(tmp_path / os.fsdecode(b"vi\xf1a")) == (6, [])


def test_the_empty_video_of_a_dead_battery_is_named_and_skipped(tmp_path):
    empty = put(tmp_path / "DCIM/100GOPRO/GX010001.MP4").with_name("GX020001.MP4")
    empty.touch()
    assert frames_of(tmp_path) == (6, [str(empty)])


def test_a_camcorders_card_gives_its_videos(tmp_path):
    put(tmp_path / "PRIVATE/M4ROOT/CLIP/C0001.MP4")
    assert frames_of(tmp_path) == (6, [])


def test_a_cards_photos_are_one_drive_and_are_named_when_a_video_displaces_them(tmp_path, caplog):
    for number in range(20):
        put(tmp_path / f"DCIM/10{number // 10}GOPRO/G00100{number:02}.JPG", write_photo)
    put(tmp_path / "DCIM/.thumbnails/a.jpg", write_photo)
    assert frames_of(tmp_path) == (20, [])
    put(tmp_path / "DCIM/101GOPRO/GX010021.MP4")
    assert frames_of(tmp_path) == (6, [])
    assert f"For its photos, give {tmp_path}/DCIM/100GOPRO" in caplog.text


@pytest.mark.parametrize(("rotation_deg", "shape"), [(0, (48, 64)), (90, (64, 48))])
def test_wide_pixels_are_made_square(tmp_path, rotation_deg, shape):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as file:
        video = file.add_stream("libx264", 2, width=48, height=48)
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)
        video.set_display_rotation(rotation_deg)
        file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((48, 48, 3), np.uint8))) + video.encode())
    assert open_video(path).read()[1].shape[:2] == shape
