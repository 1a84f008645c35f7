"""The public photo sets that the detection benchmarks share."""

from pathlib import Path

from ground_station.labels import Photos, read_folder

GRAPES = Path(__file__).resolve().parents[2] / "shared" / "data" / "grapes"
VINEYARDS = ("wgisd", "night", "ai4agriculture")


def photo_set(vineyard: str, split: str) -> Photos:
    return Photos(read_folder(GRAPES / vineyard / split))


def masked_photos(split: str) -> Photos:
    return Photos([entry for entry in photo_set("wgisd", split).entries if entry.mask_path])
