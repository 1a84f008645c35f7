"""Grading olives from photos or a camera, with overlays and a log: all that `rowscout olives` does."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge.images import upright_size
from edge.olives.grader import load_grader
from edge.olives.log import OliveLog
from edge.olives.overlay import write_overlay
from edge.olives.results import FULL_CLASSES, Lot, Ripeness, from_classes
from edge.olives.series import (
    GradedPhoto,
    TrayPhoto,
    TraySeries,
    tray_photo_from_file,
    tray_photos_from_camera,
)
from edge.parallel import in_order
from edge.photo_names import name_photos, picture_paths
from edge.survey import storable
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

MAX_HAND_COUNT = 1_000_000


@dataclass
class OliveReport:
    """What `grade_olives` found."""

    photos: list[Ripeness] = field(default_factory=list)
    lot: Ripeness | None = None  # the total, where a name or hand counts made the photos one lot
    skipped: list[str] = field(default_factory=list)  # unreadable files and trays, each named in a warning
    survey: Path | None = None


def grade_olives(
    photos: str | Path | Iterable[str | Path] = (),
    *,
    camera: str | None = None,
    gps: str | None = None,
    every_s: float | None = None,
    model: str | Path | None = None,
    chart: str | Path | None = None,
    lot: str | None = None,
    cultivar: str | None = None,
    hand_counts: Sequence[int] | None = None,
    overlay: str | Path | None = None,
    out: str | Path | None = None,
    stop: threading.Event | None = None,
    watch: Callable[[Ripeness], None] | None = None,
) -> OliveReport:
    """Grade photos, folders of them, or a camera's pictures. The options are `rowscout olives`'s.

    `watch` gets each photo's result as soon as it is known.
    """
    named = name_photos(photos)
    _check(bool(named), camera, gps, every_s, hand_counts)
    lot, cultivar = (storable(each.strip()) or None if each else None for each in (lot, cultivar))
    overlays = picture_paths(named, overlay, ".jpg", chart)
    grader, stop, report = load_grader(model), stop or threading.Event(), OliveReport()
    series = TraySeries(grader, Path(chart) if chart else None)
    whole = Lot(lot, cultivar, [int(each) for each in hand_counts or ()]) if lot or hand_counts else None

    with ExitStack() as stack:
        if camera:
            shots, position_source = _open_camera(stack, camera, gps, every_s, stop)
            drafts: Iterator[GradedPhoto | str] = (_draft(series, shot.name, shot) for shot in shots)
        else:
            drafts, position_source = in_order(lambda each: _draft(series, *each), named.items()), "photos"
        survey, ending = None, "failed"
        if out:
            config = {"chart": chart and str(chart), "every_s": every_s}
            survey = OliveLog(Path(out), grader.bundle, camera or "photos", position_source, config)
            report.survey = survey.path
            stack.callback(lambda: survey.close(ending))
            if whole and hand_counts:
                survey.add_lot(1, whole.total())

        def skip(name: str) -> None:
            report.skipped.append(name)
            if survey:
                survey.add_skipped(name)

        charts = []
        for draft in _until(stop, drafts):
            if isinstance(draft, str):
                skip(draft)
                continue
            graded, shot = series.settle(draft), draft.shot
            if overlay:
                write_overlay(overlays.get(shot.name) or Path(overlay, f"{shot.name}.jpg"), graded)
            if graded.only_a_chart or (chart and named.get(shot.name) == Path(chart) and graded.fault):
                charts.append(shot.name)
                continue
            if fault := graded.fault:
                log.warning("Skipped: %s cannot be graded: %s", shot.name, fault)
                skip(shot.name)
                continue
            result = _result(graded, lot, cultivar)
            report.photos.append(result)
            total = whole or Lot(shot.name, cultivar)
            total.add(result)
            if survey:
                survey.add_photo(_upright(graded), result, 1 if whole else len(report.photos), total.total())
            if watch:
                watch(result)
        for name in charts:
            if report.photos:
                log.warning("%s shows a chart and no olives, so it only calibrates.", name)
            else:
                log.warning("Skipped: %s shows a chart and no olives. Add the photos of the trays.", name)
                skip(name)
        ending = "stopped" if stop.is_set() else "finished"
    report.lot = whole.total() if whole and (report.photos or hand_counts) else None
    return report


def _until(stop: threading.Event, drafts: Iterator[GradedPhoto | str]) -> Iterator[GradedPhoto | str]:
    for draft in drafts:
        yield draft
        if stop.is_set():
            return


def _draft(series: TraySeries, name: str, source: Path | TrayPhoto) -> GradedPhoto | str:
    """The graded photo, or only its name if it cannot be graded."""
    try:
        return series.draft(source if isinstance(source, TrayPhoto) else tray_photo_from_file(name, source))
    except RowscoutError as error:
        log.warning("Skipped: %s", error)
        return name


def _check(
    has_photos: bool,
    camera: str | None,
    gps: str | None,
    every_s: float | None,
    hand_counts: Sequence[int] | None,
) -> None:
    if has_photos and camera:
        raise UsageError("Give photos or --camera, not both.")
    if not (has_photos or camera or hand_counts):
        raise UsageError("Give photos, --camera or --hand-counts.")
    if not camera and (gps or every_s):
        raise UsageError("--gps and --every go with --camera. Photos carry their own time and place.")
    if hand_counts is not None and not (
        len(hand_counts) == FULL_CLASSES and min(hand_counts) >= 0 and 0 < sum(hand_counts) <= MAX_HAND_COUNT
    ):
        raise UsageError(
            "--hand-counts takes eight counts of fruit, for classes 0 to 7, such as 0,5,20,30,25,15,5,0."
        )


class UsageError(RowscoutError):
    """Options that do not go together."""


def _open_camera(
    stack: ExitStack, source: str, gps: str | None, every_s: float | None, stop: threading.Event
) -> tuple[Iterator[TrayPhoto], str]:
    from edge.cameras import open_sources  # photos need none of the receivers' libraries

    camera, positions = stack.enter_context(open_sources(source, gps))
    return tray_photos_from_camera(camera, positions, every_s, stop), positions.kind


def _upright(graded: GradedPhoto) -> TrayPhoto:
    return replace(graded.shot, size=upright_size(graded.shot.size, graded.image))


def _result(graded: GradedPhoto, lot: str | None, cultivar: str | None) -> Ripeness:
    shot, grading = graded.shot, graded.grading
    share, by_colour = (
        None if each is None else round(each, 4)
        for each in (grading.black_share, grading.black_share_by_colour)
    )
    return Ripeness(
        image=shot.name,
        lot=lot,
        cultivar=cultivar,
        photos=1,
        **from_classes(grading.counts),
        black_share=share,
        black_share_by_colour=by_colour,
        calibrated=graded.reading is not None,
        calibrated_by=graded.reading.photo if graded.reading else None,
        utc_ns=shot.utc_ns,
        camera_time=shot.camera_time,
        lat=shot.pose.lat if shot.pose else None,
        lon=shot.pose.lon if shot.pose else None,
    )
