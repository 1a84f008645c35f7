"""Olive results in a survey file."""

import json
import platform
import time
from importlib.metadata import version
from pathlib import Path

from edge.bundles import Bundle
from edge.olives.results import Ripeness
from edge.olives.series import TrayPhoto
from edge.survey import SurveyWriter, new_survey_id, rows

CAMERA_ID = 1


class OliveLog:
    def __init__(self, folder: Path, bundle: Bundle, camera: str, position_source: str, config: dict) -> None:
        survey = rows.SurveyRow(
            id=new_survey_id(),
            kind="olives",
            block=None,
            device=rows.storable(platform.node()),
            software=f"rowscout {version('rowscout')}",
            created_utc_ns=time.time_ns(),
            simulated=False,
            config=json.dumps(config),
            model=rows.storable(bundle.name),
            model_checksums=json.dumps(bundle.checksums),
            model_terms=bundle.manifest.terms,
            position_source=position_source,
            max_gap_s=0,
        )
        self._writer = SurveyWriter(folder, survey, [rows.CameraRow(CAMERA_ID, rows.storable(camera), "{}")])
        self.path = self._writer.path
        self._frames = 0

    def add_lot(self, lot_number: int, lot: Ripeness) -> None:
        self._writer.add([_lot_row(lot_number, lot)])

    def add_photo(self, shot: TrayPhoto, photo: Ripeness, lot_number: int, lot: Ripeness) -> None:
        """The lot's total so far goes with each photo, so that a power cut leaves the two in step."""
        self._frames += 1
        unknown = dict.fromkeys(rows.FrameRow._fields)
        frame = rows.FrameRow(**unknown)._replace(  # type: ignore[arg-type]
            id=self._frames,
            camera_id=CAMERA_ID,
            number=self._frames - 1,
            photo=shot.name,
            time_ns=shot.time_ns or 0,
            utc_ns=shot.utc_ns,
            width_px=shot.size[0],
            height_px=shot.size[1],
            lat=photo.lat,
            lon=photo.lon,
        )
        self._writer.add([frame, _photo_row(frame.id, lot_number, photo), _lot_row(lot_number, lot)])
        self._writer.check()

    def add_skipped(self, name: str) -> None:
        self._writer.add([rows.EventRow(None, "skipped_file", name)])

    def close(self, ending: str) -> None:
        self._writer.close(ending)


def _photo_row(frame_id: int, lot_number: int, photo: Ripeness) -> rows.OlivePhotoRow:
    shares = photo.black_share, photo.black_share_by_colour
    return rows.OlivePhotoRow._make(
        (frame_id, lot_number, photo.camera_time, photo.calibrated_by, *photo.classes, *shares)
    )


def _lot_row(lot_number: int, lot: Ripeness) -> rows.OliveLotRow:
    stored = {
        **vars(lot),
        **{f"class_{jaen}": count for jaen, count in enumerate(lot.classes)},
        "lot_number": lot_number,
        "hand_counts": lot.hand_counts and json.dumps(lot.hand_counts),
    }
    return rows.OliveLotRow._make(stored[name] for name in rows.OliveLotRow._fields)
