"""A plain row that takes no time to draw: one bunch a metre, passed at 1 m/s going north."""

import json
import math
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.cameras import Camera, Frame
from edge.capture import Capture, RunConfig
from edge.placing import Mount, step_between, stepped
from edge.vision import Detections
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track

LAT, LON, START_NS = 44.0, 7.0, 1_789_507_800 * 10**9
WIDTH, HEIGHT, PX_PER_M = 320, 160, 160  # a 90° lens at 1 m
MOUNT = {"side": "right", "distance_m": 1.0, "hfov_deg": 90.0}
_BACKDROP = cv2.resize(
    np.random.default_rng(0).integers(0, 90, (20, 800, 3), np.uint8),
    (6400, HEIGHT),
    interpolation=cv2.INTER_NEAREST,
)


class Row(Camera):
    """The camera, which looks east, and the detector. Bunches hang 2, 3, ... metres north of the start."""

    bundle = SimpleNamespace(
        name="plain", checksums={"plain.onnx": "0" * 64}, files={}, manifest=SimpleNamespace(terms="free")
    )

    def __init__(self, norths_m, familiar=lambda index: True, bunches=4, before_frame=lambda index: None):
        super().__init__("a plain row")
        self.norths_m, self._familiar, self._before_frame = norths_m, familiar, before_frame
        self._bunches_m = 2 + np.arange(bunches)

    def _frames(self):
        for index, north_m in enumerate(self.norths_m):
            self._before_frame(index)
            left = round(6000 - north_m * PX_PER_M) % 6080
            image, labels = _BACKDROP[:, left : left + WIDTH].copy(), np.zeros((HEIGHT, WIDTH), np.uint16)
            xs = [
                round(x) for x in WIDTH / 2 + (north_m - self._bunches_m) * PX_PER_M if 12 <= x <= WIDTH - 12
            ]
            for label, x in enumerate(xs, 1):
                image[64:96, x - 8 : x + 8], labels[64:96, x - 8 : x + 8] = (200, 90, 70), label
            boxes = np.array([(x - 8, 64, x + 8, 96) for x in xs], np.float32).reshape(-1, 4)
            scores = np.full(len(xs), 0.75, np.float32)
            self._found = Detections(boxes, scores, labels, (WIDTH, HEIGHT), self._familiar(index))
            is_last = index + 1 == len(self.norths_m)
            yield Frame(image, index, START_NS + index * 10**8, f"{index}.jpg", may_be_last=is_last)

    def detect(self, image):
        return self._found


def steady(frames=71):
    return [index / 10 for index in range(frames)]


def fixes(norths_m):
    return [
        Pose(
            START_NS + index * 10**8,
            *stepped(LAT, LON, north_m, 0),
            utc_ns=START_NS + index * 10**8,
            speed_mps=abs(speed),
            course_deg=math.degrees(math.atan2(0, speed)),
            quality="rtk_fixed",
        )
        for index, (north_m, speed) in enumerate(
            zip(norths_m, np.gradient(norths_m, 0.1).tolist(), strict=True)
        )
    ]


def capture(out, row=None, positions=None, row_name=None, **settings):
    row, settings["row"] = row or Row(steady()), row_name
    positions = positions or Positions("gnss", Track(fixes(row.norths_m)))
    mount = MOUNT | {key: settings.pop(key) for key in Mount.__struct_fields__ if key in settings}
    return Capture(
        RunConfig(out=str(out), mount=Mount(**mount), **settings), row, positions, row, simulated=True
    )


def survey(out, row=None, positions=None, **settings):
    (summary,) = capture(out, row, positions, **settings).surveys()
    return summary


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def places(path, camera_id=1):
    rows = query(
        path,
        f"SELECT b.lat, b.lon FROM bunches b JOIN frames f ON f.id = frame_id AND camera_id = {camera_id}",
    )
    return sorted(step_between(LAT, LON, *place) for place in rows)


def hanging(*norths_m, east_m=1):
    return [pytest.approx((north_m, east_m), abs=0.02) for north_m in norths_m]


def events(path, columns="kind, detail"):
    return query(path, f"SELECT {columns} FROM events WHERE kind != 'clock_offset' ORDER BY id")


def covered_m(path):
    """The stretches north of the start that count as surveyed, joined where they touch."""
    spans = []
    lines = (json.loads(text)["coordinates"] for (text,) in query(path, "SELECT geometry FROM coverage"))
    for low, high in sorted(sorted(step_between(LAT, LON, *end[::-1])[0] for end in line) for line in lines):
        if spans and low <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], high)
        else:
            spans.append([low, high])
    return [(round(low, 1), round(high, 1)) for low, high in spans]
