import cv2
import numpy as np
import PIL.Image
import pytest

from edge import images
from edge.files import replacing
from edge.images import list_photos, read_photo, shrink
from firmware_bridge.errors import RowscoutError
from tests.vineyard import drawn_photo


def test_photos_are_listed_as_people_number_them_without_strays(tmp_path):
    for name in ("frame10.JPG", "frame2.jpg", "._frame1.jpg", ".DS_Store", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_photos(tmp_path)] == ["frame2.jpg", "frame10.JPG"]


def test_a_folder_whose_photos_lie_one_level_down_says_where(tmp_path):
    for name in (".thumbnails/a.jpg", "docs/notes.txt", "images/a.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    with pytest.raises(RowscoutError, match=r"such as .*images\.$"):
        list_photos(tmp_path)
    with pytest.raises(RowscoutError, match=r"holds no photos\. Rowscout reads"):
        list_photos(tmp_path / "docs")


@pytest.mark.parametrize(
    ("keep", "message"), [(0.5, "cut short"), (0, "not a photo")], ids=["half a JPEG", "empty file"]
)
def test_a_broken_file_is_named(tmp_path, keep, message):
    encoded = cv2.imencode(".jpg", drawn_photo(0)[0])[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(encoded[: int(len(encoded) * keep)])
    with pytest.raises(RowscoutError, match=rf"a\.jpg.*{message}"):
        read_photo(tmp_path / "a.jpg")


def test_a_photo_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").shape == (40, 20, 3)


def test_a_photo_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_MEGAPIXELS", 0.1)
    cv2.imwrite(str(tmp_path / "a.png"), drawn_photo(0)[0])
    with pytest.raises(RowscoutError, match="larger than the limit"):
        read_photo(tmp_path / "a.png")


def test_shrinking_averages_fine_stripes_away():
    stripes = np.tile(np.array([0, 200], np.uint8), (801, 500))
    assert np.abs(shrink(stripes, (110, 88)).astype(int) - 100).max() <= 1


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
