"""Teaching as a background job, one at a time, so that it outlives a page's reload; and its result."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import Kind
from ground_station.training import OnProgress


@dataclass(frozen=True)
class BeforeAndAfter:
    """One score of the starting bundle and of the new one, as text."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class TeachingResult:
    """What the page shows when teaching has ended."""

    bundle: str  # its folder
    command: str  # that uses it
    figures: list[BeforeAndAfter]
    kept_apart: bool
    scored_on: str
    worse: bool = False
    notes: list[str] = field(default_factory=list)


def percent(name: str, before: float | None, after: float | None) -> BeforeAndAfter:
    return BeforeAndAfter(name, *("–" if share is None else f"{share:.0%}" for share in (before, after)))


@dataclass(frozen=True)
class JobStatus:
    state: Literal["idle", "running", "done", "failed"] = "idle"
    kind: Kind | None = None
    share: float | None = None  # None until the steps begin
    outcome: TeachingResult | None = None
    error: str | None = None


class _Stopped(Exception):
    pass


class TeachingJob:
    """Runs teaching on a thread, and holds its status for the page to poll."""

    def __init__(self) -> None:
        self.status = JobStatus()
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def start(self, kind: Kind, work: Callable[[OnProgress], TeachingResult]) -> None:
        with self._lock:
            if self.status.state == "running":
                raise RowscoutError("Rowscout is still learning. Wait for it, or stop it.")
            self.status = JobStatus("running", kind)
            self._stopping.clear()
        threading.Thread(target=self._run, args=(kind, work), name="teaching", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _progress(self, share: float) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self.status = replace(self.status, share=share)

    def _run(self, kind: Kind, work: Callable[[OnProgress], TeachingResult]) -> None:
        status = JobStatus(
            "failed", kind, error="Teaching failed. The terminal says why. Your labels are safe."
        )
        try:
            status = JobStatus("done", kind, 1, work(self._progress))
        except _Stopped:
            status = JobStatus()
        except (RowscoutError, OSError) as error:
            status = JobStatus("failed", kind, error=str(error))
        finally:
            self.status = status
