"""The bunches of a photo that are worth a rating: those that Rowscout rates too."""

from dataclasses import dataclass

from edge.bundles import Bundle
from edge.compactness import BOARD_NET_FILE, BoardFinder, Gauge
from edge.images import Photo
from edge.vision import Detector, box_sizes
from edge.vision.examine import examine
from ground_station.labelling.store.ratings import ON_BOARD

MIN_BOARD_SHARE = 0.25  # of the photo's short side: a bunch against the night sky is plainly surrounded too


@dataclass(frozen=True)
class Offered:
    number: int  # as ratings.csv has it
    box: list[int]


class BunchFinder:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._detector, self._gauge = Detector(bundle), Gauge(bundle)
        self._board = BoardFinder(self._gauge.bundle.file(BOARD_NET_FILE))

    def find(self, photo: Photo, rated: set[int]) -> list[Offered]:
        """`rated` holds the photo's bunches that have a rating, whose way of numbering is kept."""
        examined = examine(self._board, self._gauge, photo)
        found = examined.found
        large = bool(found.familiar) and box_sizes(found.boxes)[0] > MIN_BOARD_SHARE * min(found.frame_size)
        on_board = ON_BOARD in rated if rated else large
        if not on_board:
            examined = examine(self._detector, self._gauge, photo)
        return [
            Offered(ON_BOARD if on_board else index + 1, box)
            for index, box in enumerate(examined.found.boxes.round().astype(int).tolist())
            if examined.measured[index].rated
        ]
