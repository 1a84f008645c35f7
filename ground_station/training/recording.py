"""Teaching a bundle on the recording that is about to be surveyed: `rowscout run --teach`."""

import itertools
from pathlib import Path

from edge.bundles import load_bundle
from edge.cameras import card_videos, is_live
from edge.capture import RunConfig, check_recording
from firmware_bridge.errors import RowscoutError
from ground_station.training.detectors import TrainingReport, train_detector
from ground_station.training.methods import TrainingOptions
from ground_station.training.saving import train_and_save


def teach_recording(config: RunConfig) -> tuple[Path, TrainingReport]:
    """The new bundle's folder, which lies among the surveys and replaces no other, and the report."""
    if any(is_live(each.source or "") for each in config.cameras):
        raise RowscoutError(
            "--teach needs a recording. Survey without it, then run: rowscout train SURVEY --out MINE"
        )
    check_recording(config)
    rotations_deg = {
        source: each.settings.rotation_deg
        for each in config.cameras
        for path in map(Path, each.names)
        for source in card_videos(path) or [path]
    }
    options = TrainingOptions(
        start_from=load_bundle(config.model) if config.model else None,
        backbone=config.backbone,
        commercial=config.commercial,
        rotations_deg=dict(rotations_deg),
    )
    name = f"{next(iter(rotations_deg)).resolve().stem}-model"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    folder = next(path for each in names if not (path := Path(config.out, each)).exists())
    return folder, train_and_save(train_detector, list(rotations_deg), folder, options)
