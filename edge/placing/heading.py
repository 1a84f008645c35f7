"""Where the vehicle's nose points, when the receiver knows only which way it is moving."""

import math
from typing import NamedTuple

from edge.motion import Motion
from edge.placing.earth import step_between
from firmware_bridge.pose import Pose
from firmware_bridge.track import signed_deg

_LEAST_ERROR_DEG = 1.5
_STANDING_MPS = 0.12
_COURSE_MPS = 0.4  # below this, a receiver's course is noise
_SURELY_MOVING_MPS = 1.0
_CHORD_M, _RTK_CHORD_M = 1.5, 0.3  # between two positions, for their bearing to serve as a course
_LONGEST_CHORD_S = 15.0
_SMOOTHING_M = 0.3
_UNSEEN_M = 3.0  # room enough to have turned round
_SHARP_DEG, _REVERSAL_DEG = 45.0, 120.0
_PROOF_M = 2.0  # of picture movement, to settle whether the vehicle is backing up
_LONGEST_REVERSE_M = 15.0  # with no picture movement to go by


class Heading(NamedTuple):
    deg: float
    error_deg: float  # one standard deviation


class Revision(NamedTuple):
    """Hindsight on earlier frames: they had this heading or, with None, the opposite of the one given."""

    first_frame: int
    last_frame: int
    heading: Heading | None


class HeadingFollower:
    """Takes every frame in order. Holds the heading at a standstill, and keeps it while backing up."""

    def __init__(self) -> None:
        self.revisions: list[Revision] = []
        self._motion = Motion()
        self._heading: Heading | None = None
        self._anchor: Pose | None = None  # where the course was last known
        self._backing = False
        self._unknown_from: int | None = None
        self._unsure_from: int | None = None  # from this frame on, the heading may be the wrong way round
        self._proof_m = self._unsure_m = 0.0
        self._proved_by_picture = False

    def update(self, frame_id: int, pose: Pose | None, motion: Motion) -> Heading | None:
        was_forward, self._motion = self._motion.forward, motion
        if pose is not None and pose.heading_deg is not None:
            self._heading, self._anchor = Heading(pose.heading_deg, _LEAST_ERROR_DEG), pose
            self._unknown_from = self._unsure_from = None
            return self._heading
        if was_forward and motion.forward == -was_forward:  # what passed for forward was backward
            self._proof_m = -self._proof_m
            if self._proved_by_picture:
                self._turn_about(0, frame_id)
                self._proof_m = -self._proof_m
        if pose is None:
            return None
        course_deg, moved_m = self._course(pose)
        if course_deg is not None:
            self._steer(frame_id, course_deg, moved_m)
            self._weigh_proof(frame_id, moved_m)
        elif self._heading is None and self._unknown_from is None:
            self._unknown_from = frame_id
        return self._heading

    def _course(self, pose: Pose) -> tuple[float | None, float]:
        """The direction of travel, if it can be told, and the distance since it last could."""
        anchor = self._anchor = self._anchor or pose
        north_m, east_m = step_between(anchor.lat, anchor.lon, pose.lat, pose.lon)
        moved_m, elapsed_s = math.hypot(north_m, east_m), (pose.time_ns - anchor.time_ns) / 1e9
        speed_mps = moved_m / max(elapsed_s, 1e-3) if pose.speed_mps is None else pose.speed_mps
        chord_m = _RTK_CHORD_M if pose.quality == "rtk_fixed" else _CHORD_M
        moving = speed_mps >= (_SURELY_MOVING_MPS if self._motion.still else _STANDING_MPS)
        if moved_m > _UNSEEN_M and (elapsed_s > _LONGEST_CHORD_S or not moving):
            self._anchor, self._heading, self._unknown_from, moved_m = pose, None, None, 0.0
        if moving and pose.course_deg is not None and (pose.speed_mps or 0) >= _COURSE_MPS:
            self._anchor = pose
            return pose.course_deg, moved_m
        if moving and moved_m >= chord_m:
            self._anchor = pose
            return math.degrees(math.atan2(east_m, north_m)), moved_m
        if elapsed_s > chord_m / _STANDING_MPS:  # a parked receiver's drift must not add up to a course
            self._anchor = pose
        return None, moved_m

    def _steer(self, frame_id: int, course_deg: float, moved_m: float) -> None:
        held = self._heading
        if held is None or moved_m > _UNSEEN_M:
            turn_deg = abs(signed_deg(course_deg - held.deg)) if held else 0.0
            self._heading = Heading(
                course_deg % 360, max(min(turn_deg, 180 - turn_deg), 3 * _LEAST_ERROR_DEG)
            )
            self._backing = False
            self._question(frame_id if self._unknown_from is None else self._unknown_from)
            if self._unknown_from is not None:
                self.revisions.append(Revision(self._unknown_from, frame_id - 1, self._heading))
                self._unknown_from = None
            return
        turn_deg = signed_deg(course_deg + 180 * self._backing - held.deg)
        if abs(turn_deg) > _SHARP_DEG:
            self._question(frame_id)
        if abs(turn_deg) > _REVERSAL_DEG:
            self._backing = not self._backing
            turn_deg = signed_deg(turn_deg + 180)
        gain = 1 - math.exp(-moved_m / _SMOOTHING_M)
        # The misfit measures the course's noise on a straight, and the smoothing's lag in a turn.
        error_deg = math.sqrt((1 - gain) * held.error_deg**2 + gain * turn_deg**2)
        self._heading = Heading((held.deg + gain * turn_deg) % 360, max(error_deg, _LEAST_ERROR_DEG))

    def _question(self, frame_id: int) -> None:
        self._unsure_from, self._proof_m, self._unsure_m = frame_id, 0.0, 0.0

    def _weigh_proof(self, frame_id: int, moved_m: float) -> None:
        """A receiver cannot tell backing up from turning on the spot and driving on. The camera can."""
        if self._unsure_from is None or self._unsure_from == frame_id:
            return
        self._unsure_m += moved_m
        if (seen_backing := self._motion.backing) is not None:
            self._proof_m += moved_m if seen_backing == self._backing else -moved_m
        if abs(self._proof_m) >= _PROOF_M:
            if self._proof_m < 0:
                self._turn_about(self._unsure_from, frame_id)
            self._unsure_from, self._proved_by_picture = None, True
        elif self._backing and self._unsure_m > _LONGEST_REVERSE_M:
            self._turn_about(self._unsure_from, frame_id)
            self._proof_m = 0.0

    def _turn_about(self, first_frame: int, frame_id: int) -> None:
        self.revisions.append(Revision(first_frame, frame_id - 1, None))
        self._backing = not self._backing
        if self._heading is not None:
            self._heading = Heading((self._heading.deg + 180) % 360, self._heading.error_deg)
