"""Rowscout: an offline fruit scout.

Names are imported when first used, so that the command line starts quickly and the vehicle needs no extras.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge.capture import place_survey as place_survey
    from edge.capture import run_survey as run_survey
    from edge.compactness import load_gauge as load_gauge
    from edge.images import read_photo as read_photo
    from edge.olives import grade_olives as grade_olives
    from edge.sync import sync_surveys as sync_surveys
    from edge.vision import Detections as Detections
    from edge.vision import detect_photos as detect_photos
    from edge.vision import load_detector as load_detector
    from firmware_bridge.errors import RowscoutError as RowscoutError
    from ground_station.compactness.calibrate import calibrate as calibrate
    from ground_station.evaluation import evaluate_folder as evaluate_folder
    from ground_station.exports import export_surveys as export_surveys
    from ground_station.maps import MapOptions as MapOptions
    from ground_station.maps import make_maps as make_maps
    from ground_station.report import write_report as write_report
    from ground_station.training.train import train as train

_HOMES = {
    "Detections": "edge.vision.detections",
    "MapOptions": "ground_station.maps.options",
    "RowscoutError": "firmware_bridge.errors",
    "calibrate": "ground_station.compactness.calibrate",
    "detect_photos": "edge.vision.batch",
    "evaluate_folder": "ground_station.evaluation.evaluate",
    "export_surveys": "ground_station.exports.export",
    "grade_olives": "edge.olives.run",
    "load_detector": "edge.vision.detector",
    "load_gauge": "edge.compactness.gauge",
    "make_maps": "ground_station.maps.build",
    "place_survey": "edge.capture.run",
    "read_photo": "edge.images",
    "run_survey": "edge.capture.run",
    "sync_surveys": "edge.sync.send",
    "train": "ground_station.training.train",
    "write_report": "ground_station.report.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rowscout' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
