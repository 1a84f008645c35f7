"""Inputs of any size, from test photos and seeds that nothing was tuned to: KIND COUNT FOLDER."""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.drive import fix
from benchmarks.photo_sets import GRAPES
from edge.images import list_photos, read_photo
from ground_station.maps import make_maps
from ground_station.simulator import block_of, nmea_text, write_survey
from models.rebuild.olives.simulator import Tray, draw_tray
from testbed.charts import with_chart

SEED = 7000
DISTINCT = 10  # photos, which links repeat
FRAME_SIZE, STEP_PX = (480, 640), 48  # 5 km/h at 10 frames/s, with 60° of view at 1.2 m


def link_round(pictures, count, folder):
    originals = []
    for number, picture in zip(range(count), pictures, strict=False):
        originals.append(folder / f"{number}.jpg")
        cv2.imwrite(str(originals[-1]), picture, [cv2.IMWRITE_JPEG_QUALITY, 92])
    for number in range(len(originals), count):
        (folder / f"{number}.jpg").symlink_to(originals[number % len(originals)].name)


def resized(picture, size):
    return cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC if size[0] > 1536 else cv2.INTER_AREA)


def vines(size, count, folder):
    paths = list_photos(GRAPES / "wgisd" / "test" / "images")[::6][:DISTINCT]
    link_round((resized(read_photo(path), size) for path in paths), count, folder)


def trays(size, count, folder):
    drawn = (draw_tray(Tray(size=(1280, 960), fruit_px=36, seed=SEED + each)).image for each in range(2))
    link_round((resized(with_chart(each, (1050, 780), 45, 8), size) for each in drawn), count, folder)


def labelled(count, folder):
    source = GRAPES / "night" / "test"
    paths = list_photos(source / "images")
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for number in range(count):
        path = paths[number % len(paths)]
        (folder / "images" / f"{number}{path.suffix}").symlink_to(path)
        (folder / "labels" / f"{number}.txt").symlink_to(source / "labels" / f"{path.stem}.txt")


def fixes(count, folder):
    (folder / "drive.nmea").write_text(nmea_text(map(fix, range(count))))


def frames(count, folder):
    """A camera that passes the night test photos, hung side by side in a ring."""
    paths = list_photos(GRAPES / "night" / "test" / "images")
    ring = np.hstack([resized(read_photo(path), FRAME_SIZE) for path in [*paths, paths[0]]])
    starts = range(0, ring.shape[1] - FRAME_SIZE[0], STEP_PX)
    link_round((ring[:, x : x + FRAME_SIZE[0]] for x in starts), count, folder)
    fixes(count + 1, folder)


def bunches(count, folder):
    block = block_of(count, SEED)
    sites = make_maps(write_survey(folder, block)).suggested_sites
    block.write_counts(folder / "counts.csv", [(each.lon, each.lat, each.length_m) for each in sites])


SIZES = {"VGA": (640, 480), "8MP": (3464, 2309), "24MP": (6000, 4000)}
KINDS = {each.__name__: each for each in (labelled, fixes, frames, bunches)} | {
    f"{name}-{each.__name__}": partial(each, size) for each in (vines, trays) for name, size in SIZES.items()
}

if __name__ == "__main__":
    kind, count, folder = sys.argv[1:]
    KINDS[kind](int(count), Path(folder))
