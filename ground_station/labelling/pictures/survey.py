"""A survey's thumbnails, and the recording that it was made from."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge.cameras import kept_frames, turned
from edge.images import Image
from edge.survey import reading
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.pictures.picture import Picture, SurveyBunch, spread

log = logging.getLogger(__name__)

MAX_THUMBNAILS = 1500


def survey_thumbnails(path: Path) -> list[Picture]:
    """Of the bunches that Rowscout rated, since no other can calibrate it."""
    with reading(path) as database:
        (survey_id,) = database.execute("SELECT id FROM survey").fetchone()
        rows = database.execute(
            "SELECT id FROM bunches JOIN thumbnails ON bunch_id = id WHERE not_rated IS NULL ORDER BY id"
        ).fetchall()
    bunches = [SurveyBunch(path, survey_id, number) for (number,) in spread(rows, MAX_THUMBNAILS)]
    return [
        Picture(f"{survey_id} bunch {each.number}", partial(_thumbnail, each), bunch=each) for each in bunches
    ]


def survey_frames(path: Path, open_recording: Callable[[Path], list[Picture]]) -> list[Picture]:
    """Those that the survey kept, or else those of the video or folder that it names."""
    with reading(path) as database:
        if kept := kept_frames(database, path):
            # Frames of different surveys must not share a name, and so their labels.
            return [replace(Picture.of_file(each), name=f"{path.stem[-6:]}-{each.name}") for each in kept]
        config = json.loads(database.execute("SELECT config FROM survey").fetchone()[0])
        names = {name for (name,) in database.execute("SELECT photo FROM frames") if name}
    camera = config.get("camera")
    # The name is as it was typed: often from the folder that holds the surveys' folder.
    places = [folder / camera for folder in path.resolve().parents[:2]] + [Path(camera)] if camera else []
    recording = next((each for each in places if (each.is_dir() and names) or each.is_file()), None)
    if recording is None:
        return []
    log.info("The frames of %s are read from %s.", path.name, recording)
    frames = [each for each in open_recording(recording) if not names or each.name in names]
    if turn_deg := config.get("camera_settings", {}).get("rotation_deg"):
        return [
            Picture(f"{Path(each.name).stem}-turned{turn_deg}.jpg", partial(_turned, each, turn_deg))
            for each in frames
        ]
    return frames


def _turned(picture: Picture, turn_deg: int) -> Image:
    return turned(picture.read(), turn_deg)


def _thumbnail(bunch: SurveyBunch) -> Image:
    with reading(bunch.survey_path) as database:
        (jpeg,) = database.execute(
            "SELECT jpeg FROM thumbnails WHERE bunch_id = ?", (bunch.number,)
        ).fetchone()
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise RowscoutError(f"The thumbnail of bunch {bunch.number} is damaged. Choose another.")
    return np.asarray(image)
