"""What receivers and autopilots send, and a cable to send it down."""

import os
import time
import tty
from datetime import datetime, timedelta, timezone
from functools import reduce
from operator import xor

from pymavlink.dialects.v20 import common as mavlink
from pyubx2 import GET, UBXMessage

from firmware_bridge.gnss import GnssDecoder
from firmware_bridge.utc import latest_date_ns

START = datetime(2026, 9, 15, 21, 30, tzinfo=timezone.utc)
START_NS = 1_789_507_800 * 10**9
LATEST_NS = latest_date_ns(0)


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n".encode()


def _angle(degrees, digits, signs):
    whole, minutes = divmod(round(abs(degrees) * 60, 7), 60)
    return f"{int(whole):0{digits}d}{minutes:010.7f},{signs[degrees < 0]}"


def nmea(seconds, lat=44.0, lon=7.0, quality=1, start=START, kinds=("GGA", "RMC"), knots=2.7, hdop=0.8):
    moment = start + timedelta(seconds=seconds)
    clock = f"{moment:%H%M%S}.{moment.microsecond // 10_000:02d}"
    place = f"{_angle(lat, 2, 'NS')},{_angle(lon, 3, 'EW')}"
    status, mode = "AA" if quality else "VN"
    bodies = {
        "GGA": f"GNGGA,{clock},{place},{quality},12,{hdop},250.0,M,48.0,M,,",
        "RMC": f"GNRMC,{clock},{status},{place},{knots},90.0,{moment:%d%m%y},,,{mode}",
    }
    return b"".join(sentence(bodies[kind]) for kind in kinds)


def pvt(second, lat=44.0, lon=7.0, **fields):
    fields = {
        "iTOW": second * 1000, "year": 2026, "month": 9, "day": 15, "hour": 21, "min": 30, "second": second,
        "validDate": 1, "validTime": 1, "fixType": 3, "gnssFixOk": 1, "hAcc": 14, "hMSL": 250_000,
    } | fields  # fmt: skip
    return UBXMessage("NAV", "NAV-PVT", GET, lat=lat, lon=lon, **fields).serialize()


def decode(data):
    decoder = GnssDecoder(LATEST_NS)
    return decoder.feed(data) + decoder.flush()


class Autopilot:
    """Packs the messages of one MAVLink component."""

    def __init__(self, version=2, system=1, component=1):
        self.codec = mavlink.MAVLink(None, system, component)
        self.version = version

    def pack(self, name, *fields, **named):
        message = getattr(self.codec, f"{name}_encode")(*fields, **named)
        return message.pack(self.codec, force_mavlink1=self.version == 1)

    def heartbeat(self, armed=False, autopilot=mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA):
        return self.pack("heartbeat", mavlink.MAV_TYPE_QUADROTOR, autopilot, 128 * armed, 0, 4)

    def status(self, fix_type=6):
        return self.pack("gps_raw_int", 0, fix_type, 0, 0, 0, 70, 65535, 0, 0, 18, h_acc=20)

    def position(self, boot_ms, lat=44.0, lon=7.0, hdg=9000):
        return self.pack(
            "global_position_int",
            boot_ms,
            round(lat * 1e7),
            round(lon * 1e7),
            260_000,
            10_000,
            0,
            500,
            0,
            hdg,
        )

    def attitude(self, boot_ms, roll=0.0, pitch=0.0, yaw=0.0):
        return self.pack("attitude", boot_ms, roll, pitch, yaw, 0, 0, 0)


class Cable:
    """A pseudo-terminal under a steady name, as udev gives a USB receiver."""

    def __init__(self, folder):
        self.path = folder / "receiver"
        self.plug()

    def plug(self):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        os.set_blocking(self.master, False)
        self.path.symlink_to(os.ttyname(self.slave))

    def unplug(self):
        self.path.unlink()
        os.close(self.master)
        os.close(self.slave)

    def send(self, data):
        os.write(self.master, data)

    def receive(self):
        try:
            return os.read(self.master, 65_536)
        except BlockingIOError:
            return b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()


def wait_for(condition, each_turn=None, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        if each_turn:
            each_turn()
        time.sleep(0.02)
    return result
