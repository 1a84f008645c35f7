"""Rowscout as a MAVLink companion computer. This is the only code that sends to a vehicle."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from firmware_bridge.mavlink.telemetry import Message, Telemetry
from firmware_bridge.pose import Pose
from firmware_bridge.utc import SECOND_NS
from firmware_bridge.wording import counted

POSITION_HZ = 20
_RATES_HZ = {
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: POSITION_HZ,
    mavlink.MAVLINK_MSG_ID_ATTITUDE: POSITION_HZ,
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 2,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: 1,
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS: 10,
}
# ArduPilot before 4.0 knows only these groups.
_GROUP_RATES_HZ = {
    mavlink.MAV_DATA_STREAM_POSITION: POSITION_HZ,
    mavlink.MAV_DATA_STREAM_EXTRA1: POSITION_HZ,
    mavlink.MAV_DATA_STREAM_EXTENDED_STATUS: 2,
    mavlink.MAV_DATA_STREAM_EXTRA3: 1,
}
_REQUEST_EVERY_S = 5
_TEXT_EVERY_S = 30
_MAX_ROUND_TRIP_NS = SECOND_NS // 4


class _RoundTrip(NamedTuple):
    duration_ns: int
    offset_ns: int


class Companion:
    """Decodes telemetry, and sends heartbeats, stream requests, clock queries and the survey's status."""

    kind = "mavlink"

    def __init__(self, latest_ns: int, write: Callable[[bytes], None]) -> None:
        self.messages = 0
        self.telemetry = Telemetry(latest_ns)
        self._write = write
        self._codec = mavlink.MAVLink(None, srcSystem=1, srcComponent=mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._codec.robust_parsing = True
        self._version_1 = False
        self._ardupilot = False
        self._intervals_accepted = False
        self._requests = 0
        self._positions = 0
        self._next_request_ns = self._next_text_ns = 0
        self._problem: str | None = None
        self._queries_ns: deque[int] = deque(maxlen=4)
        self._round_trips: deque[_RoundTrip] = deque(maxlen=10)

    def feed(self, data: bytes, arrived_ns: int) -> list[Pose]:
        for message in self._codec.parse_buffer(data) or ():
            if message.get_msgId() not in mavlink.mavlink_map:  # damaged, or of another dialect
                continue
            self.messages += 1
            self.telemetry.read(message, arrived_ns)
            if (message.get_srcSystem(), message.get_srcComponent()) == self.telemetry.vehicle:
                self._hear(message, arrived_ns)
        return self.telemetry.take()

    def flush(self) -> list[Pose]:
        return self.telemetry.take(everything=True)

    def speak(self, now_ns: int) -> None:
        """Call once a second."""
        vehicle = self.telemetry.vehicle
        if vehicle is not None:
            self._codec.srcSystem = vehicle[0]
            self._queries_ns.append(now_ns)
            self._send(self._codec.timesync_encode(0, now_ns))
        self._send(
            self._codec.heartbeat_encode(
                mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
                mavlink.MAV_AUTOPILOT_INVALID,
                0,
                0,
                mavlink.MAV_STATE_ACTIVE,
            )
        )
        if vehicle is not None and now_ns >= self._next_request_ns:
            # A reboot, or a ground station on the same link, undoes earlier requests.
            if self._positions < POSITION_HZ * _REQUEST_EVERY_S / 2:
                self._request_streams(*vehicle)
            self._positions, self._next_request_ns = 0, now_ns + _REQUEST_EVERY_S * SECOND_NS

    def tell_pilot(self, now_ns: int, count: int, problem: str | None, final: bool = False) -> None:
        time_ms = now_ns // 1_000_000 % 2**32
        self._send(self._codec.named_value_float_encode(time_ms, b"bunches", count))
        self._send(self._codec.named_value_float_encode(time_ms, b"scout_ok", problem is None))
        # Ground stations read warnings aloud, so one whose wording changes is not repeated at once.
        if final or (problem is None) != (self._problem is None) or now_ns >= self._next_text_ns:
            text = f"Rowscout: {'done, ' if final else ''}{problem or counted(count, 'bunch', 'bunches')}"
            severity = mavlink.MAV_SEVERITY_WARNING if problem else mavlink.MAV_SEVERITY_INFO
            self._send(self._codec.statustext_encode(severity, text.encode("ascii", "replace")[:50]))
            self._problem, self._next_text_ns = problem, now_ns + _TEXT_EVERY_S * SECOND_NS

    def _hear(self, message: Message, arrived_ns: int) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._version_1 = message.get_msgbuf()[0] == mavlink.PROTOCOL_MARKER_V1
            self._ardupilot = message.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        elif kind == "GLOBAL_POSITION_INT":
            self._positions += 1
        elif kind == "COMMAND_ACK" and message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            self._intervals_accepted |= message.result == mavlink.MAV_RESULT_ACCEPTED
        elif kind == "TIMESYNC" and message.tc1 and message.ts1 in self._queries_ns:
            self._sync(_RoundTrip(arrived_ns - message.ts1, (arrived_ns + message.ts1) // 2 - message.tc1))

    def _sync(self, trip: _RoundTrip) -> None:
        if trip.duration_ns > _MAX_ROUND_TRIP_NS:
            return
        if self.telemetry.synced_offset_ns is None:  # the first answer since a reboot
            self._round_trips.clear()
        self._round_trips.append(trip)
        self.telemetry.sync(min(self._round_trips).offset_ns)

    def _request_streams(self, system: int, component: int) -> None:
        command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
        for message_id, rate_hz in _RATES_HZ.items():
            if message_id < 256 or not self._version_1:
                parameters = (message_id, 1e6 / rate_hz, 0, 0, 0, 0, 0)
                self._send(self._codec.command_long_encode(system, component, command, 0, *parameters))
        if self._ardupilot and self._requests and not self._intervals_accepted:
            for group, rate_hz in _GROUP_RATES_HZ.items():
                self._send(self._codec.request_data_stream_encode(system, component, group, rate_hz, 1))
        self._requests += 1

    def _send(self, message: Message) -> None:
        self._write(message.pack(self._codec, force_mavlink1=self._version_1))
        self._codec.seq = (self._codec.seq + 1) % 256
