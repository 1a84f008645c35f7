"""Running an earlier survey again from the frames that it kept, with its track, mounts and block."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from edge.cameras import Camera, replay_camera, replay_positions
from edge.capture.config import RunConfig, SecondCamera, changed_mounts
from edge.placing import Mount, read_mounts
from edge.survey import reading
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)


@contextmanager
def replaying(path: Path, config: RunConfig) -> Iterator[tuple[RunConfig, list[Camera], Positions, bool]]:
    """Mount keys that `config` sets replace the logged ones. The flag marks simulated input."""
    if config.gps or config.fps or config.start:
        log.warning("A survey brings its own track and times, so gps, fps and start are ignored.")
    with reading(path) as database:
        logged = read_mounts(database)
        given = _set_keys(config) | {"second_camera": _set_keys(config.second_camera or Mount())}
        mounts = changed_mounts(list(logged.values()), given)
        opened = zip((replay_camera(database, path, number) for number in logged), mounts, strict=True)
        kept = [(camera, msgspec.structs.asdict(mount)) for camera, mount in opened if camera]
        if not kept:
            raise RowscoutError(
                f"{path} has no frames beside it to run again. Copy its folder {path.stem}-frames with it. "
                "Frames are kept only with --keep-every."
            )
        block, simulated = database.execute("SELECT block, simulated FROM survey").fetchone()
        second = SecondCamera(camera=config.camera, **kept[1][1]) if len(kept) > 1 else None
        config = msgspec.structs.replace(
            config, **kept[0][1], block=config.block or block, second_camera=second
        )
        yield config, [camera for camera, _ in kept], replay_positions(database), bool(simulated)


def _set_keys(mount: Mount) -> dict[str, object]:
    keys = msgspec.to_builtins(mount)
    return {key: keys[key] for key, usual in msgspec.to_builtins(Mount()).items() if keys[key] != usual}
