"""Each tool's export of the same two bunches, in the layout that its documentation gives."""

import json
import logging

import cv2
import numpy as np
import PIL.Image
import pytest

from firmware_bridge.errors import RowscoutError
from ground_station.labels import LabelledFolder, read_folder
from ground_station.training import hold_out, train
from tests.vineyard import write_data

BOXES = [[20, 10, 60, 40], [70, 20, 90, 30]]  # on a photo of 100×50
YOLO = "0 .4 .5 .4 .6\n0 .8 .5 .2 .2\n"
SECOND = "\n0 .8 .5 .2 .2"
PHOTO = np.zeros((50, 100, 3), np.uint8)


def coco(*names, first=None, ids=None, size=(100, 50)):
    """Only the first photo is labelled."""
    ids = ids or range(len(names))
    return {
        "images": [
            {"id": id, "file_name": name, "width": size[0], "height": size[1]}
            for id, name in zip(ids, names, strict=True)
        ],
        "annotations": [
            {"image_id": 0, "category_id": 1, "bbox": [20, 10, 40, 30], **(first or {})},
            {"image_id": 0, "category_id": 1, "bbox": [70, 20, 20, 10]},
        ],
        "categories": [{"id": 0, "name": "vineyard"}, {"id": 1, "name": "bunch"}],
    }


def labelme(*shapes):
    shapes = [*shapes, ("rectangle", [[90, 30], [70, 20]], None)]
    listed = [
        {"label": "bunch", "shape_type": kind, "points": points, "group_id": group}
        for kind, points, group in shapes
    ]
    return {"shapes": listed, "imagePath": "..\\old.jpg", "imageWidth": 100, "imageHeight": 50}


def studio(name, *annotations, cancelled=False):
    size = {"original_width": 100, "original_height": 50}
    return {
        "data": {"image": name},
        "annotations": [
            {
                "was_cancelled": cancelled,
                "result": [{"id": n, **size, "value": value} for n, value in enumerate(values)],
            }
            for values in annotations
        ],
        "predictions": [{"result": [{**size, "value": SMALL}]}],
    }


SMALL = {"x": 70, "y": 40, "width": 20, "height": 20, "rectanglelabels": ["bunch"]}
TURNED = {"x": 60, "y": 20, "width": 30, "height": 80, "rotation": 90, "rectanglelabels": ["bunch"]}


def cvat(shape):
    return (
        f'<annotations><image name="a.jpg" width="100" height="50">{shape}<tag label="night"/>'
        '<ellipse label="bunch" cx="80" cy="25" rx="10" ry="5"/></image><image name="b.jpg"/></annotations>'
    )


def voc(boxes):
    box = "<object><name>bunch</name><bndbox>"
    box += "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    return (
        f"<annotation><filename>old.jpg</filename>{''.join(box.format(*each) for each in boxes)}</annotation>"
    )


def mask(*values, ring=0, blur=0.0, background=0):
    drawn = np.full((50, 100, np.size(values[0])), background, np.uint8)
    for (left, top, right, bottom), value in zip(BOXES, values, strict=True):
        drawn[top - 3 : bottom + 3, left - 3 : right + 3] = ring or background
        drawn[top:bottom, left:right] = value
    return cv2.GaussianBlur(drawn, (0, 0), blur) if blur else drawn


def written(folder, files):
    """`files` gives each name's content. A photo's is None."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, np.ndarray):
            PIL.Image.fromarray(np.squeeze(PHOTO if content is None else content)).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


A, AB = {"images/a.jpg": None}, {"images/a.jpg": None, "images/b.jpg": None}
VOID = (224, 224, 192)
READ = {
    "yolo with confidence": A | {"labels/a.txt": YOLO.replace("\n", " 0.87\n")},
    "yolo with a repeated line": A | {"labels/a.txt": YOLO + SECOND},
    "yolo polygon with confidence": A | {"labels/a.txt": "0 .2 .2 .6 .2 .6 .8 .3 .7 .9" + SECOND},
    "yolo pose": A
    | {"labels/a.txt": YOLO.replace("\n", " .4 .3 2\n"), "data.yaml": "names: [a]\nkpt_shape: [1, 3]"},
    "cvat yolo": {"obj.data": "", "obj.names": "bunch", "train.txt": "data/obj_train_data/a.jpg"}
    | {
        f"obj_train_data/{name}": text
        for name, text in {"a.jpg": None, "b.jpg": None, "a.txt": YOLO, "b.txt": ""}.items()
    },
    "label studio yolo": A | {"labels/0a1b2c3d-a.txt": YOLO, "classes.txt": "bunch", "notes.json": {}},
    "roboflow coco": {
        "export/train/a_jpg.rf.0a.jpg": None,
        "export/train/_annotations.coco.json": coco("a_jpg.rf.0a.jpg"),
    },
    "coco with frames that nobody labelled": AB | {"a.json": coco("a.jpg", "b.jpg", "gone.jpg")},
    "coco with no size": A | {"a.json": coco("images/a.jpg", size=(None, None))},
    "coco turned": A
    | {"a.json": coco("a.jpg", first={"bbox": [25, 5, 30, 40], "attributes": {"rotation": 90}})},
    "coco flat polygon": A
    | {"a.json": coco("a.jpg", first={"bbox": [], "segmentation": [20, 10, 60, 10, 60, 40]})},
    "coco names in two rows": {
        "images/1/a.jpg": None,
        "images/2/a.jpg": None,
        "a.json": coco("2/a.jpg", "1/a.jpg"),
    },
    "labelme": {"a.jpg": None, "a.json": labelme(("rectangle", [[20, 10], [60, 40]], None))},
    "labelme group": A
    | {
        "images/a.json": labelme(
            ("polygon", [[20, 10], [30, 10], [30, 20]], 0), ("circle", [[55, 35], [55, 40]], 0)
        )
    },
    "label studio": AB
    | {
        "p.json": [
            studio("/data/upload/3/0a1b2c3d-a.jpg", [TURNED, SMALL]),
            studio("b.jpg", [], cancelled=True),
        ]
    },
    "label studio min": A
    | {
        "p.json": [
            {
                "image": "/data/local-files/?d=x%2Fa.jpg",
                "label": [each | {"original_width": 100, "original_height": 50} for each in (TURNED, SMALL)],
            }
        ]
    },
    "cvat box": AB
    | {"annotations.xml": cvat('<box label="bunch" xtl="25" ytl="5" xbr="55" ybr="45" rotation="90"/>')},
    "cvat polygon": AB | {"annotations.xml": cvat('<polygon label="bunch" points="20,10;60,10;60,40"/>')},
    "voc": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": voc(BOXES),
        "Annotations/b.xml": voc([]),
    },
    "soft mask": A | {"masks/a.png": mask(255, 255, blur=0.7)},
    "blurred mask": A | {"masks/a.png": mask((255, 0, 0), (255, 0, 0), blur=2)},
    "mask with white void": A | {"masks/a.png": mask(1, 2, ring=255)},
    "mask on a clear layer": A | {"masks/a.png": mask((0, 0, 0, 255), (0, 0, 0, 255))},
    "voc masks": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "labelmap.txt": "# label\nbackground:0,0,0::\nbunch:1,2,3::",
    }
    | {
        "SegmentationObject/a.png": mask((128, 0, 0), (0, 128, 0), ring=VOID),
        "SegmentationObject/b.png": mask(0, 0),
    }
    | {"SegmentationClass/a.png": mask(1, 1)},
    "roboflow masks": {
        "train/a.jpg": None,
        "train/a_mask.png": mask(1, 1),
        "train/_classes.csv": "Pixel Value, Class\n0, background\n1, bunch",
    },
}


@pytest.mark.parametrize("name", READ)
def test_an_export_gives_its_one_labelled_photo_and_its_two_bunches(tmp_path, name):
    (entry,) = read_folder(written(tmp_path, READ[name]))
    assert entry.path.name.startswith("a") and entry.path.parent.name != "1"
    assert np.array(sorted(entry.load().boxes.tolist())) == pytest.approx(np.array(BOXES), abs=0.01)


def test_a_thin_polygon_among_others_is_not_taken_for_a_pose(tmp_path):
    files = A | {"labels/a.txt": "0 .4 .5 .1 .2 .4 .45 .4 .55" + SECOND}
    assert len(read_folder(written(tmp_path, files))[0].load().boxes) == 2


def scattered():
    drawn = mask(1, 1)
    drawn[:3, :3] = drawn[-3:, -3:] = 2
    return drawn


REFUSED = [
    ("twice", A | {"a.json": coco("a.jpg", "a.jpg")}),
    ("one id", AB | {"a.json": coco("a.jpg", "b.jpg", ids=(0, "0"))}),
    ("both label", A | {"a.json": coco("a.jpg"), "b.json": coco("a.jpg", first={"bbox": [1, 1, 9, 9]})}),
    ("would share", {"images/1/a.jpg": None, "images/2/a.jpg": None, "a.json": coco("a.jpg")}),
    ("not in", {"images/train/a.jpg": None, "labels/val/a.txt": YOLO}),
    ("do not fit", A | {"a.json": coco("a.jpg", first={"bbox": [200, 100, 400, 300]})}),
    ("keypoints", A | {"labels/a.txt": "0 .4 .5 .1 .2 .4 .45 1 .4 .55 1"}),
    ("keypoints", A | {"labels/a.txt": "0 .4 .5 .1 .2 .4 .45 .4 .55"}),
    ("confidence after", A | {"labels/a.txt": "0 .9 .4 .5 .4 .6"}),
    (
        r"0 \(bunch\), 1 \(leaf\)",
        A | {"labels/a.txt": YOLO + "1 .1 .1 .1 .1", "data.yaml": "names: [bunch, leaf]"},
    ),
    ("'linestrip'", A | {"a.json": labelme(("linestrip", [[1, 1], [9, 9]], None))}),
    ("'polyline'", AB | {"annotations.xml": cvat('<polyline label="bunch" points="20,10;60,10"/>')}),
    ("CVAT for video", A | {"annotations.xml": "<annotations><track/></annotations>"}),
    ("is CreateML", A | {"a.json": [{"image": "a.jpg", "annotations": [{"coordinates": {"x": 1}}]}]}),
    ("2 annotations", A | {"p.json": [studio("a.jpg", [SMALL], [TURNED])]}),
    ("'brush'", A | {"p.json": [studio("a.jpg", [{"rle": [0], "brushlabels": ["bunch"]}])]}),
    ("soft edges", A | {"masks/a.png": mask(100, 255, blur=0.7)}),
    ("soft edges", A | {"masks/a.png": mask(3, 6, blur=0.7)}),
    ("not black", A | {"masks/a.png": mask(0, 0, background=255)}),
    ("not labelled", A | {"masks/a.png": mask(1, 255)}),
    ("may be classes", A | {"masks/a.png": scattered()}),
    ("several classes", A | {"masks/a.png": mask(1, 2), "labelmap.txt": "bunch:1::\nleaf:2::"}),
    ("'1,212' is ambiguous", A | {"points.csv": 'image,x,y,class\na.jpg,"1,212",3,grape'}),
    ("'1.212' is ambiguous", A | {"points.csv": "image;x;y;class\na.jpg;1.212;3;grape"}),
]


@pytest.mark.parametrize(("message", "files"), REFUSED, ids=[message for message, _ in REFUSED])
def test_what_could_be_misread_is_refused(tmp_path, message, files):
    with pytest.raises(RowscoutError, match=message):
        read_folder(written(tmp_path, files))[0].load()


@pytest.mark.parametrize(
    "files",
    [
        {
            "images/train/a.jpg": None,
            "images/val/a.jpg": None,
            "labels/train/a.txt": SECOND,
            "labels/val/a.txt": YOLO,
        },
        {
            "train/images/a.jpg": None,
            "valid/images/a.jpg": None,
            "train/labels/a.txt": SECOND,
            "valid/labels/a.txt": YOLO,
        }
        | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [bunch]"},
        AB
        | {
            "labels/a.txt": SECOND,
            "labels/b.txt": YOLO,
            "held.txt": "./images/b.jpg",
            "a.yaml": "val: /gone/held.txt\nnames: [a]",
        },
        {"train2017/a.jpg": None, "val2017/a.jpg": None, "annotations/instances_val2017.json": coco("a.jpg")}
        | {"annotations/instances_train2017.json": coco("a.jpg", first={"bbox": [70, 20, 20, 10]})},
    ],
)
def test_an_exports_own_split_is_held_out(tmp_path, files):
    folder = LabelledFolder(written(tmp_path, files))
    (held,) = hold_out(folder.entries, 15)
    assert len(folder.entries) == 2 and len(held.load().boxes) == 2
    assert "bunches: 3" in folder.summary and "val 1" in folder.summary


def test_training_says_what_it_read_and_scores_on_the_validation_split(tmp_path, caplog):
    caplog.set_level(logging.INFO, "ground_station")
    for seed, split in enumerate(("train", "valid")):
        write_data(tmp_path / "data" / split, "boxes", seeds=[seed])
    report = train(tmp_path / "data", tmp_path / "mine", method="cascade")
    assert (report.photos, report.after.photos, report.kept_apart) == (1, 1, True)
    assert "as YOLO" in caplog.messages[0] and "train 1, val 1" in caplog.messages[0]
