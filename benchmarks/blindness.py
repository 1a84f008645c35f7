"""How often good photos are called blind, and spoilt ones are not: python -m benchmarks.blindness"""

from collections import Counter

from benchmarks.photo_sets import GRAPES
from edge.capture import judge
from edge.images import list_photos, read_photo, to_long_side
from ground_station.simulator import Scenario, Simulation
from testbed.spoiling import FAULTS

GOOD = ("night-row", "night/test/images", "wgisd/test/images", "ai4agriculture/test/images")


def show(name, images):
    verdicts = Counter(judge(image).blind for image in images)
    total = verdicts.total()
    del verdicts[None]
    print(f"{name:36}{verdicts.total():4} of {total:3} flagged  {dict(verdicts) or ''}")


def main():
    for folder in GOOD:
        show(folder, map(read_photo, list_photos(GRAPES / folder)))
    night_row = list_photos(GRAPES / "night-row")
    for long_side in (640, 320):
        show(
            f"night-row at {long_side} px", (to_long_side(read_photo(path), long_side) for path in night_row)
        )
    for rig in ("drone-side", "drone-oblique", "drone-down"):
        show(
            f"simulated {rig}", (frame.image for frame in Simulation(Scenario(rig=rig, length_m=3)).frames())
        )
    for name, (spoil, _) in FAULTS.items():
        show(f"night-row, {name}", (spoil(read_photo(path)) for path in night_row[::4]))


if __name__ == "__main__":
    main()
