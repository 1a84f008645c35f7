"""The stages in which the bundle's networks are trained. Each imports PyTorch only if it has to run."""

import io
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from edge.compactness import BERRY_NET_FILE, BOARD_NET_FILE, STATE_NET_FILE, BoardFinder
from edge.compactness.berries import BerryReader
from edge.compactness.board import BOARD_LONG_SIDE
from edge.files import replacing
from edge.vision import BunchView, Detector, OnnxModel
from models.rebuild.compactness.canopies import cut_out, real_canopies
from models.rebuild.compactness.close_ups import CloseUp, day_tiles, night_tiles
from models.rebuild.compactness.lessons import (
    Described,
    Lesson,
    board_views,
    described_views,
    laid_in_views,
    rating_lessons,
    simulated_lessons,
    simulated_views,
    state_lessons,
    whole_lesson,
)
from models.rebuild.compactness.photo_sets import (
    BOARD,
    berry_backdrops,
    close_up_photos,
    model_labels,
    tiled_photos,
    training_photos,
)
from models.rebuild.compactness.samples import Backdrop, RatedBunch

DRAWN_STEPS, TUNING_STEPS, BOARD_STEPS, STATE_STEPS = 16_000, 5500, 1800, 1800
CANOPIES, LAID_IN = 70, {"fit": 900, "validation": 135}
NIGHT_TILE_PX = 108  # brings its berries to the working size
BOARD_REPEATS, SIMULATED_CLUSTERS = 4, 120


@dataclass
class Training:
    grapes: Path
    stages: Path | None  # a stage whose file lies here is not run again
    detectors: list[Detector]

    def networks(self, without: Collection[str] = ()) -> dict[str, bytes]:
        return {
            BERRY_NET_FILE: self.berry_net(without),
            BOARD_NET_FILE: self.board_net,
            STATE_NET_FILE: self._kept(STATE_NET_FILE, self._train_state_net),
        }

    def berry_net(self, without: Collection[str] = ()) -> bytes:
        """`without` names the vineyards whose ratings it is not to learn."""
        return self._kept("-no-".join(["berries", *without]) + ".onnx", partial(self._tune, without))

    @cached_property
    def board_net(self) -> bytes:
        return self._kept(BOARD_NET_FILE, self._train_board_net)

    @cached_property
    def drawn_net(self) -> bytes:
        """The berry network before real berries. It says where Segment Anything should look."""
        return self._kept("drawn.onnx", self._train_drawn_net)

    def laid_in(self, part: str, reader: BerryReader) -> list[tuple[BunchView, float]]:
        labels = model_labels(self.grapes, part)
        cutouts = list(cut_out(labels, BoardFinder(self.board_net), reader))
        canopies = real_canopies(labels, self.detectors[0], CANOPIES)
        return list(laid_in_views(cutouts, canopies, self.detectors, LAID_IN[part]))

    def _kept(self, name: str, make: Callable[[], bytes]) -> bytes:
        if self.stages is None:
            return make()
        if not (path := self.stages / name).exists():
            content = make()
            with replacing(path) as draft:
                draft.write_bytes(content)
        return path.read_bytes()

    @cached_property
    def _boxed_berries(self) -> list[CloseUp]:
        return [CloseUp.of_boxes(entry.load()) for entry in close_up_photos(self.grapes)]

    @cached_property
    def _backdrops(self) -> list[Backdrop]:
        return berry_backdrops(self.grapes)

    @cached_property
    def _tiles(self) -> dict[str, np.ndarray]:
        return dict(np.load(io.BytesIO(self._kept("real_berries.npz", self._label_tiles))))

    @cached_property
    def _described(self) -> list[Described]:
        from ground_station.teacher import Backbone, backbone_weights
        from models.rebuild.teachers import DINOV2

        backbone = Backbone(backbone_weights(DINOV2))
        return list(
            described_views(self.grapes, self.detectors, lambda image: backbone(image).float().numpy())
        )

    @cached_property
    def _states(self) -> list[Lesson]:
        return state_lessons(self._described)

    @cached_property
    def _laid_in(self) -> list[tuple[BunchView, float]]:
        return self.laid_in("fit", BerryReader(self.drawn_net))

    def _label_tiles(self) -> bytes:
        from models.rebuild.compactness.real_berries import choose_tiles, label_tiles

        finders = self.detectors[0], BoardFinder(self.board_net)
        tiles = choose_tiles(tiled_photos(self.grapes), *finders, BerryReader(self.drawn_net))
        np.savez_compressed(file := io.BytesIO(), **label_tiles(list(tiles), OnnxModel(self.drawn_net)))
        return file.getvalue()

    def _train_drawn_net(self) -> bytes:
        from models.rebuild.compactness.networks import train_berry_net

        return train_berry_net(self._backdrops, self._boxed_berries, DRAWN_STEPS)

    def _tune(self, without: Collection[str]) -> bytes:
        from models.rebuild.compactness.networks import tune_berry_net

        reader, board = BerryReader(self.drawn_net), BoardFinder(self.board_net)
        views = [
            (view, lesson.states[0])
            for view, lesson in zip(self._described, self._states, strict=True)
            if view.set not in without
        ]
        known = [*self._laid_in, *simulated_views(board, SIMULATED_CLUSTERS, seed=1)]
        known += BOARD_REPEATS * list(board_views(model_labels(self.grapes, "fit"), board))
        rated = list(rating_lessons(views, reader))
        rated += filter(
            None, (RatedBunch.of(view, np.full((1, 1), rating), reader) for view, rating in known)
        )
        backdrops = self._backdrops + [Backdrop.of(each, NIGHT_TILE_PX) for each in night_tiles(self._tiles)]
        close_ups = [*self._boxed_berries, *day_tiles(self._tiles)]
        return tune_berry_net(self.drawn_net, backdrops, close_ups, rated, TUNING_STEPS)

    def _train_board_net(self) -> bytes:
        from models.rebuild.compactness.networks import train_board_net

        photos = (entry.load() for entry in training_photos(self.grapes, BOARD))
        boards = [Backdrop.of(photo, 1.1 * BOARD_LONG_SIDE, on_board=True) for photo in photos]
        return train_board_net(boards, BOARD_STEPS)

    def _train_state_net(self) -> bytes:
        from models.rebuild.compactness.networks import train_state_net

        laid_in = [whole_lesson(view, weight=0.5) for view, _ in self._laid_in]
        return train_state_net([*simulated_lessons(12, 150), *laid_in, *self._states], STATE_STEPS)
