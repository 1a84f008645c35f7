"""A Pi camera on a moving vehicle, a receiver that talks, and the loop running beside the test."""

import functools
import io
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np

from edge.appliance import supervising
from edge.appliance.access import read_token
from edge.capture import load_config
from ground_station.simulator import Scenario, Simulation
from testbed import cameras
from testbed.browser import PATIENCE_S
from testbed.receivers import Cable, nmea, wait_for

MOUNT = "side = 'right'\ndistance = 1.2\nhfov = 60\n"


@functools.cache
def vines():
    simulation = Simulation(Scenario(length_m=2))
    return simulation.frame(len(simulation) // 2).image[320:960]


class Picamera2(cameras.Picamera2):
    """It looks to the right."""

    spoil = staticmethod(lambda image: image)
    step_px = 60

    def expose(self):
        time.sleep(0.04)
        return super().expose()

    def picture(self, stream):
        return self.spoil(np.roll(vines(), self.step_px * len(self.timestamps), axis=1))


class Driven(cameras.Picamera2):
    """It looks to the right from 1.2 m through a 60° lens, at the speed that `drive` reports."""

    spoil = staticmethod(lambda image: image)

    def expose(self):
        time.sleep(0.04)
        time.sleep(-time.monotonic() % (1 / 12))
        return int(time.monotonic() * 12) * 10**9 // 12

    def picture(self, stream):
        """One of twelve, which repeat every second."""
        return self.spoil(np.roll(vines(), 60 * round(self.timestamps[-1] * 12 / 1e9), axis=1))


def drive(seconds, **fields):
    return nmea(seconds, lon=7 + seconds * 1.733e-5, **fields)


def page_table():
    """Its port is known beforehand, and stays through a restart."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"[status_page]\nhost = '127.0.0.1'\nport = {probe.getsockname()[1]}\n"


def link(run, path="/", token=None):
    token = read_token(run.config.out) if token is None else token
    return f"{path}{'&' if '?' in path else '?'}token={token}"


def ask(run, path, body=None, token=None, method=None):
    connection = HTTPConnection("127.0.0.1", run.config.status_page.port, timeout=PATIENCE_S)
    connection.request(method or ("GET" if body is None else "POST"), link(run, path, token), body)
    with connection.getresponse() as answer:
        return SimpleNamespace(status=answer.status, headers=answer.headers, body=answer.read())


def until(condition):
    return wait_for(condition, timeout_s=PATIENCE_S)


def zipped(folder, changes=None):
    """As a file manager packs a bundle. `changes` replaces or adds entries."""
    entries = {f"taught/{path.name}": path.read_bytes() for path in folder.iterdir()} | (changes or {})
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return content.getvalue()


def write_config(folder, text=MOUNT):
    """The rate and the timeout are those that a busy machine can keep."""
    path = folder / "rig.toml"
    path.write_text(
        f"camera = 'picamera'\nout = 'surveys'\n{text}\n[camera_settings]\nrate_hz = 1\ntimeout_s = 60"
    )
    return path


@contextmanager
def talking(folder, say):
    """A serial port that sends `say(seconds)` twenty times a second."""
    ended, began_s = threading.Event(), time.monotonic()

    def talk():
        while not ended.wait(0.05):
            with suppress(BlockingIOError):
                cable.send(say(time.monotonic() - began_s))
            cable.receive()

    with Cable(folder) as cable:
        thread = threading.Thread(target=talk)
        thread.start()
        try:
            yield cable.path
        finally:
            ended.set()
            thread.join()


@contextmanager
def surveying(config_path):
    """As `rowscout run` does, but on a thread."""
    config, stop = load_config(config_path), threading.Event()
    with supervising(config, stop) as supervisor, ThreadPoolExecutor() as pool:
        run = SimpleNamespace(config=config, rig_status=supervisor.status, closed=[])

        def loop():
            for summary in supervisor.surveys():
                run.closed.append(summary)

        running = pool.submit(loop)
        try:
            yield run
        finally:
            stop.set()
            running.result()
