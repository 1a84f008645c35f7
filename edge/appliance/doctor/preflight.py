"""Runs the rig for a few seconds without logging a survey, makes every check, and saves a picture."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from edge.appliance.doctor import board, geometry, optics, receiver
from edge.appliance.doctor.finding import Finding, failed, not_checked, ok, refused, warning
from edge.appliance.doctor.sample import CameraSample
from edge.appliance.pictures import close_up, focus_score, overlaid
from edge.appliance.service import service_is_running
from edge.appliance.setup import Setup
from edge.cameras import Camera, CameraSettings, find_device, open_sources, read_track
from edge.capture import RunConfig
from edge.compactness import Gauge
from edge.images import Image, to_long_side, write_drawing
from edge.placing import Mount
from edge.vision import Detector, load_detector
from firmware_bridge.errors import RowscoutError
from firmware_bridge.live import LivePositions, find_transport
from firmware_bridge.pose import Pose

_RECORDED_FRAMES = 30
_HELD = "The rowscout service is running, and holds the {}."
_RELEASE = "Run: sudo systemctl stop rowscout. Afterwards: sudo systemctl start rowscout"

_LONG_SIDE_PX, _MAGNIFIED = 1280, 2


@dataclass
class _CameraUnderTest:
    source: str | None
    mount: Mount
    settings: CameraSettings
    sample: CameraSample
    camera: Camera | None = None
    fault: Finding | None = None


def run_preflight(
    config: RunConfig, seconds: float, picture: Path, as_service: bool = False
) -> list[Finding]:
    """The receiver is heard alone for up to half of `seconds`, and then with the cameras for all of it."""
    config = Setup(config).config
    findings: list[Finding] = []
    detector = gauge = None
    try:
        detector = load_detector(config.model, bunch_px=config.bunch_px, threads=config.threads)
        gauge = Gauge(detector.bundle)
    except RowscoutError as error:
        findings.append(refused("model", error))
    units = [
        _CameraUnderTest(each.source, each.mount, each.settings, CameraSample(detector, gauge))
        for each in config.cameras
    ]
    held = service_is_running()
    with ExitStack() as stack, threadpool_limits(1, "blas"):
        link = _open_gps(stack, config, held)
        alone = _listen(link, seconds / 2) if isinstance(link, LivePositions) else []
        for unit in units:
            _open_camera(stack, unit, config, held)
        _watch(units, seconds, isinstance(link, LivePositions))
        cameras_ran = any(unit.camera and unit.camera.live and not unit.fault for unit in units)
        heard = None
        if isinstance(link, LivePositions):
            heard = receiver.Heard(
                link.kind, link.armed, alone, link.take_new(), cameras_ran, time.monotonic_ns()
            )
            gps = receiver.check_gps(heard, config.gps or "")
        elif cameras_ran and link.verdict == "ok":
            gps = failed("gps", "A recorded track cannot place a live camera.", "Give the receiver's port.")
        else:
            gps = link
    for number, unit in enumerate(units, 1):
        label = f" {number}" if len(units) > 1 else ""
        checks = _check_camera(unit, detector, heard.fix if heard else None, len(units))
        findings += (replace(each, check=each.check + label) for each in checks)
    if held and heard is None:
        autopilot = not_checked("autopilot", _HELD.format("link"))
    else:
        autopilot = receiver.check_autopilot(heard, config.follow_arming)
    findings += [gps, autopilot, receiver.check_clock(heard)]
    findings += board.check_board(config)
    if as_service:
        findings.append(board.check_service(config))
    return [*findings, _keep_picture(picture, [unit.sample for unit in units if unit.sample.last])]


def _open_gps(stack: ExitStack, config: RunConfig, held: bool) -> LivePositions | Finding:
    """The live link, or all that there is to say without one."""
    if not config.gps:
        fix = "Give --gps, or set `gps` in the config. Only photos and DJI videos bring their own positions."
        return warning("gps", "No position source is named.", fix)
    try:
        if (transport := find_transport(config.gps, config.link.baud)) is None:
            fixes = len(read_track(Path(config.gps))[0].poses)
            found = f"{config.gps}: a recording of {fixes:,} fixes."
            return (
                ok("gps", found)
                if fixes
                else failed("gps", found, "Give a log that was made under open sky.")
            )
        if held:
            return not_checked("gps", _HELD.format("receiver"))
        return stack.enter_context(LivePositions(config.gps, transport, config.link))
    except RowscoutError as error:
        return refused("gps", error)


def _listen(link: LivePositions, seconds: float) -> list[Pose]:
    poses: list[Pose] = []
    end_s = time.monotonic() + seconds
    while len(poses) < 3 and time.monotonic() < end_s:
        time.sleep(0.05)
        poses += link.take_new()
    return poses


def _open_camera(stack: ExitStack, unit: _CameraUnderTest, config: RunConfig, held: bool) -> None:
    distance_m = unit.mount.distance_m
    try:
        if not unit.source:
            unit.fault = failed(
                "camera", "No camera is named.", "Give --camera, or set `camera` in the config."
            )
        elif held and find_device(unit.source, unit.settings, distance_m):
            unit.fault = failed("camera", _HELD.format("camera"), _RELEASE)
        else:
            sources = open_sources(unit.source, None, unit.settings, fps=config.fps, distance_m=distance_m)
            unit.camera = stack.enter_context(sources)[0]
    except RowscoutError as error:
        unit.fault = refused("camera", error)


def _watch(units: list[_CameraUnderTest], seconds: float, listening: bool) -> None:
    """The cameras take turns, as in a survey. The time starts once each has given a frame."""
    streams = [_take_frames(unit, unit.camera) for unit in units if unit.camera]
    live = any(unit.camera and unit.camera.live for unit in units)
    end_s = None
    while end_s is None or (streams and (not live or time.monotonic() < end_s)):
        streams = [stream for stream in streams if next(stream, False)]
        end_s = end_s or time.monotonic() + seconds
    if listening:
        time.sleep(max(0.0, end_s - time.monotonic()))


def _take_frames(unit: _CameraUnderTest, camera: Camera) -> Iterator[bool]:
    try:
        for frame in camera if camera.live else islice(camera, _RECORDED_FRAMES):
            unit.sample.add(frame)
            yield True
    except RowscoutError as error:
        unit.fault = refused("camera", error)
    if unit.sample.last is None and unit.fault is None:
        unit.fault = failed("camera", f"{camera.description} gave no frame.", "Check that it holds pictures.")


def _check_camera(
    unit: _CameraUnderTest, detector: Detector | None, pose: Pose | None, cameras: int
) -> Iterator[Finding]:
    sample, camera = unit.sample, unit.camera
    if unit.fault is not None:
        yield unit.fault
    elif camera is not None:
        yield optics.check_camera(sample, camera.description, camera.live, unit.settings)
    model, live = detector.bundle.name if detector else None, bool(camera and camera.live)
    yield from check_view(sample, unit.mount, unit.settings, pose, cameras, model, live)


def check_view(
    sample: CameraSample,
    mount: Mount,
    settings: CameraSettings,
    pose: Pose | None,
    cameras: int,
    model: str | None,
    live: bool = True,
) -> list[Finding]:
    """The checks of what one of the `cameras` shows."""
    span = geometry.view_span(mount, sample.size, pose) if sample.size else None
    mounted = geometry.check_mount(mount, sample, span, pose)
    if sample.last is None:
        checks = ("exposure", "focus", "berries", "scene", "speed")
        unseen = [not_checked(check, "There is no picture.") for check in checks]
        return [*unseen[:2], mounted, *unseen[2:]]
    findings = [
        optics.check_exposure(sample),
        optics.check_focus(sample, focus_score(_fruit_close_up(sample, sample.last.image))),
        mounted,
        optics.check_berries(sample, mount, span.px_per_m if span else None),
    ]
    if model is None or not sample.frame_s:
        return findings + [not_checked(check, "The model did not load.") for check in ("scene", "speed")]
    return [
        *findings,
        optics.check_scene(sample, model),
        geometry.check_speed(sample, span, settings, cameras, live),
    ]


def _keep_picture(path: Path, samples: list[CameraSample]) -> Finding:
    if not samples:
        return not_checked("picture", "There is none.")
    try:
        _save_picture(path, samples)
    except OSError as error:
        return warning("picture", f"{path} cannot be written: {error.strerror}.", "Give another --picture.")
    return ok("picture", f"The view and a close-up are in {path}")


def _fruit_close_up(sample: CameraSample, image: Image) -> Image:
    """A close-up of the surest bunch, or else of the middle."""
    if sample.view is None or not len(found := sample.view.detections):
        return close_up(image, 0.5, 0.5)
    across, down = found.boxes[0].reshape(2, 2).mean(axis=0) / found.frame_size
    return close_up(image, across, down)


def _save_picture(path: Path, samples: list[CameraSample]) -> None:
    """Each camera's view, beside a magnified close-up to focus by."""
    parts = []
    for sample in samples:
        if sample.last is not None:
            image = sample.last.image
            parts.append(
                overlaid(sample.view, _LONG_SIDE_PX) if sample.view else to_long_side(image, _LONG_SIDE_PX)
            )
            detail = _fruit_close_up(sample, image)
            parts.append(
                cv2.resize(detail, None, fx=_MAGNIFIED, fy=_MAGNIFIED, interpolation=cv2.INTER_NEAREST)
            )
    height = max(len(part) for part in parts)
    sheet = np.hstack([np.pad(part, ((0, height - len(part)), (0, 8), (0, 0))) for part in parts])
    write_drawing(path, sheet)
