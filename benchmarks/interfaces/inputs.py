"""Inputs of any size, from test photos and seeds that nothing was tuned to: KIND COUNT FOLDER."""

import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from benchmarks.drive import fix
from benchmarks.photo_sets import GRAPES
from edge.images import list_photos, read_photo
from ground_station.maps import make_maps
from ground_station.simulator import Outing, block_of, nmea_text, write_survey
from models.rebuild.olives.simulator import Tray, draw_tray
from testbed.charts import with_chart
from testbed.receivers import START_NS
from testbed.recordings import GPS_WEEK, GPS_WEEK_MS, dataflash, gpmf, lat_at, ulog, write_clip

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


def ardupilot(count, folder):
    """Ten fixes a second, each with an attitude and eight other messages."""

    def messages(step):
        boot_us, place = 10**5 * step, (round(lat_at(step / 10) * 1e7), 70_000_000)
        columns = "TimeUS,I,Status,GMS,GWk,Lat,Lng,U"
        yield "GPS", "QBBIHLLB", columns, boot_us, 0, 6, GPS_WEEK_MS + 100 * step, GPS_WEEK, *place, 1
        yield "ATT", "Qfff", "TimeUS,Roll,Pitch,Yaw", boot_us, -3, 2, 350
        yield from [("IMU", "Qfff", "TimeUS,AccX,AccY,AccZ", boot_us, 0, 0, -9.8)] * 8

    (folder / "flight.bin").write_bytes(
        dataflash(*(each for step in range(count) for each in messages(step)))
    )


def px4(count, folder):
    """Likewise."""
    times_us = range(10**5, 10**5 * (count + 1), 10**5)
    fields = (
        "uint64_t timestamp;uint64_t time_utc_usec;double latitude_deg;double longitude_deg;uint8_t fix_type"
    )
    log = ulog(
        vehicle_gps_position=(
            fields,
            [(us, START_NS // 1000 + us, lat_at(us / 1e6), 7, 6) for us in times_us],
        ),
        vehicle_attitude=("uint64_t timestamp;float[4] q", [(us, 1, 0, 0, 0) for us in times_us]),
        sensor_accel=("uint64_t timestamp;float z", [(us, -9.8) for us in times_us] * 8),
    )
    (folder / "flight.ulg").write_bytes(log)


def rtklib(count, folder):
    line = "{} {:.3f} {:.9f} 7.000000000 250.0000 1 14 0.0300 0.0400 0.0200 0.0010 0.0010 0.0010 0.80 12.0\n"
    lines = (
        line.format(GPS_WEEK, (GPS_WEEK_MS + 100 * step) / 1000, lat_at(step / 10)) for step in range(count)
    )
    (folder / "flight.pos").write_text("%  GPST  latitude(deg) longitude(deg)\n" + "".join(lines))


def ring_frames():
    """A camera that passes the night test photos, hung side by side in a ring."""
    paths = list_photos(GRAPES / "night" / "test" / "images")
    ring = np.hstack([resized(read_photo(path), FRAME_SIZE) for path in [*paths, paths[0]]])
    starts = range(0, ring.shape[1] - FRAME_SIZE[0], STEP_PX)
    return [ring[:, x : x + FRAME_SIZE[0]] for x in starts]


def frames(count, folder):
    link_round(ring_frames(), count, folder)
    fixes(count + 1, folder)


def chapters(count, folder):
    """A GoPro's card with one drive, in files of five seconds with their own GPS."""
    pictures, card = cycle(ring_frames()), folder / "DCIM" / "100GOPRO"
    card.mkdir(parents=True)
    for number in range(count):
        images, gps = [next(pictures).copy() for _ in range(50)], map(gpmf, range(5 * number, 5 * number + 5))
        write_clip(card / f"GX{number + 1:02d}0001.MP4", images, fps=10, gopro=gps)


def dates(count, folder):
    """One block of 3,000 bunches, every fifth day."""
    for number in range(count):
        write_survey(folder, block_of(3000, SEED), Outing(seed=SEED + number, day=5 * number, visible=0.8))


def bunches(count, folder):
    block = block_of(count, SEED)
    sites = make_maps(write_survey(folder, block)).suggested_sites
    block.write_counts(folder / "counts.csv", [(each.lon, each.lat, each.length_m) for each in sites])


SIZES = {"VGA": (640, 480), "8MP": (3464, 2309), "24MP": (6000, 4000)}
KINDS = {
    each.__name__: each
    for each in (labelled, fixes, ardupilot, px4, rtklib, frames, chapters, bunches, dates)
} | {
    f"{name}-{each.__name__}": partial(each, size) for each in (vines, trays) for name, size in SIZES.items()
}

if __name__ == "__main__":
    kind, count, folder = sys.argv[1:]
    KINDS[kind](int(count), Path(folder))
