"""How far along the row the camera is at each moment."""

import math

import numpy as np

STOP_S = 3.0
_ACCELERATION_MPS2 = 2.0
_TICK_S = 0.005
_RUN_UP_S = 5.0  # at a steady speed before and after the drive, so that fixes surround every frame


class Drive:
    """From `start_m` at time 0 to `end_m` at `duration_s`."""

    def __init__(
        self,
        start_m: float,
        end_m: float,
        speed_mps: float,
        *,
        stop: bool = False,
        reverse_m: float = 0.0,
        swing: float = 0.0,
    ) -> None:
        third_m = (end_m - start_m) / 3
        # Each leg is a speed to reach, the place where it ends, and a pause there.
        legs = [(speed_mps, start_m + third_m, STOP_S)] if stop else []
        if reverse_m:
            turn_m = start_m + 2 * third_m
            legs += [(speed_mps, turn_m, 0.5), (-min(speed_mps, 1.4), turn_m - reverse_m, 0.5)]
        places_m, speed = [start_m - _RUN_UP_S * speed_mps], speed_mps
        places_m += list(places_m[0] + speed * _TICK_S * np.arange(1, round(_RUN_UP_S / _TICK_S) + 1))
        for cruise_mps, goal_m, pause_s in [*legs, (speed_mps, end_m + _RUN_UP_S * speed_mps, None)]:
            direction = np.sign(cruise_mps)
            while (left_m := direction * (goal_m - places_m[-1])) > 0:
                uneven_mps = abs(cruise_mps) * (1 + 0.05 * np.sin(1.1 * (places_m[-1] - start_m)))
                uneven_mps *= 1 + swing * _swell((places_m[-1] - start_m) / (end_m - start_m))
                braking_mps = np.inf if pause_s is None else np.sqrt(2 * _ACCELERATION_MPS2 * left_m)
                speed = min(speed + _ACCELERATION_MPS2 * _TICK_S, uneven_mps, braking_mps)
                places_m.append(places_m[-1] + direction * speed * _TICK_S)
            places_m += [places_m[-1]] * round((pause_s or 0) / _TICK_S)
            speed = 0.0
        self._places_m = np.array(places_m)
        self._times_s = _TICK_S * np.arange(len(places_m)) - _RUN_UP_S
        self.duration_s = float(self._times_s[np.argmax(self._places_m >= end_m)])

    def place_m(self, time_s: float) -> float:
        return float(np.interp(time_s, self._times_s, self._places_m))

    def velocity_mps(self, time_s: float) -> float:
        return (self.place_m(time_s + _TICK_S) - self.place_m(time_s - _TICK_S)) / (2 * _TICK_S)


def _swell(share: float) -> float:
    """From −1 to 1: once over the whole drive, with shorter spurts on top."""
    return 0.7 * math.sin(2 * math.pi * share) + 0.3 * math.sin(23 * share)
