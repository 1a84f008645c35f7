"""Joins the messages of one epoch, the instant of a fix, into one pose."""

from dataclasses import dataclass, field, replace

from firmware_bridge.clock import SourceClock
from firmware_bridge.pose import Pose, Quality, is_place
from firmware_bridge.utc import SECOND_NS, nearest_with_time_of_day

SAME_INSTANT_NS = 10_000_000  # NMEA rounds to hundredths of a second, and UBX does not
STRAGGLER_NS = 3 * SECOND_NS  # a message that is further behind means that the clock went back


@dataclass(slots=True)
class Epoch:
    time_of_day_ns: int
    arrived_ns: int
    midnight_ns: int | None = None
    place: tuple[float, float] | None = None
    place_rank: int = 0
    refused: bool = False  # a message said that there is no fix
    altitude_m: float | None = None
    speed_mps: float | None = None
    course_deg: float | None = None
    heading_deg: float | None = None
    quality: Quality | None = None
    satellites: int | None = None
    hdop: float | None = None
    error_m: float | None = None
    sentences: set[str] = field(default_factory=set)
    week_ms: int | None = None  # UBX's time of week, which ties its messages together

    def offer_place(self, lat: float | None, lon: float | None, rank: int) -> bool:
        """Keep the last position of the highest rank, and say whether this one was kept."""
        if lat is None or lon is None or rank < self.place_rank or not is_place(lat, lon):
            return False
        self.place, self.place_rank = (lat, lon), rank
        return True


class Epochs:
    """Poses are timed by `clock` if there is one, and otherwise by the receiver's own time."""

    def __init__(self, clock: SourceClock | None) -> None:
        self.current: Epoch | None = None
        self.arrived_ns = 0  # of the bytes being decoded
        self._clock = clock
        self._time_of_day_ns: int | None = None
        self._fix_ns: int | None = None
        self._dated = False
        self._lost = False
        self._finished: list[Pose] = []

    def at(self, time_of_day_ns: int) -> Epoch | None:
        """The epoch of a message with this time, or None if it is over."""
        if time_of_day_ns == self._time_of_day_ns:
            return self.current
        if self._time_of_day_ns is not None:
            step_ns = nearest_with_time_of_day(time_of_day_ns, self._time_of_day_ns) - self._time_of_day_ns
            if abs(step_ns) < SAME_INSTANT_NS:
                return self.current
            if -STRAGGLER_NS < step_ns < 0 and not (self.current.refused if self.current else self._lost):
                return None
        self.finish()
        self._time_of_day_ns = time_of_day_ns
        self.current = Epoch(time_of_day_ns, self.arrived_ns)
        return self.current

    def lose_fix(self) -> None:
        self.finish()
        self._lost = True

    def finish(self) -> None:
        epoch, self.current = self.current, None
        if epoch is None:
            return
        if epoch.refused:
            self._lost = True
        elif epoch.place is not None:
            self._finished.append(self._pose(epoch, *epoch.place))
            self._lost = False

    def take(self) -> list[Pose]:
        poses, self._finished = self._finished, []
        if self._clock is None:
            return poses
        # Stamped only now, so that the last fix of a buffered burst sets the time of them all.
        return [replace(pose, time_ns=self._clock.local_ns(pose.time_ns)) for pose in poses]

    def _pose(self, epoch: Epoch, lat: float, lon: float) -> Pose:
        # Only fixes move the date on: without one, receivers send made-up times.
        if epoch.midnight_ns is not None:
            fix_ns, self._dated = epoch.midnight_ns + epoch.time_of_day_ns, True
        elif self._fix_ns is not None:
            fix_ns = nearest_with_time_of_day(epoch.time_of_day_ns, self._fix_ns)
        else:
            fix_ns = epoch.time_of_day_ns
        self._fix_ns = fix_ns
        if self._clock is not None:
            self._clock.observe(fix_ns, epoch.arrived_ns)
        return Pose(
            time_ns=fix_ns,
            lat=lat,
            lon=lon,
            utc_ns=fix_ns if self._dated else None,
            altitude_m=epoch.altitude_m,
            speed_mps=epoch.speed_mps,
            course_deg=epoch.course_deg,
            heading_deg=epoch.heading_deg,
            quality=epoch.quality,
            satellites=epoch.satellites,
            hdop=epoch.hdop,
            error_m=epoch.error_m,
            after_loss=self._lost,
        )
