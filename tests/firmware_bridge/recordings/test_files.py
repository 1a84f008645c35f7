import pytest

from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import read_recording
from firmware_bridge.recordings.reader import MAX_MEGABYTES
from firmware_bridge.utc import format_iso
from testbed.receivers import START_NS, nmea
from testbed.recordings import srt

GPX = """<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="1" lon="1"/><trk>
<trkseg><trkpt lat="44" lon="7"><ele>250</ele><time>2026-09-15T23:30:00+02:00</time></trkpt>
<trkpt lat="44.1" lon="7"><time>2026-09-15T21:30:01.5Z</time></trkpt></trkseg>
<trkseg><trkpt lat="44.2" lon="7"><time>2026-09-15T21:30:02Z</time></trkpt>
<trkpt lat="44.3" lon="7"/></trkseg></trk></gpx>"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "track.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(path)

    return read


def test_gpx_gives_its_track_points_with_a_break_between_segments(read):
    recording = read(GPX)
    assert [
        (pose.lat, pose.utc_ns and pose.utc_ns - START_NS, pose.after_loss) for pose in recording.poses
    ] == [
        (44, 0, False),
        (44.1, 1_500_000_000, False),
        (44.2, 2_000_000_000, True),
        (44.3, None, False),
    ]
    assert len(recording.track().poses) == 3


def test_a_gpx_file_cut_short_keeps_what_came_before(read, caplog):
    assert len(read(GPX[: GPX.index("44.2")]).poses) == 2
    assert "cut short" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [GPX, srt(*["[latitude: 44.0] [longitude: 7.0]"] * 2), (nmea(0) + nmea(1)).decode().replace("\r", "")],
    ids=["gpx", "srt", "nmea"],
)
def test_the_kind_is_recognised_however_the_file_was_saved(read, text, newline, encoding):
    expected = read(text)
    assert len(expected.poses) >= 2
    assert read(text.replace("\n", newline).encode(encoding)) == expected


def test_fixes_before_the_first_date_take_it_across_midnight(read):
    poses = read(nmea(8999, kinds=["GGA"]) + nmea(9000)).poses
    assert [format_iso(pose.time_ns)[:19] for pose in poses] == ["2026-09-15T23:59:59", "2026-09-16T00:00:00"]


def test_a_saved_gpsd_stream(read):
    line = '{"class":"TPV","mode":3,"status":3,"time":"2026-09-15T21:30:00.000Z","lat":44.0,"lon":7.0}\n'
    (pose,) = read('{"class":"VERSION"}\n' + line * 2).poses
    assert (pose.utc_ns, pose.lat, pose.quality) == (START_NS, 44, "rtk_fixed")


@pytest.mark.parametrize(
    ("cue", "lat", "lon"),
    [
        ("GPS(36.5,-6.25,0.0M) BAROMETER:0.3M", 36.5, -6.25),
        ("HOME(8.0,47.0) 2026.09.15 10:00:00\nGPS(8.25,47.5,16) BAROMETER:1.9", 47.5, 8.25),
        ("F/2.8, SS 30, GPS (8.25, 47.5, 17), D 2.0m, H 20.0m", 47.5, 8.25),
        ("GPS(44.5,4.75,212.400) BAROMETER(2.1) HOME(44.5,4.75)", 44.5, 4.75),
        ("GPS(44.5,4.75,12) BAROMETER(2.1) HOME(44.5,4.75)", 44.5, 4.75),
        ("GPS(-35.5,149.25,16)", -35.5, 149.25),
        ("GPS(6.25W,36.5N,16)", 36.5, -6.25),
    ],
)
def test_srt_coordinate_order(read, cue, lat, lon):
    (pose,) = read(srt(cue)).poses
    assert (pose.lat, pose.lon, pose.utc_ns) == (lat, lon, None)


def test_srt_height_gimbal_and_loss_of_fix(read):
    cue = "[latitude: 44.00001] [longitude: 7.0] [rel_alt: 12.5 abs_alt: 262.5] [gb_yaw: -90 gb_pitch: -45]"
    _, pose = read(srt(cue, "[latitude: 0.000000] [longitude: 0.000000]", cue)).poses
    assert (pose.time_ns, pose.height_m, pose.altitude_m, pose.after_loss) == (2 * 10**9, 12.5, 262.5, True)
    assert (pose.gimbal_yaw_deg, pose.gimbal_pitch_deg, pose.error_m) == (270, -45, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("lat,lon\n44,7\n", "not a track"),
        ("<gpx><trk>", "not valid GPX"),
        (GPX.replace("44.1", "44,1"), "decimal point"),
        (GPX.replace("2026-09-15T21:30:02Z", "09/10/2026 21:30"), "09/10/2026"),
        (srt("GPS(8.25,47.5,16)"), "which is the latitude"),
        (srt("HOME(8.0,47.0) GPS(8.25,47.5,416.5)"), "which is the latitude"),
    ],
)
def test_clear_refusals(read, content, message):
    with pytest.raises(RowscoutError, match=message):
        read(content)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(RowscoutError, match="No such file"):
        read_recording(tmp_path / "track")
    with (tmp_path / "track").open("wb") as file:
        file.truncate(MAX_MEGABYTES * 1_000_000 + 1)
    with pytest.raises(RowscoutError, match="limit of 500 MB"):
        read_recording(tmp_path / "track")


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("dji-srt/matrice_300.srt", 381, (36.6146, -6.112), (36.6146, -6.112)),
        ("dji-srt/mavic_2_style.SRT", 468, (-20.2533, 149.0251), (-20.2532, 149.0251)),
        ("dji-srt/mavic_2pro_new.SRT", 8952, (-35.080155, -60.286702), (-35.077976, -60.314572)),
        ("dji-srt/mavic_air2.srt", 25, (41.420684, 2.162162), (41.420686, 2.162162)),
        ("dji-srt/mavic_mini.SRT", 117, (48.0771, -121.7458), (48.0775, -121.7476)),
        ("dji-srt/mavic_pro.SRT", 468, (-20.2533, 149.0251), (-20.2532, 149.0251)),
        ("dji-srt/old_format.SRT", 468, (-20.2533, 149.0251), (-20.2532, 149.0251)),
        ("dji-srt/p4p_sample.SRT", 5, (47.4692, 8.209), (47.4692, 8.209)),
    ],
)
def test_real_dji_subtitles(shared_data, name, count, first, last):
    poses = read_recording(shared_data / "positions" / name).poses
    assert (len(poses), (poses[0].lat, poses[0].lon), (poses[-1].lat, poses[-1].lon)) == (count, first, last)


def test_real_subtitles_without_gps_and_real_gpx(shared_data):
    assert read_recording(shared_data / "positions/dji-srt/mavic_air.SRT").poses == []
    path = shared_data / "positions/gpx/cerknicko-jezero.gpx"
    poses = read_recording(path).poses
    assert len(poses) == path.read_text().count("<trkpt") == 296
    assert (poses[0].lat, format_iso(poses[0].utc_ns)) == (45.772175035, "2010-08-05T14:23:59.000Z")
