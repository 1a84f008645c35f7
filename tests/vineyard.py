"""Drawn photos whose bunches are known, and DATA folders made of them."""

import cv2
import numpy as np

from ground_station.simulator import draw_cluster

SIZE = (640, 480)


def drawn_photo(seed, leaf=(50, 130, 70), colour="dark"):
    """Four bunches on mottled leaves: the image, its boxes and its instance mask."""
    rng = np.random.default_rng(seed)
    light = cv2.resize(rng.uniform(0.6, 1.3, (12, 16, 1)) * rng.uniform(0.9, 1.1, (12, 16, 3)), SIZE)
    image = np.clip(light * leaf + rng.normal(0, 2, light.shape), 0, 255).astype(np.uint8)
    mask = np.zeros(SIZE[::-1], np.uint8)
    boxes = []
    for number in range(1, 5):
        cluster = draw_cluster(rng, 0.0, 9, colour)
        height, width = cluster.berry_mask.shape
        x, y = 150 * (number - 1) + rng.integers(10, 50), rng.integers(20, 300)
        window = np.s_[y : y + height, x : x + width]
        image[window][cluster.berry_mask] = cluster.pixels[cluster.berry_mask]
        mask[window][cluster.outline_mask] = number
        rows, columns = np.nonzero(mask == number)
        boxes.append([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return image, np.array(boxes, float), mask


def yolo_text(boxes):
    boxes = boxes / (SIZE * 2)
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    return "".join("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows)


def write_data(folder, labels, seeds=(0, 1), clicks=10, **look):
    """`labels` is "boxes", "masks" or "points"."""
    (folder / "images").mkdir(parents=True)
    points = ["image,x,y,class"]
    for seed in seeds:
        image, boxes, mask = drawn_photo(seed, **look)
        cv2.imwrite(str(folder / "images" / f"vine{seed}.png"), image)
        if labels == "boxes":
            (folder / "labels").mkdir(exist_ok=True)
            (folder / "labels" / f"vine{seed}.txt").write_text(yolo_text(boxes))
        if labels == "masks":
            (folder / "masks").mkdir(exist_ok=True)
            cv2.imwrite(str(folder / "masks" / f"vine{seed}.png"), mask)
        for name, part in (("grape", cv2.erode(mask, np.ones((9, 9))) > 0), ("other", mask == 0)):
            places = np.random.default_rng(seed).choice(np.flatnonzero(part), clicks // 2)
            points += [f"vine{seed}.png,{place % SIZE[0]},{place // SIZE[0]},{name}" for place in places]
    if labels == "points":
        (folder / "points.csv").write_text("\n".join(points) + "\n")
    return folder
