"""Changes to rows that are logged already. They are stored in the same batches as new rows."""

from typing import NamedTuple

from edge.survey.doubt import Doubt
from edge.survey.rows import UnfinishedBunchRow


class FramePlace(NamedTuple):
    """Fills these columns of a frame that was logged before its fix came."""

    utc_ns: int | None
    lat: float | None
    lon: float | None
    heading_deg: float | None
    heading_error_deg: float | None
    doubt: Doubt | None
    id: int


class SurveyState(NamedTuple):
    """Replaces these columns of the survey's row."""

    position_source: str
    max_gap_s: float
    unreliable: bool | None
    block: str | None
    placed_frame_id: int


class CameraState(NamedTuple):
    dropped_frames: int
    id: int


# The table of each. A field `id` picks the row.
UPDATE_TYPES: dict[type, str] = {FramePlace: "frames", SurveyState: "survey", CameraState: "cameras"}


class Unfinished(NamedTuple):
    """Replaces the whole table."""

    bunches: list[UnfinishedBunchRow]
