"""Fitting any small network, and saving it as ONNX."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import trange

from edge.files import replacing
from ground_station.training.methods import OnProgress

WARM_UP_STEPS = 30
STEPS_A_CHECKPOINT = 500


class Muon:
    """The Muon optimiser: momentum, orthogonalised so that every direction in a layer moves equally fast.

    A layer's weights keep their norm, so that one rate suits them with or without batch norm. PyTorch's own
    does not do that, and takes no convolution kernels.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self._layers = [(weight, torch.zeros_like(weight), weight.norm().item()) for weight in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, momentum, norm in self._layers:
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 0.1)
            direction = _orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1)).view(weight.shape)
            weight -= direction * (rate * norm / (direction.norm() + 1e-12))
            weight *= norm / weight.norm()


def _orthogonalise(matrix: Tensor) -> Tensor:
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):  # Newton-Schulz iteration, with Keller Jordan's coefficients
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def optimise(
    net: nn.Module,
    next_loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    progress: OnProgress | None = None,
    checkpoint: Path | None = None,
) -> None:
    """Muon on the convolutions and Adam on the rest, with a linear warm-up and decay.

    A long run keeps its weights in `checkpoint`, and goes on from those that it finds there.
    """
    done = 0
    if checkpoint and checkpoint.exists():
        done, weights = torch.load(checkpoint, weights_only=True)
        net.load_state_dict(weights)
    torch.set_flush_denormal(True)
    net.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    inner = {name: each for name, each in net.named_parameters() if name.endswith("conv.weight")}
    muon = Muon(list(inner.values()))
    adam = torch.optim.Adam([each for name, each in net.named_parameters() if name not in inner], fused=True)
    for step in trange(done, steps, desc="Training", unit="step", disable=None):
        net.zero_grad()
        next_loss().backward()
        now = rate * min((step - done + 1) / WARM_UP_STEPS, 1 - step / steps)
        adam.param_groups[0]["lr"] = now / 2
        adam.step()
        muon.step(now)
        if checkpoint and ((step + 1) % STEPS_A_CHECKPOINT == 0 or step + 1 == steps):
            with replacing(checkpoint) as draft, draft.open("wb") as file:
                torch.save((step + 1, net.state_dict()), file)
        if progress:
            progress((step + 1) / steps)
    torch.set_flush_denormal(False)


def export_graph(net: nn.Module, example: Tensor, names: list[str]) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but keeps the weights' names
        torch.onnx.export(
            net.eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={names[0]: {1: "rows", 2: "columns"}},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()
