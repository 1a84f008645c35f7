"""A bundle's manifest.json. This is a stored format: add optional fields, and change none."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT_VERSION = 1

Share = Annotated[float, Meta(ge=0, le=1)]
LongSide = Annotated[int, Meta(ge=32, le=4096)]


class Grouping(Struct, frozen=True):
    """Settings for grouping fruit pixels into bunches."""

    min_margin: float = 0.0  # how sure the classifier must be of a pixel
    bunch_share: Annotated[float, Meta(gt=0, le=1)] = 0.05  # a typical bunch's size, of the frame's long side
    spacing: Annotated[float, Meta(gt=0, le=20)] = 0.55  # the least distance between bunches, in bunch sizes
    gap: Share = 0.0  # the widest space between berries that still belongs to the bunch, in bunch sizes


class CascadeRecipe(Struct, frozen=True, tag="cascade", tag_field="method"):
    """Settings of the opponent-colour cascade."""

    grapes: Literal["blue", "yellow"]
    long_side: LongSide = 384
    grouping: Grouping = Grouping(gap=0.15)


class TextureRecipe(Struct, frozen=True, tag="texture", tag_field="method"):
    """Settings of the logistic model on colour and texture."""

    fruit_centre: list[float]  # the fruit's mean in the features whose distance from it is a feature too
    follow_edges: bool = True
    long_side: LongSide = 768
    grouping: Grouping = Grouping()


class NetRecipe(Struct, frozen=True, tag="net", tag_field="method"):
    """Settings of the bunch network."""

    long_side: LongSide = 640


class TeacherRecipe(Struct, frozen=True, tag="teacher", tag_field="method"):
    """The pretrained backbone that a teacher's head reads. Its weights are no part of the bundle."""

    backbone: str  # its name at Hugging Face
    sha256: str  # of its model.safetensors
    megabytes: int


class YoloRecipe(Struct, frozen=True, tag="yolo", tag_field="method"):
    """Marks a user's YOLO export, whose settings are in the file itself."""


class PythonRecipe(Struct, frozen=True, tag="python", tag_field="method"):
    """Marks a detector that a Python program brings as an object."""


class CanopyRecipe(Struct, frozen=True, tag="canopy", tag_field="method"):
    """Settings of the canopy detector."""

    classes: list[str]  # those of the seven that were clicked, in the order of the model's labels
    long_side: LongSide = 768
    grouping: Grouping = Grouping(gap=0.1)


class CompactnessRecipe(Struct, frozen=True, tag="compactness", tag_field="method"):
    """Marks a bundle that rates compactness, and detects nothing."""


class OliveRecipe(Struct, frozen=True, tag="olives", tag_field="method"):
    """The thresholds that give each olive its Jaén class."""

    # Weights of a fruit's mean a* and b*, and a constant. Where their sum is positive, the fruit is black.
    black_line: tuple[float, float, float]
    min_score: Share = 0.35  # of a fruit's centre
    min_turned: Share = 0.22  # this much skin that is not green makes a fruit class 2
    min_green_hue_deg: Annotated[float, Meta(ge=0, le=360)] = 64  # a yellower green is class 1
    metered: bool = False  # its colours were learnt with each photo's exposure taken out


PixelRecipe = CascadeRecipe | TextureRecipe | CanopyRecipe
Recipe = PixelRecipe | NetRecipe | TeacherRecipe | YoloRecipe | PythonRecipe | CompactnessRecipe | OliveRecipe


class TrainingSource(Struct, frozen=True):
    """A set of photos that the bundle learnt from."""

    name: str
    photos: int
    credit: str | None = None
    licence: str | None = None
    commercial_use: bool | None = None  # None: the photos are the trainer's own, on their terms


class Accuracy(Struct, frozen=True):
    """Scores on photos that the bundle did not learn from."""

    photos: str
    ap50: float | None
    box_f1: float | None
    pixel_f1: float | None


class BundleManifest(Struct, frozen=True, kw_only=True):
    """A bundle's method and settings, training data, scores and checksums."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    classes: tuple[str, ...] = ("other", "grape")
    threshold: Share = 0.0
    sources: list[TrainingSource]
    accuracy: list[Accuracy] = []
    figures: dict[str, float] = {}  # measured results of a bundle that does not detect bunches
    notes: list[str] = []  # limits that users must know of
    rebuild: str | None = None  # the command that makes the bundle again
    checksums: dict[str, str] = {}

    @property
    def method(self) -> str:
        return str(self.recipe.__struct_config__.tag)

    @property
    def cleared(self) -> bool:
        """Whether nothing in it forbids commercial use."""
        return all(source.commercial_use is not False for source in self.sources)

    @property
    def terms(self) -> str:
        """The terms of use in words. The strictest source decides."""
        allowed = {source.commercial_use for source in self.sources}
        if not self.cleared:
            return "not cleared for commercial use"
        if isinstance(self.recipe, YoloRecipe | PythonRecipe):
            return "as its owner allows"
        return "as for the photos it was taught on" if None in allowed else "commercial use allowed"
