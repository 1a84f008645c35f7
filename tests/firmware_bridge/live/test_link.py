import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pytest
from pymavlink.dialects.v20 import common as mavlink

from firmware_bridge.errors import RowscoutError
from firmware_bridge.live import LivePositions, find_transport, link
from firmware_bridge.positions import LinkSettings
from testbed.receivers import START_NS, Autopilot, Cable, nmea, pvt, wait_for


def listen(source):
    return LivePositions(str(source), find_transport(str(source)), LinkSettings())


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cable(tmp_path):
    with Cable(tmp_path) as cable:
        yield cable


def collect(positions, count, each_turn=None):
    poses = []
    wait_for(lambda: poses.extend(positions.take_new()) or len(poses) >= count, each_turn)
    return poses


def in_real_time(send):
    """Each call sends the fix of this moment."""
    start_s = time.monotonic()
    return lambda: send(nmea(round(time.monotonic() - start_s, 2)))


def test_a_frame_is_placed_once_the_next_fix_has_come(cable):
    with listen(cable.path) as positions:
        cable.send(b"\xff\x00start-up noise" + nmea(0, lat=44))
        (first,) = collect(positions, 1)
        frame_ns = first.time_ns + 250_000_000
        assert positions.pose_at(frame_ns) is None
        time.sleep(max(0, (first.time_ns - time.monotonic_ns()) / 1e9 + 1.2))  # 0.2 s of jitter
        assert not positions.settled(frame_ns)
        cable.send(pvt(1, lat=44.0004))
        positions.wait_until_settled(frame_ns)
        assert positions.pose_at(frame_ns).lat == pytest.approx(44.0001, abs=4e-7)
        assert (positions.kind, positions.first_time_ns, first.utc_ns) == ("gnss", first.time_ns, START_NS)
        assert cable.receive() == b""


def test_a_wild_fix_is_dropped_and_counted(cable):
    with listen(cable.path) as positions:
        cable.send(b"".join(nmea(step / 10, 53 if step == 4 else 44) for step in range(12)))
        assert [pose.lat for pose in collect(positions, 8)[:8]] == [44] * 8
        assert positions.dropped == 1


def test_without_any_fix_frames_still_settle(cable):
    with listen(cable.path) as positions:
        assert positions.settled(time.monotonic_ns() - 2 * 10**9)


def test_a_pulled_plug_leaves_a_hole_and_the_link_comes_back(cable, caplog):
    with listen(cable.path) as positions:
        send = in_real_time(cable.send)
        poses = collect(positions, 3, send)
        cable.unplug()
        wait_for(lambda: "was lost" in caplog.text)
        poses += positions.take_new()
        cable.plug()
        after = collect(positions, 1, send)[0]
        assert after.after_loss
        assert positions.pose_at((poses[-1].time_ns + after.time_ns) // 2) is None


def test_the_baud_rate_is_found(cable, monkeypatch):
    monkeypatch.setattr(link, "BAUD_DWELL_NS", 150_000_000)

    def garbled_unless_38400(data):
        right = termios.tcgetattr(cable.slave)[5] == termios.B38400
        cable.send(data if right else bytes(byte | 0x80 for byte in data))

    with listen(cable.path) as positions:
        assert collect(positions, 3, in_real_time(garbled_unless_38400))[0].lat == 44


def test_a_missing_or_busy_port_is_a_clear_error(cable):
    with pytest.raises(RowscoutError, match="does not exist"), listen("/dev/ttyRowscoutTest"):
        pass
    with listen(cable.path), pytest.raises(RowscoutError, match=r"is busy.*gpsd"), listen(cable.path):
        pass


def test_history_is_bounded(cable, monkeypatch):
    monkeypatch.setattr(link, "HISTORY_FIXES", 5)
    with listen(cable.path) as positions:
        poses = collect(positions, 15, in_real_time(cable.send))
        assert positions.pose_at(poses[0].time_ns) is None
        assert positions.pose_at(poses[-1].time_ns) == poses[-1]


@pytest.mark.parametrize(("medium", "version"), [("serial", 1), ("serial", 2), ("udp", 2), ("udpout", 2)])
def test_an_autopilot_is_asked_for_streams_and_told_the_count(cable, medium, version):
    pilot, codec, heard = Autopilot(version), mavlink.MAVLink(None), {}
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.bind(("127.0.0.1", 0))
        radio.setblocking(False)
        port = free_port(socket.SOCK_DGRAM) if medium == "udp" else radio.getsockname()[1]
        peer = [("127.0.0.1", port)] if medium == "udp" else []

        def fly():
            data = cable.receive()
            with suppress(BlockingIOError):
                data, sender = radio.recvfrom(999)
                peer[:] = [sender]
            heard.update({message.get_type(): message for message in codec.parse_buffer(data) or ()})
            boot_ms = time.monotonic_ns() // 10**6 % 2**31
            streams = pilot.status() + pilot.position(boot_ms) + pilot.attitude(boot_ms)
            data = pilot.heartbeat(armed=True) + (streams if "COMMAND_LONG" in heard else b"")
            if medium == "serial":
                cable.send(data)
            elif peer:
                radio.sendto(data, peer[0])

        with listen(cable.path if medium == "serial" else f"{medium}:127.0.0.1:{port}") as positions:
            positions.report(42)
            pose = collect(positions, 2, fly)[-1]
            wait_for(lambda: "STATUSTEXT" in heard, fly)
    assert (positions.kind, positions.armed, pose.lat, pose.height_m) == ("mavlink", True, 44, 10)
    assert heard["STATUSTEXT"].text == "Rowscout: 42 bunches"


def test_a_busy_udp_port_and_a_stopped_gpsd_are_clear_errors():
    with socket.socket(type=socket.SOCK_DGRAM) as taken, socket.socket() as deaf:
        taken.bind(("127.0.0.1", 0))
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(RowscoutError, match="busy"), listen(f"udp:{taken.getsockname()[1]}"):
            pass
        with (
            pytest.raises(RowscoutError, match="gpsd does not answer"),
            listen(f"gpsd:{deaf.getsockname()[1]}"),
        ):
            pass
    with pytest.raises(RowscoutError, match="needs a port"):
        find_transport("udp:localhost")


@pytest.mark.skipif(not shutil.which("gpsfake"), reason="Debian's gpsd and gpsd-clients are not installed")
def test_the_real_gpsd(tmp_path):
    log = tmp_path / "drive.log"
    log.write_bytes(b"".join(nmea(step / 10, 44 + step * 1e-5, quality=4) for step in range(600)))
    port = free_port(socket.SOCK_STREAM)
    environment = os.environ | {"TMPDIR": str(tmp_path), "PATH": f"/usr/bin:/usr/sbin:{os.environ['PATH']}"}
    command = ["gpsfake", "-1", "-q", "-c", "0.05", "-P", str(port), str(log)]
    daemon = subprocess.Popen(command, env=environment, start_new_session=True)

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(answers)
        with listen(f"gpsd://127.0.0.1:{port}") as positions:
            poses = collect(positions, 8)
    finally:
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
        # gpsd leaves behind the shared memory that gpsfake names after the port.
        subprocess.run(["ipcrm", "-M", f"0x4770{port:04x}"], check=False)
    for pose in poses:
        assert (pose.lat, pose.lon) == pytest.approx((44 + (pose.utc_ns - START_NS) * 1e-13, 7), abs=1e-8)
    assert (positions.kind, poses[-1].quality, poses[-1].altitude_m) == ("gpsd", "rtk_fixed", 250)
    assert all(a.time_ns < b.time_ns for a, b in itertools.pairwise(poses))


def test_a_parser_is_imported_only_when_its_format_is_met(tmp_path):
    (tmp_path / "log").write_bytes(pvt(0))
    script = (
        "import sys, pathlib, edge.cameras.sources as sources\n"
        "def loaded(): print(sorted({'av', 'pyubx2', 'pymavlink', 'pyulog'} & set(sys.modules)))\n"
        "loaded(); sources.read_track(pathlib.Path(sys.argv[1])); loaded()"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "log"]) == b"[]\n['pyubx2']\n"


def test_a_link_that_falls_silent_is_opened_again(monkeypatch):
    monkeypatch.setattr("firmware_bridge.live.link.REOPEN_SILENT_NS", 0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        name = f"tcp:127.0.0.1:{server.getsockname()[1]}"
        with LivePositions(name, find_transport(name), LinkSettings()) as positions, server.accept()[0]:
            server.accept()[0].close()
            assert "silent" in positions.problem
