import cv2
import pytest

from testbed.labelling import Grower
from tests.vineyard import drawn_photo

SMALL_SCREENS = {"laptop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 560}}


@pytest.fixture(autouse=True)
def no_downloaded_backbone(monkeypatch):
    monkeypatch.setattr("ground_station.labelling.guesses.cached_weights", lambda recipe: None)


@pytest.fixture(scope="session")
def vines():
    """Each drawn photo's image, boxes and mask, by its name."""
    return {f"vine{seed}.png": drawn_photo(seed) for seed in range(4)}


@pytest.fixture
def photos(tmp_path, vines):
    (tmp_path / "photos").mkdir()
    for name, (image, _, _) in vines.items():
        cv2.imwrite(str(tmp_path / "photos" / name), image)
    return tmp_path / "photos"


@pytest.fixture(params=["laptop", "phone"])
def grower(browser, request):
    grower = Grower(browser, request.param)
    grower.page.set_viewport_size(SMALL_SCREENS[request.param])
    yield grower
    grower.page.context.close()
    assert grower.faults == []
    assert [
        url for url in grower.requests if not url.removeprefix("blob:").startswith("http://127.0.0.1:")
    ] == []
