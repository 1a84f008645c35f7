"""Is the chart found, and how true are calibrated colours? python -m benchmarks.olive_charts"""

from pathlib import Path

import numpy as np

from edge.images import read_photo
from edge.olives import find_chart
from edge.olives.colour_correction import fit_colour_correction
from testbed.charts import left_out_error

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def fit_matrix(measured, reference):
    matrix = np.linalg.lstsq(measured, reference, rcond=None)[0]
    return lambda colours: colours @ matrix


def fit_linear_matrix(measured, reference):
    """The light box's photos hold linear sensor values, so this is the right matrix for them."""
    to_linear = fit_matrix(measured, (reference / 255) ** 2.2)
    return lambda colours: 255 * to_linear(colours).clip(0) ** (1 / 2.2)


METHODS = {
    "none": lambda measured, reference: lambda colours: colours,
    "3×3": fit_matrix,
    "3×3 linear": fit_linear_matrix,
    "spline": fit_colour_correction,
}


def main():
    print("Mean ΔE2000 of a patch left out:", *METHODS, sep="  ")
    for path in sorted(DATA.glob("charts/lightbox/*")):
        chart = find_chart(read_photo(path))
        print(path.name, *(f"{left_out_error(chart, fit):.2f}" for fit in METHODS.values()))
    for pattern in "charts/*/*", "olives/on-tree/images/*", "grapes/**/*.jpg":
        paths = sorted(DATA.glob(pattern))
        found = [chart for path in paths if (chart := find_chart(read_photo(path)))]
        usable = sum(chart.calibration() is not None for chart in found)
        print(f"{pattern}: {len(paths)} photos, a chart found in {len(found)}, fit to calibrate in {usable}")


if __name__ == "__main__":
    main()
