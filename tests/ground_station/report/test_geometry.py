import base64
import math
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from ground_station.report.encoding import Packer, Projection


@given(st.lists(st.floats(-2e7, 2e7) | st.just(math.nan), max_size=20), st.sampled_from([0.01, 1]))
def test_packed_values_come_back_to_the_nearest_step(values, step):
    packer = Packer()
    packer.add(np.arange(3))
    column = packer.add(np.array(values), step)
    packed = np.frombuffer(zlib.decompress(base64.b64decode(packer.text())), np.uint8)[column["at"] :]
    codes = 256 ** np.arange(column["width"]) @ packed.reshape(column["width"], column["length"])
    found = np.where(codes > 0, (codes + column["base"]) * step, np.nan)
    assert found.tolist() == pytest.approx(values, abs=0.501 * step, nan_ok=True)


@given(st.floats(-180, 180) | st.just(179.9999), st.floats(-60, 60), st.floats(0, 360))
def test_the_map_keeps_lengths_and_bearings(lon, lat, bearing_deg):
    to_lon, to_lat, _ = Geod(ellps="WGS84").fwd(lon, lat, bearing_deg, 200)
    expected = 200 * math.sin(math.radians(bearing_deg)), 200 * math.cos(math.radians(bearing_deg))
    assert Projection(lon, lat).point(to_lon, to_lat) == pytest.approx(expected, abs=0.02)
