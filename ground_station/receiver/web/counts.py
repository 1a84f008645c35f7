"""Hand counts: where to count, and a form for each site that fits a phone."""

import re
from functools import partial

from fastapi import APIRouter, Depends, Request, Response

from firmware_bridge.errors import RowscoutError
from ground_station import maps as mapping
from ground_station.maps import Maps
from ground_station.receiver.mapping import count_line, counts_for, day_of, find_row, row_start
from ground_station.receiver.store import farm
from ground_station.receiver.store.farm import HandCount
from ground_station.receiver.web import gate
from ground_station.receiver.web.blocks import BlockDay, TheBlock
from ground_station.receiver.web.gate import Edit, Form
from ground_station.receiver.web.pages import in_turn, saved

router = APIRouter(dependencies=[Depends(gate.reader)], include_in_schema=False)

_TYPED = ("bunches", "weight_kg", "weighed")
_IN_THE_FORM = {  # what a refusal says of the sheet's columns
    ", column weight_kg": ", weight",
    ", column weighed": ", bunches weighed",
    ", column ": ", ",
    "weight_kg": "the weight",
    "under weighed": "under “Bunches weighed”",
}


@router.get("/counts")
async def counts_page(request: Request, block: TheBlock) -> Response:
    return await in_turn(request, partial(_page, request, block, None, None))


@router.post("/counts")
async def save_count(request: Request, form: Edit, block: TheBlock) -> Response:
    return await in_turn(request, partial(_save, request, form, block))


@router.post("/carry-counts")
def carry_counts(form: Edit, block: TheBlock) -> Response:
    if block.season and not block.inputs.counts:
        farm.change_counts(block.mapper.store, block.season[0].id, _earlier(block)[1], [])
    return saved("counts", **block.query)


def _save(request: Request, form: Form, block: BlockDay) -> Response:
    counts = dict(block.inputs.counts)
    dropped = [number for number in counts if str(number) == form["number"]]
    try:
        added = [] if form["delete"] else [_checked(form, block.mapped().maps)]
    except RowscoutError as error:
        return _page(request, block, form, str(error))
    dropped += [number for number, held in counts.items() for new in added if _site(held) == _site(new)]
    if block.season:
        farm.change_counts(block.mapper.store, block.season[0].id, added, dropped)
    return saved("counts", **block.query)


def _site(count: HandCount) -> tuple:
    return count.row, count.row_start, count.vine


def _checked(form: Form, maps: Maps) -> HandCount:
    rows = _row_keys(maps)
    if form["row"] not in rows:
        raise RowscoutError("Choose one of the block's rows.")
    if not all(re.fullmatch("[1-9][0-9]{0,3}", form[name]) for name in ("vine", "vines")):
        raise RowscoutError("Give the first vine and the number of vines as whole numbers, from 1.")
    if not form["bunches"]:
        raise RowscoutError("Give the number of bunches, or 0 if there were none.")
    row, vine, vines = rows.index(form["row"]), int(form["vine"]), int(form["vines"])
    count = HandCount(
        maps.rows.name[row], row_start(maps, row), vine, vines, *(form[name] for name in _TYPED)
    )
    seen = (
        site.seen_bunches
        for site in maps.suggested_sites
        if (site.row, site.vine, site.vines) == (row, vine, vines)
    )
    mapping.check_count(count_line(count, ""), next(seen, None))
    return count


def _row_keys(maps: Maps) -> list[str]:
    """By name and not by index, since a sync may add rows while a form is open."""
    return [
        f"{maps.blocks[block].name}, row {name}"
        for block, name in zip(maps.rows.block, maps.rows.name, strict=True)
    ]


def _earlier(block: BlockDay) -> tuple[str, list[HandCount]]:
    """The latest day before this one that has counts, and those."""
    for day in dict.fromkeys(map(day_of, block.season)):
        same_day = [each for each in block.season if day_of(each) == day]
        if day != block.day and (counts := counts_for(block.mapper.store, same_day)):
            return day, list(counts.values())
    return "", []


def _page(request: Request, block: BlockDay, sent: Form | None, fault: str | None) -> Response:
    try:
        mapped = block.mapped()
    except RowscoutError:
        return block.render(request, "counts.html")
    maps, keys, sites = mapped.maps, _row_keys(mapped.maps), {}
    blank = dict.fromkeys(("number", "row", "vine", "vines", "fault", *_TYPED), "")
    for site in maps.suggested_sites:
        place = {"row": keys[site.row], "vine": site.vine, "vines": site.vines, "place": maps.place_of(site)}
        sites[site.row, site.vine, 0] = blank | place | {"fixed": True}
    for number, count in block.inputs.counts:
        row = find_row(count, maps)
        held = {name: getattr(count, name) for name in ("vine", "vines", "place", *_TYPED)}
        held |= {
            "number": number,
            "row": "" if row is None else keys[row],
            "fault": mapped.refused.get(number, ""),
        }
        suggested = sites.pop((row or 0, count.vine, 0), None) if row is not None else None
        sites[row or 0, count.vine, number] = held | {"fixed": bool(suggested and not held["fault"])}
    forms = [sites[key] for key in sorted(sites)] + [blank | {"place": "Another site", "fixed": False}]
    if sent:
        own = next(
            (each for each in forms if each["place"] == sent["place"] and _same(each, sent)), forms[-1]
        )
        own |= {name: sent[name] for name in ("row", "vine", "vines", *_TYPED)} | {"fault": fault}
    for each in forms:
        for heading, label in _IN_THE_FORM.items():
            each["fault"] = str(each["fault"]).replace(heading, label)
    earlier = "" if block.inputs.counts else _earlier(block)[0]
    return block.render(
        request, "counts.html", 400 if fault else 200, forms=forms, rows=keys, earlier=earlier
    )


def _same(site: dict, sent: Form) -> bool:
    return str(site["number"]) == sent["number"] and (bool(site["number"]) or site["row"] == sent["row"])
