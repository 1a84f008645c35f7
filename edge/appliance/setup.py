"""What is set on the phone. The service cannot write its config, so this is kept beside the surveys."""

import logging
import threading
from pathlib import Path
from typing import Any

import msgspec

from edge.capture import RunConfig, changed_config
from edge.files import write_file
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

SETUP_FILE = ".setup.json"
_CAMERA_KEYS = ("preset", "speed_kmh")
KEYS = ("side", "distance", "hfov", *_CAMERA_KEYS, "model")

Value = str | float | None


class _Choice(msgspec.Struct, frozen=True):
    value: Value
    replaces: Value  # the config's own. Once that is edited, it is the later word and wins


class _Stored(msgspec.Struct):
    choices: dict[str, _Choice]
    format: int = 1


def values_of(config: RunConfig) -> dict[str, Value]:
    keys = config.keys
    return {key: (keys["camera_settings"] if key in _CAMERA_KEYS else keys)[key] for key in KEYS}


class Setup:
    """`config` is the given one with the phone's choices on top. Each change makes it a new object."""

    def __init__(self, given: RunConfig) -> None:
        self.config = self.given = given
        self._path, self._turn = Path(given.out, SETUP_FILE), threading.Lock()
        if given.status_page is None:
            return
        try:
            choices = msgspec.json.decode(self._path.read_bytes(), type=_Stored).choices
            own = values_of(given)
            self.config = self._with(
                {key: each.value for key, each in choices.items() if (key, each.replaces) in own.items()}
            )
        except FileNotFoundError:
            pass
        except (OSError, ValueError, RowscoutError) as error:
            log.warning("The set-up in %s is not used (%s). Set it again on the page.", self._path, error)

    def change(self, changes: dict[str, Value]) -> None:
        """Nothing changes unless it is valid and has been stored."""
        with self._turn:
            own, before = values_of(self.given), values_of(self.config)
            chosen = {key: value for key, value in (before | changes).items() if value != own[key]}
            config = self._with(chosen)
            if values_of(config) == before:
                return
            stored = _Stored({key: _Choice(value, own[key]) for key, value in chosen.items()})
            write_file(self._path, msgspec.json.encode(stored))
            self.config = config

    def _with(self, chosen: dict[str, Value]) -> RunConfig:
        changes: dict[str, Any] = {key: value for key, value in chosen.items() if key not in _CAMERA_KEYS}
        changes["camera_settings"] = {key: value for key, value in chosen.items() if key in _CAMERA_KEYS}
        return changed_config(self.given, changes)
