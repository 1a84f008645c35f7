"""Reads the tracks of a GPX file. Waypoints and routes are plans, not fixes."""

import io
import logging
from pathlib import Path
from xml.etree import ElementTree

from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import NO_TIME, Pose, finite, is_place
from firmware_bridge.utc import parse_iso, to_ns, undo_rollover
from firmware_bridge.wording import counted

log = logging.getLogger(__name__)


def read_gpx(path: Path, data: bytes, latest_ns: int) -> list[Pose]:
    poses: list[Pose] = []
    lost = False
    try:
        for _, element in ElementTree.iterparse(io.BytesIO(data.lstrip())):
            name = _local_name(element)
            if name == "trkpt":
                pose = _read_point(path, element, lost, latest_ns)
                if pose is not None:
                    poses.append(pose)
                lost = pose is None
                element.clear()
            elif name == "trkseg":  # a logger starts a new segment after losing the fix
                lost = True
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        if not poses:
            raise RowscoutError(f"{path} is not valid GPX ({error}). Export it again.") from error
        kept = counted(len(poses), "fix", "fixes")
        log.warning("%s is damaged or cut short (%s). It is used up to there: %s.", path, error, kept)
    return poses


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _read_point(path: Path, point: ElementTree.Element, after_loss: bool, latest_ns: int) -> Pose | None:
    fields = {_local_name(child): (child.text or "").strip() for child in point.iter()}
    lat, lon = finite(point.get("lat")), finite(point.get("lon"))
    if lat is None or lon is None:
        raise RowscoutError(
            f"{path} has a point at lat={point.get('lat')!r}, lon={point.get('lon')!r}. "
            "GPX needs degrees with a decimal point: export it again."
        )
    if not is_place(lat, lon) or fields.get("fix") == "none":
        return None
    utc_ns = None
    if fields.get("time"):
        moment = parse_iso(fields["time"])
        if moment is None:
            raise RowscoutError(
                f"{path} has the time {fields['time']!r}. "
                "GPX needs the form 2026-09-15T21:30:00Z: export it again."
            )
        # GPX defines its times as UTC. One of 1970 is an unset clock's, and no rollover.
        utc_ns = undo_rollover(to_ns(moment), latest_ns) if moment.year > 1980 else to_ns(moment)
    satellites = finite(fields.get("sat"))
    return Pose(
        time_ns=NO_TIME if utc_ns is None else utc_ns,
        lat=lat,
        lon=lon,
        utc_ns=utc_ns,
        altitude_m=finite(fields.get("ele")),
        speed_mps=finite(fields.get("speed")),
        course_deg=finite(fields.get("course")),
        quality="dgps" if fields.get("fix") == "dgps" else None,
        satellites=None if satellites is None else int(satellites),
        hdop=finite(fields.get("hdop")),
        after_loss=after_loss,
    )
