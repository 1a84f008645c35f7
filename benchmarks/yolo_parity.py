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
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils import ops

from benchmarks.photo_sets import photo_set
from edge.vision import load_detector

SIDE = 320
EXPORTS = [(f"yolo{version}n{task}", {}) for version in ("v8", "11", "26") for task in ("", "-seg")] + [
    ("yolo11n", {"dynamic": True}),
    ("yolo11n", {"batch": 2}),
    ("yolo26n-seg", {"nms": False}),  # the end-to-end head
    ("yolo26n", {"nms": False}),
    ("yolo11n", {"nms": True}),
    ("yolo11n-seg", {"nms": True}),
]


def export(name, options, images, path):
    """Random weights, with batch norms fitted to the photos so that scores differ and some are high."""
    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    settings = model.model.args
    model.model = type(model.model)(f"{name}.yaml", nc=1, verbose=False)
    model.model.args, model.model.task, model.model.names = settings, model.task, {0: "grape"}
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.data.fill_(0.7)  # or scores saturate, and their order is a matter of chance
        elif isinstance(layer, torch.nn.Conv2d) and layer.out_channels == 1 and layer.bias is not None:
            layer.bias.data.fill_(-1.8)  # of the scores
        elif isinstance(layer, torch.nn.Conv2d) and layer.out_channels == 4:
            layer.weight.data *= 0.1  # so that no box of YOLO26 is inside out
    with torch.no_grad():
        model.model.train()(
            torch.from_numpy(cv2.dnn.blobFromImages(images, 1 / 255, (SIDE, SIDE), swapRB=True))
        )
    Path(model.export(format="onnx", imgsz=SIDE, simplify=False, **options)).replace(path)


def main(folder):
    AutoBackend.warmup = lambda *_, **__: None  # it changes no result, and alone needs torchvision
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    images = [next(iter(photo_set(each, "train"))).image for each in ("wgisd", "night", "table-grapes")]
    images.append(images[0][:333, :517].copy())
    for name, options in EXPORTS:
        path = Path("-".join([name, *options]) + "-grape.onnx")
        if not path.exists():
            export(name, options, images, path)
        peer, detector = YOLO(path, task="segment" if "seg" in name else "detect"), load_detector(path)
        counts, same, masks = np.zeros(2, int), 0, np.zeros(2)
        for image in images:
            result, ours = (
                peer([image] * options.get("batch", 1), imgsz=SIDE)[0],
                detector.detect(image),
            )
            theirs = result.boxes.xyxy.numpy()
            theirs = theirs[(theirs[:, 2:] > theirs[:, :2]).all(axis=1)]  # it keeps empty ones
            counts += len(ours), len(theirs)
            if len(ours) and len(theirs):
                gaps = np.abs(ours.boxes[:, None] - theirs).max(axis=2)
                same += np.count_nonzero(gaps.min(axis=1) < 0.001)
            if result.masks is not None:
                both = np.array(
                    [
                        ours.full_labels() > 0,
                        ops.scale_masks(result.masks.data.amax(0)[None, None].float(), image.shape[:2])[
                            0, 0
                        ].numpy()
                        > 0.5,
                    ]
                )
                masks += both.all(axis=0).sum(), both.any(axis=0).sum()
        overlap = f", mask IoU {masks[0] / masks[1]:.2f}" if masks[1] else ""
        print(
            f"{path.name:30} {counts[0]} boxes against {counts[1]}, {same} within 0.001 px{overlap}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
