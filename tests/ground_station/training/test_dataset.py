from pathlib import Path

import pytest

from ground_station.labels import Click, Entry, Outlines
from ground_station.training import hold_out


def entry(kind):
    """B has a box, and E is marked as empty. C has five clicks of each class, and G five on grapes."""
    if kind in "BE":
        return Entry(Path(), Outlines("", boxes=[[0, 0, 1, 1]] * (kind == "B")))
    return Entry(Path(), clicks=[Click(0, 0, label) for label in ["grape", "other"][: 1 + (kind == "C")] * 5])


@pytest.mark.parametrize(
    ("kinds", "min_photos", "held"),
    [
        ("B" * 15, 15, [2, 7, 12]),
        ("B" * 14, 15, []),
        ("BBEBEBE", 4, [3, 6]),
        ("BBBEEE", 4, []),
        ("CC", 1, [1]),
        ("CG", 1, []),
        ("B", 1, []),
    ],
)
def test_every_fifth_photo_is_held_out_if_enough_is_left(kinds, min_photos, held):
    entries = list(map(entry, kinds))
    assert [entries.index(each) for each in hold_out(entries, min_photos)] == held
