"""Rowscout's boxes from YOLO exports, against Ultralytics' own from the same files.

python -m benchmarks.yolo_parity FOLDER, in an environment that also has Ultralytics, which is AGPL.
"""

import os
import sys
from pathlib import Path

os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1"
)

import cv2
import numpy as np
import torch
from ultralytics import YOLO

from benchmarks.photo_sets import photo_set
from edge.vision import box_areas, load_detector

SIDE = 320
EXPORTS = [(f"yolo{version}n{task}", {}) for version in ("v8", "11", "26") for task in ("", "-seg")] + [
    ("yolo11n", {"dynamic": True}),
    ("yolo11n", {"batch": 2}),
    ("yolo11n", {"nms": True}),
    ("yolo26n-seg", {"nms": False}),
]


def export(name, options, images, path):
    """Random weights, with batch norms fitted to the photos so that scores differ and some are high."""
    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    model.model = type(model.model)(f"{name}.yaml", nc=1, verbose=False)
    model.model.args, model.model.task, model.model.names = {}, model.task, {0: "grape"}
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
        elif isinstance(layer, torch.nn.Conv2d) and layer.out_channels == 1 and layer.bias is not None:
            layer.weight.data *= 3
            layer.bias.data.fill_(-3)
    with torch.no_grad():
        model.model.train()(
            torch.from_numpy(cv2.dnn.blobFromImages(images, 1 / 255, (SIDE, SIDE), swapRB=True))
        )
    Path(model.export(format="onnx", imgsz=SIDE, simplify=False, **options)).replace(path)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    images = [next(iter(photo_set(each, "train"))).image for each in ("wgisd", "night", "table-grapes")]
    images.append(images[0][:333, :517].copy())
    for name, options in EXPORTS:
        path = Path("-".join([name, *options]) + "-grape.onnx")
        if not path.exists():
            export(name, options, images, path)
        peer, detector = YOLO(path, task="segment" if "seg" in name else "detect"), load_detector(path)
        counts, worst_px, masks = np.zeros(2, int), 0.0, np.zeros(2)
        for image in images:
            result, ours = (
                peer([image] * options.get("batch", 1), retina_masks=True)[0],
                detector.detect(image),
            )
            theirs = result.boxes.xyxy.numpy()
            theirs = theirs[box_areas(theirs) > 0]  # it keeps those that lie wholly in the padding
            counts += len(ours), len(theirs)
            if len(ours) and len(theirs):
                gaps = np.abs(ours.boxes[:, None] - theirs).max(axis=2)
                worst_px = max(worst_px, gaps.min(axis=0).max(), gaps.min(axis=1).max())
            if result.masks is not None:
                both = np.array([ours.full_labels() > 0, result.masks.data.numpy().any(axis=0)])
                masks += both.all(axis=0).sum(), both.any(axis=0).sum()
        overlap = f", mask IoU {masks[0] / masks[1]:.2f}" if masks[1] else ""
        print(
            f"{path.name:30} {counts[0]} boxes against {counts[1]}, at most {worst_px:.4f} px apart{overlap}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
