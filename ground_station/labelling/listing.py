"""The models as the page lists them, each with the command that uses it on the grower's own pictures."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundles import MANIFEST_FILE
from edge.cameras import is_survey
from edge.images import PHOTO_SUFFIXES
from ground_station.labelling.history import Comparison, ModelHistory, TaughtModel
from ground_station.labelling.kinds import Crop, Kind
from ground_station.labels import SourcePicture


@dataclass(frozen=True)
class ListedModel:
    name: str
    crop: Crop
    best: bool
    commands: list[str]
    kinds: list[Kind] = field(default_factory=list)  # empty for the starting bundle
    comparison: Comparison | None = None
    notes: list[str] = field(default_factory=list)
    unreliable: bool = False


def list_models(history: ModelHistory, source: Path, pictures: list[SourcePicture]) -> list[ListedModel]:
    """Newest first, and then the starting bundle of each crop that was taught."""
    taught, target = history.taught(), _target(source, pictures)
    best = {crop: history.best_name(crop) for crop in dict.fromkeys(each.crop for each in taught.values())}
    listed = [
        ListedModel(
            name,
            each.crop,
            name == best[each.crop],
            _commands(each.crop, str(history.out / name), each, target),
            each.kinds,
            each.comparison,
            each.notes,
            each.unreliable,
        )
        for name, each in reversed(taught.items())
    ]
    for crop, name in best.items():
        start = history.starts[crop].name
        given = history.given[crop] or start
        model = str(Path(given).resolve()) if Path(given, MANIFEST_FILE).exists() else given
        listed.append(ListedModel(start, crop, name is None, _commands(crop, model, None, target)))
    return listed


def _target(source: Path, pictures: list[SourcePicture]) -> Path | None:
    """The photos or the video. A survey has neither to run a model on."""
    if source.is_file():
        return None if is_survey(source) else source
    folders = {each.path.parent.resolve() for each in pictures if each.path}
    return next((each for each in (source, source / "images") if each.resolve() in folders), None)


def _commands(crop: Crop, model: str, record: TaughtModel | None, target: Path | None) -> list[str]:
    is_video = target is not None and target.is_file() and target.suffix.lower() not in PHOTO_SUFFIXES
    photos = "PHOTOS" if target is None or is_video else str(target)
    on_vines = ["run", "--camera", str(target or "CAMERA")] if photos == "PHOTOS" else ["detect", photos]
    uses = [["olives", photos]] if crop == "olives" else [on_vines]
    if record and record.rates_boards:
        uses = [["detect", photos, "--single"], *(uses if len(record.kinds) > 1 else [])]
    return [shlex.join(["rowscout", *words, "--model", model]) for words in uses]
