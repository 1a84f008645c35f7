import json
from itertools import pairwise

import pytest

from edge.placing import Coverage, Heading, Mount, Placer, Viewpoint
from edge.placing.earth import step_between, stepped
from firmware_bridge.pose import Pose

SIDEWAYS = Mount(side="right", distance_m=1.0, hfov_deg=90.0)  # sees 2 m of row


def cover(mount, norths_m):
    """The geometries, in metres north and east, of a drive north at 10 frames/s. None is a lost fix."""
    placer, coverage, stretches = Placer(mount, "gnss"), Coverage(), []
    for index, north_m in enumerate(norths_m):
        pose = None if north_m is None else Pose(index * 10**8, *stepped(45, 7, north_m, 0), height_m=5)
        stretches += coverage.add(index + 1, placer.footprint(Viewpoint(pose, Heading(0, 1), (1000, 500))))
    shapes = []
    for stretch in stretches + coverage.close():
        kind, points = json.loads(stretch.geometry).values()
        points = {"Point": [points], "LineString": points, "Polygon": points[0]}[kind]
        shapes.append((kind, [step_between(45, 7, lat, lon) for lon, lat in points]))
    return shapes


def union(shapes):
    spans = []
    for low, high in sorted((min(points)[0], max(points)[0]) for _, points in shapes):
        if spans and low <= spans[-1][1] + 0.002:
            spans[-1][1] = max(spans[-1][1], high)
        else:
            spans.append([low, high])
    return [(round(low, 1), round(high, 1)) for low, high in spans]


def test_a_side_view_covers_a_line_along_the_row():
    shapes = cover(SIDEWAYS, [0.2 * step for step in range(51)])
    assert union(shapes) == [(-1, 11)]
    assert {(kind, round(east, 2)) for kind, points in shapes for _, east in points} == {("LineString", 1)}
    assert len(shapes) == 5


def test_ground_without_a_fix_or_between_distant_frames_is_left_out():
    assert union(cover(SIDEWAYS, [0, 1, None, None, 4, 5, 9])) == [(-1, 2), (3, 6), (8, 10)]


def test_a_parked_vehicle_adds_nothing():
    assert len(cover(SIDEWAYS, [0.0] * 1000)) == 1


def test_a_view_from_above_covers_an_anticlockwise_polygon():
    ((kind, ring),) = cover(Mount(pan_deg=0, tilt_deg=90, fruit_height_m=0, hfov_deg=90), [0, 1, 2])
    area = sum(a[1] * b[0] - b[1] * a[0] for a, b in pairwise(ring)) / 2
    assert (kind, ring[0], area) == ("Polygon", ring[-1], pytest.approx(10 * 7, abs=0.1))


def test_without_a_mount_the_vehicles_path_is_covered():
    shapes = cover(Mount(), [0.2 * step for step in range(51)] + [50])
    assert union(shapes) == [(0, 10), (50, 50)]
    assert shapes[-1][0] == "Point"
