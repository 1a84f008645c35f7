"""Which surveys are of the same footage, and which of them counts."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

CHAPTER_JOINER = "+"  # between the fingerprints of several videos
_RECORDING = re.compile(r"video .+|(?P<photos>\d+) photos in .+", re.DOTALL)  # as cameras describe themselves
_KEPT_FOLDER = re.compile(r"(\d{8}-\d{6}-[0-9a-f]{12})-frames[/\\]camera-(\d+)$")
_TELLING_BOXES = 50  # no two recordings begin with so many equal boxes and scores
_SAME_START_NS = 15 * 10**9  # more than a clock offset that is corrected
_MOST_KEPT_FRAMES = 0.95  # a power cut loses the last few


class Take(NamedTuple):
    """What one camera of one survey examined."""

    survey_id: str
    camera_id: int
    footage: str | None
    description: str
    created_utc_ns: int
    finished: bool
    start_utc_ns: int | None
    last_number: int
    kept_frames: int  # 0 if it had to stop keeping them
    first_boxes: tuple

    @property
    def name(self) -> str:
        """As a replay of its kept frames may give its footage."""
        return f"{self.survey_id}/{self.camera_id}"

    @property
    def replay_of(self) -> str | None:
        folder = _KEPT_FOLDER.search(self.description)
        return f"{folder[1]}/{folder[2]}" if folder else None

    @property
    def chapters(self) -> set[str]:
        return set(self.footage.split(CHAPTER_JOINER)) if self.footage else set()

    @property
    def live(self) -> bool:
        return self.footage is None and not _RECORDING.fullmatch(self.description)


def read_takes(database: sqlite3.Connection) -> list[Take]:
    cameras = database.execute(
        "SELECT s.id, c.id, CAST(footage AS TEXT), CAST(description AS TEXT),"
        " CAST(created_utc_ns AS INTEGER), ending IS 'finished',"
        " (SELECT CAST(utc_ns AS INTEGER) FROM frames WHERE camera_id = c.id ORDER BY id LIMIT 1),"
        " ifnull((SELECT 0 + number FROM frames WHERE camera_id = c.id ORDER BY id DESC LIMIT 1), -1),"
        " (SELECT count(kept) FROM frames WHERE camera_id = c.id)"
        "  * (NOT EXISTS (SELECT 1 FROM events WHERE kind = 'pictures_dropped' AND detail = 'frames'))"
        " FROM survey s, cameras c WHERE s.kind = 'grapes'"
    ).fetchall()
    boxes = (
        "SELECT number, x0, y0, x1, y1, score FROM detections d CROSS JOIN frames f ON f.id = frame_id"
        f" WHERE camera_id = ? ORDER BY d.id LIMIT {_TELLING_BOXES}"
    )
    return [Take._make((*camera, tuple(database.execute(boxes, camera[1:2])))) for camera in cameras]


def superseded(takes: Sequence[Take]) -> Iterator[tuple[Take, Take]]:
    """Each take that does not count, with the one that counts in its place.

    That is the last one made of those that saw all the footage, or else the one that got furthest.
    """
    by_name = {take.name: take for take in takes}

    def rank(take: Take) -> tuple:
        whole = _is_whole(take, by_name)
        extent = max(len(take.chapters), 1) if whole else take.last_number
        # A live take comes before its replays, whatever the vehicle's clock said.
        return whole, extent, not take.live, take.created_utc_ns, take.name

    for same in _same_footage(takes):
        best, is_joined = max(same, key=rank), any(len(take.chapters) > 1 for take in same)
        for take in same:
            if is_joined:  # one chapter does not stand for the whole drive
                best = max((other for other in same if other.chapters >= take.chapters), key=rank)
            if take.survey_id != best.survey_id:
                yield take, best


def _is_whole(take: Take, by_name: dict[str, Take]) -> bool:
    """A replay is whole only if the frames that it found stand for all of a whole take."""
    for _ in by_name:  # bounds a chain of replays
        original, photos = by_name.get(take.replay_of or ""), _RECORDING.fullmatch(take.description)
        if not (take.finished and original and photos and photos["photos"]):
            break
        if not 0 < _MOST_KEPT_FRAMES * original.kept_frames <= int(photos["photos"]):
            return False
        take = original
    return take.finished or take.live


def _same_footage(takes: Sequence[Take]) -> list[list[Take]]:
    """Groups of takes, by union-find over the names of their footage."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while parents.setdefault(name, name) != name:
            name = parents[name]
        return name

    links = [(take.name, other) for take in takes for other in (*take.chapters, take.replay_of) if other]
    for one, other in (*links, *_matches_without_fingerprint(takes)):
        parents[root(one)] = root(other)
    groups = defaultdict(list)
    for take in takes:
        groups[root(take.name)].append(take)
    return list(groups.values())


def _matches_without_fingerprint(takes: Sequence[Take]) -> Iterator[tuple[str, str]]:
    """Format 1 has none. Recordings of one length are the same if their boxes are, or their path and start.

    A path alone is not enough, since a card's file names come round again.
    """
    alike: dict[object, list[Take]] = defaultdict(list)
    for take in takes:
        if _RECORDING.fullmatch(take.description):
            if take.start_utc_ns is not None:
                alike[take.description].append(take)
            if len(take.first_boxes) == _TELLING_BOXES:
                alike[take.first_boxes].append(take)
    for clue, members in alike.items():
        for shorter, longer in combinations(sorted(members, key=lambda take: take.last_number), 2):
            apart_ns = abs((shorter.start_utc_ns or 0) - (longer.start_utc_ns or 0))
            if (
                not (shorter.footage and longer.footage)
                and (shorter.last_number == longer.last_number or not shorter.finished)
                and (isinstance(clue, tuple) or apart_ns <= _SAME_START_NS)
            ):
                yield shorter.name, longer.name
