"""Opens the cameras and a position source together, so that frames and poses are on one clock."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from edge.cameras.camera import Camera
from edge.cameras.card import card_photos, card_videos, gopro_chapter
from edge.cameras.chapters import time_videos
from edge.cameras.clocks import Given, Timeline
from edge.cameras.folder import FolderCamera
from edge.cameras.footage import kept_footage, photo_footage, video_footage
from edge.cameras.live import LiveCamera, find_device
from edge.cameras.photo_clocks import time_photos
from edge.cameras.settings import CameraSettings
from edge.cameras.tracks import read_track
from edge.cameras.video import Video, VideoCamera, probe_video
from edge.images import PHOTO_SUFFIXES
from edge.survey import CHAPTER_JOINER, SUFFIX
from firmware_bridge.errors import RowscoutError
from firmware_bridge.live import LivePositions, find_transport
from firmware_bridge.positions import LinkSettings, Positions
from firmware_bridge.recordings import PhotoTags, RecordedTrack, read_tags, sample_long_log
from firmware_bridge.utc import parse_iso, to_ns

log = logging.getLogger(__name__)

MAX_VIDEOS = 500
_SAMPLED_PHOTOS = 5


class CameraSource(NamedTuple):
    """A camera or a recording, as the user named it."""

    camera: str | Sequence[str]  # several are videos
    settings: CameraSettings
    start: str | datetime | None = None  # times a recording
    distance_m: float | None = None  # where the night preset focuses


@contextmanager
def open_sources(
    camera: str | Sequence[str],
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
    openers = [
        find_device(source.camera, source.settings, source.distance_m)
        if isinstance(source.camera, str)
        else None
        for source in sources
    ]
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
        positions = Positions()
        files = [list(map(_existing, _names(source))) for source in sources]
        track = _given_track(Path(gps), files[0]) if gps and not live else None
        for paths, source, start_ns in zip(files, sources, starts_ns, strict=True):
            given = Given(track, fps, start_ns, source.settings.utc_offset_h, live is not None)
            camera, timeline = _open_recording(paths, given, source.settings.rotation_deg)
            camera.paced, camera.local_start_ns = given.paced, timeline.local_start_ns
            camera.nominal_times = timeline.is_nominal
            cameras.append(stack.enter_context(closing(camera)))
            if timeline.track and positions.kind == "none":
                positions = timeline.track.positions(link.max_gap_s)
                # The second camera is timed against the track that places them both.
                track = track or (timeline.track if timeline.track.clock != "local" else None)
        yield cameras, live or positions


def _names(source: CameraSource) -> Sequence[str]:
    return [source.camera] if isinstance(source.camera, str) else source.camera


def _given_track(path: Path, camera_paths: list[Path]) -> RecordedTrack | None:
    """None if it is the recording's own."""
    if any(path.resolve() == each.resolve() for each in camera_paths):
        return None
    track = sample_long_log(path) or read_track(path)[0]
    clock = track.video_clock
    return track.in_utc(clock.start_ns) if clock and clock.is_utc and clock.start_ns else track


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


def _open_recording(paths: list[Path], given: Given, rotation_deg: int) -> tuple[Camera, Timeline]:
    if len(paths) == 1 and paths[0].is_dir():
        paths = card_videos(paths[0]) or paths
    if not any(path.is_dir() or path.suffix.lower() in PHOTO_SUFFIXES for path in paths):
        return _open_videos(paths, given, rotation_deg)
    if len(paths) > 1:
        raise RowscoutError("--camera takes several videos, but only one folder. Put the photos in one.")
    path = paths[0]
    photos = card_photos(path) if path.is_dir() else [path]
    timed_by_hand = given.fps is not None and (given.paced or given.start_ns is not None)
    tags = _read_useful_tags(
        photos, need_times=not timed_by_hand, need_poses=not (given.paced or given.track)
    )
    times_ns, timeline = time_photos(path, photos, tags, given)
    camera = FolderCamera(photos, times_ns, timeline.is_utc, rotation_deg)
    camera.footage = kept_footage(path) or photo_footage(photos)
    return camera, timeline


def _open_videos(paths: list[Path], given: Given, rotation_deg: int) -> tuple[Camera, Timeline]:
    """Among several, a copy counts once, and one that cannot be read is named and skipped."""
    if len(paths) > MAX_VIDEOS:
        raise RowscoutError(f"{len(paths):,} videos are over the limit of {MAX_VIDEOS}. Give one day's.")
    videos: dict[str, Video] = {}
    faults: dict[str, RowscoutError] = {}
    for path in paths:
        try:
            video = probe_video(path)
        except RowscoutError as error:
            faults[str(path)] = error
            continue
        videos.setdefault(video_footage(path), video)
        # Chapters without clocks are laid end to end, which a hole would shift.
        if faults and not gopro_chapter(path):
            raise next(iter(faults.values()))
    if not videos:
        raise next(iter(faults.values()))
    for fault in faults.values():
        log.warning("Skipped: %s", fault)
    chapters, timeline = time_videos(list(videos.values()), given)
    camera = VideoCamera(chapters, timeline.is_utc, rotation_deg)
    camera.footage, camera.skipped = CHAPTER_JOINER.join(sorted(videos)), list(faults)
    return camera, timeline


def _read_useful_tags(photos: list[Path], need_times: bool, need_poses: bool) -> list[PhotoTags]:
    """Opening every photo delays the first frame, so a sample says whether it is worth it."""
    if need_times or need_poses:
        sample = [read_tags(photo) for photo in [*photos[:: -(-len(photos) // _SAMPLED_PHOTOS)], photos[-1]]]
        if any((need_poses and tag.pose) or (need_times and (tag.taken or tag.gps_ns)) for tag in sample):
            return [read_tags(photo) for photo in photos]
    return [PhotoTags()] * len(photos)
