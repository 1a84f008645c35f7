"""Whether a new model is better than the best so far, in bunches or fruit counted on the grower's photos.

A model is better only on evidence. Clicks are none for a detector: it can get each right, and count wrongly.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from edge.bundles import Bundle
from edge.images import Image
from edge.olives import CLASSES, COUNTER_FILE, SKIN_OF_JAEN, Grader
from edge.vision import Detector
from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.evaluation import Scores, evaluate
from ground_station.labelling.guesses import in_pixels, in_shares
from ground_station.labelling.history import (
    BeforeAndAfter,
    Comparison,
    Example,
    Incumbent,
    Standard,
    Verdict,
)
from ground_station.labelling.readiness import MIN_BOXED_PHOTOS
from ground_station.labels import LabelledPhoto, PhotoSet, SourcePicture, thinned
from ground_station.training import own_calibration

COUNTED_PHOTOS, EXAMPLES = 12, 2
COUNT_SLACK = 0.1  # of the true count: less is chance, on a photo or two
MAX_CHANCE = 0.15
STANDARD_SLACK = 0.1  # of F1, or of the share of fruit
DOUBTED_GAIN = 0.1  # of F1: on wrong labels both models score near nothing, and either may lead
RMSE_SLACK = 0.1  # of a class
FRUIT_SLACK = 0.05  # the share of fruit that lies between two classes
SKINS = CLASSES[:3]

Pictures = Sequence[SourcePicture]


@dataclass(frozen=True)
class Reference:
    """Boxed photos that the new detector has not learnt from."""

    photos: PhotoSet
    by_teacher: bool = False

    @property
    def whose(self) -> str:
        return "the teacher's boxes" if self.by_teacher else "your boxes"


def compare_detectors(
    best: Incumbent, new: Bundle, reference: Reference | None, pictures: Pictures, *, doubted: bool
) -> tuple[Comparison, Standard]:
    """The verdict on `new`, and the test for its successor. If `doubted`, it is marked unreliable."""
    detectors, examples = (Detector(best.bundle), Detector(new)), []
    for name, image in _sample(pictures):
        before, after = ({"bunch": in_shares(each.detect(image).boxes, image)} for each in detectors)
        examples.append(Example(name, before, after))
    old_count, new_count = _totals(examples, "bunch")
    photos = counted(len(examples), "photo")
    figures = [BeforeAndAfter(f"Bunches counted in {photos}", str(old_count), str(new_count))]
    if reference is None:
        reason = (
            f"It counts {new_count} where {best.bundle.name} counts {old_count}, and no boxes show which is "
            f"right. For a fair test, finish {MIN_BOXED_PHOTOS} photos in Count bunches."
        )
        return Comparison("unproven", reason, figures, _most_changed(examples)), best.standard

    old, fresh = (evaluate(each, reference.photos) for each in detectors)
    boxed = "the teacher found" if reference.by_teacher else "you boxed"
    figures += [
        BeforeAndAfter(
            f"In {counted(fresh.photos, 'photo')} kept apart, where {boxed} {fresh.true_count}",
            str(old.found_count),
            str(fresh.found_count),
        ),
        BeforeAndAfter(f"Match with {reference.whose} there (F1)", f"{_f1(old):.0%}", f"{_f1(fresh):.0%}"),
    ]
    verdict: Verdict = "worse"
    chance = min(1 / max(1, fresh.true_count), MAX_CHANCE)  # what one bunch is worth
    if _f1(fresh) < _f1(old) - chance:
        reason = f"It matches {reference.whose} less well than {best.bundle.name} does."
    elif _miscount(fresh) > _miscount(old) + max(COUNT_SLACK, chance):
        reason = f"Its count is further from {reference.whose} than that of {best.bundle.name}."
    elif _has_lost_ground(detectors, best.standard, reference, pictures, doubted=doubted):
        reason = f"It fails on photos that {best.bundle.name} got right. Check your latest labels."
    elif _f1(fresh) < _f1(old) + (DOUBTED_GAIN if doubted else 0):
        verdict = "unproven"
        reason = f"It is no clear gain on {best.bundle.name}. More photos would give a surer test."
    else:
        verdict, reason = "better", f"It matches {reference.whose} at least as well as {best.bundle.name}."
    if reference.by_teacher:
        reason += " The teacher can be wrong too, so look at the photos."
    boxes = {
        each.name: in_shares(each.boxes, each.image) for each in reference.photos if each.boxes is not None
    }
    standard = replace(best.standard, boxes=boxes, by_teacher=reference.by_teacher)
    return Comparison(verdict, reason, figures, _most_changed(examples)), standard


def _has_lost_ground(
    detectors: Sequence[Detector], standard: Standard, now: Reference, pictures: Pictures, *, doubted: bool
) -> bool:
    """Whether the new detector fails the best one's own test, which later wrong labels cannot spoil."""
    if standard.by_teacher and not (now.by_teacher or doubted):
        return False  # the grower's boxes overrule the teacher's
    photos = [
        LabelledPhoto(name, image, in_pixels(standard.boxes[name], image))
        for name, image in _readable(each for each in pictures if each.name in standard.boxes)
    ]
    old, fresh = (_f1(evaluate(each, photos)) for each in detectors)
    return fresh < old - STANDARD_SLACK


def _f1(scores: Scores) -> float:
    return scores.box_f1_iou50 or 0


def _miscount(scores: Scores) -> float:
    return abs(scores.found_count - scores.true_count) / max(1, scores.true_count)


def compare_ratings(best: Incumbent, shipped_rmse: float, rmse: float, count: int) -> Comparison:
    """Compare by RMSE. An earlier calibration has learnt these ratings, so it keeps its score from then."""
    earlier = best.standard.rating_rmse
    before, slack = (shipped_rmse, 0.0) if earlier is None else (earlier, RMSE_SLACK)
    name = f"Typical gap from your {count} ratings, in classes (RMSE)"
    figures = [BeforeAndAfter(name, f"{before:.1f}", f"{rmse:.1f}")]
    if rmse > before + slack:
        return Comparison("worse", f"It is further from your ratings than {best.bundle.name} was.", figures)
    return Comparison("better", "Each bunch was scored by a model taught only on the others.", figures)


def compare_graders(
    best: Incumbent, new: Bundle, clicked: Iterable[LabelledPhoto], pictures: Pictures
) -> tuple[Comparison, Standard]:
    """The verdict on new olive colours, which may change no more fruit than the clicks showed as wrong."""
    # With one counter, both see the same fruit.
    old_colours = replace(best.bundle, files=best.bundle.files | {COUNTER_FILE: new.file(COUNTER_FILE)})
    graders, examples, changes, rights = (Grader(old_colours), Grader(new)), [], [], []
    for name, image in _sample(pictures):
        boxes, skins = _graded(graders, image)
        before, after = (
            {skin: boxes[each == place].round(4).tolist() for place, skin in enumerate(SKINS)}
            for each in skins
        )
        examples.append(Example(name, before, after))
        changes += (skins[0] != skins[1]).tolist()
    for photo in clicked:
        boxes, skins = _graded(graders, photo.image)
        for click in photo.clicks:
            place = np.divide((click.x, click.y), photo.image.shape[1::-1])
            away = np.abs((place - boxes[:, :2]) / (boxes[:, 2:] - boxes[:, :2]) - 0.5).max(axis=1)
            if click.label in SKINS and away.min(initial=1) <= 0.5:
                rights.append(skins[:, away.argmin()] == SKINS.index(click.label))
    photos = counted(len(examples), "photo")
    figures = [
        BeforeAndAfter(f"{skin.title()} olives in {photos}", *map(str, _totals(examples, skin)))
        for skin in SKINS
    ]
    if not rights:
        reason = "None of your clicks is on an olive that Rowscout finds, so there is nothing to test it on."
        return Comparison("unproven", reason, figures, _most_changed(examples)), Standard()

    (old, fresh), changed = np.mean(rights, axis=0).tolist(), sum(changes) / max(1, len(changes))
    title = f"Right, of the {counted(len(rights), 'olive')} that you clicked"
    figures.append(BeforeAndAfter(title, *map(str, np.sum(rights, axis=0))))
    verdict: Verdict = "worse"
    if fresh < old:
        reason = f"It gets fewer of your clicked olives right than {best.bundle.name} does."
    elif fresh < (best.standard.fruit_right or 0) - STANDARD_SLACK:
        reason = "Your clicks now contradict each other. Check those that you last made."
    elif changed > fresh - old + FRUIT_SLACK:
        verdict = "unproven"
        reason = (
            f"It changes the class of {changed:.0%} of the olives, and mends only {fresh - old:.0%} of those "
            "that you clicked. Click more olives that have the wrong colour, on more photos."
        )
    else:
        verdict, reason = "better", "It follows your clicks, and changes no more fruit than they call for."
    return Comparison(verdict, reason, figures, _most_changed(examples)), Standard(fruit_right=fresh)


def _graded(graders: Sequence[Grader], image: Image) -> tuple[np.ndarray, np.ndarray]:
    """Each fruit's box in shares, and its skin by each grader."""
    calibration = own_calibration(image)
    gradings = [each.grade(image, calibration) for each in graders]
    fruit = gradings[0].fruit
    reach = np.linalg.norm(fruit.axes, axis=2)
    boxes = np.hstack([fruit.centres - reach, fruit.centres + reach]).astype(float)
    return boxes, np.array([SKIN_OF_JAEN[each.jaen] for each in gradings])


def _sample(pictures: Pictures) -> Iterator[tuple[str, Image]]:
    return _readable(thinned(pictures, COUNTED_PHOTOS))


def _readable(pictures: Iterable[SourcePicture]) -> Iterator[tuple[str, Image]]:
    for picture in pictures:
        with suppress(RowscoutError):  # a damaged photo must not cost the model that was just taught
            yield picture.name, picture.read()


def _totals(examples: list[Example], name: str) -> tuple[int, int]:
    return sum(len(each.before[name]) for each in examples), sum(len(each.after[name]) for each in examples)


def _most_changed(examples: list[Example]) -> list[Example]:
    def change(example: Example) -> int:
        return sum(abs(len(boxes) - len(example.after[name])) for name, boxes in example.before.items())

    return sorted(examples, key=change, reverse=True)[:EXAMPLES]
