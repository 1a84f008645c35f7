"""Exporting scikit-learn models to ONNX, with a check that the graph gives the same answers."""

import warnings

import numpy as np
from skl2onnx import to_onnx
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from edge.vision import onnx_margins
from firmware_bridge.errors import RowscoutError

TARGET_OPSET = {"": 17, "ai.onnx.ml": 3}  # what the oldest supported onnxruntime reads
PARITY_ROWS = 1000
PARITY_TOLERANCE = 0.01


def export_classifier(pipeline: Pipeline, rows: np.ndarray) -> bytes:
    """A two-class model that gives margins. `rows` are real features, for the parity check."""
    options = {"zipmap": False, "raw_scores": isinstance(pipeline[-1], LogisticRegression)}
    graph = convert(pipeline, rows, options)
    probes = probe_rows(rows)
    check_parity(onnx_margins(graph)(probes), pipeline.decision_function(probes))
    return graph


def convert(model: BaseEstimator, rows: np.ndarray, options: dict[str, bool]) -> bytes:
    """A graph that takes float32 rows. `options` are skl2onnx's, for the model or a pipeline's last step."""
    last = model[-1] if isinstance(model, Pipeline) else model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads what scikit-learn 1.11 takes away
        graph = to_onnx(
            model, rows[:1].astype(np.float32), target_opset=TARGET_OPSET, options={id(last): options}
        )
    graph.graph.name = "model"  # the default is random, which would change the checksum every time
    graph.opset_import.sort(key=lambda opset: (opset.domain, opset.version))  # and so would a set's order
    return graph.SerializeToString()


def probe_rows(rows: np.ndarray) -> np.ndarray:
    """Real rows, and mixtures of them that the model was not trained on."""
    picks = np.random.default_rng(0).integers(len(rows), size=(PARITY_ROWS, rows.shape[1]))
    return np.vstack([rows[picks[:, 0]], np.take_along_axis(rows, picks, axis=0)]).astype(np.float32)


def check_parity(exported: np.ndarray, trained: np.ndarray, tolerance: float = PARITY_TOLERANCE) -> None:
    error = np.abs(exported - trained).max()
    if not error < tolerance:
        raise RowscoutError(
            f"The exported model differs from the trained one by {error:.3g}, so nothing was saved. "
            "Upgrade skl2onnx and onnxruntime, and train again."
        )
