import contextlib
import json

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firmware_bridge.errors import RowscoutError
from ground_station.labels import read_folder

BOX = [20, 10, 60, 40]
CORNERS = [20, 10, 60, 10, 60, 40, 20, 40]


@pytest.fixture
def data(tmp_path):
    """One photo, 100 wide and 50 high once its EXIF orientation has turned it."""
    for name in ("images", "labels", "masks"):
        (tmp_path / name).mkdir()
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (50, 100)).save(tmp_path / "images" / "Vigne é.1.JPG", exif=exif)
    return tmp_path


def load(folder):
    (entry,) = read_folder(folder)
    return entry.load()


def coco(size=(100, 50), name="Vigne é.1.JPG", **extra):
    photo = {"id": 7, "file_name": name, "width": size[0], "height": size[1]}
    return json.dumps(
        {"images": [photo], "annotations": [{"image_id": 7, "bbox": [20, 10, 40, 30], **extra}]}
    )


@pytest.mark.parametrize(
    ("name", "text", "outlined"),
    [
        ("labels/Vigne é.1.txt", "0 0.4 0.5 0.4 0.6\n", False),
        ("labels/vigne e\u0301.1.TXT", "\ufeff\r\n0\t0,4\t0,5\t0,4\t0,6\r\n\r\n", False),
        ("labels/Vigne é.1.txt", "0 0.2 0.2 0.6 0.2 0.6 0.8 0.2 0.8", True),
        ("instances.json", coco(), False),
        (
            "images/_annotations.coco.json",
            coco(name="C:\\vines\\Vigne é.1.jpg", segmentation=[CORNERS]),
            True,
        ),
    ],
)
def test_every_box_format_gives_the_same_box_on_the_upright_photo(data, name, text, outlined):
    (data / name).write_bytes(text.encode())
    photo = load(data)
    assert photo.boxes.tolist() == [pytest.approx(BOX)]
    assert (photo.mask is not None) == outlined


def test_a_yolo_file_corrects_a_coco_entry(data):
    (data / "coco.json").write_text(coco(category_id=5), encoding="utf-8")
    (data / "labels" / "Vigne é.1.txt").write_text("0 0.5 0.5 1 1")
    assert load(data).boxes.tolist() == [[0, 0, 100, 50]]


@pytest.mark.parametrize("values", [(1, 2), (255, 255), ((0, 0, 128), (0, 128, 0))])
def test_a_mask_gives_a_box_for_each_bunch(data, values):
    mask = np.zeros((50, 100, 3), np.uint8)
    mask[10:40, 20:60], mask[0:5, 90:100] = values
    cv2.imencode(".png", mask)[1].tofile(data / "masks" / "Vigne é.1.png")
    assert sorted(load(data).boxes.tolist()) == [BOX, [90, 0, 100, 5]]


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,class\nVigne é.1.JPG,90.5,10,grape\nVigne é.1.JPG,3,4,other\n",
        "\ufeffRow 3, May\r\n\r\nLabel;X;Y;Photo\r\nGrapes;90,5;10;vigne é.1\r\n;;;\r\n0;3;4;vigne é.1\r\n",
        'image\tx\ty\tclass\tnote\n"images/Vigne é.1.JPG"\t 90.5 \t10\t1\tripe\nVigne é.1.JPG\t3\t4\tother\n',
    ],
)
def test_points_as_spreadsheets_save_them(data, text):
    (data / "points.csv").write_bytes(text.encode())
    assert [(c.x, c.y, c.label) for c in load(data).clicks] == [(90.5, 10, "grape"), (3, 4, "other")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "points.csv",
            "image,x,y,class\nVigne é.1.JPG,10,90,grape",
            "line 2: the point 10, 90 is off .*100×50",
        ),
        ("points.csv", "image,x,y,class\nVigne é.1.JPG,1,1,grpe", "line 2: there is no class 'grpe'"),
        ("points.csv", "image,x,y,class\nVigne é.1.JPG,,1,grape", "line 2, column x"),
        ("points.csv", "image,x,y,class\nVigne é.1.JPG,1,5,2,5,grape", "more cells than the header"),
        ("points.csv", "image,x,y,class\ngone.jpg,1,1,grape", "line 2 labels the photo 'gone.jpg'"),
        ("points.csv", "Vigne é.1.JPG,1,1,grape", "needs a header row"),
        ("labels/gone.txt", "", "labels the photo 'gone'"),
        ("labels/Vigne é.1.txt", "0 40 25 40 30", "from 0 to 1"),
        ("labels/Vigne é.1.txt", "0 0.4 0.5", "line 1: write"),
        ("labels/Vigne é.1.txt", "0 .4 .5 .4 .6\n1 .4 .5 .1 .1", "several classes"),
        ("labels/classes.txt", "grape", "has no labels"),
        ("coco.json", coco(size=(50, 100)), "EXIF orientation"),
        ("coco.json", coco()[:-9], "not a valid COCO file"),
    ],
)
def test_bad_labels_are_named(data, name, text, message):
    (data / name).write_bytes(text.encode())
    with pytest.raises(RowscoutError, match=message):
        load(data)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('0123456789 .,;-e\n\r\t"\x00naif', max_size=60))
def test_any_text_gives_labels_on_the_photo_or_a_message(data, text):
    for name, start in (("labels/Vigne é.1.txt", "0 "), ("points.csv", "image,class,x,y\nVigne é.1,grape,")):
        (data / name).write_bytes((start + text).encode())
        with contextlib.suppress(RowscoutError):
            photo = load(data)
            assert all(0 <= click.x < 100 and 0 <= click.y < 50 for click in photo.clicks)
            assert photo.boxes is None or ((photo.boxes >= 0) & (photo.boxes <= 100)).all()
        (data / name).unlink()
