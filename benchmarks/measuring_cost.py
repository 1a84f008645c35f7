"""What measuring adds to the capture loop on night-row, and what one bunch costs."""

import tempfile
from functools import partial
from unittest.mock import patch

import click

from benchmarks.photo_sets import GRAPES
from benchmarks.timing import side_by_side
from edge.capture import run_survey
from edge.compactness import Gauge, Measurement
from edge.survey import describe


def survey(model, summaries):
    with tempfile.TemporaryDirectory() as out:
        summaries += run_survey(GRAPES / "night-row", fps=10, model=model, out=out)


def unmeasured(model):
    with patch.object(Gauge, "measure_clearest", lambda _, view, __: (view, Measurement(None, "unclear"))):
        survey(model, [])


@click.command()
@click.option("--model")
@click.option("--rounds", default=3)
def main(model, rounds):
    summaries = []
    jobs = {"without": partial(unmeasured, model), "with": partial(survey, model, summaries)}
    without, measuring = side_by_side(jobs, rounds).values()
    added = measuring - without
    print(describe(summaries[0]))
    print(
        f"Measuring adds {added / without:.0%} to {without:.2f} s: "
        f"{1e3 * added / summaries[0].bunches:.1f} ms a bunch"
    )


if __name__ == "__main__":
    main()
