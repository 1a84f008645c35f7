"""A drive that its camera split into two files."""

import av
import pytest

from edge.survey import summarise
from ground_station.simulator import Scenario, Simulation
from rowscout import run_survey
from testbed.recordings import gpx, write_clip
from tests.commands import rowscout
from tests.edge.capture.rig import places

MOUNT = {"side": "right", "distance_m": 1.2, "hfov_deg": 60}


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder, simulation = tmp_path_factory.mktemp("drive"), Simulation(Scenario(length_m=3))
    images = [simulation.frame(number).image[::2, ::2].copy() for number in range(20)]
    (folder / "card").mkdir()
    write_clip(folder / "card/GX010001.MP4", images[:10], fps=10)
    write_clip(folder / "card/GX020001.MP4", images[10:], fps=10)
    (folder / "track.gpx").write_text(gpx(range(4)))
    whole = write_clip(folder / "whole.mp4", images, fps=10)
    return folder, run_survey(whole, gps=folder / "track.gpx", out=folder / "whole", **MOUNT)[0]


@pytest.mark.parametrize(
    "words",
    [
        "--camera card --overlay card/overlay.mp4",
        "--camera card",  # now with the overlay in it
        "--camera card/GX020001.MP4 card/GX010001.MP4",
        "--camera card/GX010001.MP4 --camera card/GX020001.MP4",
        "--config scout.toml",
    ],
)
def test_chapters_count_as_the_whole_video_does(drive, tmp_path, monkeypatch, words):
    folder, whole = drive
    monkeypatch.chdir(folder)
    (folder / "scout.toml").write_text('camera = ["card/GX010001.MP4", "card/GX020001.MP4"]')
    options = f"{words} --gps track.gpx --side right --distance 1.2 --hfov 60"
    assert rowscout("run", *options.split(), "--out", tmp_path).exit_code == 0
    joined = summarise(next(tmp_path.glob("*.sqlite")))
    assert (joined.frames, joined.duration_s, joined.camera_outages.count) == (20, whole.duration_s, 0)
    assert joined.bunches == pytest.approx(whole.bunches, abs=1) and whole.bunches > 5
    assert places(joined.path)[-1] == pytest.approx(places(whole.path)[-1], abs=0.1)
    if "--overlay" in words:
        with av.open("card/overlay.mp4") as overlay:
            assert overlay.streams.video[0].frames == 20


def test_python_takes_a_list(drive, tmp_path):
    assert run_survey(sorted(drive[0].glob("card/GX*")), out=tmp_path)[0].frames == 20
