"""Tells the pilot and whoever watches the loop how it is doing, and what is wrong."""

import time
from collections.abc import Callable

from edge.cameras import Frame
from edge.capture.feed import Arrival, Examined
from edge.capture.health import Monitor
from edge.capture.pipeline import Pipeline
from edge.capture.progress import Control, Progress, State
from edge.capture.rig import Rig
from edge.survey import DOUBTS


class Reporter:
    """It keeps each camera's newest frame and view, between surveys too."""

    def __init__(self, rig: Rig, monitor: Monitor, orders: Control) -> None:
        self.beats = 0
        self.disk_fault: str | None = None  # why the last survey could not go on
        self._cameras, self._positions, self._monitor, self._orders = (
            rig.cameras,
            rig.positions,
            monitor,
            orders,
        )
        self._follows_arming = rig.config.follow_arming
        self._newest: list[Frame | None] = [None] * len(rig.cameras)
        self._examined: list[Examined | None] = [None] * len(rig.cameras)
        self._arrived_s = [time.monotonic()] * len(rig.cameras)
        self._spent_s = [0.0] * len(rig.cameras)

    def note_arrival(self, arrival: Arrival | None) -> None:
        if arrival is not None:
            self.beats += 1 + (arrival.examined.skipped if arrival.examined else 0)
            self._newest[arrival.camera], self._arrived_s[arrival.camera] = arrival.frame, time.monotonic()
        for number, camera in enumerate(self._cameras):
            if camera.fault:
                self._newest[number] = self._examined[number] = None

    def note_examined(self, examined: Examined) -> None:
        self._examined[examined.camera], self._spent_s[examined.camera] = examined, examined.spent_s

    def problems(self, survey: Pipeline | None) -> list[str]:
        """Between surveys too, so that a fault shows before the drive."""
        names = ["camera"] if len(self._cameras) == 1 else ["camera 1", "camera 2"]
        monitor, positions, cramped = self._monitor, self._positions, self._monitor.room == "no_thumbnails"
        disk = self.disk_fault
        if survey is None and disk is None:
            disk = (
                "disk full"
                if cramped or monitor.room == "full"
                else "disk failed"
                if monitor.failed
                else None
            )
        problems = [disk] if disk else []
        blinds = survey.events.blinds if survey else [view and view.blind for view in self._examined]
        cameras = list(zip(names, self._cameras, blinds, strict=True))
        problems += [f"no frames from {name}" for name, camera, _ in cameras if camera.fault]
        problems += [
            f"{name} {blind.replace('_', ' ')}"
            for name, camera, blind in cameras
            if blind and not camera.fault
        ]
        if survey and survey.doubt and not all(camera.fault for camera in self._cameras):
            problems.append(DOUBTS[survey.doubt].cause)
        unplaced = not positions.latest() if positions.live else survey and survey.events.lacks_position
        holds = {
            "receiver lost": positions.problem,
            "no position": unplaced and not positions.problem,
            "unfamiliar scene": survey and survey.unfamiliar,
            "disk nearly full": not disk and cramped,
            "hot": monitor.hot,
        }
        return problems + [problem for problem, so in holds.items() if so]

    def _state(self, survey: Pipeline | None) -> State:
        if survey is not None:
            return "parked" if all(motion.parked for motion in survey.motions) else "surveying"
        unarmed = self._orders.surveying and self._follows_arming and not self._positions.armed
        return "unarmed" if unarmed else "stopped"

    def report(self, survey: Pipeline | None, stops: int, watch: Callable[[Progress], object] | None) -> None:
        state, problems = self._state(survey), self.problems(survey)
        waiting = {"unarmed": "waiting to be armed", "stopped": "stopped"}.get(state)
        self._positions.report(survey.bunches if survey else 0, problems[0] if problems else waiting)
        if watch is None:
            return
        totals = [camera.total for camera in self._cameras]
        watch(
            Progress(
                total_frames=None if None in totals else sum(filter(None, totals)),
                recording=survey is not None,
                frames=survey.frames if survey else 0,
                bunches=survey.bunches if survey else 0,
                dropped_frames=survey.dropped if survey else 0,
                pose=survey.events.pose if survey and not self._positions.live else self._positions.latest(),
                unreliable=bool(survey and survey.unfamiliar),
                state=state,
                block=self._orders.block,
                path=survey.path if survey else None,
                beats=self.beats,
                newest=tuple(self._newest),
                arrived_s=tuple(self._arrived_s),
                views=tuple(self._examined),
                health=self._monitor.health,
                problems=tuple(problems),
                doubt=survey.doubt if survey else None,
                motions=tuple(survey.motions) if survey else (),
                clarity=survey.clarity if survey else (),
                examining_s=max(self._spent_s),
                stops=stops,
            )
        )
