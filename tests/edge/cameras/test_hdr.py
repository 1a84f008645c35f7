import cv2
import numpy as np
import pytest

from edge.cameras import open_sources, open_video
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import container
from testbed.recordings import write_clip

COLOURS = np.array([(60, 140, 90), (110, 40, 70), (30, 30, 30), (200, 200, 200)])  # leaf, grape, shade, post
BT709_TO_BT2020 = [[0.8956, 0.0880, 0.0164], [0.0114, 0.9195, 0.0691], [0.0433, 0.3293, 0.6274]]


def hdr_clip(path, transfer):
    """A frame of each colour, with white at 203 nits."""
    nits = 203 * (COLOURS / 255) ** 2.4 @ np.transpose(BT709_TO_BT2020)
    if transfer == 18:
        scene = (nits / 1000) ** (1 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    else:
        power = (nits / 10_000) ** 0.1593017578
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return write_clip(path, [np.full((48, 64, 3), each) for each in signal], transfer=transfer)


@pytest.mark.parametrize("transfer", [18, 16], ids=["HLG", "PQ"])
def test_hdr_comes_back_in_standard_colour(tmp_path, transfer):
    video = hdr_clip(tmp_path / "a.mp4", transfer)
    with open_sources(str(video)) as (camera, _):
        frames = list(camera)
    assert [frame.time_ns for frame in frames] == [step * 500_000_000 for step in range(4)]
    assert [frame.image[24, 32] for frame in frames] == pytest.approx(COLOURS, abs=4)
    capture = open_video(video)
    capture.set(cv2.CAP_PROP_POS_FRAMES, 2)
    assert np.array_equal(capture.read()[1], frames[2].image)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_hdr_without_pyav_gives_the_install_command(tmp_path, monkeypatch, name):
    video = hdr_clip(tmp_path / name, 18)
    monkeypatch.setattr(container, "find_spec", lambda _: None)
    with pytest.raises(RowscoutError, match=r"HDR.*\[video\]"):
        open_video(video)
