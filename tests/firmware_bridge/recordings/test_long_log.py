import pytest

from firmware_bridge.recordings import long_log, read_recording, sample_long_log
from testbed.receivers import START_NS, nmea

SECONDS = 2400


def fixes(seconds, **options):
    return b"".join(
        nmea(second, lat=44 + second * 1e-5, quality=int(second % 500 > 5), **options) for second in seconds
    )


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(long_log, "LONG_BYTES", 100_000)
    return tmp_path / "night.nmea"


def test_only_the_stretch_around_the_frames_is_read_and_it_places_them_alike(path):
    stray = nmea(900_000)  # one fix with a wrong date
    path.write_bytes(fixes(range(1510)) + stray + fixes(range(1510, SECONDS)))
    whole, positions = read_recording(path).screened().track(), sample_long_log(path).positions()
    times_ns = [START_NS + tenths * 10**8 for tenths in range(14_000, 17_000, 7)]
    poses = [positions.pose_at(time_ns) for time_ns in times_ns]
    assert poses == [whole.pose_at(time_ns) for time_ns in times_ns] and None in poses and poses[0]
    assert 300 < len(positions.take_new()) < SECONDS / 3


def test_the_first_fix_is_found_after_a_long_wait_for_it(path):
    path.write_bytes(
        nmea(0, quality=0) * 500 + fixes(range(10, 20), kinds=("GGA",)) + fixes(range(20, SECONDS))
    )
    assert sample_long_log(path).track().poses[0].time_ns == START_NS + 10 * 10**9


@pytest.mark.parametrize(
    "log",
    [
        lambda: fixes(range(1000, 2000)) + fixes(range(1000)),
        lambda: fixes(range(SECONDS), kinds=("GGA",)),
        lambda: fixes(range(100)),
        lambda: bytes(200_000),
    ],
    ids=["out of order", "undated", "short", "not a log"],
)
def test_any_other_log_is_left_to_be_read_whole(path, log):
    path.write_bytes(log())
    assert sample_long_log(path) is None
