from threadpoolctl import threadpool_info, threadpool_limits

from edge.capture import run_survey
from tests.vineyard import write_data


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_loop_runs_blas_on_one_thread_and_gives_the_others_back(tmp_path):
    photos, seen = write_data(tmp_path / "data", "boxes") / "images", set()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        run_survey(photos, fps=10, out=tmp_path, watch=lambda _: seen.update(blas_threads()))
        assert blas_threads() == before
    assert seen == {1}
