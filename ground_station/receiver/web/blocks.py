"""Blocks: their names, the farm's outlines and rows, each one's season, and its rates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from firmware_bridge.errors import RowscoutError
from ground_station import report
from ground_station.exports import RATE_UNITS
from ground_station.maps import MAX_ZONES, folded
from ground_station.receiver import mapping
from ground_station.receiver.mapping import Inputs, Mapped, Mapper, day_of
from ground_station.receiver.sketch import Sketch
from ground_station.receiver.store import corrections, farm
from ground_station.receiver.store.listing import SurveyEntry, list_surveys
from ground_station.receiver.web import gate
from ground_station.receiver.web.gate import Edit, Form, TheStore
from ground_station.receiver.web.pages import Text, TheMapper, in_turn, render, saved, typed_number

router = APIRouter(dependencies=[Depends(gate.reader)], include_in_schema=False)


@dataclass(frozen=True)
class BlockDay:
    """A block as it stood on one day of its surveys: by default, the latest."""

    mapper: Mapper
    name: str
    day: str
    every: list[SurveyEntry]  # newest first
    season: list[SurveyEntry]
    settings: farm.Settings
    inputs: Inputs

    @property
    def days(self) -> list[str]:
        return list(dict.fromkeys(map(day_of, self.every)))

    @property
    def query(self) -> dict[str, str]:
        return {"name": self.name, "day": self.day}

    def mapped(self) -> Mapped:
        if not self.season:
            raise RowscoutError("This block has no survey yet.")
        return self.mapper.mapped(self.inputs)

    def render(self, request: Request, template: str, status: int = 200, **values: object) -> Response:
        """The page stands also where mapping fails, so that the cause can be corrected on it."""
        try:
            mapped, unmapped = self.mapped(), None
        except RowscoutError as error:
            mapped, unmapped = None, str(error)
        return render(
            request,
            template,
            status,
            block=self,
            mapped=mapped,
            unmapped=unmapped,
            Sketch=Sketch,
            report=report,
            **values,
        )


def _block_day(mapper: TheMapper, name: Text = "", day: Text = "") -> BlockDay:
    every = mapping.surveys_of(mapper.store, name)
    season = mapping.season_until(every, day or "9999")
    settings = farm.read_settings(mapper.store).get(folded(name), {})
    name, day = every[0].block if every else name, day_of(season[0]) if season else ""
    return BlockDay(mapper, name, day, every, season, settings, mapper.inputs(season))


TheBlock = Annotated[BlockDay, Depends(_block_day)]


@router.get("/blocks")
def blocks_page(request: Request, store: TheStore) -> Response:
    files, surveys = farm.list_farm_files(store), mapping.surveys_by_block(list_surveys(store))
    names = {folded(name): name for blocks in files.values() for name in blocks}
    names |= {key: same[0].block for key, same in surveys.items()}
    settings = farm.read_settings(store)
    blocks = [(names[key], surveys.get(key, []), settings.get(key, {})) for key in sorted(names)]
    return render(request, "blocks.html", blocks=blocks, files=files, most_mb=gate.MAX_FILE_BYTES // 10**6)


@router.post("/add-farm-file")
def add_farm_file(store: TheStore, form: Edit) -> Response:
    farm.add_farm_file(store, *form.file)
    return saved("blocks")


@router.post("/remove-farm-file")
def remove_farm_file(store: TheStore, form: Edit) -> Response:
    farm.remove_farm_file(store, form["file"])
    return saved("blocks")


@router.get("/block")
async def block_page(request: Request, block: TheBlock) -> Response:
    return await in_turn(request, partial(block.render, request, "block.html"))


@router.get("/settings")
def settings_page(request: Request, store: TheStore, block: TheBlock) -> Response:
    others = [same[0].block for same in mapping.surveys_by_block(list_surveys(store)).values()]
    former = corrections.former_names(store, block.name)
    return render(request, "settings.html", block=block, others=others, former=former)


@router.post("/rename-block")
def rename_block(store: TheStore, form: Edit, name: Text = "") -> Response:
    if not folded(name):
        raise RowscoutError("Surveys with no block name may be of any block. Name each on its own page.")
    corrections.rename_block(store, name, new := corrections.block_name(form["new"]))
    return saved("settings", name=new)


@router.post("/undo-rename")
def undo_rename(store: TheStore, form: Edit) -> Response:
    corrections.undo_rename(store, form["sent"])
    return saved("blocks")


@router.post("/spacing")
def set_spacing(store: TheStore, form: Edit, name: Text = "", day: Text = "") -> Response:
    labels = {"vine_spacing_m": "The vine spacing", "row_spacing_m": "The row spacing"}
    farm.change_settings(
        store, name, {key: typed_number(form[key], labels[key]) for key in labels.keys() & form}
    )
    return saved("settings" if "row_spacing_m" in form else "counts", name=name, day=day)


@router.get("/rates")
async def rates_page(request: Request, block: TheBlock) -> Response:
    form = Form(str, {key: block.settings.get(key, "") for key in ("zone_by", "rate_unit")})
    form |= {f"rate{zone}": f"{rate:.10g}" for zone, rate in enumerate(block.settings.get("rates", ()), 1)}
    form |= {f"from{zone}": f"{at:.10g}" for zone, at in enumerate(block.settings.get("thresholds", ()), 2)}
    return await in_turn(request, _rates_page(request, block, form, None))


@router.post("/rates")
async def set_rates(request: Request, form: Edit, block: TheBlock) -> Response:
    def save() -> Response:
        try:
            farm.change_settings(block.mapper.store, block.name, _zoning(form))
        except RowscoutError as error:
            return _rates_page(request, block, form, str(error))()
        return saved("rates", **block.query)

    return await in_turn(request, save)


def _rates_page(request: Request, block: BlockDay, form: Form, fault: str | None) -> Callable[[], Response]:
    values = {"form": form, "fault": fault, "units": RATE_UNITS, "most_zones": MAX_ZONES}
    return partial(block.render, request, "rates.html", 400 if fault else 200, **values)


def _zoning(form: Form) -> dict[str, Any]:
    def column(field: str, first: int, label: str) -> list[float | None]:
        values = [
            typed_number(form[f"{field}{zone}"], f"Zone {zone}'s {label}")
            for zone in range(first, MAX_ZONES + 1)
        ]
        while values and values[-1] is None:
            values.pop()
        if None in values:
            raise RowscoutError(
                f"Zone {values.index(None) + first} has no {label}. Fill the zones from the top."
            )
        return values

    rates = column("rate", 1, "rate")
    if rates and form["rate_unit"] not in RATE_UNITS:
        raise RowscoutError("Choose the unit of your rates.")
    zones = {"rates": rates, "thresholds": column("from", 2, "threshold")}
    return zones | {key: form[key] or None for key in ("zone_by", "rate_unit")}
