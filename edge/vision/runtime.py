"""The one place that imports onnxruntime, so that its telemetry is always off first."""

import os
import threading
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from edge.vision.cores import check_cores

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Margins = Callable[[np.ndarray], np.ndarray]  # from rows of features to signed distances, positive for fruit

# Named one by one: the stock wheel also lists a provider that sends the input to a cloud service.
GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider")

_loading = threading.Lock()


@cache
def _load_onnxruntime() -> ModuleType:
    check_cores()
    import onnxruntime

    # The models take turns, so one pool of working memory serves them all.
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo(
            "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
        ),
        onnxruntime.OrtArenaCfg(0, -1, -1, -1),
    )
    return onnxruntime


def choose_providers(available: list[str]) -> list[str]:
    return [*(name for name in GPU_PROVIDERS if name in available), "CPUExecutionProvider"]


class OnnxModel:
    """A graph with one input."""

    def __init__(self, graph: bytes, *, threads: int = 1, use_gpu: bool = False) -> None:
        with _loading:
            onnxruntime = _load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = (
            False  # it reserves a second block for each input size, and saves no time
        )
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        providers = choose_providers(onnxruntime.get_available_providers() if use_gpu else [])
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        first = self._session.get_inputs()[0]
        self._input, self.input_shape = first.name, first.shape
        self.input_type = np.float16 if first.type == "tensor(float16)" else np.float32  # if it takes floats
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: values})


def onnx_margins(graph: bytes) -> Margins:
    """An exported two-class classifier's decision function."""
    model = OnnxModel(graph)

    def margins(rows: np.ndarray) -> np.ndarray:
        # Converters disagree on which column of scores is the positive one; the label settles it.
        labels, scores = model(rows.astype(np.float32, copy=False))
        size = np.abs(scores[:, 0])
        return np.where(labels > 0, size, -size)

    return margins
