import time

import pytest

from edge.cameras import CameraSettings, open_sources
from firmware_bridge.errors import RowscoutError
from testbed.cameras import write_photo, write_video
from testbed.receivers import START_NS, Cable, nmea
from testbed.recordings import dji_cue, lat_at, seconds_at, srt

S = 10**9


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def track(tmp_path):
    """Its place tells the seconds since 21:30:00."""
    (tmp_path / "track").write_bytes(b"".join(nmea(second, lat_at(second)) for second in range(10)))
    return tmp_path / "track"


def seconds(camera, gps=None, **options):
    with open_sources(str(camera), gps and str(gps), **options) as (frames, positions):
        return [seconds_at(positions.pose_at(frame.time_ns)) for frame in frames]


def fill(folder, count=3):
    for number in range(count):
        write_photo(folder / f"frame{number + 8}.jpg", level=50 * number)


def test_a_bad_photo_is_named_skipped_and_keeps_its_slot(folder, track, caplog):
    fill(folder, 4)
    bad = folder / "frame9.jpg"
    bad.write_bytes(bad.read_bytes()[:-30])
    with open_sources(str(folder), str(track), fps=10) as (camera, _):
        frames = list(camera)
    assert [(frame.name, frame.index, frame.utc_ns - START_NS) for frame in frames] == [
        ("frame8.jpg", 0, 0),
        ("frame10.jpg", 2, 200_000_000),
        ("frame11.jpg", 3, 300_000_000),
    ]
    assert (camera.total, camera.skipped, camera.dropped) == (4, [str(bad)], 0)
    assert "frame9.jpg is damaged or cut short" in caplog.text


@pytest.mark.parametrize(
    "start", ["2026-09-15T21:30:02Z", "2026-09-15 21:30:02", "2026-09-15T23:30:02+02:00"]
)
def test_fps_and_start_time_a_folder(folder, track, start):
    fill(folder)
    assert seconds(folder, track, fps=2, start=start) == [2, 2.5, 3]


def test_a_track_without_dates_takes_its_date_from_the_start(folder, track):
    fill(folder)
    track.write_bytes(b"".join(nmea(second, lat_at(second), kinds=["GGA"]) for second in range(10)))
    assert seconds(folder, track, fps=1) == [0, 1, 2]
    assert seconds(folder, track, fps=1, start="2026-09-15T21:30:02Z") == [2, 3, 4]


def test_frames_outside_the_track_are_not_placed_and_the_user_is_told(folder, track, caplog):
    fill(folder)
    assert seconds(folder, track, fps=1, start="2026-09-15T23:30:00Z") == [None] * 3
    assert "lie outside the track" in caplog.text


def test_photos_are_joined_by_their_own_times_and_in_that_order(folder, track):
    for name, second in (("a", 7), ("b", 1), ("c", 2)):
        write_photo(folder / f"{name}.jpg", taken=f"23:30:0{second}", zone="+02:00")
    assert seconds(folder, track) == seconds(folder, track, fps=10) == [1, 2, 7]
    assert seconds(folder, track, fps=1, start="2026-09-15T21:30:00Z") == [0, 1, 2]


def test_one_timed_photo_does_not_overrule_the_rate_of_the_rest(folder, track):
    fill(folder, 2)
    write_photo(folder / "frame99.jpg", taken="10:00:00", zone="+00:00")
    assert seconds(folder, track, fps=1) == [0, 1, 2]


def test_times_without_a_zone_need_a_start_or_an_offset(folder, track):
    for second in (1, 4):
        write_photo(folder / f"IMG_20260915_23400{second}.jpg")
    with pytest.raises(RowscoutError, match="no time zone"):
        seconds(folder, track)
    assert seconds(folder, track, start="2026-09-15T21:30:02Z") == [2, 5]
    assert seconds(folder, track, camera_settings=CameraSettings(utc_offset_h=2 + 1 / 6)) == [1, 4]


def test_geotagged_photos_need_no_track(folder):
    for second, place in ((0, (lat_at(4), 7)), (1, None), (2, (lat_at(5), 7)), (50, (lat_at(6), 7))):
        write_photo(folder / f"{second}.jpg", taken=f"10:00:{second:02d}", place=place)
    assert seconds(folder) == seconds(folder, folder) == seconds(folder, fps=5) == [4, None, 5, 6]


def test_untimed_photos_need_a_rate_only_to_be_placed(folder, track):
    fill(folder)
    assert seconds(folder) == [None] * 3
    with pytest.raises(RowscoutError, match="--fps"):
        seconds(folder, track)


@pytest.mark.parametrize(
    "options", [{"fps": 0}, {"fps": float("nan")}, {"fps": 1, "start": "01/02/2026 10:00"}]
)
def test_bad_timing_options_are_refused(folder, options):
    fill(folder)
    with pytest.raises(RowscoutError, match=r"--fps|--start"):
        seconds(folder, **options)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")])
def test_a_video_is_timed_by_its_own_timestamps(tmp_path, track, name, codec, caplog):
    video = write_video(tmp_path / name, count=5, fps=4, codec=codec)
    assert seconds(video, track) == [0, 0.25, 0.5, 0.75, 1]
    assert seconds(video, track, fps=1, start="2026-09-15T21:30:03Z") == [3, 4, 5, 6, 7]
    assert "damaged" not in caplog.text


def test_subtitles_beside_a_video_are_found(tmp_path):
    video = write_video(tmp_path / "DJI_0001.MP4", count=3, fps=2)
    video.with_suffix(".SRT").write_text(srt(dji_cue(0), dji_cue(1)))
    assert seconds(video) == seconds(video, start="2026-09-15T21:30:00Z") == [0, 0.5, 1]


def test_a_video_cut_short_gives_its_frames_and_is_named(tmp_path, caplog):
    video = write_video(tmp_path / "a.avi", count=40, codec="MJPG")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with open_sources(str(video)) as (camera, _):
        assert 10 < len(list(camera)) < 25
    assert camera.skipped == [str(video)]
    assert "cut short" in caplog.text
    video.write_bytes(b"not a video")
    with pytest.raises(RowscoutError, match="not a video"):
        seconds(video)


def test_a_recording_is_paced_on_the_clock_of_a_live_receiver(folder, tmp_path):
    fill(folder, 5)
    with Cable(tmp_path) as cable, open_sources(str(folder), str(cable.path), fps=10) as (camera, positions):
        frames = []
        for frame in camera:
            assert frame.time_ns <= time.monotonic_ns()
            frames.append(frame)
            elapsed_s = round((time.monotonic_ns() - frames[0].time_ns) / 1e9, 2)
            cable.send(nmea(elapsed_s, lat_at(elapsed_s)))
        positions.wait_until_settled(frames[3].time_ns)
        assert seconds_at(positions.pose_at(frames[3].time_ns)) == pytest.approx(0.3, abs=0.15)
    assert [frame.time_ns - frames[0].time_ns for frame in frames] == [step * S // 10 for step in range(5)]


def test_stop_ends_a_paced_recording_between_frames(folder, tmp_path):
    fill(folder)
    with Cable(tmp_path) as cable, open_sources(str(folder), str(cable.path), fps=0.001) as (camera, _):
        assert [camera.stop() for _ in camera] == [None]


def test_the_planes_frames_are_placed_from_its_tlog(shared_data):
    plane = shared_data / "positions/mavlink/plane"
    with open_sources(str(plane), str(plane / "flight.tlog")) as (camera, positions):
        poses = [positions.pose_at(frame.time_ns) for frame in camera]
    assert len(poses) == 18
    assert all(70 < pose.height_m < 90 and pose.roll_deg is not None for pose in poses)
    assert (poses[0].lat, poses[0].lon) == pytest.approx((-35.363353, 149.164585), abs=1e-5)
