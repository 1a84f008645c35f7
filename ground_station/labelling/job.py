"""One piece of teaching at a time, in the background, so that it outlives a page's reload."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import Kind
from ground_station.labelling.outcome import Outcome
from ground_station.training import OnProgress


@dataclass(frozen=True)
class Status:
    state: Literal["idle", "running", "done", "failed"] = "idle"
    kind: Kind | None = None
    share: float | None = None  # None until the steps begin
    outcome: Outcome | None = None
    error: str | None = None


class _Stopped(Exception):
    pass


class Job:
    def __init__(self) -> None:
        self.status = Status()
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def start(self, kind: Kind, work: Callable[[OnProgress], Outcome]) -> None:
        with self._lock:
            if self.status.state == "running":
                raise RowscoutError("Rowscout is still learning. Wait for it, or stop it.")
            self.status = Status("running", kind)
            self._stopping.clear()
        threading.Thread(target=self._run, args=(kind, work), name="teaching", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _progress(self, share: float) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self.status = replace(self.status, share=share)

    def _run(self, kind: Kind, work: Callable[[OnProgress], Outcome]) -> None:
        status = Status("failed", kind, error="Teaching failed. The terminal says why. Your labels are safe.")
        try:
            status = Status("done", kind, 1, work(self._progress))
        except _Stopped:
            status = Status()
        except (RowscoutError, OSError) as error:
            status = Status("failed", kind, error=str(error))
        finally:
            self.status = status
