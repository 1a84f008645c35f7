"""A 20 MP tray photo against its own decoding and against the paper's method, taken literally.

python -m benchmarks.olive_speed
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import median_filter
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.olive_charts import DATA
from benchmarks.timing import side_by_side
from edge.bundles import from_npy
from edge.images import read_photo
from edge.olives import NEIGHBOURS, colour_features, find_chart, grade_olives, load_grader
from edge.olives.chart_grid import REFERENCE
from edge.olives.colours import BACKGROUND, black_share
from edge.olives.series import TraySeries, tray_photo_from_file
from ground_station.training.olives import PATCHES_FILE
from models.rebuild.olives.plates import read_plates
from models.rebuild.olives.simulator import Tray, draw_tray
from testbed.charts import relit, with_chart

SIZE = 5184, 3888
MEDIAN_PX = 5  # the paper gives no size
TILE_PX, TILE_STEP_PX = 12, 72  # the literal method gets one pixel in 36, from all over the photo
# The child's own high-water mark: getrusage would count what this process held when it forked.
PEAK_MEMORY = """
import sys
from rowscout.cli import main
main(sys.argv[1:], standalone_mode=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def simulated_tray():
    return draw_tray(Tray(size=(2592, 1944), fruit_px=50, leaves=0.1, seed=200)).image


def tiled_plates():
    plates = [read_photo(plate.path) for plate in read_plates(DATA / "olives")[0]]
    return np.vstack(
        [np.hstack([plates[(8 * row + each) % len(plates)] for each in range(8)]) for row in range(6)]
    )


def photograph(scene, path):
    """At 20 MP, with a chart, a mild cast and sensor noise."""
    image = relit(with_chart(cv2.resize(scene, SIZE), (4300, 3200), 130, 8), (0.8, 0.9, 1))
    noise = np.random.default_rng(0).integers(-3, 4, (*image.shape[:2], 1), np.int16)
    cv2.imwrite(str(path), (image + noise).clip(0, 255).astype(np.uint8), (cv2.IMWRITE_JPEG_QUALITY, 92))


def literal(path, patches):
    """The share, and seconds for the whole photo. The chart's patches are given to it for nothing."""
    image = read_photo(path)
    chart = find_chart(image)
    on_chart = cv2.fillConvexPoly(
        np.zeros(image.shape[:2], np.uint8), (chart.outline * SIZE).astype(np.int32), 1
    )
    rows, columns = (np.flatnonzero(np.arange(each) % TILE_STEP_PX < TILE_PX) for each in image.shape[:2])
    part = image[np.ix_(rows, columns)]
    neighbours = KNeighborsClassifier(NEIGHBOURS).fit(colour_features(patches[:, :3]), patches[:, 3])
    start = time.process_time()
    spline = RBFInterpolator(chart.colours, REFERENCE, kernel="thin_plate_spline")
    features = colour_features(spline(part.reshape(-1, 3)).clip(0, 255)).reshape(*part.shape[:2], 5)
    smooth = median_filter(features, size=(MEDIAN_PX, MEDIAN_PX, 1))
    classes = neighbours.predict(smooth.reshape(-1, 5)).reshape(part.shape[:2])
    seconds = (time.process_time() - start) * image.size / part.size
    classes[on_chart[np.ix_(rows, columns)] > 0] = BACKGROUND
    whole_window = [np.isin(each % TILE_STEP_PX, range(2, TILE_PX - 2)) for each in (rows, columns)]
    return black_share(classes[np.ix_(*whole_window)]), seconds


def measure(path):
    grader = load_grader()
    seconds = side_by_side(
        {
            "decode": lambda: cv2.imread(str(path)),
            "each photo": lambda: TraySeries(grader).draft(tray_photo_from_file(path.name, path)),
            "with loading": lambda: grade_olives(path),
        },
        rounds=5,
    )
    share, literal_s = literal(path, from_npy(grader.bundle.file(PATCHES_FILE)))
    for name, each in seconds.items():
        decodes, gain = each / seconds["decode"], literal_s / each
        print(f"  {name}: {each * 1e3:.0f} ms, {decodes:.2f} decodes, {gain:.0f} times as fast as literal")
    (result,) = grade_olives(path).photos
    print(f"  literal: {literal_s:.0f} s, share {share:.1%}")
    print(f"  black_share_by_colour {result.black_share_by_colour:.1%}, black_share {result.black_share:.1%}")
    command = sys.executable, "-c", PEAK_MEMORY, "olives", path, "--overlay", path.parent / "overlays"
    peak_kb = subprocess.run(command, capture_output=True, check=True).stdout.split()[-1]
    print(f"  peak memory of the command, with an overlay: {int(peak_kb) / 1000:.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for scene in simulated_tray, tiled_plates:
            path = Path(folder, f"{scene.__name__}.jpg")
            photograph(scene(), path)
            print(f"{path.name}, {path.stat().st_size / 1e6:.1f} MB")
            measure(path)


if __name__ == "__main__":
    main()
