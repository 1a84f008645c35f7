"""A satellite receiver's errors, and its NMEA text."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timezone
from functools import reduce
from itertools import accumulate
from operator import xor

import numpy as np

from firmware_bridge.pose import Pose
from ground_station.simulator.scenario import Receiver

_GGA_QUALITY = {"gps": 1, "dgps": 2, "rtk_fixed": 4, "rtk_float": 5}
_RMC_MODE = {"gps": "A", "dgps": "D", "rtk_fixed": "R", "rtk_float": "F"}
_KNOTS_PER_MPS = 3600 / 1852


def degree_lengths_m(lat: float) -> tuple[float, float]:
    """The lengths of a degree of latitude and of longitude, by their series for WGS 84."""
    phi = math.radians(lat)
    m_per_deg_north = 111132.954 - 559.822 * math.cos(2 * phi) + 1.175 * math.cos(4 * phi)
    m_per_deg_east = 111412.84 * math.cos(phi) - 93.5 * math.cos(3 * phi) + 0.118 * math.cos(5 * phi)
    return m_per_deg_north, m_per_deg_east


def moved(lat: float, lon: float, north_m: float, east_m: float) -> tuple[float, float]:
    m_per_deg_north, m_per_deg_east = degree_lengths_m(lat)
    return lat + north_m / m_per_deg_north, (lon + east_m / m_per_deg_east + 180) % 360 - 180


def drift_m(rng: np.random.Generator, times_s: np.ndarray, receiver: Receiver) -> np.ndarray:
    """The slow part of the error, north and east, at each time."""
    if receiver.drift_memory_s:
        kept = math.exp(-1 / receiver.rate_hz / receiver.drift_memory_s)
        steps_m = rng.normal(0, receiver.drift_m / 2**0.5, (len(times_s), 2))
        return np.array(list(accumulate(steps_m, lambda was, step: kept * was + (1 - kept**2) ** 0.5 * step)))
    waves = 8
    amplitude_m = math.sqrt((receiver.drift_m**2 - _jitter_m(receiver) ** 2) / waves)
    periods_s = rng.uniform(*receiver.drift_periods_s, (2, waves))
    phases = rng.uniform(0, 2 * np.pi, (2, waves))
    return amplitude_m * np.sin(2 * np.pi * times_s[:, None, None] / periods_s + phases).sum(axis=2)


def _jitter_m(receiver: Receiver) -> float:
    return min(0.7 * receiver.drift_m, 0.05)


def received(rng: np.random.Generator, truths: list[Pose], receiver: Receiver) -> list[Pose]:
    """The poses as reported: late, with a slow drift and a jitter that together make up `drift_m`."""
    jitter_m = _jitter_m(receiver)
    drifts_m = drift_m(rng, np.array([truth.time_ns - truths[0].time_ns for truth in truths]) / 1e9, receiver)

    def blurred(value: float | None, spread: float) -> float | None:
        return None if value is None else value + rng.normal(0, spread)

    def bearing(value: float | None, spread_deg: float) -> float | None:
        return None if value is None else (value + rng.normal(0, spread_deg)) % 360

    poses = []
    for truth, drift in zip(truths, drifts_m, strict=True):
        lat, lon = moved(truth.lat, truth.lon, *(drift + rng.normal(0, jitter_m / 2**0.5, 2)).tolist())
        velocity_error_mps = 0.02 if receiver.quality == "rtk_fixed" else 0.06
        speed_mps = abs((truth.speed_mps or 0) + rng.normal(0, velocity_error_mps))
        course_deg = bearing(truth.course_deg, math.degrees(math.atan2(velocity_error_mps, speed_mps)))
        poses.append(
            replace(
                truth,
                time_ns=truth.time_ns + round(receiver.lag_s * 1e9),
                lat=lat,
                lon=lon,
                altitude_m=blurred(truth.altitude_m, 2 * jitter_m),
                height_m=blurred(truth.height_m, 0.05),
                speed_mps=speed_mps,
                course_deg=course_deg if speed_mps > 0.2 else None,
                heading_deg=bearing(truth.heading_deg, 1.0),
                pitch_deg=blurred(truth.pitch_deg, 0.3),
                roll_deg=blurred(truth.roll_deg, 0.3),
                gimbal_yaw_deg=bearing(truth.gimbal_yaw_deg, 1.0),
                gimbal_pitch_deg=blurred(truth.gimbal_pitch_deg, 0.3),
                gimbal_roll_deg=blurred(truth.gimbal_roll_deg, 0.3),
                quality=receiver.quality,
                satellites=14,
                hdop=0.9,
                error_m=receiver.drift_m,
            )
        )
    return poses


def nmea_text(poses: Iterable[Pose]) -> str:
    return "".join(
        f"${body}*{reduce(xor, body.encode()):02X}\r\n" for pose in poses for body in _sentences(pose)
    )


def _sentences(pose: Pose) -> list[str]:
    seconds, rest_ns = divmod(pose.utc_ns or pose.time_ns, 10**9)
    moment = datetime.fromtimestamp(seconds, timezone.utc)
    clock = f"{moment:%H%M%S}.{rest_ns // 10**7:02d}"
    place = f"{_degrees_minutes(pose.lat, 2, 'NS')},{_degrees_minutes(pose.lon, 3, 'EW')}"
    quality = pose.quality or "gps"
    knots = (pose.speed_mps or 0) * _KNOTS_PER_MPS
    course = "" if pose.course_deg is None else f"{pose.course_deg:.2f}"
    sigma = f"{(pose.error_m or 0) / 2**0.5:.3f}"
    fix = f"{_GGA_QUALITY[quality]},{pose.satellites},{pose.hdop}"
    return [
        f"GNGGA,{clock},{place},{fix},{pose.altitude_m:.2f},M,0.0,M,,",
        f"GNRMC,{clock},A,{place},{knots:.3f},{course},{moment:%d%m%y},,,{_RMC_MODE[quality]}",
        f"GNGST,{clock},{sigma},{sigma},{sigma},0.0,{sigma},{sigma},{sigma}",
    ]


def _degrees_minutes(angle_deg: float, digits: int, hemispheres: str) -> str:
    degrees, minutes = divmod(round(abs(angle_deg) * 60, 7), 60)
    return f"{int(degrees):0{digits}d}{minutes:010.7f},{hemispheres[angle_deg < 0]}"
