import cmath
import math
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.placing import step_between, stepped
from edge.survey import describe
from firmware_bridge.positions import Positions
from firmware_bridge.recordings import RecordedTrack
from firmware_bridge.screening import LiveScreen
from firmware_bridge.track import Track
from rowscout import place_survey
from tests.edge.capture.rig import Row, fixes, hanging, places, query, steady, survey

PATHS = {"steady": steady(51), "a stop": [*steady(26), *[2.5] * 20, *(2.5 + each for each in steady(25))]}
# When, for how many fixes, how far out as a power of ten metres, and which way.
BURSTS = st.tuples(st.floats(0, 1), st.integers(1, 3), st.floats(2, 6.5), st.floats(0, math.tau))


def bunches(folder, path, positions):
    summary = survey(folder, Row(path), positions)
    return query(summary.path, "SELECT lat, lon, position_error_m FROM bunches ORDER BY id")


@settings(max_examples=12)
@given(
    st.sampled_from(list(PATHS)),
    st.sampled_from([1, 2, 10]),
    st.sampled_from([("rtk_fixed", 0.01), ("gps", 0.2)]),
    st.lists(BURSTS, min_size=1, max_size=3),
    st.booleans(),
)
def test_wild_fixes_move_no_bunch_by_more_than_its_stated_error(
    tmp_path_factory, name, step, receiver, bursts, live
):
    path, (quality, scatter_m), noise = PATHS[name], receiver, np.random.default_rng(0)
    clean = [
        replace(fix, quality=quality, lat=fix.lat + noise.normal() * scatter_m / 111_000)
        for fix in fixes(path)[::step]
    ]
    wild = []
    for share, count, power, angle in bursts:
        jump_m = cmath.rect(10**power, angle)
        for fix in clean[round(share * (len(clean) - 1)) :][: min(count, len(clean) // 8 or 1)]:
            lat, lon = stepped(fix.lat, fix.lon, jump_m.real, jump_m.imag)
            wild.append(
                replace(fix, lat=lat, lon=lon, time_ns=fix.time_ns + 10**7, utc_ns=fix.utc_ns + 10**7)
            )
    spoilt = sorted(clean + wild, key=lambda fix: fix.time_ns)
    positions = RecordedTrack("gnss", "utc", spoilt).positions()
    assert positions.dropped == len(wild)
    if live:
        check = LiveScreen()
        positions = Positions("gnss", Track(passed for fix in spoilt for passed in check.add(fix)))
    folder = tmp_path_factory.mktemp("surveys")
    expected = bunches(folder, path, Positions("gnss", Track(clean)))
    assert len(expected) == 4
    for (*place, error_m), (*truth, _) in zip(bunches(folder, path, positions), expected, strict=True):
        assert math.hypot(*step_between(*place, *truth)) <= error_m


def spoilt_fixes():
    return [replace(fix, lat=53) if 25 <= index < 37 else fix for index, fix in enumerate(fixes(steady()))]


def test_the_summary_counts_them(tmp_path):
    summary = survey(tmp_path, positions=RecordedTrack("gnss", "utc", spoilt_fixes()).positions())
    assert "GPS         12 fixes dropped" in describe(summary)
    assert places(summary.path) == hanging(2, 3, 4, 5)


def test_placing_again_mends_a_survey_that_logged_one(tmp_path):
    path = survey(tmp_path, positions=Positions("gnss", Track(spoilt_fixes()))).path
    assert places(path) != hanging(2, 3, 4, 5)
    assert places(place_survey(path).path) == hanging(2, 3, 4, 5)
