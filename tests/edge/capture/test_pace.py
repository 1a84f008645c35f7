import pytest

from edge.cameras import Frame
from edge.capture import Control
from edge.capture.pace import Pacer
from edge.capture.stride import Stride
from edge.motion import Speed
from tests.edge.capture.live_rig import live_surveys
from tests.edge.capture.rig import Row, covered_m, events, hanging, places, query, steady, survey

WITH_A_STOP = [*steady(31), *[3.0] * 150, *(3 + north_m for north_m in steady(41))]


def test_a_parked_vehicle_idles_and_misses_nothing_when_it_moves_on(tmp_path, quick_board):
    states = []
    (summary,) = live_surveys(tmp_path, Row(WITH_A_STOP), lambda progress: states.append(progress.state))
    assert events(summary.path) == [("pace", "parked"), ("pace", "full")] and "parked" in states
    assert query(summary.path, "SELECT DISTINCT skipped FROM frames WHERE number BETWEEN 75 AND 175") == [
        (4,)
    ]
    assert (len(WITH_A_STOP) - summary.frames <= 1, summary.dropped_frames) == (True, 0)
    assert places(summary.path) == hanging(2, 3, 4, 5)
    assert covered_m(summary.path) == [pytest.approx((-1, 8), abs=0.11)]


def test_heat_changes_nothing_for_a_recording(tmp_path, sensor):
    cool = survey(tmp_path, Row(WITH_A_STOP))
    sensor.write_text("90000")
    assert survey(tmp_path, Row(WITH_A_STOP)).passed_frames == cool.passed_frames


def test_a_hot_board_takes_longer_steps_until_it_has_cooled(tmp_path, sensor, quick_board):
    readings = {40: "80000", 100: "72000", 140: "69000"}

    def watch(progress):
        assert progress.health.temperature_c in (45, 80, 72, 69)
        if progress.beats in readings:
            sensor.write_text(readings[progress.beats])

    (summary,) = live_surveys(tmp_path, Row([index * 0.06 for index in range(180)], bunches=8), watch)
    (hot, hot_id), (full, full_id) = events(summary.path, "detail, frame_id")
    assert (hot, full) == ("hot", "full") and query(
        summary.path, f"SELECT number >= 137 FROM frames WHERE id = {full_id}"
    ) == [(1,)]
    skipped = "SELECT DISTINCT skipped FROM frames WHERE id BETWEEN {} AND {}"
    assert query(summary.path, skipped.format(hot_id + 1, full_id)) == [(4,)]
    assert query(summary.path, skipped.format(3, hot_id)) == [(1,)]
    assert places(summary.path) == hanging(*range(2, 10))


@pytest.mark.parametrize(
    ("cameras", "views_per_s", "spent_s", "pace"),
    [
        (1, 4, 0.02, "full"),
        (2, 4, 0.02, "slow"),
        (1, 4, 0.05, "slow"),
        (1, 1, 0.05, "full"),
        (1, 1, 0.11, "slow"),
    ],
)
def test_a_board_is_slow_when_it_cannot_examine_the_frames_that_are_needed(
    cameras, views_per_s, spent_s, pace
):
    stride = Stride(0)
    stride.note(0, Speed(views_per_s, 0.1, 1.5, 0))
    stride.wants(Frame(None, 0, 0))
    pacer = Pacer(None, stride, cameras)
    for index in range(200):
        pacer.note_load(Frame(None, index, index * 10**9 // 30), 5.0 if index == 190 else spent_s)
    assert pacer.pace(parked=False, hot=False) == pace
    for index in range(200, 500, 3):
        pacer.note_load(Frame(None, index, index * 10**9 // 30), 0.005)
    assert pacer.pace(parked=False, hot=False) == "full"


def test_ground_between_frames_that_do_not_overlap_is_logged_as_missed(tmp_path):
    path = survey(tmp_path, Row([*steady(11), 4.0, 4.1, 4.2]), every_frame=True).path
    assert events(path, "kind, detail, distance_m") == [("ground_missed", "frames_too_far_apart", 1.0)]


def test_surveys_are_started_stopped_and_named_while_the_camera_stays_up(tmp_path, quick_board):
    control, seen = Control(surveying=False), {}
    orders = {
        10: control.start,
        15: lambda: control.name_block("Nrth"),
        20: lambda: control.name_block(" North "),
        30: lambda: (control.stop(), control.name_block("South"), control.start()),
        40: lambda: (control.stop(), control.start()),
        50: control.stop,
    }

    def watch(progress):
        if progress.beats not in seen:
            seen[progress.beats] = progress
            orders.get(progress.beats, bool)()

    surveys = live_surveys(tmp_path, Row(steady()), watch, control)
    assert [(each.block, each.frames, each.ending) for each in surveys] == [
        ("North", 20, "stopped"),
        ("South", 10, "stopped"),
        ("South", 10, "stopped"),
    ]
    last = seen[71]
    assert (last.state, last.path, last.newest[0].index, last.health.hours_left > 0) == (
        "stopped",
        None,
        70,
        True,
    )
    assert last.views[0].frame.index > 65 and len(seen[25].views[0].detections) == 2


def test_a_slow_board_skips_by_distance_and_still_counts_every_bunch(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.capture.pace._SLOW_LOAD", 0)
    monkeypatch.setattr("edge.capture.pace._EASY_LOAD", 0)
    (summary,) = live_surveys(tmp_path, Row([index * 0.06 for index in range(120)]))
    assert events(summary.path) == [("pace", "slow")]
    assert query(summary.path, "SELECT DISTINCT skipped FROM frames WHERE id > 2") == [(4,)]
    assert places(summary.path) == hanging(2, 3, 4, 5)
