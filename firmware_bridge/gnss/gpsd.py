"""Reads the JSON reports of the gpsd daemon."""

import math
from datetime import datetime

import msgspec

from firmware_bridge.clock import SourceClock
from firmware_bridge.gnss.epochs import Epoch, Epochs
from firmware_bridge.pose import Pose, Quality
from firmware_bridge.utc import DAY_NS, to_ns, undo_rollover

GPSD_WATCH = b'?WATCH={"enable":true,"json":true}\n'
_LONGEST_LINE = 65_536
_SILENT_NS = 5_000_000_000  # then another of gpsd's receivers may take over
# Left out, as not measured: dead reckoning (5) and simulated (8).
_QUALITY: dict[int, Quality] = {status: "gps" for status in (0, 1, 6, 7, 9)}
_QUALITY |= {2: "dgps", 3: "rtk_fixed", 4: "rtk_float"}


class _GpsdReport(msgspec.Struct, rename={"kind": "class", "altitude_m": "altMSL", "used": "uSat"}):
    kind: str
    device: str = ""
    time: datetime | None = None
    mode: int = 0
    status: int = 1
    lat: float | None = None  # in a GST report, lat and lon are errors in metres
    lon: float | None = None
    altitude_m: float | None = None
    speed: float | None = None
    track: float | None = None
    heading: float | None = None
    hdop: float | None = None
    used: int | None = None


class GpsdDecoder:
    kind = "gpsd"

    def __init__(self, latest_ns: int, clock: SourceClock | None = None) -> None:
        self.messages = 0
        self._epochs = Epochs(clock)
        self._latest_ns = latest_ns
        self._tail = b""
        self._device: str | None = None
        self._fix_arrived_ns = 0
        self._hdop: float | None = None
        self._satellites: int | None = None

    def feed(self, data: bytes, arrived_ns: int = 0) -> list[Pose]:
        self._epochs.arrived_ns = arrived_ns
        *lines, tail = (self._tail + data).split(b"\n")
        self._tail = tail[-_LONGEST_LINE:]
        for line in lines:
            try:
                report = msgspec.json.decode(line, type=_GpsdReport)
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue
            self.messages += 1
            self._read(report, arrived_ns)
        return self._epochs.take()

    def flush(self) -> list[Pose]:
        self._epochs.finish()
        return self._epochs.take()

    def _read(self, report: _GpsdReport, arrived_ns: int) -> None:
        is_fix = report.kind == "TPV" and report.mode >= 2 and report.status in _QUALITY
        if is_fix and (
            self._device in (None, report.device) or arrived_ns - self._fix_arrived_ns > _SILENT_NS
        ):
            self._device, self._fix_arrived_ns = report.device, arrived_ns
        current = self._epochs.current
        if report.kind == "ATT" and current is not None and current.heading_deg is None:
            current.heading_deg = report.heading
        if report.device != self._device:
            return
        if report.kind == "SKY":
            self._hdop, self._satellites = report.hdop or self._hdop, report.used or self._satellites
        elif report.kind == "TPV" and not is_fix:
            self._epochs.lose_fix()
        elif report.kind in ("TPV", "GST") and report.time is not None:
            utc_ns = undo_rollover(to_ns(report.time), self._latest_ns)
            epoch = self._epochs.at(utc_ns % DAY_NS)
            if epoch is not None and is_fix:
                self._read_fix(report, epoch, utc_ns)
            elif epoch is not None and report.lat and report.lon:
                epoch.error_m = math.hypot(report.lat, report.lon)

    def _read_fix(self, report: _GpsdReport, epoch: Epoch, utc_ns: int) -> None:
        # gpsd may report one instant several times, each fuller than the last.
        if epoch.offer_place(report.lat, report.lon, rank=0):
            epoch.midnight_ns = utc_ns - utc_ns % DAY_NS
            epoch.altitude_m = report.altitude_m if report.mode == 3 else None
            epoch.speed_mps, epoch.course_deg = report.speed, report.track
            epoch.quality = _QUALITY[report.status]
            epoch.hdop, epoch.satellites = self._hdop, self._satellites
