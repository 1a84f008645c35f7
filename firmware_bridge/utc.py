"""UTC as whole nanoseconds: ISO 8601, times in file names, GPS time and week rollover."""

import re
import time
from datetime import datetime, timedelta, timezone
from functools import lru_cache

import msgspec

SECOND_NS = 1_000_000_000
DAY_NS = 86_400 * SECOND_NS
ROLLOVER_NS = 1024 * 7 * DAY_NS
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)

_TIME_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    # After an underscore or a dash, digits are as often a counter as a fraction, unless a zone follows.
    r"(?:(?:\.?|[-_](?=\d+Z))(\d{1,9}))?(?:[-_ ]?(Z|UTC)(?![A-Za-z]))?"
)


def to_ns(moment: datetime) -> int:
    """A time without a zone is counted as if it were UTC: the caller knows whether it is."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=timezone.utc)
    return (moment - _EPOCH) // _MICROSECOND * 1000


def from_ns(utc_ns: int) -> datetime:
    """To the second, and with no zone, so that it compares with a camera's clock."""
    return (_EPOCH + timedelta(seconds=utc_ns // SECOND_NS)).replace(tzinfo=None)


def parse_iso(text: str) -> datetime | None:
    """Python 3.10's own reader refuses a Z and most fractions of a second."""
    try:
        return msgspec.convert(text.strip(), datetime)
    except msgspec.ValidationError:
        return None


def format_iso(utc_ns: int) -> str:
    minutes, milliseconds = divmod((utc_ns + 500_000) // 1_000_000, 60_000)
    return f"{_format_minute(minutes)}:{milliseconds / 1000:06.3f}Z"


@lru_cache(maxsize=1)
def _format_minute(minutes: int) -> str:
    return (_EPOCH + timedelta(minutes=minutes)).isoformat()[:16]


_RELEASE_NS = to_ns(datetime(2027, 1, 1))
_GPS_EPOCH_NS = to_ns(datetime(1980, 1, 6))
_LEAPS_NS = [to_ns(datetime(year, month, 1)) for year, month in ((2012, 7), (2015, 7), (2017, 1))]


def latest_date_ns(written_ns: int | None = None) -> int:
    """The latest believable time in a file written at `written_ns`, or in a live stream."""
    if written_ns is not None:
        return max(written_ns, _RELEASE_NS) + 2 * DAY_NS
    # A Pi that is never online has a clock that stopped on the day it was set up.
    return max(time.time_ns(), _RELEASE_NS) + 5 * 365 * DAY_NS


def undo_rollover(utc_ns: int, latest_ns: int) -> int:
    """Add 1,024 weeks as often as the result is not in the future."""
    return utc_ns + max(0, (latest_ns - utc_ns) // ROLLOVER_NS) * ROLLOVER_NS


def gps_to_utc_ns(gps_ns: int) -> int:
    """GPS time, counted like UTC from 1970, runs ahead of it by the leap seconds since 1980."""
    return gps_ns - (15 + sum(gps_ns >= leap_ns for leap_ns in _LEAPS_NS)) * SECOND_NS


def week_time_ns(week: int, seconds: float) -> int:
    return _GPS_EPOCH_NS + week * 7 * DAY_NS + round(seconds * 1e6) * 1000


def nearest_with_time_of_day(time_of_day_ns: int, near_ns: int) -> int:
    return near_ns + (time_of_day_ns - near_ns + DAY_NS // 2) % DAY_NS - DAY_NS // 2


def time_in_name(stem: str) -> datetime | None:
    """As in IMG_20260915_213001 or 2018080501005238Z. It has a zone only if it is known to be UTC."""
    match = _TIME_IN_NAME.search(stem)
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    microsecond = int((match[7] or "").ljust(6, "0")[:6])
    is_utc = match[8] or stem[: match.start()].upper().endswith("PXL_")  # Google's Pixel phones
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, timezone.utc if is_utc else None)
    except ValueError:
        return None
