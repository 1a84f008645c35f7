"""Turns an autopilot's messages into poses."""

import math
from collections import deque
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from firmware_bridge.clock import SourceClock
from firmware_bridge.pose import FIX_TYPES, Pose, is_place, yaw_pitch_roll_deg
from firmware_bridge.track import signed_deg
from firmware_bridge.utc import SECOND_NS, to_ns

Message = Any  # each kind of pymavlink message has its own fields
UNKNOWN = 65535
STATUS_LIFE_NS = 5 * SECOND_NS
ANGLE_LIFE_NS = SECOND_NS
_MIN_COURSE_SPEED_MPS = 0.2
_EARLIEST_NS = to_ns(datetime(2009, 1, 1))  # MAVLink's own age
_NOT_VEHICLES = (mavlink.MAV_TYPE_GCS, mavlink.MAV_TYPE_ANTENNA_TRACKER)
_GIMBAL_IDS = (mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS, mavlink.MAVLINK_MSG_ID_MOUNT_ORIENTATION)
USED_IDS = frozenset(
    {
        mavlink.MAVLINK_MSG_ID_HEARTBEAT,
        mavlink.MAVLINK_MSG_ID_SYSTEM_TIME,
        mavlink.MAVLINK_MSG_ID_GPS_RAW_INT,
        mavlink.MAVLINK_MSG_ID_ATTITUDE,
        mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
        *_GIMBAL_IDS,
    }
)


class _Attitude(NamedTuple):
    boot_ns: int
    yaw_deg: float
    pitch_deg: float
    roll_deg: float


class _Gimbal(NamedTuple):
    arrived_ns: int  # a gimbal stamps its messages by its own boot
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    from_north: bool


class Telemetry:
    """Follows one vehicle. Poses are timed by the autopilot's clock, mapped to that of `arrived_ns`."""

    def __init__(self, latest_ns: int) -> None:
        self.vehicle: tuple[int, int] | None = None  # system and component
        self.armed: bool | None = None
        self.synced_offset_ns: int | None = None  # measured by round trip, so free of the link's delay
        self._latest_ns = latest_ns
        self._clock = SourceClock()
        self._boot_ns = 0
        self._utc_offset_ns: int | None = None
        self._status: Message | None = None
        self._status_arrived_ns = 0
        self._attitudes: deque[_Attitude] = deque(maxlen=64)
        self._gimbal: _Gimbal | None = None
        self._lost = False
        self._waiting: deque[tuple[Pose, _Gimbal | None]] = deque()  # for the attitude that follows them
        self._finished: list[Pose] = []

    def read(self, message: Message, arrived_ns: int) -> None:
        kind = message.get_type()
        sender = (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT":
            self._read_heartbeat(message, sender)
        elif kind == "GPS_RAW_INT" and self.vehicle is None:
            self.vehicle = sender  # until a heartbeat says better
        if self.vehicle is None or sender[0] != self.vehicle[0]:
            return
        if message.get_msgId() in _GIMBAL_IDS:
            self._gimbal = _read_gimbal(message, arrived_ns)
        elif sender != self.vehicle:
            return
        elif kind == "GPS_RAW_INT":
            self._status, self._status_arrived_ns = message, arrived_ns
            self._lost |= message.fix_type not in FIX_TYPES
        elif kind == "SYSTEM_TIME":
            utc_ns, boot_ns = message.time_unix_usec * 1000, self._observe(message, arrived_ns)
            self._utc_offset_ns = utc_ns - boot_ns if _EARLIEST_NS < utc_ns < self._latest_ns else None
        elif kind == "ATTITUDE":
            angles_deg = [math.degrees(angle) for angle in (message.yaw, message.pitch, message.roll)]
            boot_ns = self._observe(message, arrived_ns)
            if math.isfinite(sum(angles_deg)):
                self._attitudes.append(_Attitude(boot_ns, *angles_deg))
                self._finish(boot_ns)
        elif kind == "GLOBAL_POSITION_INT":
            self._read_position(message, arrived_ns)

    def take(self, everything: bool = False) -> list[Pose]:
        if everything:
            self._finish(math.inf)
        poses, self._finished = self._finished, []
        return poses

    def sync(self, offset_ns: int) -> None:
        """Use an offset measured by round trip, unless the autopilot answered by another clock."""
        if abs(offset_ns - self._clock.local_ns(0)) < SECOND_NS:
            self.synced_offset_ns = offset_ns

    def _read_heartbeat(self, message: Message, sender: tuple[int, int]) -> None:
        if message.autopilot == mavlink.MAV_AUTOPILOT_INVALID or message.type in _NOT_VEHICLES:
            return
        if self.armed is None:
            self.vehicle = sender
        if sender == self.vehicle:
            self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def _observe(self, message: Message, arrived_ns: int) -> int:
        boot_ns = message.time_boot_ms * 1_000_000
        if boot_ns < self._boot_ns - 2 * SECOND_NS:  # a reboot
            self._finish(math.inf)
            self._attitudes.clear()
            self._utc_offset_ns = self.synced_offset_ns = self._status = None
            self._lost = True
        self._boot_ns = boot_ns
        self._clock.observe(boot_ns, arrived_ns)
        return boot_ns

    def _read_position(self, message: Message, arrived_ns: int) -> None:
        boot_ns = self._observe(message, arrived_ns)
        lat, lon, status = message.lat / 1e7, message.lon / 1e7, self._status
        # The position has no flag of its own, and an autopilot goes on sending it without a fix.
        if (
            status is None
            or status.fix_type not in FIX_TYPES
            or arrived_ns - self._status_arrived_ns > STATUS_LIFE_NS
            or not is_place(lat, lon)
        ):
            self._lost = True
            return
        speed_mps = math.hypot(message.vx, message.vy) / 100
        course_deg = math.degrees(math.atan2(message.vy, message.vx)) % 360
        pose = Pose(
            time_ns=boot_ns,
            lat=lat,
            lon=lon,
            utc_ns=None if self._utc_offset_ns is None else boot_ns + self._utc_offset_ns,
            altitude_m=message.alt / 1000,
            height_m=message.relative_alt / 1000,
            speed_mps=speed_mps,
            course_deg=course_deg if speed_mps >= _MIN_COURSE_SPEED_MPS else None,
            heading_deg=None if message.hdg == UNKNOWN else message.hdg / 100 % 360,
            quality=FIX_TYPES[status.fix_type],
            satellites=None if status.satellites_visible == 255 else status.satellites_visible,
            hdop=None if status.eph == UNKNOWN else status.eph / 100,
            error_m=status.h_acc / 1000 if 0 < status.h_acc < 2**32 - 1 else None,
            after_loss=self._lost,
        )
        self._lost = False
        gimbal = self._gimbal
        self._waiting.append(
            (pose, gimbal if gimbal and arrived_ns - gimbal.arrived_ns <= ANGLE_LIFE_NS else None)
        )
        self._finish(max(boot_ns - ANGLE_LIFE_NS, self._attitudes[-1].boot_ns if self._attitudes else 0))

    def _finish(self, until_boot_ns: float) -> None:
        while self._waiting and (self._waiting[0][0].time_ns <= until_boot_ns or len(self._waiting) > 256):
            pose, gimbal = self._waiting.popleft()
            heading_deg, pitch_deg, roll_deg = self._attitude_at(pose.time_ns) or (
                pose.heading_deg,
                None,
                None,
            )
            gimbal_yaw_deg = None
            if gimbal is not None and gimbal.from_north:
                gimbal_yaw_deg = gimbal.yaw_deg % 360
            elif gimbal is not None and heading_deg is not None:
                gimbal_yaw_deg = (gimbal.yaw_deg + heading_deg) % 360
            synced_ns = self.synced_offset_ns
            self._finished.append(
                replace(
                    pose,
                    time_ns=self._clock.local_ns(pose.time_ns)
                    if synced_ns is None
                    else pose.time_ns + synced_ns,
                    heading_deg=heading_deg,
                    pitch_deg=pitch_deg,
                    roll_deg=roll_deg,
                    gimbal_yaw_deg=gimbal_yaw_deg,
                    gimbal_pitch_deg=gimbal.pitch_deg if gimbal else None,
                    gimbal_roll_deg=gimbal.roll_deg if gimbal else None,
                )
            )

    def _attitude_at(self, boot_ns: int) -> tuple[float, float, float] | None:
        after = None
        for before in reversed(self._attitudes):
            if before.boot_ns <= boot_ns:
                if after is not None and after.boot_ns - before.boot_ns <= 2 * ANGLE_LIFE_NS:
                    share = (boot_ns - before.boot_ns) / (after.boot_ns - before.boot_ns)
                    yaw, pitch, roll = (
                        a + signed_deg(b - a) * share for a, b in zip(before[1:], after[1:], strict=True)
                    )
                    return yaw % 360, pitch, signed_deg(roll)
                break
            after = before
        nearest = min(self._attitudes, key=lambda attitude: abs(attitude.boot_ns - boot_ns), default=None)
        if nearest is None or abs(nearest.boot_ns - boot_ns) > ANGLE_LIFE_NS // 4:
            return None
        return nearest.yaw_deg % 360, nearest.pitch_deg, nearest.roll_deg


def _read_gimbal(message: Message, arrived_ns: int) -> _Gimbal | None:
    if message.get_type() == "MOUNT_ORIENTATION":
        # An absolute yaw of 0 is also what a sender that lacks the field gives.
        from_north = math.isfinite(message.yaw_absolute) and message.yaw_absolute != 0
        angles_deg = (message.yaw_absolute if from_north else message.yaw, message.pitch, message.roll)
    else:
        from_north = bool(message.flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME) or (
            bool(message.flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK)
            and not message.flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        )
        if not 0.9 < math.hypot(*message.q) < 1.1:
            return None
        angles_deg = yaw_pitch_roll_deg(*(part / math.hypot(*message.q) for part in message.q))
    return _Gimbal(arrived_ns, *angles_deg, from_north) if math.isfinite(sum(angles_deg)) else None
