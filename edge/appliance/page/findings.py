"""The set-up as the page shows it: its values, what the picture suggests, and the preflight's findings."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from edge.appliance.doctor import Finding, Heard, check_board, check_gps, check_view
from edge.appliance.lookout import UNFAMILIAR_ADVICE
from edge.appliance.setup import values_of
from edge.appliance.status import RECEIVER_ADVICE, RigStatus
from edge.bundles import DEFAULT_MODEL
from edge.capture import RunConfig, judge
from edge.placing import side_seen


def setup_view(status: RigStatus, hfov_deg: float | None) -> dict[str, object]:
    """The distance is suggested for `hfov_deg`, which the driver may have typed and not yet saved."""
    config, progress, camera = status.setup.config, status.progress, status.lookout.cameras[0]
    mount = (
        msgspec.structs.replace(config.mount, hfov_deg=hfov_deg, intrinsics=None)
        if hfov_deg
        else config.mount
    )
    frame = next(iter(progress.newest), None)
    return {
        "values": values_of(config) | {"model": _model_name(config)},
        "uploaded": config.model != status.setup.given.model,
        "suggested": {
            "side": side_seen(mount, camera.forward),
            "distance": frame and camera.distance_m(mount, (frame.image.shape[1], frame.image.shape[0])),
        },
        "findings": [_in_the_pages_words(each) for each in _findings(status)],
    }


def _model_name(config: RunConfig) -> str:
    return Path(config.model or DEFAULT_MODEL).name


def _findings(status: RigStatus) -> Iterator[Finding]:
    """The preflight's checks, made on the frames and fixes that the loop has had anyway."""
    config, progress, lookout = status.config, status.progress, status.lookout
    if config is not status.setup.config or status.condition().state == "Starting":
        yield Finding("camera", "not checked", "It is starting.")
        return
    model, cameras = _model_name(config), len(config.cameras)
    for number, (history, each) in enumerate(zip(lookout.cameras, config.cameras, strict=True)):
        if status.has_picture(progress, number) and (frame := progress.newest[number]):
            sample = history.sample(frame)
            sample.sights, sample.view = [judge(frame.image)], progress.views[number]
            sample.frame_s = sample.frame_s or [progress.examining_s]  # the lookout may be a moment behind
            found = check_view(sample, each.mount, each.settings, progress.pose, cameras, model)
        else:
            found = [Finding("camera", "failed", "There is no picture.", "See the top of the page.")]
        label = f" {number + 1}" if cameras > 1 else ""
        yield from (replace(finding, check=finding.check + label) for finding in found)
    if "receiver lost" in progress.problems:
        yield Finding("gps", "failed", "The receiver is lost.", RECEIVER_ADVICE)
    elif config.gps and progress.beats:
        newest = [progress.pose] if progress.pose else []  # the loop tells one a frame, which gives no rate
        yield check_gps(Heard("gnss", None, [], newest, True, time.monotonic_ns()), config.gps)
    yield from check_board(config)


def _in_the_pages_words(finding: Finding) -> Finding:
    """The preflight speaks of the config's keys and of commands, and a driver has neither."""
    found = finding.found.replace("hfov", "lens").replace("speed_kmh", "The speed set above")
    fix = UNFAMILIAR_ADVICE if finding.fix and finding.check.startswith("scene") else finding.fix
    return replace(finding, found=found, fix=fix)
