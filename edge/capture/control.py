"""Starting, stopping and naming surveys from another thread, while the cameras stay up."""

from edge.survey import storable

MAX_BLOCK_CHARACTERS = 200


class Control:
    """The loop obeys at its next frame. No method blocks or takes a lock."""

    def __init__(self, surveying: bool = True, block: str | None = None) -> None:
        self.surveying = surveying
        self.block = block
        self.stops = 0  # so that a stop is not lost when a start follows within one frame

    def start(self) -> None:
        self.surveying = True

    def stop(self) -> None:
        self.surveying = False
        self.stops += 1

    def name_block(self, name: str | None) -> None:
        """An open survey without a name takes it. One with another name is closed, and a new one begins."""
        self.block = storable((name or "").strip()[:MAX_BLOCK_CHARACTERS]) or None
