"""The settings of a survey: a TOML file, with the command line's options on top."""

import difflib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct, field, inspect

from edge.cameras import CameraSettings
from edge.placing import Mount
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import LinkSettings

MAX_CONFIG_BYTES = 64 * 1024
_Name = Annotated[str, Meta(max_length=200)]
_Camera = str | Annotated[tuple[str, ...], Meta(min_length=1)]  # several are the videos of one drive
_Pin = Annotated[int, Meta(ge=0, le=53)]  # Broadcom numbers
_Settings = TypeVar("_Settings", bound=Struct)
_MOUNT_KEYS = Mount.__struct_encode_fields__


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    hot_c: Annotated[float, Meta(ge=30, le=150)] = 75.0  # a Pi throttles itself from 80
    reserve_mb: Annotated[float, Meta(ge=1, le=1e6)] | None = None  # closing a survey needs some room


class PageSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1, max_length=253)] = "0.0.0.0"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8206


class GpioSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    led: _Pin | None = None
    button: _Pin | None = None

    def __post_init__(self) -> None:
        if self.led is not None and self.led == self.button:
            raise ValueError("led and button need a pin each")


class SecondCamera(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`load_config` fills in what is not given, as the mirror image of the first camera."""

    camera: _Camera | None = None
    mount: Mount = field(default_factory=Mount)
    start: str | None = None
    camera_settings: CameraSettings | None = None


class CameraConfig(NamedTuple):
    camera: _Camera | None
    mount: Mount
    settings: CameraSettings
    start: str | None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.camera,) if isinstance(self.camera, str) else self.camera or ()

    @property
    def source(self) -> str | None:
        """The first of its names."""
        return next(iter(self.names), None)


class RunConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields are the file's keys, but that a mount's keys stand there beside their camera's."""

    camera: _Camera | None = None
    mount: Mount = field(default_factory=Mount)
    gps: str | None = None
    model: str | None = None
    out: str = "surveys"
    overlay: str | None = None
    fps: float | None = None
    start: str | None = None
    block: _Name | None = None
    row: _Name | None = None
    row_length_m: Annotated[float, Meta(ge=2, le=5000)] | None = field(default=None, name="row_length")
    row_reversed: bool = False
    device: _Name | None = None
    bunch_px: Annotated[float, Meta(ge=4, le=10_000)] | None = None
    threads: Annotated[int, Meta(ge=1, le=64)] = 1
    cores: Annotated[int, Meta(ge=1, le=64)] | None = None
    keep_every_m: Annotated[float, Meta(ge=0.01, le=1000)] | None = field(default=None, name="keep_every")
    every_frame: bool = False
    sample_frames: bool = True
    teach: bool = False
    backbone: str | None = None
    commercial: bool = False
    follow_arming: bool = False
    second_camera: SecondCamera | None = None
    limits: Limits = field(default_factory=Limits)
    autostart: bool = True
    status_page: PageSettings | None = None
    gpio: GpioSettings | None = None
    camera_settings: CameraSettings = field(default_factory=CameraSettings)
    link: LinkSettings = field(default_factory=LinkSettings)

    @property
    def keys(self) -> dict[str, Any]:
        """As a file would have them."""
        keys = _flattened(msgspec.to_builtins(self))
        return keys | {"second_camera": keys["second_camera"] and _flattened(keys["second_camera"])}

    @property
    def cameras(self) -> list[CameraConfig]:
        cameras = [CameraConfig(self.camera, self.mount, self.camera_settings, self.start)]
        if second := self.second_camera:
            mount = msgspec.structs.replace(second.mount, gps_lag_s=self.mount.gps_lag_s)
            settings = second.camera_settings or self.camera_settings
            cameras.append(CameraConfig(second.camera, mount, settings, second.start or self.start))
        return cameras


def _flattened(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key != "mount"} | table["mount"]


def _nested(table: dict[str, Any]) -> dict[str, Any]:
    """A key that is itself named `mount` goes inside, and is refused there like any other unknown one."""
    inner = {key: value for key, value in table.items() if key in (*_MOUNT_KEYS, "mount")}
    outer = {key: value for key, value in table.items() if key not in inner}
    if isinstance(outer.get("second_camera"), dict):
        outer["second_camera"] = _nested(outer["second_camera"])
    return outer | {"mount": inner}


def load_config(path: str | Path | None = None, **options: object) -> RunConfig:
    """Options are named as the config's keys. One that is None was not given."""
    settings = given_settings(path, options)
    if "second_camera" in settings:
        second = settings["second_camera"]
        if "camera_settings" in second:
            second["camera_settings"] = settings.get("camera_settings", {}) | second["camera_settings"]
        settings["second_camera"] = overlaid(_mirrored(settings), second)
    config = _checked(_nested(settings), RunConfig, "the options")
    if config.row and not (config.row_length_m or config.gps):
        raise RowscoutError(
            "A row needs its length. Give --row-length in metres, or its two ends with --gps."
        )
    if (config.row_length_m or config.row_reversed) and not config.row:
        raise RowscoutError("Name the row with --row.")
    if config.row and config.second_camera:
        raise RowscoutError("A second camera looks at another row. Survey each camera's row on its own.")
    return config


def given_settings(path: str | Path | None, options: dict[str, object]) -> dict[str, Any]:
    """Only what the file and the options set, without defaults."""
    settings = {} if path is None else _read_file(Path(path))
    given = {key: _plain(value) for key, value in options.items() if value is not None}
    if "second_camera" in given:
        given["second_camera"] = settings.get("second_camera", {}) | {"camera": given["second_camera"]}
    return overlaid(settings, given)


def changed_mounts(mounts: list[Mount], settings: dict[str, Any]) -> list[Mount]:
    """Keys that are not about the mount are ignored, so that a whole config can be given."""
    changes = [settings, overlaid(_mirrored(settings), settings.get("second_camera", {}))]
    return [
        _checked(overlaid(msgspec.to_builtins(mount), _mount_keys(change)), Mount, "the mount")
        for mount, change in zip(mounts, changes, strict=False)
    ]


def changed_config(config: RunConfig, changes: dict[str, Any]) -> RunConfig:
    """A second camera follows the first wherever it was its mirror image."""
    keys, controls = config.keys, changes.get("camera_settings", {})
    changed = overlaid(keys, changes) | {"camera_settings": keys["camera_settings"] | controls}
    if second := keys["second_camera"]:
        own = {key for key in _MOUNT_KEYS if second[key] != _mirrored(keys).get(key)}
        own |= {"hfov"} if second["intrinsics"] else set()
        second |= {key: value for key, value in _mirrored(changes).items() if key not in own}
        second["camera_settings"] = second["camera_settings"] and second["camera_settings"] | controls
    return _checked(_nested(changed), RunConfig, "the set-up")


def _mount_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in _MOUNT_KEYS if key in settings}


def _mirrored(settings: dict[str, Any]) -> dict[str, Any]:
    """The same mount on the vehicle's other side. A calibration belongs to one lens."""
    keys = {
        key: value
        for key, value in _mount_keys(settings).items()
        if key != "intrinsics" and value is not None
    }
    for key in keys.keys() & {"pan_deg", "roll_deg", "right_m"}:
        keys[key] = -keys[key]
    if "side" in keys:
        keys["side"] = {"left": "right", "right": "left"}.get(keys["side"])
    return keys


def overlaid(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A new lens replaces the old one, in whichever way each is described."""
    if changes.keys() & {"hfov", "intrinsics"}:
        settings = settings | {"hfov": None, "intrinsics": None}
    return settings | changes


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            encoded = file.read(MAX_CONFIG_BYTES + 1)
        if len(encoded) > MAX_CONFIG_BYTES:
            raise RowscoutError(
                f"{path} is not a config: it is over the limit of {MAX_CONFIG_BYTES:,} bytes."
            )
        settings = msgspec.toml.decode(encoded.decode("utf-8-sig"))
    except OSError as error:
        raise RowscoutError(f"The config {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise RowscoutError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise RowscoutError(
            f"The config {path} is not valid TOML: {error}. Text goes in straight quotes, a Windows path in "
            "single ones, and numbers take a decimal point."
        ) from error
    if type(settings.get("second_camera")) in (str, int):
        settings["second_camera"] = {"camera": settings["second_camera"]}
    tables = [table for table in (settings, settings.get("second_camera")) if isinstance(table, dict)]
    for table in tables:
        table |= {key: _plain(value) for key, value in table.items()}
        table |= {key: str(table[key]) for key in ("camera", "row") if type(table.get(key)) is int}
    _checked(_nested(settings), RunConfig, str(path))
    if "gps_lag_s" in settings.get("second_camera", {}):
        raise RowscoutError(f"In {path}: both cameras share `gps_lag_s`. Move it above [second_camera].")
    for table in tables:
        for key in table.keys() & {"camera", "gps", "model", "out", "overlay", "backbone"}:
            names = table[key] if isinstance(table[key], list) else [table[key]]
            table[key] = _plain([_beside(path, name, is_output=key in ("out", "overlay")) for name in names])
    return settings


def _beside(config: Path, name: str, is_output: bool) -> str:
    """A path is relative to the config. An input may also be a name, such as "blue" or "udp:14550"."""
    beside = config.parent / os.path.expanduser(name)  # noqa: PTH111 - Path's raises on ~typo
    return str(beside) if is_output or (name and os.path.exists(beside)) else name  # noqa: PTH110 - never raises


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):  # of one, it is that one
        return _plain(value[0]) if len(value) == 1 else list(map(_plain, value))
    if isinstance(value, datetime):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _checked(settings: dict[str, Any], kind: type[_Settings], source: str) -> _Settings:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        raise RowscoutError(f"In {source}: {_explained(str(error))}") from error


def _explained(fault: str) -> str:
    fault, _, where = fault.partition(" - at `$.")
    where = ".".join(part for part in where.rstrip("`").split(".") if part != "mount")
    keys = dict(config_keys())
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        name = unknown[1]
        message = f"there is no key `{name}`" + (f" in [{where}]." if where else ".")
        deepest_first = sorted(
            keys, key=lambda key: (key.startswith("second_camera."), "." in key), reverse=True
        )
        names = {key.rpartition(".")[2]: key.rpartition(".")[0] for key in deepest_first}
        for match in difflib.get_close_matches(name.lower(), names, n=1):
            table = f" in [{names[match]}]" if names[match] else " above the first table" if where else ""
            message += f" Did you mean `{match}`{table}?"
        return message + " docs/config.md lists the keys."
    if fault.startswith("Invalid enum value"):
        kinds = getattr(keys[where], "types", [keys[where]])
        fault += ". Use one of: " + ", ".join(str(v) for kind in kinds for v in getattr(kind, "values", ()))
    fault = fault.replace(" | null", "").rstrip(".")
    return f"`{where}` is wrong. {fault}." if where else f"{fault}."


def config_keys(kind: inspect.Type | None = None, prefix: str = "") -> Iterator[tuple[str, inspect.Type]]:
    """Every key, as `table.key` inside a table, with its type."""
    kind = kind or inspect.type_info(RunConfig)
    for alternative in getattr(kind, "types", [kind]):
        for key in getattr(alternative, "fields", ()):
            if key.name == "mount":
                yield from config_keys(key.type, prefix)
                continue
            yield prefix + key.encode_name, key.type
            yield from config_keys(key.type, f"{prefix}{key.encode_name}.")
