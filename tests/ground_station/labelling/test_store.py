import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.errors import RowscoutError
from ground_station.labelling import LabellingSession
from ground_station.labelling.changes import BoxChange, PointChange
from ground_station.labelling.store.boxes import BoxFiles
from ground_station.labelling.store.folder import DataFolder
from ground_station.labelling.store.tables import change_ratings, read_own_ratings, vocabulary
from ground_station.labels import SourcePicture, read_folder, read_ratings


@pytest.fixture
def data(photos):
    (photos.parent / "data" / "labels").mkdir(parents=True)
    return photos.rename(photos.parent / "data" / "images").parent


def box(session, **change):
    session.labels.change(BoxChange(kind="boxes", photo="vine0.png", **change))
    return session.labels.read("boxes", "vine0.png")


def test_a_spreadsheets_rows_and_columns_are_kept(data):
    original = "\r\n".join(
        ["\ufeffMy clicks", "Photo;X;Y;Label;Note", "VINE0;10,5;20;Leaves;wet, shiny", "", "vine1.png;7;8;1;"]
    ).encode()
    (data / "Points.CSV").write_bytes(original)
    session = LabellingSession(data / "images")
    assert session.labels.read("grapes", "vine0.png").marks == [(10.5, 20, "leaf")]
    for _ in range(2):  # as when the answer to the first was lost
        session.labels.change(PointChange(kind="grapes", photo="vine0.png", add=[(7, 8, "grape")]))
    assert (data / "Points.CSV").read_text().splitlines() == [
        "photo,x,y,label,note",
        'VINE0,"10,5",20,Leaves,"wet, shiny"',
        "vine1.png,7,8,1,",
        "vine0.png,7,8,grape,",
    ]
    assert (data / "originals" / "Points.CSV").read_bytes() == original


@pytest.mark.parametrize(
    ("first", "second", "own"),
    [
        (("grapes", "grape"), ("olives", "green"), "olives"),
        (("olives", "green"), ("grapes", "grape"), "vines"),
    ],
)
def test_the_second_crop_gets_a_data_folder_of_its_own(photos, first, second, own):
    session = LabellingSession(photos)
    for kind, name in (first, second):
        session.labels.change(PointChange(kind=kind, photo="vine0.png", add=[(7, 8, name)]))
    for (kind, name), folder in ((first, session.folder.root), (second, session.folder.root / own)):
        assert session.labels.tally(kind).counts == {name: 1}
        assert [each.label for each in read_folder(folder, vocabulary(kind))[0].clicks] == [name]


@pytest.mark.parametrize("name", ["labels.png", "Classes.png", "vine.jpg.png"])
def test_training_finds_the_boxes_of_a_photo_of_any_name(photos, name):
    (photos / "vine0.png").rename(photos / name)
    session = LabellingSession(photos)
    session.labels.change(BoxChange(kind="boxes", photo=name, add=[(0, 0, 9, 9)], done=True))
    assert [each.path.name for each in read_folder(session.folder.root)] == [name]


def test_a_file_that_cannot_take_the_click_is_left_alone(data):
    kind, fault = "grapes", "line 2"
    (data / "points.csv").write_text(text := "image,x,y,class\nvine0,1,1,grpe\n")
    session = LabellingSession(data)
    assert fault in session.labels.tally(kind).fault
    with pytest.raises(RowscoutError, match=fault):
        session.labels.change(PointChange(kind=kind, photo="vine0.png", add=[(7, 8, "leaf")]))
    assert (data / "points.csv").read_text() == text


def test_other_tools_lines_and_class_are_kept(data):
    lines = ["# block 4", "3 0.1 0.1 0.3 0.1 0.2 0.4", "3 0.5 0.5 0.1 0.1"]
    (data / "labels" / "VINE0.txt").write_text("\n".join(lines))
    labels = box(LabellingSession(data), add=[(0, 0, 64, 48)], remove=[(288, 216, 352, 264)])
    assert (labels.marks, labels.done) == ([(64, 48, 192, 192), (0, 0, 64, 48)], True)
    assert (data / "labels" / "VINE0.txt").read_text().splitlines() == [
        *lines[:2],
        "3 0.050000 0.050000 0.100000 0.100000",
    ]


def test_coco_labels_are_shown_and_never_changed(data):
    image = {"id": 1, "file_name": "vine0.png", "width": 640, "height": 480}
    (data / "coco.json").write_text(
        json.dumps({"images": [image], "annotations": [{"image_id": 1, "bbox": [1, 2, 30, 40]}]})
    )
    session = LabellingSession(data)
    assert session.labels.read("boxes", "vine0.png").marks == [(1, 2, 31, 42)]
    with pytest.raises(RowscoutError, match="does not change"):
        box(session, add=[(0, 0, 9, 9)])


def test_no_fruit_is_said_and_never_implied(data):
    session = LabellingSession(data, model="blue")
    assert session.guesses("vine0.png").boxes
    assert session.labels.tally("boxes").labelled == session.labels.tally("boxes").started == []
    assert box(session, add=[(0, 0, 9, 9)], done=True).done
    assert not box(session, remove=[(0, 0, 9, 9)]).done
    assert list(data.rglob("*.txt")) == []
    assert box(session, done=True).done
    assert read_folder(data)[0].load().boxes.shape == (0, 4)
    assert not box(session, done=False).done


@given(st.data())
def test_a_box_comes_back_to_the_pixel(tmp_path_factory, draws):
    size = draws.draw(st.tuples(*[st.integers(2, 20_000)] * 2))
    (x0, x1), (y0, y1) = (
        sorted(draws.draw(st.sets(st.integers(0, side), min_size=2, max_size=2))) for side in size
    )
    files = BoxFiles(DataFolder(tmp_path_factory.mktemp("data")))
    files.change("a.b.jpg", size, [(x0, y0, x1, y1)], [], None)
    assert files.read("a.b.jpg", size).boxes == [(x0, y0, x1, y1)]


@pytest.mark.parametrize(("heading", "means"), [("Rater 1", [3, 5, 7]), ("compactness", [5, 7])])
def test_other_raters_ratings_are_kept(data, heading, means):
    (data / "ratings.csv").write_text(f"photo;cluster;{heading}\nvine0;1;3\nvine0;2;5\n")
    folder, picture = DataFolder(data), SourcePicture.of_file(data / "images" / "vine0.png")
    for rating in (6, 7):
        change_ratings(folder, picture, [(1, rating)], [])
    assert [each.rating for each in read_ratings(data / "ratings.csv")] == means
    assert dict(read_own_ratings(folder, picture))[1] == 7
