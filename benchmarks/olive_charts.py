"""Is the chart found, and how true are calibrated colours? python -m benchmarks.olive_charts"""

from pathlib import Path

import cv2
import numpy as np

from edge.images import read_photo
from edge.olives import REFERENCE, find_chart
from edge.olives.chart.calibration import fit_calibration

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def to_lab(colours):
    return cv2.cvtColor((np.clip(colours, 0, 255) / 255).astype(np.float32)[None], cv2.COLOR_BGR2Lab)[0]


def delta_e_2000(first, second):
    """CIEDE2000 between rows of L*a*b*."""
    (l1, a1, b1), (l2, a2, b2) = np.transpose(first), np.transpose(second)

    def vividness(chroma):
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    stretch = 1.5 - vividness((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    z1, z2 = a1 * stretch + 1j * b1, a2 * stretch + 1j * b2
    turn = np.angle(z2 * z1.conj())
    hue = np.degrees(np.angle(z1) + turn / 2) % 360
    lightness, chroma = (l1 + l2) / 2 - 50, (abs(z1) + abs(z2)) / 2
    waves = [(-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.2, 4, -63)]
    hue_weight = 1 + sum(size * np.cos(np.radians(times * hue + phase)) for size, times, phase in waves)
    dl = (l2 - l1) / (1 + 0.015 * lightness**2 / np.sqrt(20 + lightness**2))
    dc = (abs(z2) - abs(z1)) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(abs(z1 * z2)) * np.sin(turn / 2) / (1 + 0.015 * chroma * hue_weight)
    rotation = -2 * vividness(chroma) * np.sin(np.radians(60 * np.exp(-(((hue - 275) / 25) ** 2))))
    return np.sqrt(dl**2 + dc**2 + dh**2 + rotation * dc * dh)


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
    "spline": fit_calibration,
}


def left_out_error(chart, fit):
    """Every patch is scored, also those that the calibration would not use."""
    predicted = []
    for patch in range(24):
        others = chart.good & (np.arange(24) != patch)
        predicted.append(fit(chart.colours[others], REFERENCE[others])(chart.colours[patch]))
    return float(delta_e_2000(to_lab(np.array(predicted)), to_lab(REFERENCE)).mean())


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
