"""A straight drive north at 5 km/h, for the loop's benchmarks."""

from edge.images import Image, shrink
from firmware_bridge.pose import Pose
from ground_station.simulator import Scenario, Simulation, moved

START_NS, FIX_NS, SPEED_MPS = 1_789_200_000 * 10**9, 10**8, 5 / 3.6
MOUNT = {"side": "right", "distance_m": 1.2, "hfov_deg": 60.0}
MOUNT_OPTIONS = ["--side", "right", "--distance", "1.2", "--hfov", "60"]


def fix(index: int) -> Pose:
    time_ns = START_NS + index * FIX_NS
    lat, lon = moved(38.5, -121.8, SPEED_MPS * index / 10, 0)
    motion = {"speed_mps": SPEED_MPS, "course_deg": 0.0, "altitude_m": 20.0}
    return Pose(
        time_ns, lat, lon, time_ns, quality="rtk_fixed", satellites=14, hdop=0.9, error_m=0.02, **motion
    )


def simulated_frames(size: tuple[int, int], fps: float, length_m: float) -> list[Image]:
    scenario = Scenario(length_m=length_m, fps=fps, speed_mps=SPEED_MPS)
    return [shrink(frame.image, size) for frame in Simulation(scenario).frames()]
