"""Decoding tracks, against each format's own library reading the same file."""

import io
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from pymavlink.dialects.v20 import common as mavlink
from pynmeagps import NMEAReader
from pyubx2 import UBXReader

from benchmarks.timing import side_by_side
from firmware_bridge.recordings import read_recording
from firmware_bridge.utc import format_iso
from testbed.receivers import START_NS, Autopilot, nmea, pvt, sentence

FIXES = 3000


def main() -> None:
    pilot = Autopilot()
    steps = range(FIXES)
    extras = sentence("GNVTG,90.0,T,,M,2.7,N,5.0,K,A") + 3 * sentence("GPGSV,3,1,11" + ",23,87,270,40" * 4)
    packets = [
        (step, packet)
        for step in steps
        for packet in (
            pilot.status(),
            pilot.position(step * 100),
            pilot.attitude(step * 100),
            *[pilot.pack("vfr_hud", 5, 5, 90, 40, 260, 0)] * 7,  # real logs are mostly other messages
        )
    ]
    point = '<trkpt lat="44.0" lon="7.0"><ele>250</ele><time>{}</time></trkpt>'
    points = "".join(point.format(format_iso(START_NS + step * 10**9)) for step in steps)
    logs = {
        "NMEA": b"".join(nmea(step / 10) + extras for step in steps),
        "UBX": b"".join(pvt(step % 60, min=step // 60) for step in steps),
        "tlog": b"".join(
            (START_NS // 1000 + step * 10**5).to_bytes(8, "big") + data for step, data in packets
        ),
        "GPX": f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>".encode(),
    }
    libraries = {
        "NMEA": lambda: list(NMEAReader(io.BytesIO(logs["NMEA"]))),
        "UBX": lambda: list(UBXReader(io.BytesIO(logs["UBX"]))),
        "tlog": lambda codec=mavlink.MAVLink(None): [codec.parse_char(data) for _, data in packets],  # noqa: B008
        "GPX": lambda: ElementTree.fromstring(logs["GPX"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, data in logs.items():
            path = Path(folder, name)
            path.write_bytes(data)
            recording = read_recording(path)
            assert len(recording.poses) == FIXES
            seconds = side_by_side({"ours": lambda p=path: read_recording(p), "library": libraries[name]}, 5)
            ratio = seconds["ours"] / seconds["library"]
            print(f"{name:5} {seconds['ours'] / FIXES * 1e6:5.0f} µs a fix, {ratio:.2f}× the library alone")
    track = recording.track()
    seconds = side_by_side({"": lambda: [track.pose_at(START_NS + step * 10**9 + 7) for step in steps]}, 5)
    print(f"pose_at {seconds[''] / FIXES * 1e6:.1f} µs")


if __name__ == "__main__":
    main()
