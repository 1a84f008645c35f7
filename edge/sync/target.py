"""Where surveys go: a receiver or a folder."""

from typing import Protocol

from edge.sync.wire import Chunk, Holding, Inventory, SyncManifest
from firmware_bridge.errors import RowscoutError


class TargetFault(RowscoutError):
    """No other survey would fare better."""


class Unreachable(TargetFault):
    pass


class Target(Protocol):
    name: str

    def holding(self, survey_id: str) -> Holding | None: ...

    def inventory(self, survey_id: str) -> Inventory: ...

    def put(self, survey_id: str, chunk: Chunk) -> int:
        """Gives the bytes sent. Readers do not see the chunk yet."""

    def commit(self, survey_id: str, manifest: SyncManifest) -> Holding:
        """Returns once readers see this state, and it is on disk."""
