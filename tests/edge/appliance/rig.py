"""A Pi camera on a moving vehicle, a receiver that talks, and the loop running beside the test."""

import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np

from edge.appliance import supervising
from edge.capture import load_config, run_configured
from ground_station.simulator import Scenario, Simulation
from testbed import cameras
from testbed.receivers import Cable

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
    with supervising(config, stop) as rig_status, ThreadPoolExecutor() as pool:
        run = SimpleNamespace(config=config, rig_status=rig_status, closed=[])

        def loop():
            for summary in run_configured(config, stop, rig_status.watch, rig_status.control):
                run.closed.append(summary)

        running = pool.submit(loop)
        try:
            yield run
        finally:
            stop.set()
            running.result()
