"""Autopilots' logs, RTKLIB's solutions and GoPro's GPS."""

import math
import random
import shutil
import subprocess
import sys

import pytest

from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import read_container, read_recording, read_telemetry
from firmware_bridge.recordings.gpmf import read_gpmf
from firmware_bridge.utc import format_iso, parse_iso, to_ns
from testbed.receivers import START_NS
from testbed.recordings import GPS_WEEK, GPS_WEEK_MS, dataflash, gpmf, lat_at, seconds_at, ulog, write_clip

S = 10**9
REST = "250.0000   1  14   0.0300   0.0400   0.0200   0.0010   0.0010   0.0010   0.80   12.0\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(tmp_path / "log").poses

    return read


def summary(poses):
    return [((pose.utc_ns - START_NS) / S, seconds_at(pose), pose.after_loss) for pose in poses]


def ardupilot_log():
    def gps(second, receiver=1, status=6, week=GPS_WEEK):
        place = round(lat_at(second) * 1e7), 70_000_000 + 900 * (1 - receiver)
        values = (60 + second) * 10**6, receiver, status, GPS_WEEK_MS + 1000 * second, week, *place, receiver
        return "GPS", "QBBIHLLB", "TimeUS,I,Status,GMS,GWk,Lat,Lng,U", *values

    attitude = "ATT", "Qfff", "TimeUS,Roll,Pitch,Yaw", 61_020_000, -3, 2, 350
    return dataflash(gps(0, week=0), gps(1, receiver=0), gps(1), attitude, gps(2, status=1), gps(3))


def px4_log(is_old=False):
    fields = "int32_t lat;int32_t lon" if is_old else "double latitude_deg;double longitude_deg"
    rows = [
        (
            (60 + second) * 10**6,
            second and START_NS // 1000 + second * 10**6,
            *((round(lat_at(second) * 1e7), 70_000_000) if is_old else (lat_at(second), 7)),
            fix_type,
        )
        for second, fix_type in enumerate((6, 6, 0, 6))
    ]
    turned = (61_020_000, math.cos(math.radians(-5)), 0, 0, math.sin(math.radians(-5)))
    return ulog(
        vehicle_gps_position=(f"uint64_t timestamp;uint64_t time_utc_usec;{fields};uint8_t fix_type", rows),
        vehicle_attitude=("uint64_t timestamp;float[4] q", [turned]),
    )


@pytest.mark.parametrize("log", [ardupilot_log(), px4_log(), px4_log(True)], ids=["bin", "ulg", "old ulg"])
def test_an_autopilots_log_gives_utc_attitude_and_losses(read, log):
    poses = read(log)
    assert summary(poses) == [(0, 0, False), (1, 1, False), (3, 3, True)]
    assert [pose.heading_deg for pose in poses] == [None, pytest.approx(350), None]
    assert {(pose.lon, pose.quality) for pose in poses} == {(7, "rtk_fixed")}


@pytest.mark.parametrize("log", [ardupilot_log(), px4_log()], ids=["bin", "ulg"])
def test_a_damaged_log_is_read_or_refused_and_prints_nothing(read, log, capsys):
    noise = random.Random(0)
    for _ in range(60):
        damaged = bytearray(log[: noise.randrange(len(log) // 2, len(log) + 50)])
        damaged[noise.randrange(8, len(damaged))] = noise.randrange(256)
        try:
            assert len(read(bytes(damaged))) <= 5
        except RowscoutError as error:
            assert "damaged" in str(error)
    assert not capsys.readouterr().out


def test_a_px4_log_without_pyulog_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    with pytest.raises(RowscoutError, match=r"pip install .*\[px4\]"):
        read(px4_log())


@pytest.mark.parametrize(
    "text",
    [
        f"2026/09/15 21:30:18.000   -0.500000000    7.250000000   {REST}",
        f"%  GPST  latitude(deg) longitude(deg)\n2026/09/15 21:30:18.000 -0.500000000 7.250000000 {REST}",
        f"%  UTC   latitude(deg) longitude(deg)\n2026/09/15 21:30:00.000 -0.500000000 7.250000000 {REST}",
        f"%  JST   latitude(deg) longitude(deg)\n2026/09/16 06:30:00.000 -0.500000000 7.250000000 {REST}",
        f"%  GPST ,latitude(deg)\n{GPS_WEEK},250218.000,-0.500000000,7.250000000,{','.join(REST.split())}",
        f"%  GPST  latitude(d'\")\n2026/09/15 21:30:18.000  -0 30 00.00000  7 15 00.00000 {REST}",
    ],
)
def test_rtklib_layouts(read, text):
    (pose,) = read(text)
    assert (pose.utc_ns, pose.lat, pose.lon, pose.quality) == (START_NS, -0.5, 7.25, "rtk_fixed")
    assert (pose.error_m, pose.satellites, pose.altitude_m) == (pytest.approx(0.05), 14, None)


@pytest.mark.parametrize("place", ["12.3456 -7.1234", "4548000.1234 558000.1234"], ids=["baseline", "ECEF"])
def test_rtklib_metres_do_not_pass_for_degrees(read, place):
    with pytest.raises(RowscoutError, match="Lat/Lon/Height"):
        read(f"2026/09/15 21:30:18.000 {place} {REST}")


@pytest.mark.parametrize("key", [b"GPS5", b"GPS9"])
def test_gopro_fixes_before_the_lock_are_left_out(tmp_path, key):
    clip = write_clip(tmp_path / "a.mp4", gopro=[gpmf(0, key, fix=0), gpmf(1, key), gpmf(2, key)])
    track = read_telemetry(read_container(clip))
    assert summary(track.poses) == [(step / 5, step / 5, step == 5) for step in range(5, 15)]
    assert (track.video_clock.start_ns, track.video_clock.is_utc) == (START_NS, True)


def test_damaged_gopro_packets_do_no_harm(tmp_path):
    noise, packets = random.Random(0), []
    for second in range(400):
        packet = bytearray(gpmf(second, noise.choice([b"GPS5", b"GPS9"])))
        packet[noise.randrange(len(packet))] = noise.randrange(256)
        packets.append((second * S, S, bytes(packet)))
    assert 1000 < len(read_gpmf(tmp_path, packets)[0]) < 2000


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
def test_a_real_gopro_agrees_with_exiftool(shared_data):
    path = shared_data / "positions/gopro/max-heromode.mp4"
    words = ["-ee", "-n", "-a", "-s2", "-G3", "-GPSLatitude", "-GPSLongitude", "-GPSDateTime", "-GPSSpeed"]
    lines = subprocess.check_output(["exiftool", *words, path], text=True).splitlines()
    poses = read_telemetry(read_container(path)).poses

    def theirs(name):
        return [line.partition(": ")[2] for line in lines if line.startswith("[Doc") and f"{name}:" in line]

    assert len(poses) == 191
    for name, field in (("Latitude", "lat"), ("Longitude", "lon"), ("Speed", "speed_mps")):
        assert [getattr(pose, field) for pose in poses] == pytest.approx(
            list(map(float, theirs(name))), abs=1e-9
        )
    stamps = {to_ns(parse_iso(each.replace(":", "-", 2))) for each in theirs("DateTime")}
    assert len(stamps) == 11 and stamps <= {pose.utc_ns for pose in poses}


def test_real_flight_logs_agree_with_their_libraries(shared_data):
    from pymavlink.DFReader import DFReader_binary
    from pyulog import ULog

    folder = shared_data / "positions/flight-logs"
    reader = DFReader_binary(str(folder / "ardupilot.BIN"))
    rows = [
        (row.Lat, row.Lng, row.Alt, row._timestamp)
        for row in iter(lambda: reader.recv_match(type="GPS"), None)
    ]
    poses = read_recording(folder / "ardupilot.BIN").poses
    assert [(pose.lat, pose.lon, pose.altitude_m) for pose in poses] == [row[:3] for row in rows]
    assert [pose.utc_ns / S for pose in poses] == pytest.approx([row[3] for row in rows], abs=0.01)
    assert (len(poses), poses[0].heading_deg, poses[0].error_m) == (5, pytest.approx(337.1, abs=0.1), 1.61)

    gps = ULog(str(folder / "px4.ulg")).get_dataset("vehicle_gps_position").data
    poses = read_recording(folder / "px4.ulg").poses
    assert [(pose.lat, pose.lon, pose.utc_ns) for pose in poses] == [
        (lat / 1e7, lon / 1e7, int(utc) * 1000)
        for lat, lon, utc in zip(gps["lat"], gps["lon"], gps["time_utc_usec"], strict=True)
    ]
    assert (len(poses), format_iso(poses[0].utc_ns)) == (32, "2021-04-21T06:30:58.600Z")
