"""Every model that was taught, how it compared with the best before it, and which one to use."""

import io
import itertools
import threading
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from edge.bundles import MANIFEST_FILE, Bundle, OliveRecipe, load_bundle
from edge.files import write_file
from edge.olives import load_grader
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import CROPS, Crop, Kind

HISTORY_FILE = "history.json"
BUNDLE_SUFFIXES = (".json", ".onnx", ".npy", ".md")

Verdict = Literal["better", "worse", "unproven"]
Shares = list[list[float]]  # boxes, in shares of the photo's width and height


@dataclass(frozen=True)
class BeforeAndAfter:
    """One score of the best model so far and of the new one, as text."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Example:
    """What the two models find in one photo, by class."""

    photo: str
    before: dict[str, Shares]
    after: dict[str, Shares]


@dataclass(frozen=True)
class Comparison:
    """A new model beside the best so far. Only a better one takes its place."""

    verdict: Verdict
    reason: str
    figures: list[BeforeAndAfter] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class Standard:
    """The test that a model passed. Its successor takes it too, even if the labels have changed since."""

    boxes: dict[str, Shares] = field(default_factory=dict)  # by photo
    by_teacher: bool = False
    learnt: list[str] = field(default_factory=list)  # boxed photos, which are no test of it
    rating_rmse: float | None = None
    fruit_right: float | None = None  # the share of clicked olives


@dataclass(frozen=True)
class TaughtModel:
    """The record of one bundle."""

    kinds: list[Kind]  # of the labels that it holds, the latest last
    comparison: Comparison
    standard: Standard = Standard()
    notes: list[str] = field(default_factory=list)
    rates_boards: bool = False  # its ratings were of single clusters against a board
    unreliable: bool = False  # it marks all of its results so

    @property
    def crop(self) -> Crop:
        return CROPS[self.kinds[-1]]


@dataclass(frozen=True)
class Incumbent:
    """The best model so far. One that was not taught here has no record."""

    bundle: Bundle
    record: TaughtModel | None

    @property
    def standard(self) -> Standard:
        return self.record.standard if self.record else Standard()


@dataclass(frozen=True)
class _Ledger:
    """The content of history.json."""

    models: dict[str, TaughtModel] = field(default_factory=dict)  # by folder name, oldest first
    best: dict[Crop, str] = field(default_factory=dict)


class ModelHistory:
    """The bundles to start from, and the folder of those that were taught. None is ever replaced."""

    def __init__(self, model: str | None, out: Path) -> None:
        self.out, self._changing = out.resolve(), threading.Lock()
        named = load_bundle(model)
        for_olives = isinstance(named.manifest.recipe, OliveRecipe)
        self.given: dict[Crop, str | None] = {"vines": None, "olives": None}
        self.given["olives" if for_olives else "vines"] = model
        # Teaching starts here, never from the last result, which has seen photos that are now kept apart.
        self.starts: dict[Crop, Bundle] = (
            {"vines": load_bundle(), "olives": named}
            if for_olives
            else {"vines": named, "olives": load_grader().bundle}
        )
        self._read()

    def taught(self) -> dict[str, TaughtModel]:
        return self._read().models

    def best_name(self, crop: Crop) -> str | None:
        """None where the starting bundle is still the best."""
        return self._read().best.get(crop)

    def best(self, crop: Crop) -> Incumbent:
        ledger = self._read()
        if name := ledger.best.get(crop):
            return Incumbent(load_bundle(self.out / name), ledger.models[name])
        return Incumbent(self.starts[crop], None)

    def check_room(self) -> None:
        """Refuse a folder that cannot be written before teaching, and not after."""
        with self._changing:
            self._write(self._read())

    def add(self, bundle: Bundle, record: TaughtModel) -> str:
        """Save the bundle under a new name, which is returned."""
        from ground_station.training import save_bundle

        with self._changing:
            ledger, first = self._read(), f"my-{record.kinds[-1]}"
            names = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
            name = next(each for each in names if not (self.out / each).exists())
            save_bundle(bundle, self.out / name)
            promoted = {record.crop: name} if record.comparison.verdict == "better" else {}
            self._write(_Ledger(ledger.models | {name: record}, ledger.best | promoted))
        return name

    def choose(self, crop: Crop, name: str | None) -> None:
        """The grower's own choice of the best. None is the starting bundle."""
        with self._changing:
            ledger = self._read()
            best = {each: chosen for each, chosen in ledger.best.items() if each != crop}
            if name is not None:
                if name not in ledger.models or ledger.models[name].crop != crop:
                    raise RowscoutError(f"There is no model {name[:80]!r} for {crop}. Reload the page.")
                best[crop] = name
            self._write(replace(ledger, best=best))

    def zipped(self, name: str) -> bytes:
        """A taught bundle's folder as a zip, which is how the rig's page takes it."""
        if name not in self.taught():
            raise RowscoutError(f"There is no model {name[:80]!r}. Reload the page.")
        load_bundle(self.out / name)  # a damaged one is refused here, and not in the field
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in sorted((self.out / name).iterdir()):
                if path.suffix in BUNDLE_SUFFIXES and not path.is_symlink():
                    archive.write(path, f"{name}/{path.name}")
        return content.getvalue()

    def _read(self) -> _Ledger:
        """history.json, without the bundles that the grower has deleted."""
        path = self.out / HISTORY_FILE
        try:
            ledger = msgspec.json.decode(path.read_bytes(), type=_Ledger) if path.exists() else _Ledger()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise RowscoutError(
                f"{path} is damaged: {error}. Delete it. The bundles beside it are whole."
            ) from error
        models = {
            name: each for name, each in ledger.models.items() if (self.out / name / MANIFEST_FILE).exists()
        }
        return _Ledger(models, {crop: name for crop, name in ledger.best.items() if name in models})

    def _write(self, ledger: _Ledger) -> None:
        write_file(self.out / HISTORY_FILE, msgspec.json.encode(ledger))
