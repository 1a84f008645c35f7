import pytest

from edge.survey import describe, summarise
from tests.ground_station.maps.surveys import SMALL, surveyed


@pytest.mark.parametrize(
    ("cause", "turn_deg", "distance_m", "is_turn"),
    [("dark", 175, 12, True), ("dark", 5, 12, False), ("dark", 175, 60, False), ("covered", 175, 12, False)],
)
def test_only_a_short_dark_turn_is_no_missed_ground(tmp_path, cause, turn_deg, distance_m, is_turn):
    path = surveyed(
        tmp_path,
        SMALL,
        f"UPDATE frames SET blind = '{cause}' WHERE id BETWEEN 11 AND 19",
        f"UPDATE frames SET heading_deg = iif(id < 20, 350, (350 + {turn_deg}) % 360)",
        "INSERT INTO events (frame_id, kind, detail, camera_id, distance_m)"
        f" VALUES (20, 'ground_missed', '{cause}', 1, {distance_m})",
    )
    summary = summarise(path)
    assert (summary.dark_turns.frames, summary.missed_m) == ((9, 0) if is_turn else (0, distance_m))
    told = [label in describe(summary).split() for label in ("Turns", "Blind", "Missed")]
    assert told == [is_turn, not is_turn, not is_turn]
