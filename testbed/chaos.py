"""Syncs that are cut or killed at random, and many at once, between real processes."""

import logging
import multiprocessing
import random
import re
import select
import socket
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

from tqdm import tqdm

from edge.sync import Unreachable, sync_surveys, wire
from edge.sync.receipts import is_synced
from ground_station.receiver import add_credential, make_app, open_store
from ground_station.web import addresses, bind, server_for
from testbed import random_surveys as surveys
from testbed.station import PATIENCE_S, rows_on_disk, stored

FAULTS = ("connection cut", "device killed", "receiver killed")
_COMMIT = re.compile(rb"PUT /api/surveys/[^/ ]+ HTTP")
_processes = multiprocessing.get_context("forkserver")  # each starts with its imports done
_processes.set_forkserver_preload([__name__])


class Wire:
    """Passes bytes to a receiver, and calls `strike` once, at the first message that `is_due`."""

    def __init__(self, url, is_due, strike=None):
        host, port = url.removeprefix("http://").split(":")
        self._receiver, self._is_due, self._strike = (host, int(port)), is_due, strike
        self._listener, self._stop = bind("127.0.0.1", [0]), threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.url, self.struck = f"http://{addresses(self._listener)[0]}", False

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()
        self._listener.close()

    def _run(self):
        while not self._stop.is_set():
            if select.select([self._listener], [], [], 0.02)[0]:
                with self._listener.accept()[0] as device, suppress(OSError):
                    if not (self.struck and self._strike):  # a dead receiver's socket would keep it waiting
                        self._relay(device)

    def _relay(self, device):
        with socket.create_connection(self._receiver) as receiver:
            receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self._stop.is_set():
                for end in select.select([device, receiver], [], [], 0.02)[0]:
                    other, data = receiver if end is device else device, end.recv(1 << 16)
                    due = bool(data) and not self.struck and self._is_due(data)
                    self.struck |= due
                    if not data or (due and not self._strike):
                        other.sendall(data[: len(data) // 2])
                        return
                    other.sendall(data)
                    if due:
                        self._strike()


def at_message(number, after_commit=False):
    """Counts what passes either way, from the start or from the request that commits."""
    seen = []

    def is_due(data):
        if seen or not after_commit or _COMMIT.match(data):
            seen.append(None)
        return len(seen) > number

    return is_due


def at_confirmation():
    committing = at_message(0, after_commit=True)
    return lambda data: committing(data) and data.startswith(b"HTTP/1.1 200")


def troubled_syncs(place, folder, count, seed=0):
    """Syncs a changing survey until `count` faults have struck. Gives how many of each kind."""
    chance, struck, paths = random.Random(seed), Counter(), []
    with open_store(place) as store, bind("127.0.0.1", [0]) as bound, ExitStack() as stack:
        token, url = add_credential(store, "device", "atv"), f"http://{addresses(bound)[0]}"
        receiver = stack.enter_context(_running(_serve, place, bound))
        while struck.total() < count:
            path = surveys.make(folder, f"night-{len(paths)}", 300, closed=False)
            paths.append(path)
            whole_states = [None]
            for change in (_grow, _grow, surveys.close, surveys.place_again, surveys.place_again):
                if struck.total() == count:
                    break
                change(path)
                whole_states.append(surveys.contents(path))
                fault = FAULTS[struck.total() % len(FAULTS)]
                struck[fault] += _sync_with(fault, chance, path, url, token, receiver)
                if fault == "receiver killed":
                    receiver.kill()
                    receiver.join()
                    receiver = stack.enter_context(_running(_serve, place, bound))
                synced, shown = is_synced(path), stored(store, path.stem)
                assert shown in whole_states, "a reader saw a state that the survey never had"
                assert shown == whole_states[-1] or not synced, "it was marked synced too early"
                if chance.random() < 0.5:
                    _sync_well(path, url, token)
                    whole_states = whole_states[-1:]
                    assert [stored(store, path.stem)] == whole_states
            _sync_well(path, url, token)
        _check_all(store, paths)
    return struck


def crowd(place, folder, devices, receivers, bunches):
    """Each device syncs a survey as it grows, closes and is placed again. Gives the rows in the store."""
    with open_store(place) as store, bind("127.0.0.1", [0]) as bound, ExitStack() as stack:
        for _ in range(receivers):  # on one socket, so any request may reach any of them
            stack.enter_context(_running(_serve, place, bound))
        url, start = f"http://{addresses(bound)[0]}", _processes.Barrier(devices)
        paths = [surveys.make(folder, f"atv-{number}", bunches, closed=False) for number in range(devices)]
        tokens = [add_credential(store, "device", path.stem) for path in paths]
        running = [
            stack.enter_context(_running(_night, path, url, token, start))
            for path, token in zip(paths, tokens, strict=True)
        ]
        for device in running:
            device.join(10 * PATIENCE_S)
            assert device.exitcode == 0
        return _check_all(store, paths)


def _sync_with(fault, chance, path, url, token, receiver):
    delay_s = chance.uniform(0, 0.01)

    def kill():
        time.sleep(delay_s)  # into the work on that message
        started.wait()
        (device if fault == "device killed" else receiver).kill()
        raise ConnectionAbortedError

    started = threading.Event()
    is_due = (
        at_message(chance.randrange(40)) if chance.random() < 0.6 else at_message(chance.randrange(3), True)
    )
    with (
        Wire(url, is_due, None if fault == "connection cut" else kill) as link,
        _running(_sync_once, path, link.url, token) as device,
    ):
        started.set()
        device.join(PATIENCE_S)
        assert device.exitcode == 0 or (link.struck and fault == "device killed")
    return link.struck


def _check_all(store, paths):
    rows = 0
    for path in paths:
        expected = surveys.contents(path)
        assert stored(store, path.stem) == expected
        rows += sum(map(len, expected.values()))
    assert rows_on_disk(store) == rows
    return rows


@contextmanager
def _running(job, *arguments):
    process = _processes.Process(target=job, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _grow(path):
    with surveys.writing(path) as database:
        surveys.grow(database, 100)


def _serve(place, bound):
    with open_store(place) as store:
        server_for(make_app(store)).run([bound])


def _sync(path, url, token):
    wire.CHUNK_ROWS = 150  # so that a small survey has many
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leave behind
    logging.basicConfig()
    (result,) = sync_surveys(path, url, token=token, retries=0)
    assert result.outcome in ("sent", "already there")


def _sync_once(path, url, token):
    with suppress(Unreachable):
        _sync(path, url, token)


def _sync_well(path, url, token):
    with _running(_sync, path, url, token) as device:
        device.join(PATIENCE_S)
        assert device.exitcode == 0


def _night(path, url, token, start):
    start.wait(PATIENCE_S)
    for change in (_grow, surveys.close, surveys.place_again):
        change(path)
        _sync(path, url, token)
