"""Teaching as the server's job, one at a time, which any page can follow and stop.

It runs in a process of its own. So it can be stopped at any point, and takes no time from the page's clicks.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, Literal, TypeVar

from tqdm import tqdm

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import Kind

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Work = Callable[[Callable[[float], None]], Result]  # takes a function to tell its progress to

STOP_WITHIN_S = 0.1
NICENESS = 5
SLOW_IMPORTS = [f"{__package__}.teaching", "sklearn.linear_model", "skl2onnx", "torch._dynamo"]
FAILED = "Teaching failed. The terminal says why, unless the memory ran out. Your labels are safe."


@dataclass(frozen=True)
class JobStatus:
    state: Literal["idle", "running", "done", "failed", "stopped"] = "idle"
    kind: Kind | None = None
    began_s: float = 0  # tells one job from another
    stage: str = ""
    share: float | None = None  # of the stage, where that is known
    model: str | None = None  # the name of the one that it made
    error: str | None = None


class TeachingJob:
    """Holds the status for the pages to poll."""

    def __init__(self) -> None:
        self.status = JobStatus()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._watcher: threading.Thread | None = None

    def start(self, kind: Kind, work: Work[Result], keep: Callable[[Result], str]) -> None:
        """`work` must pickle. `keep` saves its result, in this process, and gives the model's name."""
        with self._lock:
            if self.status.state == "running":
                raise RowscoutError("Rowscout is still learning. Wait for it, or stop it.")
            self.status = JobStatus("running", kind, time.time(), "Reading your photos and labels.")
            self._stopping.clear()
            self._watcher = threading.Thread(target=self._watch, args=(work, keep), name="teaching")
            self._watcher.start()

    def stop(self) -> None:
        """Returns when the job has ended."""
        self._stopping.set()
        if self._watcher:
            self._watcher.join()

    def _watch(self, work: Work[Result], keep: Callable[[Result], str]) -> None:
        ending: dict[str, Any] = {"state": "failed", "error": FAILED}
        try:
            result = self._run(work)
            ending = {"state": "stopped"} if result is None else {"state": "done", "model": keep(result)}
        except (RowscoutError, OSError) as error:
            ending["error"] = str(error)
        finally:
            self.status = replace(self.status, **ending)

    def _run(self, work: Work[Result]) -> Result | None:
        context = _context()
        news, sender = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(work, sender), daemon=True)
        with news:
            with sender:
                process.start()
            try:
                return self._follow(news)
            finally:
                process.kill()
                process.join()

    def _follow(self, news: Connection) -> Any:
        while not self._stopping.is_set():
            if not news.poll(STOP_WITHIN_S):
                continue
            try:
                topic, content = news.recv()
            except EOFError:
                raise RowscoutError(FAILED) from None
            if topic == "result":
                return content
            if topic == "error":
                raise RowscoutError(content)
            if topic == "warning":
                log.warning("%s", content)
            elif topic == "stage":
                self.status = replace(self.status, stage=content, share=None)
            else:  # after the last step, it is being checked
                self.status = replace(self.status, share=content if content < 1 else None)
        return None


class _Relay(logging.Handler):
    """Sends training's log to the server: warnings for the terminal, and single lines as the stage."""

    def __init__(self, send: Callable[[str, object], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._send("warning", record.getMessage())
        elif "\n" not in record.getMessage():
            self._send("stage", record.getMessage())


def _context() -> Any:
    """On Linux a fork server, which imports the libraries once for all jobs. Elsewhere a fork is unsafe."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(SLOW_IMPORTS)
    resource_tracker.ensure_running()  # first, as it unblocks the signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # inherited: Ctrl-C must not cut the imports
    return multiprocessing.get_context("forkserver")


def _work(work: Work[Result], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this process
    if sys.platform != "win32":
        os.nice(NICENESS)
    threading.Thread(target=_end_with_server, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process leaks
    sending = threading.Lock()

    def send(topic: str, content: object) -> None:
        with sending:
            sender.send((topic, content))

    logger = logging.getLogger("ground_station")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Relay(send))
    try:
        send("result", work(lambda share: send("share", share)))
    except (RowscoutError, OSError) as error:
        send("error", str(error))


def _end_with_server() -> None:
    """A server that is killed cannot end this process itself."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
