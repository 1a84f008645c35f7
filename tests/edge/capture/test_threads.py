import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from edge.capture import run_survey
from tests.vineyard import write_data


def library_threads():
    return {cv2.getNumThreads()} | {
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    }


def test_the_loop_runs_blas_and_opencv_on_one_thread_and_gives_the_others_back(tmp_path):
    photos, seen = write_data(tmp_path / "data", "boxes") / "images", set()
    with threadpool_limits(2, "blas"):
        before = library_threads()
        run_survey(photos, fps=10, out=tmp_path, watch=lambda _: seen.update(library_threads()))
        assert library_threads() == before
    assert seen == {1}
