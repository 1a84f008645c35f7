"""A recording that is surveyed again counts once."""

import json
from dataclasses import replace

import pytest

from edge.survey import summarise, with_selection
from ground_station.exports import export_surveys
from ground_station.maps import MapOptions, make_maps
from ground_station.simulator import one_side
from testbed.station import receiving
from tests.ground_station.maps.surveys import SMALL, surveyed, told
from tests.ground_station.report.test_report import Page

A, B, C = (f"20260915-21300{number}-0123456789ab" for number in range(3))
BUNCHES = len(SMALL.fruit.row)
STOPPED = "UPDATE survey SET ending = 'stopped'"
SHORT = "DELETE FROM frames WHERE id > 50"
KEPT = "UPDATE frames SET kept = 'a.jpg' WHERE id <= 100"
OTHER_MODEL = "UPDATE detections SET score = 0.5"
NEXT_DAY = "UPDATE frames SET utc_ns = utc_ns + 86400000000000"


def take(folder, name, *changes, footage="f", source="video row.mp4", block=SMALL, **outing):
    """They were made in the order A, B, C."""
    made = f"UPDATE survey SET id = '{name}', created_utc_ns = {(A, B, C).index(name)}"
    seen = (
        f"UPDATE cameras SET description = '{source}', footage = nullif('{footage or ''}', '') WHERE id = 1"
    )
    return surveyed(folder, block, made, seen, *changes, **outing).rename(folder / f"{name}.sqlite")


def replay(original, photos=100, footage=None):
    return {
        "footage": footage or f"{original}/1",
        "source": f"{photos} photos in out/{original}-frames/camera-1",
    }


def used(surveys):
    return with_selection(surveys, lambda selection: [path.stem for path in selection.paths])


LIVE, FORMAT_1 = {"footage": None, "source": "Pi camera 0"}, {"footage": None}
CASES = {  # each survey's changes, then its camera; and those that count
    "moved and surveyed again": ([({},), (OTHER_MODEL, {"source": "video copy.mp4"})], [B]),
    "other footage of one path and time": ([({},), ({"footage": "g"},)], [A, B]),
    "chapters, and then all joined": ([({},), ({"footage": "g"},), ({"footage": "f+g"},)], [C]),
    "joined, and then one chapter": ([({"footage": "f+g"},), ({},)], [A]),
    "joined but stopped": ([({},), ({"footage": "g"},), (STOPPED, SHORT, {"footage": "f+g"})], [A, B, C]),
    "stopped early": ([({},), (STOPPED, SHORT, {})], [A]),
    "failed": ([({},), ("UPDATE survey SET ending = 'failed'", {})], [A]),
    "still running": ([({},), ("UPDATE survey SET ending = NULL", {})], [A]),
    "both stopped": ([(STOPPED, {}), (STOPPED, SHORT, {})], [A]),
    "replayed": ([(STOPPED, KEPT, LIVE), (replay(A),)], [B]),
    "replayed, with the vehicle's clock ahead": (
        [(KEPT, "UPDATE survey SET created_utc_ns = 99", LIVE), (replay(A),)],
        [B],
    ),
    "replayed twice": ([(KEPT, LIVE), (KEPT, replay(A)), (replay(B, footage=f"{A}/1"),)], [C]),
    "replay stopped": ([(STOPPED, KEPT, LIVE), (STOPPED, replay(A))], [A]),
    "replay of half the kept frames": ([(KEPT, LIVE), (replay(A, 50),)], [A]),
    "replay of a stopped run": ([({},), (STOPPED, KEPT, {}), (replay(B, footage="f"),)], [A]),
    "replay of frames that were copied alone": ([(KEPT, {}), (replay(A),)], [B]),
    "two live drives": ([(LIVE,), (LIVE,)], [A, B]),
    "format 1, same path and start": ([(FORMAT_1,), (OTHER_MODEL, FORMAT_1)], [B]),
    "format 1, then format 2": ([(FORMAT_1,), (OTHER_MODEL, {})], [B]),
    "format 1, same boxes": ([(FORMAT_1,), (NEXT_DAY, FORMAT_1 | {"source": "video copy.mp4"})], [B]),
    "format 1, replayed": ([(KEPT, LIVE), (replay(A) | FORMAT_1,)], [B]),
    "format 1, a card's name used again": ([(FORMAT_1,), (OTHER_MODEL, NEXT_DAY, FORMAT_1)], [A, B]),
    "format 1, only the first part": ([(FORMAT_1,), (SHORT, FORMAT_1)], [A, B]),
    "the later is no survey": ([({},), ("DROP TABLE frames", {})], [A]),
}


@pytest.mark.parametrize("case", CASES)
def test_which_surveys_count(tmp_path, case):
    surveys, counted = CASES[case]
    paths = [
        take(tmp_path, name, *changes, **camera)
        for name, (*changes, camera) in zip((A, B, C), surveys, strict=False)
    ]
    assert used(paths) == sorted(used(paths[::-1])) == counted


def test_maps_exports_reports_and_downloads_give_the_later_surveys_figures(tmp_path, caplog):
    phantom = take(tmp_path, A, block=replace(SMALL, rows=5), visible=0.5)
    later, note = take(tmp_path, B), f"survey {B} supersedes survey {A}"
    maps = make_maps(tmp_path)
    assert (maps.blocks[0].rows, maps.blocks[0].bunches) == (4, BUNCHES) and told(maps, note)
    assert export_surveys(tmp_path, tmp_path / "out.csv").rows == BUNCHES and caplog.text.count(note) == 1
    page = Page(tmp_path, tmp_path)
    assert page.figure("Bunches seen") == BUNCHES and note in page.text
    with receiving(tmp_path / "store.db") as receiver:
        receiver.sync(tmp_path)
        download = receiver.read("download", survey=[A, B], format=".geojson").json()
    assert len(download["features"]) == BUNCHES
    assert [(each["id"], each["supersedes"]) for each in download["surveys"]] == [(B, A)]
    assert make_maps(phantom).blocks[0].rows == 5
    assert make_maps(later, MapOptions(compare_with=phantom)).comparison


def test_the_earlier_survey_counts_if_the_later_proves_damaged(tmp_path):
    take(tmp_path, A)
    damaged = take(tmp_path, B, "UPDATE coverage SET geometry = '{'")
    maps = make_maps(tmp_path)
    assert (maps.skipped, maps.blocks[0].bunches, told(maps, "supersedes")) == ((damaged,), BUNCHES, False)


def test_only_the_camera_that_was_surveyed_again_is_superseded(tmp_path):
    legs = one_side([1])
    both = take(tmp_path, A, legs=legs, two_cameras=True, visible=0.5, thumbnails=999)
    before = make_maps(both).rows.bunches
    again = take(tmp_path, B, legs=legs)
    maps, per_row = make_maps(tmp_path), summarise(again).bunches
    assert list(maps.rows.bunches) == [before[0], per_row] and told(maps, f"camera 1 of survey {A}")
    export = export_surveys(tmp_path, tmp_path / "out.geojson", thumbnails=tmp_path / "pictures")
    features = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    assert {(each["properties"]["survey"], each["properties"]["camera"]) for each in features} == {
        (A, 2),
        (B, 1),
    }
    assert [survey.bunches for survey in export.surveys] == [before[0], per_row]
    assert len(list((tmp_path / "pictures").iterdir())) == before[0]
    assert Page(tmp_path, tmp_path).figure("Bunches seen") == before[0] + per_row
