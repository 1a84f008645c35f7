"""Reading recordings through `open_sources`, against OpenCV decoding the same pictures."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import side_by_side
from edge.cameras import open_sources


def picture(width: int, height: int, seed: int) -> np.ndarray:
    coarse = np.random.default_rng(seed).integers(0, 255, (height // 8, width // 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def play(path: Path) -> None:
    with open_sources(str(path), fps=10) as (camera, _):
        for _frame in camera:
            pass


def decode(path: Path) -> None:
    if path.is_dir():
        for photo in path.iterdir():
            cv2.imread(str(photo))
    else:
        capture = cv2.VideoCapture(str(path))
        while capture.read()[0]:
            pass


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        sources = {"720p photos": Path(name, "small"), "8 MP photos": Path(name, "large")}
        for folder, size, count in zip(sources.values(), ((1280, 720), (3280, 2464)), (60, 8), strict=True):
            folder.mkdir()
            for number in range(count):
                cv2.imwrite(str(folder / f"{number}.jpg"), picture(*size, number))
        sources["720p video"] = Path(name, "row.mp4")
        writer = cv2.VideoWriter(str(sources["720p video"]), cv2.VideoWriter.fourcc(*"mp4v"), 10, (1280, 720))
        for number in range(60):
            writer.write(np.roll(picture(1280, 720, 0), 8 * number, axis=1))
        writer.release()
        for label, path in sources.items():
            seconds = side_by_side({"ours": lambda p=path: play(p), "OpenCV": lambda p=path: decode(p)}, 5)
            print(f"{label:12} {seconds['ours'] / seconds['OpenCV']:.2f}× decoding alone")


if __name__ == "__main__":
    main()
