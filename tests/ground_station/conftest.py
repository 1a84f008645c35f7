import pytest

from testbed.browser import CHROMIUM, SCREENS, Visitor, chromium


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if not CHROMIUM:
        pytest.skip("the page's tests need chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(params=SCREENS)
def visitor(browser, request):
    visitor = Visitor(browser, request.param)
    yield visitor
    visitor.page.context.close()
    assert visitor.faults == []
