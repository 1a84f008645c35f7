"""Where the public photo sets lie, and their terms of use."""

from pathlib import Path

from edge.bundles import TrainingSource

MODELS = Path(__file__).resolve().parents[1]
DATA = MODELS.parents[1] / "shared" / "data"
GRAPES = DATA / "grapes"

# Credit, licence, and whether that allows commercial use.
TERMS = {
    "wgisd": ("Embrapa WGISD, Santos et al. 2019, doi 10.5281/zenodo.3361736", "CC BY-NC 4.0", False),
    "night": ("Fei et al. 2021, plant-ai-biophysics-lab/CropGANData", "none stated", False),
    "ai4agriculture": (
        "Morros et al. 2021, doi 10.5281/zenodo.5660081",
        "Apache 2.0, per Dataset Ninja",
        True,
    ),
    "table-grapes": ("Grape Multimodal Dataset, ScienceDB, through MODAL-UNINA", "none stated", False),
    "negroamaro": ("Milella, Marani and Reina, ispstiima/ECSDVineyardDataset", "none stated", False),
    "no-fruit": ("Milella, Marani and Reina, ispstiima/ECSDVineyardDataset", "none stated", False),
    "timelapse": ("Agrotic-Supagro/Capture_Yolo", "none stated", False),
    "close-ups": ("nobu74658/mmdetection-grape", "none stated", False),
    "varieties": ("VIVC, through LesleyDing/Grape-Segmentation", "none stated", False),
    "amber": ("HUMAIN-Lab", "none stated", False),
    "trunks": ("HUMAIN-Lab", "none stated", False),
    "single-clusters": ("manushibt/Qunatifying-Grapevine-Cluster-Closure-QCC-", "none stated", False),
    "berries": ("Roboflow project iagi/iagi", "CC BY 4.0", True),
    "simulated": ("Rowscout's simulator", "MIT", True),
}
DINOV2_SOURCE = TrainingSource(
    "DINOv2 backbone", 142_000_000, "Oquab et al. 2023, Meta AI", "Apache 2.0", True
)


def public_source(name: str, photos: int) -> TrainingSource:
    return TrainingSource(name, photos, *TERMS[name])
