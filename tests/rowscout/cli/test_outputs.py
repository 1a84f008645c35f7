"""No command, given an input as its output, changes it."""

import json
import os
import shutil
import sys
from pathlib import Path

import click
import cv2
import pytest

from ground_station.simulator import Block, Outing, write_survey
from rowscout.cli import SUMMARIES, main
from rowscout.cli._guards import OutputFile
from testbed.cameras import write_video
from testbed.receivers import nmea
from tests.commands import rowscout
from tests.edge.olives.trays import tray
from tests.vineyard import write_data

BLOCK = Block(rows=3, length_m=12.0)
MAPPED = "surveys --blocks farm.geojson"
RIG = "--camera drive.mp4 --gps gps.nmea --config rig.toml"
# What each command reads. One that is missing here fails the first test, if it takes a path.
READS = {
    "detect": "data/images",
    "olives": "data/images/vine0.png --chart chart.jpg",
    "evaluate": "data",
    "models": "",
    "track": "gps.nmea",
    "export": f"{MAPPED} --counts counts.csv",
    "report": f"{MAPPED} --counts counts.csv",
    "yield": f"{MAPPED} --counts counts.csv",
    "sites": MAPPED,
    "run": RIG,
    "doctor": RIG,
}
# Options that take a path and are no OutputFile: inputs, and folders, which only gain files.
NOT_OUTPUT_FILES = {"config", "out", "root", "data", "backbone", "masks", "thumbnails"}
NOT_OUTPUT_FILES |= {"detect overlay", "olives overlay"}


def options(command, name):
    for word, each in getattr(command, "commands", {}).items():
        yield from options(each, f"{name} {word}")
    for each in command.params:
        if isinstance(each, click.Option) and isinstance(each.type, click.Path) and not each.type.exists:
            yield name, each


OPTIONS = [each for name in SUMMARIES for each in options(main.get_command(None, name), name)]
OUTPUTS = [(name, each.opts[-1]) for name, each in OPTIONS if isinstance(each.type, OutputFile)]
SUFFIXES = {"export --output": ".csv", "report --output": ".html", "run --overlay": ".mp4"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    farm = tmp_path_factory.mktemp("farm")
    write_survey(farm / "surveys", BLOCK, Outing(fps=2))
    BLOCK.write_rows(farm / "farm.geojson")
    (farm / "counts.csv").write_text("block,row,from_m,length_m,bunches\nElsewhere,1,2,2,20\n")
    write_data(farm / "data", "boxes", seeds=[0])
    (farm / "data/coco.json").write_text(json.dumps({"images": [], "annotations": [], "categories": []}))
    cv2.imwrite(str(farm / "chart.jpg"), tray().image)
    write_video(farm / "drive.mp4")
    (farm / "gps.nmea").write_bytes(nmea(0, 44, 7) + nmea(1, 44, 7))
    (farm / "rig.toml").write_text('side = "left"')
    return farm


@pytest.fixture
def farm(originals, tmp_path, monkeypatch):
    """Gives a check that every file is as it was."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "farm"))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    return lambda: all(path.read_bytes() == content for path, content in before.items())


def spellings(path, suffix):
    yield from (path, path.absolute(), Path("missing/..", path))
    for link, make in ((Path("soft" + suffix), os.symlink), (Path("hard" + suffix), os.link)):
        make(path, link)
        yield link
        link.unlink()


def test_every_output_of_every_command_is_known():
    for name, option in OPTIONS:
        if isinstance(option.type, OutputFile):
            assert name in READS, f"Add what {name} reads to READS."
        else:
            assert {option.name, f"{name} {option.name}"} & NOT_OUTPUT_FILES, (
                f"If {name} writes to {option.opts[-1]}, give it the type OutputFile."
            )


@pytest.mark.parametrize(("name", "option"), OUTPUTS)
def test_no_command_changes_an_input_that_is_given_as_its_output(farm, name, option):
    words, suffix = READS[name].split(), SUFFIXES.get(f"{name} {option}", ".json")
    inputs = [path for word in words for path in (Path(word), *Path(word).rglob("*")) if path.is_file()]
    others = ["--output", "new" + suffix] if name in ("export", "report") and option != "--output" else []
    for path in inputs:
        for spelling in spellings(path, suffix):
            result = rowscout(*name.split(), *words, *others, option, spelling)
            assert farm(), spelling
            # Writing to a hard link replaces that name alone.
            assert "would overwrite" in result.stderr or spelling.stem == "hard", spelling


@pytest.mark.parametrize(
    "words", ["detect chart.jpg --overlay", "detect chart.jpg --masks", "olives chart.jpg --overlay"]
)
def test_a_folder_of_pictures_is_drawn_again_but_never_over_a_photo(farm, words):
    for _ in range(2):
        assert rowscout(*words.split(), "drawn").exit_code == 0
    (picture,) = Path("drawn").iterdir()
    shutil.copyfile("chart.jpg", picture)
    assert "did not draw" in rowscout(*words.split(), "drawn").stderr
    assert picture.read_bytes() == Path("chart.jpg").read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "evaluate data --json data/scores.json",
        "yield surveys --json surveys/results",
        "track gps.nmea --csv track.txt",
        "export surveys --layer sites -o sites.csv",
        "export surveys -o map.tif",
        "export surveys -o bunches.shp --thumbnails pictures",
    ],
)
def test_a_command_replaces_its_own_output(farm, words):
    assert [rowscout(*words.split()).exit_code for _ in range(2)] == [0, 0]
    assert farm() and not list(Path().rglob(".*"))


def test_counts_and_ratings_are_kept_even_when_they_are_not_an_input(farm):
    assert rowscout("sites", "surveys", "-o", "sheet.csv").exit_code == 0
    Path("rated.csv").write_text("survey;id;Rating 1\na;1;5\n")
    for words in (
        "export surveys -o sheet.csv",
        "export surveys -o rated.csv",
        "yield surveys --json counts.csv",
    ):
        assert "would overwrite" in rowscout(*words.split()).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["detect", "olives"])
def test_photo_names_that_are_not_utf_8_stay_apart(farm, name):
    photos = [shutil.copyfile("chart.jpg", os.fsdecode(each)) for each in (b"vi\xf1a.jpg", b"vi\xe9a.jpg")]
    result = rowscout(name, *photos, "--json", "-", "--overlay", "drawn")
    assert [each["image"] for each in json.loads(result.stdout)] == [r"vi\xf1a.jpg", r"vi\xe9a.jpg"]
    assert all(Path("drawn", each).is_file() for each in photos)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_folders_and_blocks_may_have_names_that_are_not_utf_8(farm, monkeypatch):
    monkeypatch.setattr(os, "nice", int)  # this process could never get its priority back
    name = os.fsdecode(b"vi\xf1a")
    for words in (
        f"run --camera drive.mp4 --block {name} --out {name}",
        f"sync {name} --to {name}-copy",
        f"export {name} -o {name}.zip",
        f"train {shutil.copytree('data', name + '-data')} --method cascade --out {name}-model",
    ):
        assert rowscout(*words.split()).exit_code == 0, ascii(words)
    assert len(list(Path(name).glob("*.sqlite"))) == 1
