import cv2
import numpy as np
import pytest

from firmware_bridge.errors import RowscoutError
from ground_station.teacher import Candidate, Views, frames, list_frames
from tests.vineyard import drawn_photo


def candidates(images):
    return [Candidate(str(number), lambda image=image: image) for number, image in enumerate(images)]


@pytest.mark.parametrize("seeking_pays", [1, 100])
def test_a_video_is_sampled_evenly_and_turned_upright(tmp_path, monkeypatch, seeking_pays):
    monkeypatch.setattr(frames, "MAX_CANDIDATES", 10)
    monkeypatch.setattr(frames, "SEEKING_PAYS", seeking_pays)
    writer = cv2.VideoWriter(str(tmp_path / "row.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for index in range(48):
        writer.write(np.full((48, 64, 3), 5 * index, np.uint8))
    writer.release()
    images = [each.load() for each in list_frames(tmp_path / "row.avi", rotation_deg=90)]
    assert [round(each.mean() / 5) for each in images] == list(range(0, 48, 5))
    assert images[0].shape == (64, 48, 3)


def test_a_rare_scene_is_among_the_varied_frames():
    images = [drawn_photo(seed, leaf=(40, 80, 190) if seed == 7 else (50, 130, 70))[0] for seed in range(12)]
    assert "7" in [each.name for each in Views(candidates(images)).varied(2)]


def test_repeated_blank_grey_and_damaged_frames_are_no_views(tmp_path, caplog):
    image = drawn_photo(0)[0]
    grey = cv2.cvtColor(drawn_photo(1)[0][..., 1], cv2.COLOR_GRAY2BGR)
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    views = Views(candidates([image, image.copy(), image * 0, grey]) + list_frames(tmp_path))
    assert [each.name for each in views.varied(5)] == ["0"]
    assert "cut.jpg" in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing", "There is no"), ("notes.txt", "not a video"), (".", "holds no photos")],
)
def test_a_source_with_no_frames_is_explained(tmp_path, name, message):
    (tmp_path / "notes.txt").write_text("row 3")
    with pytest.raises(RowscoutError, match=message):
        list_frames(tmp_path / name)
