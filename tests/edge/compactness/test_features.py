"""Each of the paper's 14 features, and its mask rules, on shapes whose answer is known."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from edge.compactness import RatingCurve, log_area_ratio
from edge.compactness.rating import area_ratio
from edge.compactness.shape import ClusterMask, cluster_mask, shape_features


def blank():
    return np.zeros((500, 500), np.uint8)


def box(x0, y0, x1, y1):
    mask = blank()
    mask[y0:y1, x0:x1] = 1
    return mask


def features(grape, rachis=None):
    return shape_features(ClusterMask(grape, blank() if rachis is None else rachis))


def test_a_disc_is_round_and_has_no_holes_or_rachis():
    found = features(cv2.circle(blank(), (250, 250), 150, 1, -1))
    assert (found.RDGrape, found.CSFGrape) == approx((1, 4 * math.pi), rel=0.01)
    assert approx((0, 1, 0), abs=0.01) == (found.AH, found.AB, found.AR)
    assert approx((0.866, 1, 0.866, 1), abs=0.015) == (found.W25, found.W50, found.W75, found.AS)
    assert (found.RatioRG, found.RR_in, found.RR_out) == (0, 0, 0)


def test_a_hole_adds_to_the_perimeter():
    ring = cv2.circle(cv2.circle(blank(), (250, 250), 200, 1, -1), (250, 250), 100, 0, -1)
    found = features(ring)
    assert (found.RDGrape, found.CSFGrape) == approx((1 / 3, 12 * math.pi), rel=0.01)
    assert approx((0.25, 0.75), abs=0.01) == (found.AH, found.AB)


def test_areas_of_holes_berries_and_rachis():
    hole, enclosed, at_the_edge = box(120, 100, 160, 150), box(120, 200, 150, 300), box(100, 350, 120, 400)
    found = features(box(100, 50, 200, 450) - hole - enclosed - at_the_edge, enclosed | at_the_edge)
    assert approx((0.05, 0.85, 0.1)) == (found.AH, found.AB, found.AR)
    assert found.RatioRG == approx(4000 / 34000)
    assert (found.RR_in, found.RR_out) == approx((0.75, 0.25))


@given(st.floats(0, 360), st.floats(0.4, 1))
def test_a_cone_has_the_same_widths_at_any_angle_and_size(turn_deg, scale):
    corners = np.array([(-80, -200), (80, -200), (0, 200)]) * scale
    turn = math.radians(turn_deg)
    turned = corners @ [[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]] + 250
    found = features(cv2.fillConvexPoly(blank(), np.rint(turned).astype(np.int32), 1))
    assert approx((0.3, 0.2, 0.1, 0.4), abs=0.02) == (found.W25, found.W50, found.W75, found.AS)
    assert found.RatioW75_W25 == approx(1 / 3, abs=0.05)
    assert found.CSFGrape == approx((160 + 2 * math.hypot(80, 400)) ** 2 / 32000, rel=0.11)


def test_r_aom_moves_a_rating_along_its_curve():
    assert (area_ratio(300, 200), log_area_ratio(100, 200), log_area_ratio(1e6, 1)) == (1.5, -1, 2)
    curve = RatingCurve([0, 4, 5, 6, 11], [1, 0.9, 0.8, 0.9, 1])
    assert curve.at(200 * 2**0.5, 200) == approx((5.5, 0.85))
    assert (curve.at(1, 200)[0], curve.at(1e4, 200)[0]) == (1, 9)


def test_the_mask_keeps_inner_and_linking_rachis_and_drops_the_rest():
    berries = box(100, 100, 160, 160) | box(100, 300, 160, 360)
    inner, peduncle = box(125, 160, 135, 300), box(125, 20, 135, 100)
    link = box(160, 120, 220, 130) | box(210, 120, 220, 340) | box(160, 330, 220, 340)
    stray, hair = box(400, 400, 450, 450), box(30, 130, 100, 132)
    cluster = cluster_mask(berries | stray | hair, inner | peduncle | link, berry_px=50)
    inside = np.s_[3:-3, 3:-3]
    assert cluster.grape[100:160, 100:160][inside].all() and cluster.grape[300:360, 100:160][inside].all()
    assert not (cluster.grape & (stray | box(30, 130, 97, 132))).any()
    assert cluster.rachis[230, 130] and cluster.rachis[230, 215] and not cluster.rachis[:97].any()


@pytest.mark.parametrize("grape", [box(5, 5, 6, 6), box(0, 0, 500, 1), box(0, 0, 500, 500)])
def test_degenerate_shapes_give_finite_features(grape):
    assert np.isfinite(features(grape)).all()
