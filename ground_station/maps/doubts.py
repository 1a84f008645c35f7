"""Why ground that was in view is left blank. In arrays, a doubt is its index in `NAMES`."""

import numpy as np

from edge.survey import DOUBTS, LATER_DOUBT
from ground_station.maps.note import Note

EXPLANATIONS: dict[str, tuple[str, str]] = {  # each cause, and its fix
    "unfamiliar": (
        "scene unfamiliar to the model",
        "teach the model with `rowscout train` and survey again, or map it with --trust-unfamiliar",
    ),
    **{str(name): (each.cause, each.fix) for name, each in DOUBTS.items()},
    "other": LATER_DOUBT,
}
_PLAIN_FIXES = {
    "unfamiliar": "teach the model this scene",
    "unlinked": "slow down, take more frames, and check the camera and the lamp",
    "track_disagrees": "check the frame rate, the clock, the distance to the fruit and the field of view",
}
NAMES = np.array([None, *EXPLANATIONS], object)
UNFAMILIAR, PARTLY_COVERED, TRACK_DISAGREES = map(
    NAMES.tolist().index, ("unfamiliar", "partly_covered", "track_disagrees")
)


def code_sql(column: str) -> str:
    known = " ".join(f"WHEN '{name}' THEN {code}" for code, name in enumerate(NAMES) if name in DOUBTS)
    return f"iif({column} IS NULL, 0, CASE {column} {known} ELSE {len(NAMES) - 1} END)"


def explained(name: str, extent: str = "") -> Note:
    """A sentence of the cause and its extent, and one of the fix."""
    cause, fix = EXPLANATIONS.get(name, EXPLANATIONS["other"])
    fixes = (f"To fix it, {each}." for each in (fix, _PLAIN_FIXES.get(name, fix)))
    return Note(f"{cause[0].upper()}{cause[1:]}{extent and ': '}{extent}.", *fixes)
