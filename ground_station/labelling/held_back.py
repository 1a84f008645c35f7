"""Choosing the photos that a model is scored on, and does not learn from."""

from ground_station.labels import Entry

MIN_BOXED_PHOTOS = 4
MIN_CLICKS = 5  # on grapes, and again off them, that must be left to learn from


def hold_back_boxed(entries: list[Entry]) -> list[Entry]:
    """Every fifth of the photos with fruit, and of those without."""
    fruiting = [each for each in entries if each.mask_path or (each.outlines and each.outlines.boxes)]
    if len(fruiting) < MIN_BOXED_PHOTOS:
        return []
    return fruiting[2::5] + [each for each in entries if each not in fruiting][2::5]


def hold_back_clicked(entries: list[Entry]) -> list[Entry]:
    """Every fifth of the photos that have clicks both on grapes and off them."""
    mixed = [each for each in entries if len({click.on_fruit for click in each.clicks}) == 2]
    for first in reversed(range(min(3, len(mixed)))):
        held = mixed[first::5]
        left = [click.on_fruit for each in entries if each not in held for click in each.clicks]
        if min(left.count(True), left.count(False)) >= MIN_CLICKS:
            return held
    return []
