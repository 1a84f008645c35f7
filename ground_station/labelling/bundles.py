"""The bundles that the page starts from and makes: one for each kind of label, so none replaces another."""

from pathlib import Path

from edge.bundles import MANIFEST_FILE, Bundle, OliveRecipe, load_bundle
from ground_station.labelling.kinds import Kind

DETECTOR_KINDS: tuple[Kind, ...] = ("boxes", "grapes", "canopy")  # best first


class SessionBundles:
    """The starting bundle, and the folder of those that were taught."""

    def __init__(self, model: str | None, out: Path) -> None:
        self.out = out.resolve()
        named = load_bundle(model)
        for_olives = isinstance(named.manifest.recipe, OliveRecipe)
        self.olive_start = model if for_olives else None
        # Teaching starts here, never from the last result, which has seen photos that are now kept apart.
        self.start = load_bundle() if for_olives else named

    def folder(self, kind: Kind) -> Path:
        return self.out / f"my-{kind}"

    def taught(self, kind: Kind) -> Bundle | None:
        return load_bundle(self.folder(kind)) if (self.folder(kind) / MANIFEST_FILE).exists() else None

    def detector(self) -> Bundle:
        """The best that the grower has taught, or else the start. Clicks seldom beat a network."""
        kinds = DETECTOR_KINDS[:1] if self.start.manifest.method == "net" else DETECTOR_KINDS
        return next(filter(None, map(self.taught, kinds)), self.start)
