import json
import threading
import time

import cv2
import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

from edge.cameras import open_sources
from edge.capture import place_survey
from edge.capture.status import status_text
from edge.compactness import shipped_gauge
from edge.survey import describe, summarise
from edge.vision import TEACH_ADVICE
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from testbed.receivers import Autopilot, Cable, wait_for
from tests.edge.capture.rig import (
    START_NS,
    Row,
    capture,
    fixes,
    hanging,
    places,
    query,
    steady,
    survey,
)

HANGING = hanging(2, 3, 4, 5)


def test_each_bunch_is_logged_once_where_it_hangs(tmp_path, caplog):
    summary = survey(tmp_path, device="quad-1")
    assert (summary.frames, summary.bunches, summary.ending, summary.device) == (71, 4, "finished", "quad-1")
    assert places(summary.path) == HANGING
    assert query(summary.path, "SELECT width_cm, length_cm FROM bunches") == [pytest.approx((10, 20))] * 4
    for (jpeg,) in query(summary.path, "SELECT jpeg FROM thumbnails"):
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[16, 8, 0] > 180
    config, checksums = query(summary.path, "SELECT config, model_checksums FROM survey")[0]
    assert json.loads(config)["distance"] == 1
    assert json.loads(checksums) == Row.bundle.checksums | shipped_gauge().checksums
    assert query(summary.path, "PRAGMA foreign_key_check") == []
    assert list(tmp_path.iterdir()) == [summary.path]
    assert [
        message for message in caplog.messages if "not rated" not in message and "Logging" not in message
    ] == []


def test_without_a_fix_bunches_are_counted_but_have_no_place(tmp_path):
    summary = survey(tmp_path, positions=Positions())
    assert query(summary.path, "SELECT lat, placement, width_cm FROM bunches") == [(None, None, None)] * 4
    assert query(summary.path, "SELECT * FROM coverage") == []
    assert "4 nowhere" in describe(summary)


def test_utc_runs_on_through_a_loss_of_fix(tmp_path):
    summary = survey(tmp_path, positions=Positions("gnss", Track(fixes(steady())[:35])))
    assert query(summary.path, "SELECT lat, utc_ns FROM frames")[-1] == (None, START_NS + 7 * 10**9)


def test_bunches_seen_before_the_first_move_are_placed_with_hindsight(tmp_path):
    summary = survey(tmp_path, Row([2.0] * 50 + [2 + north_m for north_m in steady(50)]))
    assert places(summary.path) == HANGING
    assert query(summary.path, "SELECT DISTINCT placement FROM coverage") == [("bunch",)]


def test_a_wrong_side_is_obeyed_and_pointed_out(tmp_path):
    summary = survey(tmp_path, side="left")
    assert [round(east_m, 2) for _, east_m in places(summary.path)] == [-1] * 4
    assert "--side right" in describe(summary)
    assert place_survey(summary.path, side="right").mount_warnings == ()


class LatePositions(Positions):
    """Gives each fix a second after the frame of its time."""

    def __init__(self):
        super().__init__("gnss")
        self.coming, self.waited = fixes(steady()), 0

    def arrive(self, index):
        while self.coming and self.coming[0].time_ns <= START_NS + (index - 10) * 10**8:
            self._untaken.append(self.coming.pop(0))
            self._track.append(self._untaken[-1])

    def settled(self, time_ns):
        return not self.coming or time_ns < self.coming[0].time_ns

    def wait_until_settled(self, time_ns):
        self.waited += 1
        self.arrive(1000)


def test_a_frame_waits_for_its_fix_while_detection_goes_on(tmp_path):
    positions = LatePositions()
    summary = survey(tmp_path, Row(steady(), before_frame=positions.arrive), positions)
    assert (summary.frames_with_position, positions.waited > 0) == (71, True)
    assert places(summary.path) == HANGING
    assert query(summary.path, "SELECT count(*) FROM fixes") == [(71,)]


def test_an_unfamiliar_scene_is_marked_and_advised_on_once(tmp_path, caplog):
    summary = survey(tmp_path, Row(steady(), familiar=lambda index: index > 45))
    assert (summary.unreliable, summary.unreliable_bunches) == (True, 4)
    assert "UNRELIABLE" in describe(summary)
    assert caplog.messages.count(TEACH_ADVICE) == 1


def test_a_few_unfamiliar_frames_mark_only_their_bunches(tmp_path, caplog):
    summary = survey(tmp_path, Row(steady(), familiar=lambda index: not 45 < index < 60))
    assert (summary.unreliable, summary.unreliable_bunches, summary.unreliable_frames) == (False, 1, 14)
    assert "14 frames unfamiliar" in describe(summary)
    assert TEACH_ADVICE not in caplog.messages


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        (RowscoutError("No frame."), "failed"),
        (ZeroDivisionError(), "failed"),
        (KeyboardInterrupt(), "stopped"),
    ],
)
def test_whatever_ends_the_loop_the_survey_is_closed_whole(tmp_path, fault, ending):
    def fail(index):
        if index == 45:
            raise fault

    with pytest.raises(type(fault)):
        survey(tmp_path, Row(steady(), before_frame=fail))
    (path,) = tmp_path.iterdir()
    assert (summarise(path).frames, summarise(path).ending) == (45, ending)
    assert places(path)[:3] == HANGING[:3]


def test_the_watcher_sees_every_frame_and_can_stop_the_survey(tmp_path):
    loop, lines = capture(tmp_path, every_frame=True), []

    def watch(progress):
        lines.append(status_text(progress))
        if progress.frames == 40:
            loop.stop.set()

    loop.watch = watch
    (summary,) = loop.surveys()
    assert (summary.frames, summary.ending, len(lines)) == (40, "stopped", 40)
    assert lines[-1] == "1 bunch, RTK, 3.6 km/h"


def test_a_stop_reaches_a_camera_that_gives_no_frames(tmp_path):
    def hang(index):
        if index == 5:
            loop.stop.set()
            wait_for(lambda: loop.camera._stopped)

    loop = capture(tmp_path, Row(steady(), before_frame=hang))
    assert [(summary.frames, summary.ending) for summary in loop.surveys()] == [(5, "stopped")]


def test_no_frame_leaves_no_file(tmp_path):
    with pytest.raises(RowscoutError, match="No frame could be read"):
        survey(tmp_path, Row([]), Positions())
    assert list(tmp_path.iterdir()) == []


def test_following_arming_without_an_autopilot_is_refused(tmp_path):
    with pytest.raises(RowscoutError, match="needs a live MAVLink link"):
        survey(tmp_path, follow_arming=True)


def test_each_flight_is_one_survey_and_the_pilot_is_told(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((16, 16), np.uint8))
    pilot, armed, landed, heard = Autopilot(), threading.Event(), threading.Event(), bytearray()
    row = Row(np.arange(0, 1000, 0.1))
    row.paced = True

    def fly():
        while not landed.wait(0.05):
            boot_ms = time.monotonic_ns() // 10**6 % 2**32
            cable.send(
                pilot.heartbeat(armed.is_set())
                + pilot.status()
                + pilot.attitude(boot_ms)
                + pilot.position(boot_ms)
            )
            heard.extend(cable.receive())

    def watch(progress):
        if not progress.recording:
            armed.set()
        elif progress.frames == 12:
            armed.clear()

    with Cable(tmp_path) as cable, open_sources(str(tmp_path / "a.png"), str(cable.path)) as (_, positions):
        (flight := threading.Thread(target=fly, daemon=True)).start()
        try:
            wait_for(lambda: positions.first_time_ns)
            loop = capture(tmp_path / "out", row, positions, follow_arming=True)
            loop.watch = watch
            surveys = loop.surveys()
            first, second = next(surveys), next(surveys)
        finally:
            landed.set()
            flight.join()
    assert first.id != second.id
    for summary in (first, second):
        assert (summary.ending, summary.frames_with_position) == ("disarmed", summary.frames)
    assert "bunches" in {sent.to_dict().get("name") for sent in mavlink.MAVLink(None).parse_buffer(heard)}
