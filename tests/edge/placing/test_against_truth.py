import numpy as np
import pytest

from edge.capture import run_survey
from ground_station.simulator import ORDINARY, Scenario, Simulation
from testbed.placing import Flight, measure, survey
from tests.edge.capture.rig import query


@pytest.mark.parametrize(
    ("scenario", "limit_m"),
    [
        (Scenario(length_m=4, reverse=True, heading_deg=200), 0.10),
        (Scenario(length_m=4, side="left", start_lat=-17, start_lon=179.99999, heading_deg=80), 0.10),
        (Scenario(length_m=4, rig="drone-side", speed_mps=5, fps=20), 0.5),
        (Scenario(length_m=4, rig="drone-oblique", speed_mps=5, fps=20, side="left"), 0.5),
        (Scenario(length_m=4, rig="drone-down", speed_mps=5, fps=20), 0.5),
        (Scenario(length_m=4, receiver=ORDINARY), 5.0),
    ],
    ids=["reversal", "meridian", "side", "oblique", "down", "ordinary"],
)
def test_simulated_bunches_are_placed_where_they_hang(tmp_path, scenario, limit_m):
    simulation = Simulation(scenario)
    errors = measure(simulation, survey(simulation, tmp_path, nmea=scenario.heading_deg == 80).path)
    assert len(errors.true_m) == pytest.approx(len(simulation.bunches), abs=2)
    assert np.percentile(errors.true_m, 90) < limit_m
    assert np.mean(errors.true_m < errors.stated_m) >= 0.9
    assert np.median(errors.length_share) < 0.15


def test_a_real_planes_photos_are_placed_from_its_log(shared_data, tmp_path):
    plane = shared_data / "positions" / "mavlink" / "plane"
    (tmp_path / "plane.toml").write_text("pan_deg = 0\ntilt_deg = 90\nfruit_height_m = 0\nhfov = 62.2")
    (summary,) = run_survey(plane, gps=plane / "flight.tlog", config=tmp_path / "plane.toml", out=tmp_path)
    assert (summary.frames, summary.frames_with_position) == (18, 18)
    first = query(summary.path, "SELECT lat, lon, utc_ns FROM frames")[0]
    assert first == (
        pytest.approx(-35.363353, abs=2e-6),
        pytest.approx(149.164585, abs=2e-6),
        1_533_430_844_800_000_000,
    )
    assert query(
        summary.path, "SELECT DISTINCT placement, json_extract(geometry, '$.type') FROM coverage"
    ) == [("bunch", "Polygon")]


def test_a_spot_in_two_real_photos_lands_in_one_place(shared_data):
    flight = Flight(shared_data / "positions" / "mavlink" / "plane")
    apart_m = flight.disagreements_m()
    assert len(apart_m) >= 8 and np.median(apart_m) < 4
    assert max(apart_m) < max(flight.disagreements_m(stabilised=True)) / 2
