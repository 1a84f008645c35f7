"""Running a survey, and placing one again, from Python."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.cameras import Camera, CameraSource, is_survey, open_cameras, replay_camera, replay_positions
from edge.capture.config import RunConfig, SecondCamera, changed_mounts, given_settings, load_config
from edge.capture.loop import Capture
from edge.capture.progress import Control, Progress
from edge.capture.recovery import recover
from edge.overlay import check_overlay, write_overlay_video
from edge.parallel import worker_count
from edge.placing import Mount, Side, place_again, read_mounts
from edge.survey import SurveySummary, reading
from edge.vision import Model, load_detector
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)


class _Inputs(NamedTuple):
    config: RunConfig  # with a replayed survey's own mounts and block
    cameras: list[Camera]
    positions: Positions
    simulated: bool


def run_survey(
    camera: str | Path | Sequence[str | Path] | None = None,
    *,
    gps: str | Path | None = None,
    model: Model | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    fps: float | None = None,
    start: str | datetime | None = None,
    side: Side | None = None,
    distance_m: float | None = None,
    hfov_deg: float | None = None,
    block: str | None = None,
    row: str | int | None = None,
    row_length_m: float | None = None,
    row_reversed: bool | None = None,
    second_camera: str | Path | Sequence[str | Path] | None = None,
    keep_every_m: float | None = None,
    every_frame: bool | None = None,
    overlay: str | Path | None = None,
    stop: threading.Event | None = None,
    watch: Callable[[Progress], object] | None = None,
) -> list[SurveySummary]:
    """Do what `rowscout run` does, until the recording ends or `stop` is set.

    `watch` is called with each frame of a live camera, and each examined frame of a recording. Arguments
    override the TOML file `config`. The result holds one survey, or one for each flight if the config sets
    `follow_arming`. Raises RowscoutError for a fault that the user can fix.
    """
    named, own = (model, None) if isinstance(model, str | Path) else (None, model)
    sources = {"camera": camera, "gps": gps, "model": named, "out": out, "fps": fps, "start": start}
    mount = {"side": side, "distance": distance_m, "hfov": hfov_deg}
    others = {"block": block, "second_camera": second_camera, "keep_every": keep_every_m}
    along = {
        "row": None if row is None else str(row),
        "row_length": row_length_m,
        "row_reversed": row_reversed,
    }
    settings = load_config(
        config, **sources, **mount, **along, **others, every_frame=every_frame, overlay=overlay
    )
    return list(run_configured(settings, stop or threading.Event(), watch, model=own))


def run_configured(
    config: RunConfig,
    stop: threading.Event,
    watch: Callable[[Progress], object] | None,
    control: Control | None = None,
    model: Model | None = None,
) -> Iterator[SurveySummary]:
    if config.teach:
        raise RowscoutError(
            "`teach` is for the command. In Python, call rowscout.train, and give its bundle."
        )
    if not config.camera:
        raise RowscoutError("No camera is named. Give --camera, or set `camera` in the config.")
    if config.overlay:
        check_overlay(config.overlay, [name for each in config.cameras for name in each.names])
    model = config.model if model is None else model
    detector, summary = load_detector(model, bunch_px=config.bunch_px, threads=config.threads), None
    with _open_inputs(config) as (opened, cameras, positions, simulated):
        if control is not None and control.block is None:
            control.name_block(opened.block)
        second = cameras[1] if len(cameras) > 1 else None
        cores = config.cores or worker_count()
        capture = Capture(
            opened, cameras[0], positions, detector, stop, watch, simulated, control, second, cores
        )
        for summary in capture.surveys():
            yield summary
    if config.overlay and summary is not None:
        _write_overlay(config, config.overlay, summary, stop)


def check_recording(config: RunConfig) -> None:
    """Raise now what running it would raise on opening, before minutes are spent on teaching."""
    if config.overlay:
        check_overlay(config.overlay, [name for each in config.cameras for name in each.names])
    with _unwarned(), _open_inputs(config):
        pass


@contextmanager
def _unwarned() -> Iterator[None]:
    """For opening a recording a second time: its faults are named once, in the survey."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _write_overlay(config: RunConfig, path: str, summary: SurveySummary, stop: threading.Event) -> None:
    """It is drawn from the closed survey, so that it shows what was learnt with hindsight too."""
    from tqdm import tqdm

    def advance() -> None:
        if stop.is_set():
            raise RowscoutError(f"Stopped, so there is no overlay. The survey is in {summary.path}.")
        bar.update()

    with ExitStack() as stack:
        stack.enter_context(_unwarned())
        cameras = stack.enter_context(_open_inputs(config)).cameras
        bar = stack.enter_context(tqdm(desc="Overlay", total=summary.frames, leave=False, disable=None))
        write_overlay_video(summary.path, cameras, path, advance)
    log.info("The overlay is in %s", path)


@contextmanager
def _open_inputs(config: RunConfig) -> Iterator[_Inputs]:
    if isinstance(config.camera, str) and is_survey(config.camera):
        with reading(Path(config.camera)) as database:
            yield _replay(database, Path(config.camera), config)
    else:
        with open_cameras(_sources(config), config.gps, config.link, config.fps) as (cameras, positions):
            yield _Inputs(config, cameras, positions, False)


def _replay(database: sqlite3.Connection, path: Path, config: RunConfig) -> _Inputs:
    """An earlier survey's kept frames, track, mounts and block, and whether they are simulated.

    Mount keys that `config` sets replace the logged ones.
    """
    if config.gps or config.fps or config.start:
        log.warning("A survey brings its own track and times, so gps, fps and start are ignored.")
    logged = read_mounts(database)
    given = _set_keys(config.mount) | {
        "second_camera": _set_keys((config.second_camera or SecondCamera()).mount)
    }
    mounts = changed_mounts(list(logged.values()), given)
    opened = zip((replay_camera(database, path, number) for number in logged), mounts, strict=True)
    kept = [(camera, mount) for camera, mount in opened if camera]
    if not kept:
        raise RowscoutError(
            f"{path} has no frames beside it to run again. Copy its folder {path.stem}-frames with it. "
            "Frames are kept only with --keep-every."
        )
    block, simulated = database.execute("SELECT block, simulated FROM survey").fetchone()
    second = SecondCamera(camera=config.camera, mount=kept[1][1]) if len(kept) > 1 else None
    config = msgspec.structs.replace(
        config, mount=kept[0][1], block=config.block or block, second_camera=second
    )
    return _Inputs(config, [camera for camera, _ in kept], replay_positions(database), bool(simulated))


def _set_keys(mount: Mount) -> dict[str, object]:
    keys = msgspec.to_builtins(mount)
    return {key: keys[key] for key, usual in msgspec.to_builtins(Mount()).items() if keys[key] != usual}


def _sources(config: RunConfig) -> list[CameraSource]:
    names = [each.source for each in config.cameras]
    if not all(names):
        raise RowscoutError("[second_camera] names no camera. Set its `camera`, or remove the table.")
    if len(set(names)) < len(names):
        raise RowscoutError(f"Both cameras are {names[0]}. Name each, as in picamera:0 and picamera:1.")
    return [
        CameraSource(each.camera or "", each.settings, each.start, each.mount.distance_m)
        for each in config.cameras
    ]


def place_survey(
    survey: str | Path,
    *,
    config: str | Path | None = None,
    side: Side | None = None,
    distance_m: float | None = None,
    hfov_deg: float | None = None,
    gps_lag_s: float | None = None,
    row_length_m: float | None = None,
) -> SurveySummary:
    """Place a survey's bunches again from its raw track. Mount settings that are not given are kept."""
    options = {"side": side, "distance": distance_m, "hfov": hfov_deg, "gps_lag_s": gps_lag_s}
    settings = given_settings(config, dict(options))
    if row_length_m is not None and not 2 <= row_length_m <= 5000:
        raise RowscoutError(f"The row's length is {row_length_m:g}. Give it in metres, from 2 to 5,000.")
    recover(Path(survey))
    return place_again(Path(survey), lambda mounts: changed_mounts(mounts, settings), row_length_m)
