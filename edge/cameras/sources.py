"""Opens the cameras and a position source together, so that frames and poses are on one clock."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from edge.cameras.camera import Camera
from edge.cameras.folder import FolderCamera
from edge.cameras.footage import kept_footage, photo_footage, video_footage
from edge.cameras.live import LiveCamera, find_device
from edge.cameras.settings import CameraSettings
from edge.cameras.tracks import read_track
from edge.cameras.video import VideoCamera
from edge.images import PHOTO_SUFFIXES, list_photos
from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from firmware_bridge.live import LivePositions, find_transport
from firmware_bridge.positions import LinkSettings, Positions
from firmware_bridge.recordings import (
    PhotoTags,
    RecordedTrack,
    photo_times,
    read_recording,
    read_tags,
    sample_long_log,
    subtitles_beside,
    timed_poses,
)
from firmware_bridge.utc import DAY_NS, format_iso, nearest_with_time_of_day, parse_iso, time_in_name, to_ns

log = logging.getLogger(__name__)

NOMINAL_FPS = 10.0  # only orders the frames: used where no position depends on their times
_SAMPLED_PHOTOS = 5


class _Timing(NamedTuple):
    """What the user gave to time a recording by."""

    track: RecordedTrack | None
    paced: bool
    fps: float | None
    start_ns: int | None


class CameraSource(NamedTuple):
    """A camera or a recording, as the user named it."""

    camera: str
    settings: CameraSettings
    start: str | datetime | None = None  # times a recording
    distance_m: float | None = None  # where the night preset focuses


@contextmanager
def open_sources(
    camera: str,
    gps: str | None = None,
    camera_settings: CameraSettings | None = None,
    link_settings: LinkSettings | None = None,
    fps: float | None = None,
    start: str | datetime | None = None,
    distance_m: float | None = None,
) -> Iterator[tuple[Camera, Positions]]:
    """`open_cameras` for a single camera."""
    source = CameraSource(camera, camera_settings or CameraSettings(), start, distance_m)
    with open_cameras([source], gps, link_settings or LinkSettings(), fps) as ((opened,), positions):
        yield opened, positions


@contextmanager
def open_cameras(
    sources: Sequence[CameraSource], gps: str | None, link: LinkSettings, fps: float | None
) -> Iterator[tuple[list[Camera], Positions]]:
    """All live or all recorded. Without `gps`, positions are the first recording's own, if it has any."""
    if fps is not None and not 0.001 <= fps <= 1000:
        raise RowscoutError(f"--fps {fps:g} is not a frame rate. Give frames per second, from 0.001 to 1000.")
    starts_ns = [None if source.start is None else _parse_start(source.start) for source in sources]
    openers = [find_device(source.camera, source.settings, source.distance_m) for source in sources]
    if any(openers) and not all(openers):
        raise RowscoutError("One camera is live and the other is not. Give two cameras, or two recordings.")
    transport = find_transport(gps, link.baud) if gps else None
    with ExitStack() as stack:
        live = stack.enter_context(LivePositions(gps, transport, link)) if gps and transport else None
        cameras: list[Camera] = [
            stack.enter_context(closing(LiveCamera(opener, source.settings)))
            for opener, source in zip(openers, sources, strict=True)
            if opener
        ]
        if cameras:
            if gps and live is None:
                raise RowscoutError(
                    f"A live camera cannot be placed by the recording {gps}. "
                    "Give the receiver's port to --gps, or a folder or video to --camera."
                )
            if fps is not None or any(starts_ns):
                log.warning(
                    "--fps and --start time recordings, and are ignored. A live camera's rate is rate_hz."
                )
            yield cameras, live or Positions()
            return
        paths = [_existing(source.camera) for source in sources]
        given = None
        if gps and not live and Path(gps).resolve() != paths[0].resolve():
            given = sample_long_log(Path(gps)) or read_track(Path(gps))[0]
        tracks = []
        for path, source, start_ns in zip(paths, sources, starts_ns, strict=True):
            is_photos = path.is_dir() or path.suffix.lower() in PHOTO_SUFFIXES
            timing = _Timing(given, live is not None, fps, start_ns)
            camera, track = (_open_photos if is_photos else _open_video)(path, timing, source.settings)
            camera.paced = live is not None
            cameras.append(stack.enter_context(closing(camera)))
            tracks.append(track)
        yield cameras, live or next((each.positions(link.max_gap_s) for each in tracks if each), Positions())


def _existing(camera: str) -> Path:
    if not Path(camera).exists():
        raise RowscoutError(
            f"There is no camera, video or folder {camera}. "
            "Give a folder of photos, a video, picamera, usb, /dev/videoN, csi or gst:PIPELINE."
        )
    if camera.rstrip("/").endswith("-frames") and any(Path(camera).glob("camera-[12]/0*.jpg")):
        survey = camera.rstrip("/").removesuffix("-frames") + SUFFIX
        raise RowscoutError(
            f"{camera} holds a survey's kept frames. To run them again, give {survey} to --camera."
        )
    return Path(camera)


def _parse_start(start: str | datetime) -> int:
    """The option is named as UTC, so a time without a zone is UTC."""
    moment = start if isinstance(start, datetime) else parse_iso(start)
    if moment is None or not 1980 <= moment.year < 2100:
        raise RowscoutError(
            f"--start {start} is not a time that Rowscout reads. Write it as 2026-09-15T21:30:00Z."
        )
    return to_ns(moment)


def _open_video(path: Path, timing: _Timing, settings: CameraSettings) -> tuple[Camera, RecordedTrack | None]:
    recorded, paced, fps, start_ns = timing
    if recorded is None and not paced and (subtitles := subtitles_beside(path)):
        recorded = read_recording(subtitles)
    named = time_in_name(path.stem)
    if start_ns is None and named is not None and (named.tzinfo or settings.utc_offset_h is not None):
        start_ns = to_ns(named) - (0 if named.tzinfo else round((settings.utc_offset_h or 0) * 3600e9))
    if recorded is not None and recorded.clock == "video":
        fps = None  # subtitles follow the video's own timestamps
    origin_ns, is_utc, recorded = _align(recorded, start_ns)
    camera = VideoCamera(path, origin_ns, is_utc, fps, settings.rotation_deg)
    camera.footage = video_footage(path)
    _warn_if_apart(origin_ns, origin_ns + camera.duration_ns, recorded)
    return camera, recorded


def _open_photos(
    path: Path, timing: _Timing, settings: CameraSettings
) -> tuple[Camera, RecordedTrack | None]:
    recorded, paced, fps, start_ns = timing
    photos = list_photos(path) if path.is_dir() else [path]
    has_gps = paced or recorded is not None
    timed_by_hand = fps is not None and (paced or start_ns is not None)
    tags = _read_useful_tags(photos, need_times=not timed_by_hand, need_poses=not has_gps)
    times_ns, is_utc = photo_times(tags, settings.utc_offset_h)
    all_timed = all(time is not None or not tag.readable for tag, time in zip(tags, times_ns, strict=True))
    if fps is not None and is_utc and all_timed and not timed_by_hand:
        log.warning("The photos carry their own times, so --fps is ignored. Add --start to replace them.")
        fps = None
    first_ns = min((time for time in times_ns if time is not None), default=None)
    has_times = fps is None and first_ns is not None
    if not has_times:
        if fps is None and has_gps and len(photos) > 1:
            raise RowscoutError(
                f"The photos in {path} carry no times. Give their rate with --fps, as in --fps 10."
            )
        first_ns, times_ns = 0, [round(index * 1e9 / (fps or NOMINAL_FPS)) for index in range(len(photos))]
    elif start_ns is None and is_utc:
        start_ns = first_ns
    elif start_ns is None and recorded is not None and recorded.clock != "video":
        raise RowscoutError(
            f"The photos in {path} state no time zone, which a track needs. "
            "Give the first photo's UTC with --start, or set the camera's utc_offset_h."
        )
    origin_ns, is_utc, recorded = _align(recorded, start_ns)
    is_utc &= has_times or fps is not None
    times_ns = [None if time is None else time - (first_ns or 0) + origin_ns for time in times_ns]
    _warn_if_apart(origin_ns, max(time for time in times_ns if time is not None), recorded)
    if not has_gps and (poses := timed_poses(tags, times_ns, is_utc)):
        recorded = RecordedTrack("photos", "utc" if is_utc else "local", poses)
    camera = FolderCamera(photos, times_ns, is_utc, settings.rotation_deg)
    camera.footage = kept_footage(path) or photo_footage(photos)
    return camera, recorded


def _read_useful_tags(photos: list[Path], need_times: bool, need_poses: bool) -> list[PhotoTags]:
    """Opening every photo delays the first frame, so a sample says whether it is worth it."""
    if need_times or need_poses:
        sample = [read_tags(photo) for photo in [*photos[:: -(-len(photos) // _SAMPLED_PHOTOS)], photos[-1]]]
        if any((need_poses and tag.pose) or (need_times and (tag.taken or tag.gps_ns)) for tag in sample):
            return [read_tags(photo) for photo in photos]
    return [PhotoTags()] * len(photos)


def _align(recorded: RecordedTrack | None, start_ns: int | None) -> tuple[int, bool, RecordedTrack | None]:
    """The first frame's time, whether that is UTC, and the track on the same clock."""
    poses = recorded.track().poses if recorded else []
    if recorded is None or not poses:
        if recorded is not None and recorded.poses:
            raise RowscoutError(
                "The track's points carry no times, so they place no frame. Export it with times."
            )
        return start_ns or 0, start_ns is not None, recorded
    first_ns = poses[0].time_ns
    if start_ns is None:
        if recorded.clock == "video":
            return 0, False, recorded
        log.info("The first frame is taken to be at the track's first fix. If it was not, give --start.")
        return first_ns, recorded.clock == "utc", recorded
    if recorded.clock == "utc":
        return start_ns, True, recorded
    if recorded.clock == "local":
        raise RowscoutError("The track's times are not UTC, so they cannot be matched to the frames' times.")
    shift_ns = start_ns
    if recorded.clock == "undated":
        shift_ns = nearest_with_time_of_day(first_ns % DAY_NS, start_ns) - first_ns
    poses = [replace(pose, time_ns=pose.time_ns + shift_ns, utc_ns=pose.time_ns + shift_ns) for pose in poses]
    return start_ns, True, RecordedTrack(recorded.kind, "utc", poses)


def _warn_if_apart(first_ns: int, last_ns: int, recorded: RecordedTrack | None) -> None:
    poses = recorded.track().poses if recorded and recorded.clock == "utc" else []
    if poses and (last_ns < poses[0].time_ns or first_ns > poses[-1].time_ns):
        log.warning(
            "The frames (%s to %s) lie outside the track (%s to %s), so none has a position. "
            "Check the track, --start and the camera's clock.",
            *map(format_iso, (first_ns, last_ns, poses[0].time_ns, poses[-1].time_ns)),
        )
