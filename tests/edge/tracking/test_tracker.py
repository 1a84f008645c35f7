import gc
from itertools import chain, islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.cameras import Frame
from edge.capture.measuring import thumbnail_jpeg
from edge.tracking.association import BoxFilter
from edge.vision import BunchView
from ground_station.simulator import Scenario, Simulation
from testbed.counting import Count
from testbed.counting import count as count_pictures
from testbed.rows import detections_of
from tests.edge.tracking.walls import BUNCH, HEIGHT, WIDTH, Wall, track

WALL = Wall()
BUNCHES = len(WALL.boxes)


def count(windows, **options):
    return len(track(windows, **options))


@pytest.mark.parametrize("step", [3, 12, 40, 80, 130])
def test_the_count_does_not_depend_on_the_shift_between_frames(step):
    result = track(WALL.windows(step=step))
    assert len({bunch.id for bunch in result.bunches}) == len(result) == BUNCHES
    first, *others = (motion.shift for motion in result.motions)
    assert first is None and np.abs(np.array(others) + step).max() < 2


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_row_may_slide_in_any_direction(turns):
    def turned(image, boxes):
        for _ in range(turns):
            boxes = np.column_stack(
                [boxes[:, 1], image.shape[1] - boxes[:, 2], boxes[:, 3], image.shape[1] - boxes[:, 0]]
            )
            image = np.rot90(image).copy()
        return image, boxes

    assert count(turned(*window) for window in WALL.windows()) == BUNCHES


@settings(max_examples=15)
@given(st.lists(st.integers(0, WALL.end), max_size=4), st.integers(15, 70))
def test_driving_to_and_fro_adds_no_bunches(turns, step):
    assert count(WALL.windows(0, *turns, WALL.end, step=step)) == BUNCHES


def test_a_long_stop_with_a_flickering_detector_adds_no_bunches():
    rng = np.random.default_rng(0)

    def standing():
        for _ in range(450):
            image, boxes = WALL.window(900 + rng.integers(-2, 3))
            corner = rng.integers(0, 200, 2)
            yield image, [*boxes[rng.random(len(boxes)) < 0.7], [*corner, *(corner + BUNCH)]]

    assert count(chain(WALL.windows(0, 900), standing(), WALL.windows(900, WALL.end))) == BUNCHES


def test_a_bunch_at_the_edge_during_a_long_stop_is_counted_after_it():
    place = WALL.boxes[10, 0] + 12 - WIDTH
    windows = chain(WALL.windows(0, place), [WALL.window(place)] * 150, WALL.windows(place, WALL.end))
    assert count(windows, fps=2) == BUNCHES


def test_a_camera_that_never_moves_counts_what_it_sees_once():
    window = WALL.window(900)
    assert count([window]) == count([window] * 400) == len(window[1])


@pytest.mark.parametrize("step", [10, 30])
def test_missed_and_false_boxes_do_not_change_the_count(step):
    rng = np.random.default_rng(1)

    def spoiled(image, boxes):
        corner = rng.integers((0, 170), (290, 200))
        false = [[*corner, *(corner + BUNCH)]] * (rng.random() < 0.2)
        return image, [*boxes[rng.random(len(boxes)) < 0.8], *false]

    assert count(spoiled(*window) for window in WALL.windows(step=step)) == BUNCHES


def test_tracks_keep_their_ids_while_a_leaf_covers_the_lens():
    windows = list(WALL.windows())
    windows[30:33] = [(np.zeros((HEIGHT, WIDTH, 3), np.uint8), [])] * 3
    result = track(windows)
    assert len({track_id for ids in result.track_ids for track_id in ids}) == len(result) == BUNCHES


def test_a_cut_in_the_recording_is_not_bridged():
    result = track(chain(WALL.windows(0, 900), Wall(seed=3).windows(900, 1500)))
    assert [index for index, motion in enumerate(result.motions) if motion.shift is None] == [0, 30]


def test_the_mount_and_the_receiver_say_which_of_many_equal_shifts_is_right():
    wall = Wall(irregular=False)
    windows = list(wall.windows(400, 1700, step=50))
    result = track(windows, speed_mps=2.5, px_per_m=200)
    assert all(abs(abs(motion.shift) - 50) < 2 for motion in result.motions[1:])
    assert all(abs(abs(motion.shift) - 20) < 2 for motion in track(windows).motions[1:])


def test_a_crawl_is_measured_without_bias():
    assert track(WALL.windows(300, 500, step=1), fps=60).motions[-1].place == pytest.approx(-199, abs=3)


@pytest.mark.parametrize("step", [5, 10, 25])
@pytest.mark.parametrize("start", [200, 240])
def test_identical_evenly_spaced_bunches_do_not_alias(start, step):
    wall = Wall(irregular=False)
    assert count(wall.windows(start, wall.end, step=step)) == len(wall.boxes)
    assert count(wall.windows(wall.end - start, 0, step=step)) == len(wall.boxes)


@pytest.mark.parametrize("step", [10, 30, 80])
def test_the_row_behind_is_ignored_even_when_its_bunches_are_as_large(step):
    behind = Wall(seed=1, spacing=110)

    def both_rows(x):
        (near, near_boxes), (far, far_boxes) = WALL.window(x), behind.window(400 + x / 2)
        return np.vstack([near, far[20:180]]), [*near_boxes, *(far_boxes + (0, HEIGHT - 20) * 2)]

    counted = track(map(both_rows, range(0, WALL.end, step))).bunches
    assert sum(bunch.best.box[1] < HEIGHT for bunch in counted) == BUNCHES
    assert len(counted) <= BUNCHES + 1


def test_flying_back_along_another_row_counts_that_row_too():
    other = Wall(seed=2)
    # The one row fades into the other, so that no step fails to link.
    ends = WALL.window(WALL.end)[0], other.window(other.end)[0]
    crossing = [
        (cv2.addWeighted(ends[0], 1 - share, ends[1], share, 0), []) for share in np.linspace(0, 1, 8)
    ]
    windows = chain(WALL.windows(), crossing, other.windows(other.end, 0))
    assert 2 * BUNCHES - 3 <= count(windows) <= 2 * BUNCHES


@pytest.mark.parametrize(("views", "counted"), [(3, False), (14, True)])
def test_small_slow_fruit_is_the_row_behind_for_a_gap_and_the_near_row_for_good(views, counted):
    far = Wall(seed=1, length=(views + 2) * WIDTH)

    def distant(x):
        image, boxes = far.window(x)
        return image, boxes - np.hstack([[0, 0], BUNCH * 0.35])

    fading = [
        (
            cv2.addWeighted(
                WALL.window(2000 + 15 * step)[0], 1 - step / 5, far.window(15 * step)[0], step / 5, 0
            ),
            [],
        )
        for step in range(5)
    ]
    windows = chain(WALL.windows(0, 2000, step=40), fading, map(distant, range(75, views * WIDTH, 15)))
    assert (count(windows) > BUNCHES) == counted


def test_a_bunch_brings_a_few_views_from_either_side_of_its_best():
    assert {len(bunch.side_views) for bunch in track(WALL.windows(step=12)).bunches} <= {1, 2}


def test_the_best_view_is_neither_cut_by_the_frame_nor_half_hidden():
    def spoiled(x):
        image, boxes = WALL.window(x)
        boxes[abs(boxes[:, ::2].mean(axis=1) - WIDTH / 2) < 30] += (5, 6, -5, -6)
        return image, boxes

    assert all(
        bunch.best.box[2] - bunch.best.box[0] == BUNCH[0]
        for bunch in track(map(spoiled, range(0, WALL.end, 60))).bunches
    )
    low = [
        (image, np.add(boxes, (0, 0, 0, HEIGHT * (index % 2))))
        for index, (image, boxes) in enumerate(WALL.windows())
    ]
    shallow = [(image[:215], np.minimum(boxes, (WIDTH, 215) * 2)) for image, boxes in low]
    assert all(bunch.best.box[3] < 215 for bunch in track(shallow).bunches)


def test_unrelated_photos_are_counted_one_by_one():
    windows = [Wall(seed).window(700) for seed in range(12)]
    assert count(windows, fps=1) == sum(len(boxes) for _, boxes in windows)


def test_a_new_frame_size_starts_afresh():
    image, boxes = WALL.window(900)
    result = track([(image, boxes), (cv2.resize(image, None, fx=2, fy=2), 2 * boxes)])
    assert (len(result.finished[1]), len(result)) == (len(boxes), 2 * len(boxes))


@pytest.mark.parametrize("size", [(4, 4), (8, 2000), (2000, 8)])
def test_odd_frames_and_a_stuck_clock_are_survived(size):
    image = np.full((*size, 3), 90, np.uint8)
    assert count([(image, [[0, 0, 4, 4], [2, 2, 2, 2]])] * 3, fps=np.inf)


def test_a_bunch_is_reported_soon_after_it_leaves_with_a_whole_central_view():
    result = track(WALL.windows())
    for index, finished in enumerate(result.finished):
        for bunch in finished:
            assert any(bunch.id in ids for ids in result.track_ids[index - 2 : index])
    for bunch in result.bunches:
        x0, _, x1, _ = bunch.best.box
        assert x1 - x0 == BUNCH[0] and abs((x0 + x1 - WIDTH) / 2) < WIDTH / 6
        assert bunch.best.time_ns == bunch.best.frame_index * 10**8 and bunch.sightings >= 10
        assert tuple(bunch.view.pixels[BUNCH[1] // 2, BUNCH[0] // 2]) == (230, 90, 80)


def test_bunches_in_view_are_reported_at_a_stop_before_the_power_goes():
    result = track(chain(WALL.windows(0, 900), [WALL.window(900)] * 25))
    past_the_middle = (WALL.boxes[:, 2] < 900 + WIDTH / 2).sum()
    assert sum(map(len, result.finished)) >= past_the_middle


def test_no_bunch_waits_much_longer_than_thirty_seconds():
    result = track(WALL.windows(300, 900, step=2), fps=1)
    waits = [index - bunch.best.frame_index for index, each in enumerate(result.finished) for bunch in each]
    assert max(waits) <= 31
    clear_of_the_edge = WALL.boxes[:, ::2].mean(axis=1) < 900 + WIDTH * 6 / 7
    assert len(result) == clear_of_the_edge.sum()


def test_memory_is_bounded_on_an_endless_row():
    wall = Wall(length=4000, spacing=30)
    wall.pixels[:, -WIDTH:] = wall.pixels[:, :WIDTH]
    result = Count()
    laps = chain.from_iterable(wall.windows(step=80) for _ in range(30))
    for index, window in enumerate(islice(laps, 800)):
        result.add(Frame(window[0], index, index * 10**8), detections_of(*window))
    gc.collect()
    assert len(result) > 1500
    assert sum(type(each) is BoxFilter for each in gc.get_objects()) < 1100


@pytest.mark.parametrize(
    ("shape", "small"), [((400, 200), (96, 48)), ((30, 20), (30, 20)), ((1, 900), (1, 96))]
)
def test_thumbnails_are_small_jpegs(shape, small):
    view = BunchView(np.zeros((*shape, 3), np.uint8), np.ones((1, 1), np.uint8))
    assert cv2.imdecode(np.frombuffer(thumbnail_jpeg(view), np.uint8), cv2.IMREAD_COLOR).shape[:2] == small


def test_a_short_simulated_row_with_a_stop_and_a_reversal_is_counted_exactly():
    sim = Simulation(Scenario(seed=2, length_m=3, stop=True, reverse=True))
    assert len(count_pictures((frame.image, sim.truth(frame.index)) for frame in sim.frames())) == len(
        sim.bunches
    )
