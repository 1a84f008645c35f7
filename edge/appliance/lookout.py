"""Watches the last few seconds of a running rig for what would spoil the survey without stopping it."""

import time
from collections import deque
from dataclasses import replace

import cv2
import msgspec
import numpy as np

from edge.appliance.doctor import MAX_HDOP, CameraSample, check_power, check_speed, unset_keys, view_span
from edge.cameras import Frame
from edge.capture import CameraConfig, Examined, Progress, RunConfig
from edge.motion import Motion
from edge.placing import Mount, Placer, side_seen
from firmware_bridge.pose import MOVING_MPS, Pose

MAX_FLICKER = 0.12  # of the brightness, from frame to frame
SPEED_TOLERANCE = 1.3
UNFAMILIAR_ADVICE = "Check that the camera faces the fruit. If it does, teach a model, and upload it."
TOO_SLOW_ADVICE = "Set-up gives the top speed. Set that there, and drive no faster."
_FRAMES, _VIEWS, _FIXES, _SHIFTS = 30, 20, 3, 300
_FEWEST_VIEWS, _FEWEST_BUNCHES, _FEWEST_SHIFTS = 5, 10, 20
_BANDS = 8  # a dimmed lamp stripes a rolling shutter's rows, and may leave the frame's mean as it is
_REST_NS = 3 * 10**9
_RUN = 10
_LIT_LEVEL = 8
_POWER_INTERVAL_S = 5.0


class CameraHistory:
    """One camera's latest frames, as a few figures each."""

    def __init__(self) -> None:
        self.frames: deque[tuple[int, int]] = deque(maxlen=_FRAMES)  # index and time
        self.views: deque[tuple[bool, int]] = deque(maxlen=_VIEWS)  # familiar, and bunches
        self.examining_s: deque[float] = deque(maxlen=_VIEWS)
        self.steps: deque[tuple[float, float]] = deque(maxlen=_SHIFTS)  # in pixels, and in metres
        self.forward: complex | None = None
        self.flickers = False
        self._bands: list[np.ndarray] = []  # of consecutive frames
        self._bands_due_ns = 0
        self._frame: Frame | None = None
        self._view: Examined | None = None
        self._motion: Motion | None = None

    def add(self, progress: Progress, number: int) -> None:
        """Take what is new of the camera with this number."""
        frame, view, pose = progress.newest[number], progress.views[number], progress.pose
        motion = progress.motions[number] if progress.motions else None
        if frame is None:
            self.frames.clear()
            self._bands, self.flickers = [], False
        elif not self.frames or self.frames[-1] != (frame.index, frame.time_ns):
            self.frames.append((frame.index, frame.time_ns))
            if frame.time_ns >= self._bands_due_ns:
                self._watch_light(frame)
        if view is not None and view is not self._view:
            self.examining_s.append(progress.examining_s)
        if view is None or view.blind:
            self.views.clear()
        elif view is not self._view:
            self.views.append((view.detections.familiar is not False, len(view.detections)))
        if motion is not None and motion is not self._motion:
            self.forward = motion.forward or self.forward
            speed_mps = (pose and pose.speed_mps) or 0
            # Only with fruit in view is the picture's shift that of the fruit.
            has_fruit = view and len(view.detections)
            if has_fruit and speed_mps > MOVING_MPS and motion.shift and not motion.still:
                self.steps.append((abs(motion.shift), speed_mps * motion.elapsed_s))
        self._frame, self._view, self._motion = frame, view, motion

    def _watch_light(self, frame: Frame) -> None:
        """Judge flicker on a burst of frames, and then rest: the loop leaves most frames undecoded."""
        green = frame.image[::8, ::16, 1].astype(np.float32)
        self._bands.append(cv2.resize(green, (1, _BANDS), interpolation=cv2.INTER_AREA))
        if len(self._bands) == _FRAMES:
            bands, self._bands, self._bands_due_ns = np.array(self._bands), [], frame.time_ns + _REST_NS
            # Passing vines change the light smoothly, so a frame is compared with its neighbours' mean.
            jump = np.median(np.abs(np.diff(bands, 2, axis=0)).mean(axis=1) / 2)
            self.flickers = bool(bands.mean() >= _LIT_LEVEL and jump > MAX_FLICKER * bands.mean())

    @property
    def unfamiliar(self) -> bool:
        views = list(self.views)
        return len(views) >= _FEWEST_VIEWS and 2 * sum(familiar for familiar, _ in views) < len(views)

    def is_too_slow(self, config: CameraConfig, cameras: int, pose: Pose | None) -> bool:
        """Whether the speed check fails. It waits for a few frames, since the first are slow."""
        if len(self.examining_s) < _FEWEST_VIEWS or self._frame is None or self._view is None:
            return False
        span = view_span(config.mount, self._view.detections.frame_size, pose)
        finding = check_speed(self.sample(self._frame), span, config.settings, cameras, live=True)
        return finding.verdict == "failed"

    def sample(self, frame: Frame) -> CameraSample:
        """The history up to `frame`, as the preflight's checks take it."""
        views = list(self.views)
        index, time_ns = next(iter(list(self.frames)), (frame.index, frame.time_ns))
        return CameraSample(
            None,
            None,
            first=replace(frame, index=index, time_ns=time_ns),
            last=frame,
            familiar=[familiar for familiar, _ in views],
            bunches=[bunches for _, bunches in views],
            frame_s=list(self.examining_s),
            forward=self.forward,
        )

    def distance_m(self, mount: Mount, size: tuple[int, int]) -> float | None:
        """The fruit's distance, from its shift in the picture and the receiver's speed. It needs `hfov`."""
        steps, side = list(self.steps), side_seen(mount, self.forward) or mount.side
        if len(steps) < _FEWEST_SHIFTS or side is None:
            return None
        facing = {"side": side} if mount.pan_deg is None else {}
        at_one_metre = Placer(msgspec.structs.replace(mount, distance_m=1.0, **facing), "none")
        px_per_m = at_one_metre.px_per_m(Pose(0, 0, 0, course_deg=0), size)
        # Sums, since a frame's time may jitter. Then their median, since a gap shows the row behind.
        pixels, metres = np.array(
            [np.sum(run, axis=0) for run in np.array_split(steps, len(steps) // _RUN)]
        ).T
        return px_per_m and round(px_per_m * float(np.median(metres / pixels)), 2)


class Lookout:
    """Turns the loop's progress into warnings, on the thread that calls `update`, and not on the loop's."""

    def __init__(self, cameras: int) -> None:
        self.unread: deque[Progress] = deque(maxlen=16)  # the loop appends to it
        self.cameras = [CameraHistory() for _ in range(cameras)]
        self.fixes: deque[Pose] = deque(maxlen=_FIXES)
        self.warnings: dict[str, str] = {}  # with the advice for each
        self._power: dict[str, str] = {}
        self._power_due_s = 0.0

    def update(self, config: RunConfig) -> None:
        progress = None
        while self.unread:
            progress = self.unread.popleft()
            if progress.pose is None:
                self.fixes.clear()
            elif not self.fixes or self.fixes[-1] is not progress.pose:
                self.fixes.append(progress.pose)
            for number, camera in enumerate(self.cameras[: min(len(progress.newest), len(progress.views))]):
                camera.add(progress, number)
        if progress is not None:
            of_the_survey = self._of_cameras(config, progress) | self._of_the_drive(config, progress)
            self.warnings = self._of_the_power() | of_the_survey

    def _of_the_power(self) -> dict[str, str]:
        if time.monotonic() >= self._power_due_s:
            self._power_due_s, finding = time.monotonic() + _POWER_INTERVAL_S, check_power()
            self._power = {"under-voltage": finding.fix or ""} if finding.verdict == "failed" else {}
        return self._power

    def _of_cameras(self, config: RunConfig, progress: Progress) -> dict[str, str]:
        warnings = {}
        for camera, each in zip(self.cameras, config.cameras, strict=True):
            if unset := unset_keys(each.mount, progress.pose):
                names = ", ".join(unset).replace("hfov", "lens")
                warnings[f"not set: {names}"] = "Bunches get only a rough place. Open Set-up."
            if camera.flickers:
                warnings["the light flickers"] = "Check the lamp's wiring, and do not dim it."
            if camera.unfamiliar:
                warnings["unfamiliar scene"] = UNFAMILIAR_ADVICE
            if camera.is_too_slow(each, len(self.cameras), progress.pose):
                warnings[f"cannot keep up with {each.settings.speed_kmh:g} km/h"] = TOO_SLOW_ADVICE
        # By the open survey alone, since the camera may have been turned round after the last.
        for motion, (_, mount, _, _) in zip(progress.motions, config.cameras, strict=False):
            if mount.side and (seen := side_seen(mount, motion.forward)) not in (None, mount.side):
                warnings["wrong side"] = f"The picture moves as if the camera looked {seen}. Open Set-up."
        reasons = [reason for reason, _ in progress.clarity]
        blurred, small = reasons.count("blurred"), reasons.count("small")
        if len(reasons) >= _FEWEST_BUNCHES and 2 * (blurred + small) > len(reasons):
            if blurred >= small:
                warnings["most fruit is blurred"] = "Wipe and focus the lens, slow down, or go closer."
            else:
                warnings["berries too small to rate"] = "Go closer, or fit a longer lens."
        return warnings

    def _of_the_drive(self, config: RunConfig, progress: Progress) -> dict[str, str]:
        warnings, top_kmh = {}, config.camera_settings.speed_kmh
        speeds_kmh = [3.6 * (fix.speed_mps or 0) for fix in self.fixes]
        if progress.recording and min(speeds_kmh, default=0) > SPEED_TOLERANCE * top_kmh:
            warnings["too fast"] = f"Slow down to {top_kmh:g} km/h."
        if min((fix.hdop or 0 for fix in self.fixes), default=0) > MAX_HDOP:
            warnings["poor position"] = "Places may be rows out. Give the antenna open sky."
        return warnings
