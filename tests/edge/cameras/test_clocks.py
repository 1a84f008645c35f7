"""Every track here is at `lat_at` the seconds since START, so a frame's place tells its time."""

import shutil
from datetime import timedelta

import pytest

from edge.cameras import CameraSettings, open_sources, photo_times
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import container, read_tags
from firmware_bridge.utc import format_iso
from ground_station.maps import make_maps
from rowscout import run_survey
from testbed.cameras import write_photo
from testbed.receivers import START, START_NS
from testbed.recordings import dji_cue, gpmf, gpx, lat_at, seconds_at, srt, write_clip

S = 10**9
ZONE = {"camera_settings": CameraSettings(utc_offset_h=2)}
APPLE = "com.apple.quicktime.creationdate"


@pytest.fixture
def track(tmp_path):
    """It begins a minute before the recordings."""
    (tmp_path / "track.gpx").write_text(gpx(range(-60, 60)))
    return tmp_path / "track.gpx"


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card/DCIM/100GOPRO").mkdir(parents=True)
    return tmp_path / "card/DCIM/100GOPRO"


def placed(camera, gps=None, **options):
    """Each frame's seconds since START by its place, which its UTC must agree with."""
    source = list(map(str, camera)) if isinstance(camera, list) else str(camera)
    with open_sources(source, gps and str(gps), **options) as (opened, positions):
        frames = list(opened)
        seconds = [seconds_at(positions.pose_at(frame.time_ns)) for frame in frames]
    assert not opened.skipped and [frame.index for frame in frames] == list(range(len(frames)))
    for frame, second in zip(frames, seconds, strict=True):
        assert None in (frame.utc_ns, second) or (frame.utc_ns - START_NS) / S == pytest.approx(
            second, abs=0.02
        )
    return seconds


def halves(first, count=6):
    return [first + step / 2 for step in range(count)]


def with_srt(video, seconds, **options):
    video.with_suffix(".SRT").write_text(srt(*(dji_cue(each, **options) for each in seconds)))
    return video


@pytest.mark.parametrize(
    ("name", "tags", "options"),
    [
        ("PXL_20260915_213000000.mp4", {}, ZONE),
        ("VID_20260915_233000.mp4", {}, ZONE),
        ("VID_20260915_233000.mp4", {"creation_time": "2026-09-15T21:30:03Z"}, {}),
        ("IMG_0001.MOV", {APPLE: "2026-09-15T23:30:00+0200"}, {}),
        ("PXL_20260101_000000000.mp4", {}, {"start": "2026-09-15T21:30:00Z"}),
    ],
    ids=["Pixel", "a zone is given", "Android", "iPhone", "--start wins"],
)
def test_a_videos_clocks_establish_its_start(tmp_path, track, name, tags, options):
    assert placed(write_clip(tmp_path / name, **tags), track, **options) == halves(0)


@pytest.mark.parametrize(
    ("name", "tags"), [("VID_20260915_233000.mp4", {}), ("a.mp4", {"creation_time": "2026-09-15T23:30:00Z"})]
)
def test_a_clock_without_a_zone_must_agree_with_the_first_fix(tmp_path, track, name, tags):
    video = write_clip(tmp_path / name, **tags)
    with pytest.raises(RowscoutError, match=r"no time zone.* --start 2026-09-15T21:30:00.000Z"):
        placed(video, track)
    for first in (0, -8):
        track.write_text(gpx(range(first, 60)))
        assert placed(video, track) == halves(0)


def test_an_exports_date_and_a_loggers_old_fix_do_not_set_the_start(tmp_path, track):
    track.write_text(gpx([-5000, *range(60)]))
    assert placed(write_clip(tmp_path / "a.mp4", creation_time="2026-11-01T10:17:00Z"), track) == halves(0)


def test_a_tracks_week_rollover(tmp_path, track):
    track.write_text(gpx(range(-60, 60), START - timedelta(weeks=1024)))
    assert placed(write_clip(tmp_path / "PXL_20260915_213000000.mp4"), track) == halves(0)


def test_a_bare_stream_needs_its_rate(tmp_path, track):
    video = write_clip(tmp_path / "drive.h264")
    with pytest.raises(RowscoutError, match="--fps"):
        placed(video, track)
    assert placed(video, track, fps=2) == halves(-60)


@pytest.mark.parametrize(("capture_fps", "step_s"), [("0.5", 2), ("8", 0.125), ("3", 0.5)])
def test_the_capture_rate_of_a_time_lapse_or_slow_motion(tmp_path, track, capture_fps, step_s):
    video = write_clip(tmp_path / "a.mp4", **{"com.android.capture.fps": capture_fps})
    assert placed(video, track)[4] == -60 + 4 * step_s


def test_a_gopro_time_lapse_is_timed_by_its_gps(tmp_path, track):
    video = write_clip(tmp_path / "a.mp4", 10, gopro=[gpmf(5 * second, rate=5) for second in range(5)])
    assert placed(video) == placed(video, track) == [2.5 * step for step in range(10)]


def test_a_gopros_stale_first_stamp_does_not_set_its_start(tmp_path, track):
    video = write_clip(tmp_path / "a.mp4", gopro=[gpmf(0, stale_s=1.5), gpmf(1), gpmf(2)])
    assert placed(video) == placed(video, track) == halves(0)


def test_a_paused_recording_is_timed_by_its_subtitles(tmp_path, track):
    video = with_srt(write_clip(tmp_path / "DJI_0001.MP4", 8, fps=1), [0, 1, 2, 3, 30, 31, 32, 33])
    assert placed(video) == placed(video, track, **ZONE) == [0, 1, 2, 3, 30, 31, 32, 33]


@pytest.mark.parametrize(
    ("tags", "options", "is_utc"),
    [({}, {}, False), ({}, ZONE, True), ({"creation_time": "2026-09-15T21:30:01Z"}, {}, True)],
)
def test_a_dji_date_is_kept_and_its_zone_is_not_guessed(tmp_path, tags, options, is_utc):
    video = with_srt(write_clip(tmp_path / "DJI_0001.MP4", **tags), range(4))
    with open_sources(str(video), **options) as (camera, _):
        clocks = next(iter(camera)).utc_ns, camera.local_start_ns
    assert clocks == ((START_NS, None) if is_utc else (None, START_NS + 7200 * S))


@pytest.mark.parametrize("suffix", [".MP4", ".MOV"])
def test_subtitles_inside_a_video(tmp_path, suffix):
    video = write_clip(tmp_path / f"DJI_0001{suffix}", subtitles=list(map(dji_cue, range(4))))
    assert placed(video) == placed(video, **ZONE) == halves(0)


@pytest.mark.parametrize("has_pyav", [True, False])
def test_a_trimmed_video_is_not_damaged(tmp_path, track, has_pyav, monkeypatch):
    video = write_clip(tmp_path / "a.mp4", 16, hidden=10)
    if not has_pyav:
        monkeypatch.setattr(container, "find_spec", lambda _: None)
    assert placed(video, track, start="2026-09-15T21:30:05Z") == halves(5)


def test_without_pyav_nothing_is_passed_over_in_silence(tmp_path, track, monkeypatch):
    gopro = write_clip(tmp_path / "gopro.mp4", gopro=[gpmf(0)])
    dji = write_clip(tmp_path / "dji.mp4", subtitles=[dji_cue(0)])
    phone = write_clip(tmp_path / "phone.mov", **{APPLE: "2026-09-15T23:30:00+0200"})
    dated = write_clip(tmp_path / "dated.mp4", creation_time="2026-09-15T23:30:00Z")
    monkeypatch.setattr(container, "find_spec", lambda _: None)
    for sources in ([gopro], [dji], [gopro, track], [phone, track]):
        with pytest.raises(RowscoutError, match=r"pip install .*\[video\]"):
            placed(*sources)
    with pytest.raises(RowscoutError, match="--start"):
        placed(dated, track)
    assert placed(with_srt(dji, range(4))) == placed(gopro, track, start=START) == halves(0)


def gopro(path, first, **options):
    packets = [gpmf(first + second, **options) for second in range(3)]
    return write_clip(path, gopro=packets, creation_time="2026-09-15T23:30:17Z")


def test_a_card_is_one_drive_of_chapters_and_later_recordings(card, track):
    videos = [gopro(card / f"GX{name}.MP4", first) for name, first in (("010008", 20), ("020007", 3))]
    videos.append(gopro(card / "GX010007.MP4", 0, fix=0))
    for litter in ("GL010007.LRV", "GX010007.THM", "._GX010007.MP4", "GOPR0009.JPG"):
        (card / litter).write_bytes(b"litter")
    shutil.copy(videos[0], card / "GX010008 copy.MP4")
    for source in (card.parents[1], card.parent, card, videos):
        assert placed(source) == [None] * 6 + halves(3) + halves(20)
    assert placed(card, track) == halves(0, 12) + halves(20)


@pytest.mark.parametrize("names", [("GOPR0007", "GP010007"), ("GH010007", "GH020007"), ("part9", "part10")])
def test_chapters_without_clocks_are_laid_end_to_end(card, track, names):
    for name in names:
        write_clip(card / f"{name}.MP4")
    assert placed(card, track) == halves(-60, 12)


def test_dji_chapters_are_joined_by_their_subtitles(card):
    later = with_srt(write_clip(card / "DJI_0001.MP4"), range(3, 7))
    assert placed([later, with_srt(write_clip(card / "DJI_0999.MP4"), range(3))]) == halves(0, 12)


def test_videos_that_cannot_be_joined_are_refused(card, track):
    first, third, other = (write_clip(card / f"GX{name}.MP4") for name in ("010007", "030007", "010008"))
    september, twin = (with_srt(write_clip(card / f"{name}.MP4"), range(4)) for name in ("DJI_1", "DJI_2"))
    august = with_srt(write_clip(card / "DJI_3.MP4"), range(4), start=START - timedelta(days=45))
    for videos, message in [
        ([third], "is chapter 3"),
        ([first, third], "not successive"),
        ([first, other], "not successive"),
        ([september, twin], "same time"),
        ([september, august], "2026-08-01 and 2026-09-15"),
    ]:
        with pytest.raises(RowscoutError, match=message):
            placed(videos, track)


def test_a_last_chapter_that_was_never_closed_is_named_and_skipped(card):
    gopro(card / "GX010007.MP4", 0)
    (card / "GX020007.MP4").write_bytes(b"cut short")
    with open_sources(str(card)) as (camera, _):
        assert (len(list(camera)), camera.skipped) == (6, [str(card / "GX020007.MP4")])


def photos(folder, names, seconds, **tags):
    for name, second in zip(names, seconds, strict=True):
        write_photo(folder / f"{name}.jpg", taken=f"23:30:{second:02d}", **tags)
    return folder


def test_the_frames_of_chapters_that_repeat_their_times(card, track):
    names = [f"GX0{chapter}0106_{frame}" for chapter in (1, 2) for frame in range(5)]
    assert placed(photos(card, names, [*range(5)] * 2), track, start=START) == list(range(10))


@pytest.mark.parametrize(
    "seconds", [[*range(0, 10, 2), *range(1, 10, 2)], [0] * 10], ids=["twice", "one time"]
)
def test_other_repeated_times_need_a_rate(card, track, seconds):
    photos(card, range(10), seconds, zone="+02:00")
    with pytest.raises(RowscoutError, match=r"repeat their times.*--fps"):
        placed(card, track)
    assert placed(card, track, fps=1) == list(range(10))


@pytest.mark.parametrize(
    "fix_seconds", [[-20] * 9, [-20, -20, 2, 2, 2, 5, 5, 5, 8]], ids=["frozen", "seldom"]
)
def test_a_stale_gps_time_does_not_shift_the_photos(card, track, fix_seconds):
    for second, fix_second in enumerate(fix_seconds):
        gps_time = (21, 30 + fix_second // 60, fix_second % 60)
        photos(card, [second], [second], gps_time=gps_time, place=(lat_at(fix_second), 7))
    assert placed(card, track) == list(range(9))
    if len(set(fix_seconds)) == 1:
        assert placed(card) == [None] * 9


@pytest.mark.parametrize(
    ("tags", "offset_h", "hours_on", "is_utc"),
    [
        ({"zone": "+02:00"}, None, 0, True),
        ({"gps_time": (21, 30, 0), "place": (1, 1)}, None, 0, True),
        ({}, 2, 0, True),
        ({}, None, 2, False),
    ],
)
def test_a_photos_time_zone_is_never_guessed(tmp_path, tags, offset_h, hours_on, is_utc):
    photo = write_photo(tmp_path / "a.jpg", taken="23:30:00", **tags)
    assert photo_times([read_tags(photo)], offset_h) == ([START_NS + hours_on * 3600 * S], is_utc)


def test_photos_of_one_second_are_spread_through_it(card, track):
    assert placed(photos(card, "abc", (0, 0, 1)), track, **ZONE) == [0, 0.5, 1]


def test_real_photos(shared_data):
    assert not photo_times([read_tags(shared_data / "photos/dji/DJI_0018.JPG")])[1]
    handheld = read_tags(shared_data / "photos/handheld/DSCN0010.jpg")  # its own clock is a day out
    assert format_iso(photo_times([handheld])[0][0]) == "2008-10-23T14:27:07.240Z"


def test_dji_flights_are_mapped_in_the_order_of_their_own_dates(tmp_path):
    for name, days in (("September", 0), ("August", -45)):
        video = with_srt(write_clip(tmp_path / f"{name}.MP4"), range(4), start=START + timedelta(days=days))
        run_survey(video, block=name, out=tmp_path / "surveys")
    surveys = make_maps(tmp_path / "surveys").surveys
    assert [(each.block, format_iso(each.utc_ns)[:10]) for each in surveys] == [
        ("August", "2026-08-01"),
        ("September", "2026-09-15"),
    ]
