"""Writing the overlay as H.264 in MP4, which browsers and phones play. OpenCV's wheels cannot encode it."""

import heapq
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import ModuleType

import cv2

from edge.cameras import Camera, is_live
from edge.files import MARK, check_outputs, explained, real_path, replacing
from edge.images import Image
from edge.overlay.annotations import AnnotatedFrame, annotated_frames, most_banners, passed_over, usual_sizes
from edge.overlay.screen import Screen
from edge.survey import reading
from firmware_bridge.errors import RowscoutError

_TICKS_PER_S = 90_000
_SHORTEST_S, _LONGEST_S = 1 / 60, 1.0  # for which one picture is shown
_X264 = {
    "preset": "veryfast",
    "crf": "26",
    "g": "30",  # a player seeks to key frames
    "bf": "0",  # pictures stay in order, so each keeps its own duration
    "colorspace": "smpte170m",  # what OpenCV converts to
    "color_range": "tv",
}


def check_overlay(path: str | Path, cameras: Iterable[str | Path] = ()) -> None:
    """Raise RowscoutError unless an overlay of the sources `cameras` can be written, with nothing lost."""
    path, cameras = Path(path), list(cameras)
    if path.suffix.lower() != ".mp4":
        raise RowscoutError(f"The overlay is an MP4 video, so {path} must end in .mp4.")
    if any(is_live(str(camera)) for camera in cameras):
        raise RowscoutError(
            "An overlay needs a recording, and a live camera leaves none. Survey with --keep-every, "
            "then give that survey to --camera, with --overlay."
        )
    _import_av()
    check_outputs(path, cameras)
    with explained(path):
        if (real := real_path(path)).is_symlink() or (real.exists() and not real.is_file()):
            raise RowscoutError(f"{path} is not a file. Give the overlay another name.")
        tempfile.TemporaryFile(dir=next(parent for parent in real.parents if parent.exists())).close()


def write_overlay_video(
    survey_path: str | Path,
    cameras: Sequence[Camera],
    path: str | Path,
    watch: Callable[[], object] | None = None,
) -> None:
    """Draw a closed survey on its recordings, which are newly opened and in the order of their ids.

    `watch` is called after each frame. If it raises, no file is left.
    """
    av, path = _import_av(), Path(path)
    check_overlay(path)
    with reading(Path(survey_path)) as database:
        sizes = usual_sizes(database)
        if not sizes:
            raise RowscoutError(f"{survey_path} holds no frames, so there is no overlay.")
        screen = Screen(sizes, most_banners(database))
        with replacing(path) as draft:
            try:
                _encode(draft, screen.image, _draw(database, cameras, screen, watch))
            except av.FFmpegError as error:
                raise OSError(error.errno, error.strerror) from error


def _draw(
    database: sqlite3.Connection,
    cameras: Sequence[Camera],
    screen: Screen,
    watch: Callable[[], object] | None,
) -> Iterator[float]:
    """Each time the screen holds a new picture, the seconds for which to show it."""
    recordings = [_annotated(database, number, camera) for number, camera in enumerate(cameras, 1)]
    fresh: set[int] = set()  # cameras whose frame is on the screen, but not yet in the video
    first_ns = picture_ns = None
    lasts_s = _LONGEST_S
    bunches = doubted = 0
    for image, logged in heapq.merge(*recordings, key=lambda each: each[1].time_ns):
        if first_ns is None or picture_ns is None:
            first_ns = picture_ns = logged.time_ns
        if logged.camera_id in fresh:
            lasts_s = min(max((logged.time_ns - picture_ns) / 1e9, _SHORTEST_S), _LONGEST_S)
            yield lasts_s
            fresh, picture_ns = set(), logged.time_ns
        bunches, doubted = max(bunches, logged.bunches), max(doubted, logged.doubted)  # by either camera
        screen.show(
            image, replace(logged, bunches=bunches, doubted=doubted), (logged.time_ns - first_ns) / 1e9
        )
        fresh.add(logged.camera_id)
        if watch:
            watch()
    yield lasts_s


def _annotated(
    database: sqlite3.Connection, camera_id: int, camera: Camera
) -> Iterator[tuple[Image, AnnotatedFrame]]:
    """One camera's frames from the first examined one to the last."""
    camera.paced, earlier = False, None
    frames = iter(camera)
    for logged in (each for each in annotated_frames(database) if each.camera_id == camera_id):
        while (frame := next(frames, None)) and frame.index < logged.number:
            if earlier is not None:
                yield frame.image, passed_over(earlier, logged, frame.index, frame.name)
        if frame is None or (frame.index, frame.image.shape[1::-1]) != (logged.number, logged.size):
            raise RowscoutError(
                f"Frame {logged.number} of {camera.description} is not the one that was surveyed, so there "
                "is no overlay. Leave the recording as it is until the run ends."
            )
        yield frame.image, logged
        earlier = logged


def _encode(path: Path, image: Image, durations_s: Iterable[float]) -> None:
    """`image` is redrawn before each duration."""
    av, tick = _import_av(), Fraction(1, _TICKS_PER_S)
    with av.open(str(path), "w", "mp4", container_options={"movflags": "faststart"}) as container:
        container.metadata["comment"] = MARK
        stream = container.add_stream("libx264", 30, _X264)
        stream.height, stream.width = image.shape[:2]
        stream.pix_fmt = "yuv420p"
        stream.time_base = stream.codec_context.time_base = tick
        stream.thread_type = "FRAME"
        now, durations = 0, dict[int, int]()

        def mux(frame: object) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for duration_s in durations_s:
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")
            frame.pts, frame.time_base = now, tick
            durations[now] = round(duration_s * _TICKS_PER_S)
            now += durations[now]
            mux(frame)
        mux(None)


def _import_av() -> ModuleType:
    try:
        import av
    except ImportError as error:
        raise RowscoutError(
            'An overlay needs a video encoder. In the Rowscout folder, run: pip install ".[video]"'
        ) from error
    return av
