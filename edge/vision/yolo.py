"""Bunches from a YOLO detection or segmentation model, as Ultralytics exports it to ONNX."""

import ast
import re

import cv2
import numpy as np

from edge.images import Image
from edge.vision.detections import Detections
from edge.vision.runtime import OnnxModel
from firmware_bridge.errors import RowscoutError

EXPORT_ADVICE = "Export a detection or segmentation model with: yolo export model=best.pt format=onnx"
BUNCH_CLASS = re.compile(r"grape(?!vine|fruit)|bunch|cluster", re.IGNORECASE)
OTHER_PART = re.compile(r"lea[fv]|trunk|stem|berr|flower", re.IGNORECASE)
# Ultralytics' defaults, so that a model finds here what its owner has seen it find.
SAME_BUNCH_IOU = 0.7
MAX_BUNCHES = 300
PADDING_GREY = 114
MAX_SIDE = 4096
STRIDE = 32
MASK_STRIDE = 4


class YoloFinder:
    """Letterboxes a frame to the export's size, and reads the boxes and masks of its bunch classes."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        try:
            model = OnnxModel(graph, threads=threads, use_gpu=True)
        except Exception as error:  # onnxruntime's errors share no base class
            raise RowscoutError(
                f"That ONNX file is damaged, or needs a newer onnxruntime ({error}). {EXPORT_ADVICE}"
            ) from error
        self._model, about = model, model.metadata
        shape = model.input_shape
        if about.get("task") not in ("detect", "segment") or len(shape) != 4 or shape[1] != 3:
            kind = f"a YOLO {about['task']} model" if "task" in about else "not a YOLO export"
            raise RowscoutError(
                f"That ONNX file is {kind}, and gives no boxes from colour pictures. {EXPORT_ADVICE}"
            )
        try:
            names = dict(ast.literal_eval(about["names"]))
            height, width = map(int, ast.literal_eval(about["imgsz"]))
            has_nms = dict(ast.literal_eval(about.get("args", "{}"))).get("nms")
        except (KeyError, ValueError, TypeError, SyntaxError) as error:
            raise RowscoutError(f"That YOLO export's description is damaged. {EXPORT_ADVICE}") from error
        if not 0 < min(height, width) <= max(height, width) <= MAX_SIDE:
            raise RowscoutError(f"That YOLO export's imgsz is not from 1 to {MAX_SIDE}. Export it again.")
        self._size = np.array([width, height])
        self._any_shape = not isinstance(shape[2], int)
        self._batch = shape[0] if isinstance(shape[0], int) else 1
        self._end_to_end = about.get("end2end") == "True" or bool(has_nms)
        self._classes, self._bunch_classes = len(names), _bunch_classes(names)
        if not self._fits(segments=about["task"] == "segment"):
            raise RowscoutError(f"That YOLO export does not fit its description. {EXPORT_ADVICE}")

    def _fits(self, segments: bool) -> bool:
        """Whether a blank picture gives outputs of the shapes that are read here."""
        try:
            proposals, *prototypes = self._run(np.zeros((*self._size[::-1], 3), np.uint8))
        except Exception:  # noqa: BLE001
            return False
        if proposals.ndim != 3 or [each.ndim for each in prototypes] != [4] * segments:
            return False
        mixes = prototypes[0].shape[1] if segments else 0
        if self._end_to_end:
            return proposals.shape[2] == 6 + mixes
        return proposals.shape[1] == 4 + self._classes + mixes

    def _run(self, image: np.ndarray) -> list[np.ndarray]:
        pixels = cv2.dnn.blobFromImages([image] * self._batch, swapRB=True) / np.float32(255)
        return self._model(pixels.astype(self._model.input_type, copy=False))

    def __call__(self, image: Image, min_score: float, bunch_px: float | None) -> tuple[Detections, None]:
        """The frame's bunches. The export fixes the working size, so `bunch_px` changes nothing."""
        frame_size = np.array(image.shape[1::-1])
        size = np.maximum(np.rint(frame_size * (self._size / frame_size).min()), 1).astype(int)
        padding = (self._size - size) % STRIDE if self._any_shape else self._size - size
        (left, top), (right, bottom) = (padding // 2).tolist(), (padding - padding // 2).tolist()
        boxed = cv2.copyMakeBorder(
            cv2.resize(image, size.tolist()),
            top,
            bottom,
            left,
            right,
            cv2.BORDER_CONSTANT,
            value=[PADDING_GREY] * 3,
        )
        proposals, *prototypes = self._run(boxed)
        boxes, scores, mixes = self._best(proposals[0].astype(np.float32), min_score)
        boxes = np.clip(boxes - np.tile([left, top], 2), 0, np.tile(size, 2))
        inside = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)  # not wholly in the padding
        boxes, scores, mixes = boxes[inside], scores[inside], mixes[inside]
        in_frame = (boxes * np.tile(frame_size / size, 2)).astype(np.float32)
        if not prototypes:
            return Detections.from_boxes(in_frame, scores, (image.shape[1], image.shape[0])), None
        labels, has_mask = _instance_masks(prototypes[0][0], mixes, boxes, (left, top), size)
        found = Detections(in_frame, np.where(has_mask, scores, -1), labels, (image.shape[1], image.shape[0]))
        return found.above(0), None  # Ultralytics too drops a box whose mask is empty

    def _best(self, proposals: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes, scores and each mask's mix of the prototypes, best first."""
        if self._end_to_end:  # a row a bunch
            boxes, mixes = proposals[:, :4], proposals[:, 6:]
            scores, classes = proposals[:, 4], proposals[:, 5]
        else:  # a column a cell
            middles, sides, by_class, mixes = np.split(proposals.T, [2, 4, 4 + self._classes], axis=1)
            boxes = np.hstack([middles - sides / 2, middles + sides / 2])
            scores, classes = by_class.max(axis=1), by_class.argmax(axis=1)
        kept = np.flatnonzero((scores > min_score) & np.isin(classes, self._bunch_classes))
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        if not self._end_to_end or len(self._bunch_classes) > 1:  # a bunch may be both "ripe" and "unripe"
            corners_and_sides = np.hstack([boxes[kept, :2], boxes[kept, 2:] - boxes[kept, :2]]).tolist()
            survivors = cv2.dnn.NMSBoxes(corners_and_sides, scores[kept].tolist(), 0, SAME_BUNCH_IOU)
            kept = kept[np.array(survivors, np.intp)]
        kept = kept[:MAX_BUNCHES]
        return boxes[kept], scores[kept], mixes[kept]


def _bunch_classes(names: dict[int, str]) -> list[int]:
    named = [
        number
        for number, name in names.items()
        if BUNCH_CLASS.search(str(name)) and not OTHER_PART.search(str(name))
    ]
    if not named and len(names) != 1:
        raise RowscoutError(
            f"That YOLO model has several classes ({', '.join(map(str, list(names.values())[:5]))}), "
            "and none is named grape, bunch or cluster. Name the bunches' classes so, and export it again."
        )
    return named or list(names)


def _instance_masks(
    prototypes: np.ndarray, mixes: np.ndarray, boxes: np.ndarray, corner: tuple[int, int], size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The label map, where a pixel goes to the mask that is surest of it, and which masks are not empty."""
    columns, rows = np.maximum(size // MASK_STRIDE, 1).tolist()
    left, top = (round(each / MASK_STRIDE) for each in corner)
    prototypes = prototypes[:, top : top + rows, left : left + columns].astype(np.float32)
    labels, surest = np.zeros(prototypes.shape[1:], np.uint16), np.zeros(prototypes.shape[1:], np.float32)
    has_mask = np.zeros(len(boxes), bool)
    for number, (x0, y0, x1, y1) in enumerate(np.rint(boxes / MASK_STRIDE).astype(int).tolist(), 1):
        logits = np.tensordot(mixes[number - 1], prototypes[:, y0:y1, x0:x1], 1)
        has_mask[number - 1] = (logits > 0).any() or not logits.size  # a box may be smaller than a cell
        labels[y0:y1, x0:x1][logits > surest[y0:y1, x0:x1]] = number
        np.maximum(surest[y0:y1, x0:x1], logits, out=surest[y0:y1, x0:x1])
    return labels, has_mask
