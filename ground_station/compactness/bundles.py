"""Adding the compactness models to a detector's bundle."""

import msgspec

from edge.bundles import Bundle, Source
from edge.compactness import (
    BERRY_NET_FILE,
    CALIBRATION_FILE,
    CLUSTER_FILE,
    DESCRIBER_FILE,
    GAUGE_FILES,
    WORDS_FILE,
    shipped_gauge,
)

_RATED_BY = "compactness: "  # starts the name of whatever in a manifest belongs to the calibration


def shipped_cluster_test() -> tuple[dict[str, bytes], list[Source]]:
    """As in the paper, only the colour model is taught anew in each vineyard."""
    shipped = shipped_gauge()
    files = {name: shipped.file(name) for name in (WORDS_FILE, CLUSTER_FILE)}
    return files | {DESCRIBER_FILE: shipped.file(BERRY_NET_FILE)}, shipped.manifest.sources


def keeping_calibration(detector: Bundle, previous: Bundle) -> Bundle:
    """Teaching a detector further must not lose the grower's scale."""
    if CALIBRATION_FILE not in previous.files:
        return detector
    return with_gauge(
        detector,
        {name: previous.file(name) for name in (*GAUGE_FILES, CALIBRATION_FILE)},
        [each for each in previous.manifest.sources if each.name.startswith(_RATED_BY)],
        [note for note in previous.manifest.notes if note.startswith(_RATED_BY)],
    )


def with_gauge(detector: Bundle, files: dict[str, bytes], sources: list[Source], notes: list[str]) -> Bundle:
    old = detector.manifest
    added = [
        msgspec.structs.replace(each, name=_RATED_BY + each.name.removeprefix(_RATED_BY)) for each in sources
    ]
    manifest = msgspec.structs.replace(
        old,
        sources=list(
            dict.fromkeys([each for each in old.sources if not each.name.startswith(_RATED_BY)] + added)
        ),
        notes=[note for note in old.notes if not note.startswith(_RATED_BY)]
        + [_RATED_BY + note.removeprefix(_RATED_BY) for note in notes],
        rebuild=None,
    )
    return Bundle(detector.name, manifest, detector.files | files)
