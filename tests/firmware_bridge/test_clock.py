import random

import pytest

from firmware_bridge.clock import SourceClock
from firmware_bridge.gnss import GnssDecoder
from testbed.receivers import LATEST_NS, nmea

S = 10**9


@pytest.mark.parametrize("drift", [-100e-6, 0, 100e-6])
def test_jitter_and_drift_stay_out_of_the_times_for_an_hour(drift):
    clock, jitter = SourceClock(), random.Random(1)
    for step in range(18_000):
        source_ns = step * S // 5
        true_ns = 77 * S + round(source_ns * (1 + drift))
        clock.observe(source_ns, true_ns + jitter.randrange(S // 5))
        assert step < 300 or 0 <= clock.local_ns(source_ns) - true_ns < 0.02 * S


def test_a_buffered_burst_keeps_its_spacing():
    decoder = GnssDecoder(LATEST_NS, SourceClock())
    poses = decoder.feed(nmea(0), 100 * S) + decoder.feed(b"".join(map(nmea, range(1, 9))), 108 * S)
    poses += decoder.flush()
    assert [pose.time_ns / S for pose in poses] == pytest.approx(range(100, 109), abs=0.01)


@pytest.mark.parametrize("jump_s", [-3600, -2, 3600])
def test_the_clock_follows_a_jump_of_the_source(jump_s):
    clock = SourceClock()
    for second in range(20):
        source_ns = (second + jump_s * (second >= 10)) * S
        clock.observe(source_ns, second * S)
    assert clock.local_ns(source_ns) == 19 * S
