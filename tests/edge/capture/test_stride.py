"""Work follows the ground covered, and the survey is as good as that of every frame."""

import cv2
import numpy as np
import pytest

from edge.cameras import Frame, open_sources, video
from edge.capture.stride import LAG_FRAMES, Stride
from edge.motion import Speed
from edge.survey import describe
from firmware_bridge.utc import format_iso
from testbed import counting
from testbed.recordings import write_clip
from testbed.rows import HardRow
from tests.edge.capture.live_rig import Blobs, live_surveys
from tests.edge.capture.rig import (
    HEIGHT,
    START_NS,
    WIDTH,
    Row,
    capture,
    covered_m,
    events,
    hanging,
    places,
    query,
    steady,
    survey,
)
from tests.edge.capture.test_sight import Unlit

UNEVEN = np.cumsum(np.repeat([0.07, 0, 0.3, 0.1, -0.08, 0.08], [25, 12, 6, 15, 8, 24])).tolist()


def examined(path):
    return [number for (number,) in query(path, "SELECT number FROM frames")]


def steps(views_per_frame, fps=30, receiver_mps=0.0, **options):
    """The views between the frames that a stride wants, when it is told each one's true speed."""
    stride, wanted = Stride(LAG_FRAMES, **options), []
    for index, views in enumerate(views_per_frame):
        if stride.wants(Frame(None, index, round(index * 1e9 / fps))):
            stride.note(index, Speed(views * fps, (index - max(wanted, default=-1)) / fps, 1.5, receiver_mps))
            wanted.append(index)
    return np.diff(np.cumsum(views_per_frame)[wanted])


@pytest.mark.parametrize(
    ("views", "frames"), [(0.001, 8), (0.02, 6), (0.031, 4), (0.06, 2), (0.1, 1), (0.3, 1)]
)
def test_a_step_is_an_eighth_of_a_view_or_a_moment(views, frames):
    assert steps([views] * 60)[LAG_FRAMES:] == pytest.approx(frames * views)


def test_a_row_that_comes_back_after_far_scenery_is_met_with_a_short_step():
    assert steps([0.1] * 30 + [0.01] * 60 + [0.1] * 30).max() < 0.45  # 0.8 at the scenery's pace
    assert steps([0.01] * 60 + [0.1] * 30, receiver_mps=4.5).max() < 0.35


def test_a_start_from_standstill_costs_one_long_step():
    assert (steps([0.0] * 31 + [0.3] * 20, fps=10) > 0.31).sum() <= 1


def test_a_hard_row_counts_the_same_from_a_quarter_of_its_frames(tmp_path):
    row = HardRow(3, length=8)
    pictures = row.drive(np.arange(0, row.length, 0.032))
    some, every = (counting.survey(tmp_path, pictures, 30, every_frame=each) for each in (False, True))
    assert (some.frames, every.frames, every.passed_frames) == (250, 250, 0)
    assert some.passed_frames > 170 and f"{250 - some.passed_frames} examined" in describe(some)
    assert some.bunches == pytest.approx(every.bunches, rel=0.03)
    assert (some.dropped_frames, some.doubted_frames) == (0, {})


def test_every_frame_is_examined_while_nothing_shows(tmp_path):
    summary = survey(tmp_path, Unlit(steady(121), bunches=9))
    assert set(range(45, 86)) <= set(examined(summary.path)) and summary.passed_frames > 20
    assert summary.blind_frames == {"dark": pytest.approx(50, abs=1)}
    assert covered_m(summary.path) == [pytest.approx((-1, 4.35), abs=0.06), (7.5, 13)]


def test_a_live_camera_decodes_only_what_is_examined_and_drops_nothing(tmp_path, quick_board):
    decoded = []

    class Encoded(Row):
        def __iter__(self):
            for frame in super().__iter__():
                yield Frame(lambda at=frame: decoded.append(at.index) or at.image, frame.index, frame.time_ns)

    (summary,) = live_surveys(tmp_path, Encoded(steady()))
    assert decoded == examined(summary.path) and len(decoded) < 40
    assert (summary.dropped_frames, events(summary.path), places(summary.path)) == (
        0,
        [],
        hanging(2, 3, 4, 5),
    )


def survey_file(out, source, cores):
    with open_sources(str(source), fps=10, start=format_iso(START_NS)) as (camera, _):
        loop = capture(out, Row(UNEVEN))
        loop.camera, loop.detector, loop.cores = camera, Blobs(), cores
        return next(loop.surveys())


def tables(summary):
    return [query(summary.path, f"SELECT * FROM {name}") for name in ("frames", "detections", "bunches")]


def test_photos_that_are_passed_over_are_not_read_and_cores_change_nothing(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for frame in Row(UNEVEN):
        cv2.imwrite(str(photos / f"{frame.index}.bmp"), frame.image)
    first = survey_file(tmp_path, photos, 1)
    assert (first.frames, places(first.path)) == (
        len(UNEVEN),
        hanging(2, 3, 4, 5),
    ) and first.passed_frames > 25
    for number in set(range(len(UNEVEN))) - set(examined(first.path)):
        (photos / f"{number}.bmp").write_bytes(b"never looked at")
    for cores in (2, 8):
        again = survey_file(tmp_path, photos, cores)
        assert (tables(again), again.skipped_files) == (tables(first), ())
    (bad := photos / f"{examined(first.path)[9]}.bmp").write_bytes(b"cut short")
    one, eight = (survey_file(tmp_path, photos, cores) for cores in (1, 8))
    assert str(bad) in one.skipped_files and (tables(one), one.skipped_files) == (
        tables(eight),
        eight.skipped_files,
    )


def test_a_video_converts_only_what_is_examined_and_cores_change_nothing(tmp_path, monkeypatch):
    writer = cv2.VideoWriter(str(tmp_path / "row.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (WIDTH, HEIGHT))
    for frame in Row(UNEVEN):
        writer.write(frame.image)
    writer.release()
    converted, retrieve = [], video.Capture.retrieve
    monkeypatch.setattr(video.Capture, "retrieve", lambda self: converted.append(1) or retrieve(self))
    first = survey_file(tmp_path, tmp_path / "row.avi", 1)
    assert (first.frames, len(converted)) == (len(UNEVEN), len(UNEVEN) - first.passed_frames)
    assert places(first.path) == hanging(2, 3, 4, 5) and first.passed_frames > 25
    assert tables(survey_file(tmp_path, tmp_path / "row.avi", 4)) == tables(first)


def test_a_video_leaves_b_frames_undecoded_and_cores_change_nothing(tmp_path, monkeypatch):
    row = Row(np.arange(0, 6, 0.03).tolist())
    clip = write_clip(tmp_path / "row.mp4", [frame.image for frame in row], fps=30, b_frames=2)
    left_out, wants = [], Stride.wants
    monkeypatch.setattr(Stride, "wants", lambda *args: left_out.append(args[1].left_out) or wants(*args))

    def survey_clip(cores):
        with open_sources(str(clip), fps=30, start=format_iso(START_NS)) as (camera, _):
            loop = capture(tmp_path, row)
            loop.camera, loop.detector, loop.cores = camera, Blobs(), cores
            return next(loop.surveys())

    first = survey_clip(1)
    assert (first.frames, first.bunches, first.skipped_files) == (200, 4, ()) and sum(left_out) > 80
    assert max(np.diff(examined(first.path))) <= 0.28 * 30
    assert tables(survey_clip(4)) == tables(first)
