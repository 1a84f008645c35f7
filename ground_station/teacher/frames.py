"""Unlabelled frames from photos, a video or a survey, and picking a varied few of them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster import hierarchy

from edge.cameras import card_photos, is_survey, kept_frames, open_video, turned
from edge.images import PHOTO_SUFFIXES, Image, is_greyscale, open_photo, to_jpeg, to_long_side
from edge.parallel import in_order
from edge.survey import SUFFIX, find_surveys, read_sample_frame, reading, sample_frame_ids
from edge.vision import describe_colours
from firmware_bridge.errors import RowscoutError
from ground_station.labels import thinned

log = logging.getLogger(__name__)

MAX_CANDIDATES = 150  # of one source, evenly through it
LONG_SIDE = 1920  # a larger frame is halved towards this
SEEKING_PAYS = 100  # frames: to go further, jump instead of decoding them all
THUMBNAIL_PX = 24
MIN_CONTRAST = 2.0  # grey levels, in the thumbnail
SAME_VIEW = 0.1  # the distance between two frames' colours and layouts, each of unit length


@dataclass(frozen=True)
class Candidate:
    """A frame that may be learnt from. Its pixels are decoded on demand."""

    name: str
    load: Callable[[], Image]


def list_frames(source: Path, rotation_deg: int = 0) -> list[Candidate]:
    """`source` is a photo or a folder of them, a video, or a survey or a folder of them."""
    if not source.exists():
        raise RowscoutError(f"There is no {source}. Give a folder of photos, a video or a survey.")
    if is_survey(source) or (source.is_dir() and any(source.glob(f"*{SUFFIX}"))):
        return _survey_frames(source)
    if source.is_dir() or source.suffix.lower() in PHOTO_SUFFIXES:
        return photo_frames(card_photos(source) if source.is_dir() else [source], rotation_deg)
    return [
        Candidate(f"{source.name} frame {index}", partial(_decode, source, rotation_deg, encoded))
        for index, encoded in _video_sample(source)
    ]


def photo_frames(photos: Sequence[Path], rotation_deg: int = 0) -> list[Candidate]:
    return [
        Candidate(each.name, partial(_decode, each, rotation_deg)) for each in thinned(photos, MAX_CANDIDATES)
    ]


def _decode(path: Path, rotation_deg: int, encoded: bytes | None = None) -> Image:
    return turned(open_photo(path, encoded).decode(LONG_SIDE), rotation_deg)


def _survey_frames(source: Path) -> list[Candidate]:
    """Those kept beside each survey, or else the sample inside it."""
    frames: list[Candidate] = []
    for survey in find_surveys(source):
        with reading(survey) as database:
            frames += photo_frames(list(kept_frames(database, survey))) or [
                Candidate(f"{survey.name} frame {number}", partial(read_sample_frame, survey, number))
                for number in sample_frame_ids(database)
            ]
    if not frames:
        raise RowscoutError(
            f"{source} holds no frames, and has none beside it. Give the recording that it was made from, "
            "or copy the survey with its -frames folder."
        )
    return list(thinned(frames, MAX_CANDIDATES))


def _video_sample(path: Path) -> list[tuple[int, bytes]]:
    """Evenly spaced frames as JPEG. A file may misstate its length, so the spacing doubles as needed."""
    capture, sample, index = open_video(path), [], 0
    step = max(1, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) // MAX_CANDIDATES + 1)
    try:
        while capture.grab():
            if index % step == 0:
                image = np.asarray(capture.retrieve()[1])
                sample.append((index, to_jpeg(to_long_side(image, min(max(image.shape), 2 * LONG_SIDE)), 95)))
                if len(sample) > MAX_CANDIDATES:
                    sample, step = sample[::2], 2 * step
            index += 1
            if step > SEEKING_PAYS and capture.set(cv2.CAP_PROP_POS_FRAMES, ahead := index + -index % step):
                index = ahead
    finally:
        capture.release()
    return sample


class Views:
    """The candidates that show something in colour, without repeats of one view."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._frames: list[Candidate] = []
        self._looks: list[np.ndarray] = []
        for frame, look in zip(candidates, in_order(_appearance, candidates), strict=True):
            if look is not None and all(np.linalg.norm(look - each) > SAME_VIEW for each in self._looks):
                self._frames.append(frame)
                self._looks.append(look)

    def __len__(self) -> int:
        return len(self._frames)

    def varied(self, count: int) -> Iterator[Candidate]:
        """The most typical frame of each of `count` groups of like frames (Ward's clustering), in order."""
        if count >= len(self):
            return iter(self._frames)
        looks = np.array(self._looks)
        groups = hierarchy.cut_tree(hierarchy.ward(looks), count).ravel()
        members = (np.flatnonzero(groups == group) for group in range(count))
        typical = [
            each[np.linalg.norm(looks[each] - looks[each].mean(axis=0), axis=1).argmin()] for each in members
        ]
        return (self._frames[index] for index in sorted(typical))


def _appearance(frame: Candidate) -> np.ndarray | None:
    """Its colours and its layout; None if it has nothing to teach."""
    try:
        image = frame.load()
    except RowscoutError as error:
        log.warning("Skipped: %s", error)
        return None
    thumbnail = cv2.resize(
        to_long_side(image, 8 * THUMBNAIL_PX), (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA
    )
    layout = thumbnail.mean(axis=2).ravel()
    if is_greyscale(image) or layout.std() < MIN_CONTRAST:
        return None
    layout -= layout.mean()
    return np.concatenate([describe_colours(image), layout / np.linalg.norm(layout)])
