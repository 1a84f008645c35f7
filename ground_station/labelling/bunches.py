"""The bunches of a photo that are worth a rating: those that Rowscout rates too."""

from dataclasses import dataclass

from edge.batch import measure_photo
from edge.bundles import Bundle
from edge.compactness import BOARD_NET_FILE, BoardFinder, Gauge
from edge.images import Photo
from edge.vision import Detector, box_sizes
from ground_station.labelling.store.tables import ON_BOARD

MIN_BOARD_SHARE = 0.25  # of the photo's short side: a bunch against the night sky is plainly surrounded too


@dataclass(frozen=True)
class RateableBunch:
    """A bunch that the page offers for rating."""

    number: int  # as ratings.csv has it
    box: list[int]


class BunchFinder:
    """Finds a photo's rateable bunches, on a board or on the vine."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._detector, self._gauge = Detector(bundle), Gauge(bundle)
        self._board = BoardFinder(self._gauge.bundle.file(BOARD_NET_FILE))

    def find(self, photo: Photo, rated: set[int]) -> list[RateableBunch]:
        """The bunches to offer. `rated` are the numbers that have a rating, whose numbering is kept."""
        examined = measure_photo(self._board, self._gauge, photo)
        found = examined.found
        large = bool(found.familiar) and box_sizes(found.boxes)[0] > MIN_BOARD_SHARE * min(found.frame_size)
        on_board = ON_BOARD in rated if rated else large
        if not on_board:
            examined = measure_photo(self._detector, self._gauge, photo)
        return [
            RateableBunch(ON_BOARD if on_board else index + 1, box)
            for index, box in enumerate(examined.found.boxes.round().astype(int).tolist())
            if examined.measured[index].rated
        ]
