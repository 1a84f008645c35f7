"""The survey format: a row type for each table, whose fields are its columns.

The SQL tables, the sync protocol, the receiver's store and the export fields all derive from these. To add a
column, give its row type a field with the next format as its `since`, and a default of None. Released columns
never change. Values must be Python's own types: SQLite stores a numpy number as a blob.
"""

from typing import Annotated, NamedTuple

from edge.survey.columns import (
    AlongRow,
    BunchKey,
    CameraId,
    FrameId,
    Hundredths,
    PrimaryKey,
    Stored,
    TenThousandths,
    Tenths,
    Thousandths,
    Word,
)
from edge.survey.doubt import Doubt
from firmware_bridge.pose import Pose


class SurveyRow(NamedTuple):
    id: str
    kind: str
    block: str | None
    device: str
    software: str
    created_utc_ns: int
    simulated: bool
    config: str
    model: str
    model_checksums: str
    position_source: str
    max_gap_s: float
    compactness_calibrated: bool | None = None
    model_terms: Annotated[str | None, Stored(after="model_checksums")] = None
    unreliable: bool | None = None
    ending: Word = None
    placed_frame_id: int = 0
    revision: int = 0
    row_name: Annotated[str | None, Stored(since=2)] = None
    row_length_m: Annotated[float | None, Stored(since=2)] = None
    row_reversed: Annotated[bool | None, Stored(since=2)] = None


class CameraRow(NamedTuple):
    id: PrimaryKey
    description: str
    mount: str
    footage: Annotated[str | None, Stored(since=2)] = None
    nominal_times: Annotated[bool | None, Stored(since=2)] = None
    dropped_frames: int = 0


class FixRow(NamedTuple):
    """What is stored of a `Pose`."""

    time_ns: int
    utc_ns: int | None
    lat: float
    lon: float
    altitude_m: Hundredths
    height_m: Hundredths
    speed_mps: Hundredths
    course_deg: Hundredths
    heading_deg: Tenths
    pitch_deg: float | None
    roll_deg: float | None
    gimbal_yaw_deg: float | None
    gimbal_pitch_deg: float | None
    gimbal_roll_deg: float | None
    quality: Word
    satellites: int | None
    hdop: float | None
    error_m: Thousandths
    after_loss: bool


class FrameRow(NamedTuple):
    id: PrimaryKey
    camera_id: CameraId
    number: int
    photo: str | None
    time_ns: int
    utc_ns: int | None
    width_px: int
    height_px: int
    unreliable: bool | None
    shift_x_px: float | None
    shift_y_px: float | None
    lat: float | None = None
    lon: float | None = None
    heading_deg: Tenths = None
    heading_error_deg: float | None = None
    blind: Word = None
    skipped: int | None = None
    kept: str | None = None
    doubt: Annotated[Doubt | None, Stored(since=2)] = None
    from_m: AlongRow = None
    to_m: AlongRow = None


class DetectionRow(NamedTuple):
    frame_id: FrameId
    track: int
    x0: int
    y0: int
    x1: int
    y1: int
    score: float


class BunchRow(NamedTuple):
    id: PrimaryKey
    frame_id: FrameId
    track: int
    x0: float
    y0: float
    x1: float
    y1: float
    score: Annotated[float, Stored(digits=3)]
    sightings: int
    compactness: float | None
    compactness_sd: float | None
    not_rated: Word
    closure: Thousandths
    berries: int | None
    berry_px: float | None
    skin_colour: Word
    green_share: float | None
    hidden_share: float | None
    overlap_share: float | None
    unreliable: bool | None
    lat: float | None
    lon: float | None
    placement: Word
    position_error_m: Thousandths
    width_cm: Tenths
    length_cm: Tenths
    doubt: Annotated[Doubt | None, Stored(since=2)] = None
    along_m: AlongRow = None


class RatingInputsRow(NamedTuple):
    bunch_id: BunchKey
    area_px: float
    features: bytes
    curve: str


class ThumbnailRow(NamedTuple):
    bunch_id: BunchKey
    jpeg: bytes


class SampleFrameRow(NamedTuple):
    frame_id: Annotated[int, Stored(since=2, key=True, references="frames")]
    jpeg: Annotated[bytes, Stored(since=2)]


class CoverageRow(NamedTuple):
    camera_id: CameraId
    first_frame_id: FrameId
    last_frame_id: FrameId
    placement: Annotated[str, Stored(word=True)]
    geometry: str
    doubt: Annotated[Doubt | None, Stored(since=2)] = None


class EventRow(NamedTuple):
    frame_id: int | None
    kind: str
    detail: str
    camera_id: Annotated[int | None, Stored(references="cameras")] = None
    time_ns: int | None = None
    duration_s: float | None = None
    distance_m: float | None = None


class UnfinishedBunchRow(NamedTuple):
    frame_id: FrameId
    track: int
    x0: float
    y0: float
    x1: float
    y1: float
    score: float
    sightings: int


class HindsightRow(NamedTuple):
    camera_id: CameraId
    first_frame_id: int
    last_frame_id: int
    heading_deg: float | None
    heading_error_deg: float | None
    doubt: Annotated[Doubt | None, Stored(since=2)] = None


class OlivePhotoRow(NamedTuple):
    frame_id: Annotated[int, Stored(key=True, references="frames")]
    lot_number: int
    camera_time: str | None
    calibrated_by: str | None
    class_0: int
    class_1: int
    class_2: int
    class_3: int
    class_4: int
    black_share: float | None
    black_share_by_colour: float | None


class OliveLotRow(NamedTuple):
    lot_number: int
    lot: str | None
    cultivar: str | None
    utc_ns: int | None
    camera_time: str | None
    lat: float | None
    lon: float | None
    photos: int
    calibrated: bool
    class_0: int
    class_1: int
    class_2: int
    class_3: int
    class_4: int
    black_share: TenThousandths
    maturity_index: TenThousandths
    index_low: TenThousandths
    index_high: TenThousandths
    hand_counts: str | None
    full_index: Thousandths
    full_index_low: Thousandths
    full_index_high: Thousandths


ROW_TYPES: dict[str, type] = {
    "survey": SurveyRow,
    "cameras": CameraRow,
    "fixes": FixRow,
    "frames": FrameRow,
    "detections": DetectionRow,
    "bunches": BunchRow,
    "rating_inputs": RatingInputsRow,
    "thumbnails": ThumbnailRow,
    "coverage": CoverageRow,
    "events": EventRow,
    "unfinished_bunches": UnfinishedBunchRow,
    "hindsight": HindsightRow,
    "olive_photos": OlivePhotoRow,
    "olive_lots": OliveLotRow,
    "sample_frames": SampleFrameRow,
}


Row = tuple | Pose  # of any type above, or an update


def storable(text: str) -> str:
    """A file name that is not valid UTF-8 reaches Python with surrogates, which SQLite refuses.

    PostgreSQL, where a survey may be synced to, refuses NUL.
    """
    return text.encode(errors="replace").decode().replace("\0", "")
