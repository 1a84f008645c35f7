"""A bundle's card: what it is, what it learnt from, how well it does and who may use it."""

import re

from edge.bundles import Bundle

METHODS = {
    "cascade": "Two SVMs on box-filtered opponent colours and on hue, saturation and value.",
    "texture": "A logistic model on box-filter colour, texture and context features.",
    "canopy": "A logistic model that sorts pixels into the canopy's classes by RGB and CIELAB.",
    "compactness": "Rates the compactness of the bunches that any detector has found.",
    "olives": "Counts olives and classes their skin colour.",
    "net": "A small convolutional network that gives boxes, scores and masks.",
}
COMMERCIAL_USE = {True: "allowed", False: "not cleared", None: "as their owner allows"}


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def model_card(bundle: Bundle) -> str:
    manifest = bundle.manifest
    lines = [
        f"# {_plain(bundle.name)}",
        "",
        METHODS[manifest.method],
        "",
        f"Terms: **{manifest.terms}**.",
        "",
    ]
    lines += ["| Trained on | Photos | Credit | Licence | Commercial use |", "|---|---|---|---|---|"]
    lines += [
        _row(
            each.name,
            each.photos,
            each.credit or "–",
            each.licence or "–",
            COMMERCIAL_USE[each.commercial_use],
        )
        for each in manifest.sources
    ]
    if manifest.accuracy:
        lines += [
            "",
            f"Scores on photos kept out of training, with F1 at the threshold of {manifest.threshold}:",
            "",
        ]
        lines += ["| Photos | AP50 | Box F1 at IoU 0.5 | Pixel F1 |", "|---|---|---|---|"]
        lines += [
            _row(each.photos, *map(figure, (each.ap50, each.box_f1, each.pixel_f1)))
            for each in manifest.accuracy
        ]
    elif manifest.figures:
        lines += ["", "| Measured | Value |", "|---|---|"]
        lines += [_row(name, f"{value:.3g}") for name, value in manifest.figures.items()]
    else:
        lines += ["", "It has not been scored on photos kept out of training."]
    for note in manifest.notes:
        lines += ["", _plain(note)]
    if manifest.rebuild:
        lines += ["", f"Rebuild it with `{manifest.rebuild}`."]
    return "\n".join([*lines, ""])


def _row(*cells: object) -> str:
    return f"| {' | '.join(_plain(str(cell)) for cell in cells)} |"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", " ".join(text.split()))
