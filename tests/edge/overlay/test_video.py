import os
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing

import av
import cv2
import numpy as np
import pytest

from edge.cameras import open_sources
from edge.overlay import check_overlay, write_overlay_video
from edge.overlay.annotations import annotated_frames
from edge.overlay.screen import BANNER_COLOUR, BUNCH_COLOURS, DOUBT_COLOUR, Screen
from edge.survey import DOUBTS, reading, summarise
from firmware_bridge.errors import RowscoutError
from ground_station.simulator import Scenario, Simulation
from rowscout import run_survey
from testbed.browser import CHROMIUM, chromium
from testbed.cameras import write_video


@pytest.fixture(scope="module")
def row(tmp_path_factory):
    folder = tmp_path_factory.mktemp("row")
    for frame in Simulation(Scenario(length_m=2)).frames():
        cv2.imwrite(str(folder / f"{frame.index}.jpg"), cv2.resize(frame.image, (801, 451)))
    return folder


@pytest.fixture(scope="module")
def surveyed(row, tmp_path_factory):
    return run_survey(row, fps=10, out=tmp_path_factory.mktemp("surveys"))[0].path


@pytest.fixture
def survey(surveyed, tmp_path):
    """A copy with nothing in doubt."""
    path = tmp_path / surveyed.name
    shutil.copy(surveyed, path)
    edit(path, "UPDATE survey SET unreliable = 0", "UPDATE frames SET unreliable = 0, doubt = NULL")
    edit(path, "UPDATE bunches SET unreliable = 0, doubt = NULL")
    return path


def edit(path, *statements):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))


def overlay(survey, *sources, name="overlay.mp4", **options):
    with ExitStack() as stack:
        cameras = [stack.enter_context(open_sources(str(source), fps=10))[0] for source in sources]
        write_overlay_video(survey, cameras, survey.with_name(name), **options)
    return survey.with_name(name)


def decoded(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def annotations(survey):
    with reading(survey) as database:
        return list(annotated_frames(database))


def pixels_of(colour, image):
    return np.abs(image.astype(int) - colour).max(axis=2) < 45


def test_it_is_a_video_for_phones_with_every_frame_at_its_time(survey, row):
    path = overlay(survey, row)
    with av.open(str(path)) as container:
        codec, duration_s = container.streams.video[0].codec_context, container.duration / 1e6
        assert (codec.name, codec.pix_fmt, codec.width % 2, codec.height % 2) == ("h264", "yuv420p", 0, 0)
    content, count = path.read_bytes(), summarise(survey).frames
    assert content.index(b"moov") < content.index(b"mdat")
    assert [time for time, _ in decoded(path)] == pytest.approx(np.arange(count) / 10)
    assert duration_s == pytest.approx(count / 10)


@pytest.mark.parametrize(("stretch", "step_s"), [("* 600", 1), ("/ 100", 1 / 60), ("* 0", 1 / 60)])
def test_very_slow_and_very_fast_frames_can_be_watched(survey, row, stretch, step_s):
    edit(survey, f"UPDATE frames SET time_ns = time_ns {stretch}", "DELETE FROM frames WHERE id > 3")
    assert [time for time, _ in decoded(overlay(survey, row))] == pytest.approx([0, step_s, 2 * step_s])


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_it_plays_to_its_end_in_a_browser(survey, row):
    edit(survey, "DELETE FROM frames WHERE id > 5")
    path = overlay(survey, row)
    path.with_suffix(".html").write_text(f"<video muted src={path.name}>")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(path.with_suffix(".html").as_uri())
        played = page.locator("video").evaluate("""async video => {
            const end = new Promise((done, fail) => Object.assign(video, {onended: done, onerror: fail}))
            await video.play()
            await end
            return [video.videoWidth, video.duration, video.getVideoPlaybackQuality().totalVideoFrames]
        }""")
    assert played == [800, 0.5, 5]


def test_a_bunch_adds_to_the_count_when_first_shown_and_the_count_ends_at_the_surveys(survey):
    edit(survey, "DELETE FROM detections WHERE track = (SELECT track FROM bunches WHERE id = 1)")
    edit(
        survey, "UPDATE bunches SET doubt = 'unlinked' WHERE id = 2", "UPDATE bunches SET unreliable = id = 3"
    )
    shown = set()
    for frame in annotations(survey):
        numbers = [box.bunch_id for box in frame.boxes if box.bunch_id]
        shown |= set(numbers)
        assert len(numbers) == len(set(numbers))
        assert (frame.bunches, frame.doubted) == (len(shown), len(shown & {2, 3}))
    assert len(shown) == summarise(survey).bunches > 3


def test_boxes_lie_on_their_bunches_and_doubt_has_a_banner_and_a_colour(survey, row):
    edit(
        survey,
        "DELETE FROM detections",
        "DELETE FROM bunches WHERE id > 2",
        "UPDATE bunches SET frame_id = 4, track = id, doubt = iif(id = 2, 'track_disagrees', NULL)",
        "INSERT INTO detections (frame_id, track, x0, y0, x1, y1, score) VALUES"
        " (1, 1, 100, 100, 200, 300, 1), (2, 2, 400, 100, 500, 300, 1), (3, 9, 100, 100, 200, 300, 1)",
        "UPDATE frames SET doubt = 'track_disagrees' WHERE id = 2",
        "UPDATE frames SET blind = 'dark', unreliable = 1 WHERE id = 4",
    )
    banners = [frame.banners for frame in annotations(survey)]
    assert banners[1] == [
        (
            f"In doubt: {DOUBTS['track_disagrees'].cause}",
            "Check --fps, --distance and --hfov, and the clock (--start)",
        )
    ]
    assert ["lamp" in banners[3][0][1], "rowscout train" in banners[3][1][1]] == [True, True]
    images = [image for _, image in decoded(overlay(survey, row))[:4]]
    lines = [round(pixels_of(BANNER_COLOUR, image)[-104:, -1].sum() / 26) for image in images]
    assert lines == [0, 2, 0, 4]
    labels = np.s_[52 + 86 : 52 + 99]  # just above the boxes
    for image, colour, x in ((images[0], BUNCH_COLOURS[1], 100), (images[1], DOUBT_COLOUR, 400)):
        assert np.median(pixels_of(colour, image[labels]).nonzero()[1]) == pytest.approx(x + 10, abs=10)
    assert not any(pixels_of(colour, images[2][labels]).any() for colour in BUNCH_COLOURS)


def test_frames_that_were_passed_over_are_shown_with_their_boxes_on_the_way(survey, row):
    edit(
        survey,
        "DELETE FROM detections",
        "DELETE FROM bunches WHERE id > 2",
        "UPDATE bunches SET frame_id = 1, track = id",
        "DELETE FROM frames WHERE id NOT IN (1, 5)",
        "UPDATE frames SET shift_x_px = 200, shift_y_px = 0",
        "INSERT INTO detections (frame_id, track, x0, y0, x1, y1, score) VALUES"
        " (1, 1, 100, 100, 200, 300, 1), (1, 2, 400, 100, 500, 300, 1), (5, 1, 260, 100, 360, 300, 1)",
    )
    pictures = decoded(overlay(survey, row))
    assert [time for time, _ in pictures] == pytest.approx(np.arange(5) / 10)
    labels = pictures[2][1][52 + 86 : 52 + 99]
    for bunch, x in ((1, 180), (2, 500)):  # half-way to its next sighting, and half the row's shift
        assert np.median(pixels_of(BUNCH_COLOURS[bunch], labels).nonzero()[1]) == pytest.approx(
            x + 10, abs=10
        )


def test_two_cameras_share_a_picture_and_a_count_but_not_their_tracks(row, tmp_path):
    other = shutil.copytree(row, tmp_path / "other")
    (other / "5.jpg").write_bytes(b"cut short")
    cv2.imwrite(str(other / "7.jpg"), cv2.resize(cv2.imread(str(other / "7.jpg")), (301, 555)))
    (summary,) = run_survey(row, second_camera=other, fps=10, out=tmp_path)
    frames = annotations(summary.path)
    first, second = (
        {b.bunch_id for f in frames if f.camera_id == n for b in f.boxes} - {None} for n in (1, 2)
    )
    assert first and second and not first & second
    assert frames[-1].bunches == summary.bunches
    pictures = decoded(overlay(summary.path, row, other))
    assert len(pictures) == len(list(row.iterdir()))
    assert pictures[0][1].shape[0] > 2 * 451


@pytest.mark.parametrize("cameras", [1, 2])
@pytest.mark.parametrize(
    "size", [(16, 16), (1920, 1080), (1081, 1921), (9000, 6001), (4001, 4000), (9000, 17)]
)
def test_any_frame_size_fits_1080p(survey, size, cameras):
    frame = max(annotations(survey), key=lambda frame: len(frame.boxes))
    for banners in range(4):
        screen = Screen(dict.fromkeys(range(1, cameras + 1), size), banners)
        screen.show(np.full((451, 801, 3), 90, np.uint8), frame, 0)
        short, long = sorted(screen.image.shape[:2])
        assert short <= 1080 and long <= 1920 and short % 2 == long % 2 == 0


def test_another_recording_or_an_interruption_leaves_the_old_overlay_alone(survey, row, tmp_path):
    edit(survey, "DELETE FROM frames WHERE id > 3")
    path = overlay(survey, row, name="Viña: 100%.MP4")
    video = write_video(tmp_path / "other.avi", codec="MJPG")
    before = path.read_bytes(), sorted(tmp_path.iterdir())
    with pytest.raises(RowscoutError, match="not the one that was surveyed"):
        overlay(survey, video, name=path.name)
    with pytest.raises(SystemExit):
        overlay(survey, row, name=path.name, watch=sys.exit)
    assert (path.read_bytes(), sorted(tmp_path.iterdir())) == before
    with pytest.raises(RowscoutError, match="is an input"):
        check_overlay(path, [row, path])


def test_what_could_not_be_written_or_would_destroy_a_file_is_refused(tmp_path, monkeypatch):
    video = write_video(tmp_path / "drive.mp4")
    (tmp_path / "link.mp4").symlink_to(video)
    (tmp_path / "notes.mp4").write_text("row 4")
    (tmp_path / "folder.mp4").mkdir()
    os.mkfifo(tmp_path / "pipe.mp4")
    for name, cameras, message in [
        ("a.avi", [video], r"must end in \.mp4"),
        ("a.mp4", [video, "picamera"], "--keep-every"),
        ("link.mp4", [video], "is the input"),
        ("drive.mp4/a.mp4", [], "cannot be written"),
        ("a" * 300 + ".mp4", [], "cannot be written"),
        *((f"{name}.mp4", [], "did not draw") for name in ("drive", "notes")),
        *((f"{name}.mp4", [], "not a file") for name in ("folder", "pipe")),
    ]:
        with pytest.raises(RowscoutError, match=message):
            check_overlay(tmp_path / name, cameras)
    check_overlay(tmp_path / "new/a.mp4", [video])
    assert not (tmp_path / "new").exists()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(RowscoutError, match=r'pip install "\.\[video\]"'):
        check_overlay(tmp_path / "a.mp4", [video])
