"""Running a survey, and placing one again, from Python."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from edge.cameras import Source, is_survey, open_cameras
from edge.capture.config import RunConfig, changed_mounts, given_settings, load_config
from edge.capture.control import Control
from edge.capture.loop import Capture
from edge.capture.progress import Progress
from edge.capture.recovery import recover
from edge.capture.replaying import replaying
from edge.parallel import worker_count
from edge.placing import Side, place_again
from edge.survey import SurveySummary
from edge.vision import load_detector
from firmware_bridge.errors import RowscoutError


def run_survey(
    camera: str | Path | None = None,
    *,
    gps: str | Path | None = None,
    model: str | Path | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    fps: float | None = None,
    start: str | datetime | None = None,
    side: Side | None = None,
    distance_m: float | None = None,
    hfov_deg: float | None = None,
    block: str | None = None,
    second_camera: str | Path | None = None,
    keep_every_m: float | None = None,
    stop: threading.Event | None = None,
    watch: Callable[[Progress], object] | None = None,
) -> list[SurveySummary]:
    """Do what `rowscout run` does, until the recording ends or `stop` is set. `watch` is called every frame.

    Arguments override the TOML file `config`. The result holds one survey, or one for each flight if the
    config sets `follow_arming`. Raises RowscoutError for a fault that the user can fix.
    """
    sources = {"camera": camera, "gps": gps, "model": model, "out": out, "fps": fps, "start": start}
    mount = {"side": side, "distance": distance_m, "hfov": hfov_deg}
    others = {"block": block, "second_camera": second_camera, "keep_every": keep_every_m}
    settings = load_config(config, **sources, **mount, **others)
    return list(run_configured(settings, stop or threading.Event(), watch))


def run_configured(
    config: RunConfig,
    stop: threading.Event,
    watch: Callable[[Progress], object] | None,
    control: Control | None = None,
) -> Iterator[SurveySummary]:
    if not config.camera:
        raise RowscoutError("No camera is named. Give --camera, or set `camera` in the config.")
    detector = load_detector(config.model, bunch_px=config.bunch_px, threads=config.threads)
    with ExitStack() as stack:
        simulated = False
        if is_survey(config.camera):
            config, cameras, positions, simulated = stack.enter_context(
                replaying(Path(config.camera), config)
            )
        else:
            cameras, positions = stack.enter_context(
                open_cameras(_sources(config), config.gps, config.link, config.fps)
            )
        if control is not None and control.block is None:
            control.name_block(config.block)
        second = cameras[1] if len(cameras) > 1 else None
        cores = config.cores or worker_count()
        yield from Capture(
            config, cameras[0], positions, detector, stop, watch, simulated, control, second, cores
        ).surveys()


def _sources(config: RunConfig) -> list[Source]:
    names = [each.source for each in config.cameras]
    if not all(names):
        raise RowscoutError("[second_camera] names no camera. Set its `camera`, or remove the table.")
    if len(set(names)) < len(names):
        raise RowscoutError(f"Both cameras are {names[0]}. Name each, as in picamera:0 and picamera:1.")
    return [
        Source(each.source or "", each.settings, each.start, each.mount.distance_m) for each in config.cameras
    ]


def place_survey(
    survey: str | Path,
    *,
    config: str | Path | None = None,
    side: Side | None = None,
    distance_m: float | None = None,
    hfov_deg: float | None = None,
    gps_lag_s: float | None = None,
) -> SurveySummary:
    """Place a survey's bunches again from its raw track. Mount settings that are not given are kept."""
    options = {"side": side, "distance": distance_m, "hfov": hfov_deg, "gps_lag_s": gps_lag_s}
    settings = given_settings(config, dict(options))
    recover(Path(survey))
    return place_again(Path(survey), lambda mounts: changed_mounts(mounts, settings))
