"""Photos of trays, from files or a camera, each graded by its own colour chart or by the last one seen."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.cameras import Camera, photo_times
from edge.images import NO_COLOUR, Image, halved, is_greyscale, open_photo
from edge.olives.chart import ColourChart, find_chart
from edge.olives.colour_correction import ColourCorrection
from edge.olives.counter import MIN_CLEAR, SMALL_PX
from edge.olives.grader import Grader, Grading
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.recordings import read_tags
from firmware_bridge.utc import SECOND_NS, to_ns

log = logging.getLogger(__name__)

USUAL_LONG_SIDE = 1000  # an olive in a crate that fills the picture is then some 25 pixels wide
SETTLING_S = 2  # for a live camera's exposure and white balance

MAX_CARRY_S = 3600  # after which the light is not taken to be the same
MIN_FRUIT_PX = 9
MIN_BRIGHTEST, MAX_DARKEST = 50, 200  # levels
CHART_ADVICE = "Lay it flat and whole in the picture, in the same even light as the fruit."


@dataclass(frozen=True)
class TrayPhoto:
    """A picture that is not yet decoded, with its time and place."""

    name: str
    size: tuple[int, int]  # of the original, as it is stored
    read: Callable[[int], Image]  # upright, with at least this long side if the original has it
    time_ns: int | None = None  # on whatever clock the photos share
    utc_ns: int | None = None
    camera_time: str | None = None  # by the camera's own clock, whose zone may be unknown
    pose: Pose | None = None


def tray_photo_from_file(name: str, path: Path) -> TrayPhoto:
    photo, tag = open_photo(path), read_tags(path)
    (time_ns,), is_utc = photo_times([tag])  # one at a time: a lot's photos may be from several cameras
    return TrayPhoto(
        name,
        photo.stored_size,
        photo.decode,
        to_ns(tag.taken) if tag.taken else time_ns,
        time_ns if is_utc else None,
        tag.taken.isoformat(timespec="seconds") if tag.taken else None,
        tag.pose,
    )


def tray_photos_from_camera(
    camera: Camera, positions: Positions, every_s: float | None, stop: threading.Event
) -> Iterator[TrayPhoto]:
    """One picture, or one every `every_s` until `stop` is set."""
    due_ns = None
    started = time.strftime("%Y%m%d-%H%M%S")  # so that a later run overwrites no overlay
    for frame in camera:
        if stop.is_set():
            return
        if due_ns is None:
            due_ns = frame.time_ns + (SETTLING_S * SECOND_NS if camera.live else 0)
        if frame.time_ns < due_ns:
            continue
        positions.wait_until_settled(frame.time_ns)
        positions.take_new()  # or they would pile up
        pose = positions.pose_at(frame.time_ns)
        name = frame.name or f"{started}-{frame.index:06d}"
        if pose is None and positions.kind != "none":
            log.warning("%s has no position: the receiver had no fix.", name)
        yield TrayPhoto(
            name,
            (frame.image.shape[1], frame.image.shape[0]),
            partial(halved, frame.image),
            frame.time_ns,
            frame.utc_ns or (pose.utc_ns if pose else None),
            pose=pose,
        )
        if every_s is None:
            return
        due_ns = frame.time_ns + round(every_s * SECOND_NS)


@dataclass(frozen=True)
class ChartReading:
    """A colour correction, and the photo whose chart gave it."""

    photo: str
    time_ns: int | None
    calibration: ColourCorrection


@dataclass(frozen=True)
class GradedPhoto:
    shot: TrayPhoto
    image: Image  # as it was graded: upright, and perhaps reduced
    chart: ColourChart | None
    reading: ChartReading | None
    grading: Grading
    carried: ChartReading | None = None  # what stood in for a chart of its own

    @property
    def only_a_chart(self) -> bool:
        """Whether it was taken to calibrate others: its chart is good, and nothing else is like an olive."""
        own_chart = self.reading is not self.carried
        return own_chart and not len(self.grading.fruit) and self.grading.doubtful < MIN_CLEAR

    @property
    def fault(self) -> str | None:
        """Why the tray cannot be read, and what to do. None if it can."""
        grading = self.grading
        if grading.fruit_px:
            if grading.fruit_px < MIN_FRUIT_PX:
                return "the olives are too small to count. Take the photo from nearer, or with more pixels."
            return None
        darkest, brightest = np.percentile(self.image[::4, ::4].max(axis=2), (2, 98))
        if brightest < MIN_BRIGHTEST:
            return "it is too dark to find olives in. Add light, or expose for longer."
        if darkest > MAX_DARKEST:
            return "it is blank or too bright to find olives in. Fill the tray, or expose for less time."
        fix = " If it is meant to show only the chart, give it as --chart." if self.chart else ""
        return (
            f"it shows fewer than {MIN_CLEAR} olives that are clear to see. Shoot from above and in focus, "
            f"with the tray filling the picture and each olive at least {SMALL_PX} pixels wide.{fix}"
        )


class TraySeries:
    """Grades photos in parallel, yet as if in order: `draft` each on any thread, then `settle` in turn."""

    def __init__(self, grader: Grader, chart_photo: Path | None = None) -> None:
        """`chart_photo` calibrates every photo that has no chart of its own."""
        self._grader = grader
        self._given = None if chart_photo is None else _read_chart_photo(chart_photo)
        self._last: ChartReading | None = None

    def draft(self, shot: TrayPhoto) -> GradedPhoto:
        """Grade a photo by its own chart, or else by the last one settled so far."""
        carried = self._carried_to(shot)
        image = shot.read(USUAL_LONG_SIDE)
        if is_greyscale(image):
            raise RowscoutError(f"{shot.name} {NO_COLOUR}")
        graded = self._grade(shot, image, carried)
        if (graded.grading.fruit_px or 0) < SMALL_PX and max(shot.size) > max(image.shape):
            graded = self._grade(shot, shot.read(2 * max(image.shape) - 2), graded.reading)
        return replace(graded, carried=carried)

    def settle(self, graded: GradedPhoto) -> GradedPhoto:
        """Accept a draft and remember its chart. A draft that missed a newer chart is graded again."""
        shot = graded.shot
        if graded.reading is graded.carried and graded.carried is not self._carried_to(shot):
            graded = self.draft(shot)
        if graded.reading is not graded.carried:
            self._last = graded.reading
        elif graded.chart:
            log.warning(
                "%s: the chart is too hidden, glaring or unevenly lit to use. %s", shot.name, CHART_ADVICE
            )
        return graded

    def _grade(self, shot: TrayPhoto, image: Image, reading: ChartReading | None) -> GradedPhoto:
        chart = find_chart(image)
        if chart and (own := chart.calibration()):
            reading = ChartReading(shot.name, shot.time_ns, own)
        calibration, ignored = reading.calibration if reading else None, chart.outline if chart else None
        return GradedPhoto(shot, image, chart, reading, self._grader.grade(image, calibration, ignored))

    def _carried_to(self, shot: TrayPhoto) -> ChartReading | None:
        last = self._given or self._last
        if last is None or last.time_ns is None or shot.time_ns is None:
            return last
        return last if abs(shot.time_ns - last.time_ns) <= MAX_CARRY_S * SECOND_NS else None


def _read_chart_photo(path: Path) -> ChartReading:
    shot = tray_photo_from_file(path.name, path)
    chart = find_chart(shot.read(USUAL_LONG_SIDE)) or find_chart(shot.read(2 * USUAL_LONG_SIDE))
    calibration = chart.calibration() if chart else None
    if calibration is None:
        raise RowscoutError(f"{path} shows no usable 24-patch ColorChecker. {CHART_ADVICE}")
    return ChartReading(shot.name, None, calibration)
