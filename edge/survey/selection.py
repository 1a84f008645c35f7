"""The surveys to use of those named: one copy of each, each footage once, and none that is damaged."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from edge.files import Paths
from edge.survey.footage import Take, read_takes, superseded
from edge.survey.reader import find_surveys, reading
from edge.survey.schema import overlay
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_CAMERA_OF = {  # for each table that is read by camera
    "cameras": "id",
    "frames": "camera_id",
    "coverage": "camera_id",
    "events": "ifnull(camera_id, 0)",
    "bunches": "(SELECT camera_id FROM main.frames f WHERE f.id = frame_id)",
}


class Unreadable(RowscoutError):
    """Makes `with_selection` select again, without these files."""

    def __init__(self, faults: dict[Path, str]) -> None:
        super().__init__("\n".join(faults.values()))
        self.faults = faults


@dataclass(frozen=True)
class Selection:
    paths: list[Path]
    faults: dict[Path, str]  # of the files that cannot be read
    notes: list[str] = field(default_factory=list)  # of what is superseded
    supersedes: dict[str, list[str]] = field(default_factory=dict)  # survey ids
    superseded_cameras: dict[Path, set[int]] = field(default_factory=dict)

    @contextmanager
    def reading(self, path: Path) -> Iterator[sqlite3.Connection]:
        """One of the surveys, less any camera whose footage counts in another."""
        try:
            with reading(path) as database:
                if hidden := ", ".join(map(str, self.superseded_cameras.get(path, ()))):
                    for table, camera in _CAMERA_OF.items():
                        overlay(database, table, f"SELECT * FROM {{}} WHERE {camera} NOT IN ({hidden})")
                yield database
        except RowscoutError as error:
            raise Unreadable({path: str(error)}) from error


class _Copy(NamedTuple):
    survey_id: str
    progress: tuple[int, int]  # frames, then revision
    takes: list[Take]


def with_selection(surveys: Paths, use: Callable[[Selection], _Result]) -> _Result:
    """Call `use` with the selection. If it meets a damaged file, it is called again without that one."""
    paths, copies, faults = dict.fromkeys(find_surveys(surveys)), {}, {}
    for path in paths:
        try:
            with reading(path) as database:
                name, frames, revision = database.execute(
                    "SELECT id, (SELECT ifnull(max(id), 0) FROM frames), 0 + revision FROM survey"
                ).fetchone()
                copies[path] = _Copy(name, (frames, revision), read_takes(database) if len(paths) > 1 else [])
        except RowscoutError as error:
            faults[path] = str(error)
    while readable := {path: copy for path, copy in copies.items() if path not in faults}:
        try:
            return use(_select(readable, faults))
        except Unreadable as error:
            if not error.faults.keys() & readable.keys():
                raise
            faults |= error.faults
    raise RowscoutError("\n".join(faults.values()) or "No survey is named. Give a file or a folder.")


def _select(copies: dict[Path, _Copy], faults: dict[Path, str]) -> Selection:
    fullest: dict[str, Path] = {}
    for path, copy in copies.items():
        if (other := fullest.setdefault(copy.survey_id, path)) != path:
            log.info("%s and %s are copies of one survey, which is used once.", other, path)
            fullest[copy.survey_id] = max(other, path, key=lambda each: copies[each].progress)
    selection = Selection(list(fullest.values()), faults)

    def named(take: Take) -> str:
        alone = len(copies[fullest[take.survey_id]].takes) == 1
        return f"{'' if alone else f'camera {take.camera_id} of '}survey {take.survey_id}"

    for take, counted in superseded([take for path in selection.paths for take in copies[path].takes]):
        path = fullest[take.survey_id]
        hidden = selection.superseded_cameras.setdefault(path, set())
        hidden.add(take.camera_id)
        if len(hidden) == len(copies[path].takes):
            selection.paths.remove(path)
        selection.supersedes.setdefault(counted.survey_id, []).append(take.survey_id)
        earlier = take.live or take.created_utc_ns <= counted.created_utc_ns
        selection.notes.append(
            f"The same footage counts once: {named(counted)} supersedes {named(take)}"
            + ("." if earlier else ", which is later but did not see all of it.")
        )
    return selection
