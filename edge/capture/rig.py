"""What outlasts a survey, and the rows by which each survey records it."""

import json
import platform
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib.metadata import version

import msgspec

from edge.bundles import Bundle
from edge.cameras import Camera
from edge.capture.config import RunConfig
from edge.compactness import Gauge
from edge.survey import new_survey_id, rows
from firmware_bridge.positions import Positions


@dataclass(frozen=True)
class Rig:
    config: RunConfig
    cameras: Sequence[Camera]
    positions: Positions
    bundle: Bundle
    gauge: Gauge
    pool: Executor | None
    simulated: bool


def survey_row(rig: Rig, block: str | None) -> rows.SurveyRow:
    terms = dict.fromkeys(each.manifest.terms for each in (rig.bundle, rig.gauge.bundle))
    return rows.SurveyRow(
        id=new_survey_id(),
        kind="grapes",
        block=block,
        device=rows.storable(rig.config.device or platform.node()),
        software=f"rowscout {version('rowscout')}",
        created_utc_ns=time.time_ns(),
        simulated=rig.simulated,
        config=json.dumps(rig.config.keys),
        model=rows.storable(rig.bundle.name),
        model_checksums=json.dumps(rig.gauge.bundle.checksums | rig.bundle.checksums),
        position_source=rig.positions.kind,
        max_gap_s=rig.positions.max_gap_s,
        compactness_calibrated=rig.gauge.calibrated,
        model_terms="\n".join(terms),
        row_name=rig.config.row and rows.storable(rig.config.row),
        row_length_m=rig.config.row_length_m,
        row_reversed=rig.config.row_reversed if rig.config.row else None,
    )


def camera_rows(rig: Rig) -> list[rows.CameraRow]:
    return [
        rows.CameraRow(
            number,
            rows.storable(camera.description),
            msgspec.json.encode(config.mount).decode(),
            camera.footage,
            camera.nominal_times,
        )
        for number, (camera, config) in enumerate(zip(rig.cameras, rig.config.cameras, strict=True), 1)
    ]
