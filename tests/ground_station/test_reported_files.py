"""Label exports and block files with traits that users report, where ../shared/cases has them."""

import pytest

from firmware_bridge.errors import RowscoutError
from ground_station.labels import read_folder
from ground_station.maps import MapOptions, make_maps

SIX = "mask-soft-edges coco-rotated-box coco-flat-polygon coco-null-size yolo-confidence-column labelme-json"
LABELS = {f"{name}/data": (1, 6) for name in SIX.split()} | {
    "roboflow-coco-layout/train": (1, 6),
    "coco-unlabelled-frames/data": (2, 15),
    "yolo-split-folders/data": (2, 13),
}
BLOCKS = {
    "kml-boundary-as-path/block.kml": {"Syrah": (6, 696)},
    "shapefile-field-name/boundaries.shp": {"Syrah": (3, 368), "Merlot": (3, 328)},
    "shapefile-zipped-folder/blocks.zip": {"Syrah": (3, 368), "Merlot": (3, 328)},
}


@pytest.fixture
def cases(shared_data):
    if not (folder := shared_data.with_name("cases")).is_dir():
        pytest.skip("../shared/cases is not here")
    return folder


@pytest.mark.parametrize("name", LABELS)
def test_labels(cases, name):
    boxes = [entry.load().boxes for entry in read_folder(cases / name)]
    assert (len(boxes), sum(map(len, boxes))) == LABELS[name]
    if "rotated" in name:
        assert boxes[0][0] == pytest.approx([296, 348, 318, 390])


def test_one_name_under_two_ids(cases):
    with pytest.raises(RowscoutError, match="twice"):
        read_folder(cases / "coco-same-file-name/data")


@pytest.mark.parametrize("name", BLOCKS)
def test_blocks(cases, name):
    maps = make_maps((cases / name).with_name("surveys"), MapOptions(blocks=cases / name))
    assert {block.name: (block.rows, round(block.bunches)) for block in maps.blocks} == BLOCKS[name]
