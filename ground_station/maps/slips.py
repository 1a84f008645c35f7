"""Slips in hand counts: figures that what the camera saw, or the other sites, show to be wrong.

A slip that is made at every site leaves the interval as tight as ever, so it has to be refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from firmware_bridge.wording import counted
from ground_station.maps.hand_counts import CountRefused, HandCount, parse_count
from ground_station.maps.options import CountLine

_CHANCE_SDS = 3.0  # a site's ends are not exactly where the camera took them to be
_LEAST_SHARE, _LEAST_BLOCK_SHARE = 1 / 2, 2 / 3  # of the camera's count
_MOST_TIMES_OTHERS = 4.0
_USUAL_G_PER_CM3 = 0.13  # a ripe bunch's weight over its outline's area to the power 1.5
_LEAST_G = 40.0  # where the camera gave no sizes
_LIGHTEST, _HEAVIEST = 0.4, 5.0  # times what is expected; bunches double from the lag phase to harvest
_MOST_SLOPE = 0.5  # of a bunch's log weight on the log count, which is ±1 if `weighed` is wrong throughout
_OTHERS = 3  # sites that can speak against another
_RECOUNT = "Count every bunch on all the site's vines, on both sides, and check its row and vine."
_SAY_WEIGHED = "Give weight_kg, and under weighed the number of bunches that it is for, even if that is all."


def check_count(line: CountLine, seen_bunches: float | None = None) -> None:
    """The checks that need no map. Raises CountRefused."""
    count = parse_count(line)
    if count and seen_bunches is not None:
        _check_too_few(replace(count, seen_bunches=seen_bunches))


def check_block(counts: Sequence[HandCount], bunch_cm2: float | None) -> None:
    """`bunch_cm2` is the mean area of a bunch in the block's pictures."""
    for count in counts:
        _check_too_few(count)
    hand, seen = np.array([(count.bunches, count.seen_bunches) for count in counts]).reshape(-1, 2).T
    if _far_below(hand.sum(), seen.sum(), _LEAST_BLOCK_SHARE):
        worst = counts[int((seen - hand).argmax())]
        raise CountRefused(
            worst.where,
            f" has {_bunches(worst.bunches)} where the camera saw {worst.seen_bunches:,.0f}, and its "
            f"block's sites have {hand.sum():,.0f} where it saw {seen.sum():,.0f}. {_RECOUNT}",
        )
    if len(counts) > _OTHERS and (bearing := seen > 0).any():
        usual = np.median(hand[bearing] / seen[bearing])
        for count in counts:
            if count.bunches > _MOST_TIMES_OTHERS * usual * max(count.seen_bunches, np.median(seen) / 2, 5):
                raise CountRefused(
                    count.where,
                    f" has {_bunches(count.bunches)}, where the other sites suggest about "
                    f"{usual * count.seen_bunches:,.0f}. Correct the count, or the site's place.",
                )
    _check_weights([count for count in counts if count.bunch_g and count.bunches], bunch_cm2)


def _check_too_few(count: HandCount) -> None:
    if _far_below(count.bunches, count.seen_bunches, _LEAST_SHARE):
        raise CountRefused(
            count.where,
            f" has {_bunches(count.bunches)}, but the camera saw {count.seen_bunches:,.0f} there, and "
            f"leaves hide some from it. {_RECOUNT}",
        )


def _far_below(hand: float, seen: float, share: float) -> bool:
    return hand < min(share * seen, seen - _CHANCE_SDS * seen**0.5)


def _check_weights(weighed: Sequence[HandCount], bunch_cm2: float | None) -> None:
    sized_g = _USUAL_G_PER_CM3 * bunch_cm2**1.5 if bunch_cm2 else None
    grams = np.array([count.bunch_g for count in weighed], float)
    usual_g = float(np.median(grams)) if len(weighed) >= _OTHERS else None
    for count, bunch_g in zip(weighed, grams, strict=True):
        if against := _against(count, bunch_g, sized_g, usual_g):
            raise CountRefused(
                count.where, f" makes a bunch weigh {bunch_g:,.0f} g, {against}. {_SAY_WEIGHED}"
            )
    unsaid = [count for count in weighed if count.weighing == "unsaid"]
    if _bunch_weight_follows_count(unsaid, -1):
        raise CountRefused(
            max(unsaid, key=lambda count: count.bunches).where,
            f" has the most bunches, and weighs about as much as the sites with few. {_SAY_WEIGHED}",
        )
    some = [count for count in weighed if count.weighing == "some"]
    if _bunch_weight_follows_count(some, 1):
        raise CountRefused(
            max(some, key=lambda count: count.bunches).where,
            f" has the most bunches, and its weight rises with them as if all were weighed. {_SAY_WEIGHED}",
        )


def _against(count: HandCount, bunch_g: float, sized_g: float | None, usual_g: float | None) -> str | None:
    """What contradicts this bunch weight, if anything. With `weighed` it may be low: green fruit is light."""
    said = count.weighing in ("all", "some")
    lightest, heaviest = 0 if said else _LIGHTEST, np.inf if count.weighing == "all" else _HEAVIEST
    if sized_g and not lightest <= bunch_g / sized_g <= heaviest:
        return f"but one of the size that the camera saw weighs about {sized_g:,.0f} g"
    lightest = 1 / _MOST_TIMES_OTHERS if said else _LIGHTEST
    if usual_g and not lightest <= bunch_g / usual_g <= _MOST_TIMES_OTHERS:
        return f"but at the other sites it is about {usual_g:,.0f} g"
    return "which is very light" if not (sized_g or said) and bunch_g < _LEAST_G else None


def _bunch_weight_follows_count(counts: Sequence[HandCount], sign: int) -> bool:
    """Whether one bunch's weight clearly rises (1) or falls (−1) with the number at its site."""
    bunches, grams = np.log([(count.bunches, count.bunch_g or 1) for count in counts]).reshape(-1, 2).T
    if len(counts) <= _OTHERS or not np.ptp(bunches):
        return False
    (slope, _), covariance = np.polyfit(bunches, grams, 1, cov=True)
    return bool(sign * slope - stdtrit(len(counts) - 2, 0.99) * covariance[0, 0] ** 0.5 > _MOST_SLOPE)


def _bunches(count: float) -> str:
    return counted(count, "bunch", "bunches")
