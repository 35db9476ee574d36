"""The residual U-Net, wired once and built twice: in PyTorch to learn, and in ONNX to run."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

WIDTHS = (16, 32, 64, 96, 128)  # at 1/2 to 1/32 of the image's resolution
BLOCKS = (1, 1, 2, 2, 2)  # on the way down
LATER_BLOCKS = (0, 0, 1, 1)  # on the way up, after the one that takes in the skipped level
OUTPUTS = 5  # foreground and boundary logits, flow down, flow right, depth
EPSILON = 1e-5  # added to variances, by PyTorch and by ONNX

Weights = dict[str, np.ndarray]


class Layers(Protocol):
    """The operations that the network is made of."""

    def convolve(self, name: str, x: Any, width: int, size: int = 3, stride: int = 1) -> Any:
        """A convolution followed by batch normalisation."""

    def apply(self, operation: str, *inputs: Any) -> Any:
        """One of `Relu`, `Add` and `Resize`, which doubles the resolution."""


def wire(layers: Layers, image: Any) -> Any:
    """Connect the layers, from the arcsinh of a standardised image to maps of half its size."""

    def residual(name: str, x: Any, width: int) -> Any:
        inner = layers.apply("Relu", layers.convolve(f"{name}a", x, width))
        inner = layers.convolve(f"{name}b", inner, width)
        return layers.apply("Relu", layers.apply("Add", x, inner))

    x, skips = image, []
    for level, width in enumerate(WIDTHS):
        x = layers.convolve(f"down{level}", x, width, size=3 if level else 6, stride=2)
        x = layers.apply("Relu", x)
        for block in range(BLOCKS[level]):
            x = residual(f"encode{level}_{block}", x, width)
        skips.append(x)
    for level in reversed(range(len(WIDTHS) - 1)):
        x = layers.apply("Resize", layers.convolve(f"up{level}", x, WIDTHS[level], size=1))
        x = residual(f"decode{level}", layers.apply("Add", x, skips[level]), WIDTHS[level])
        for block in range(LATER_BLOCKS[level]):
            x = residual(f"decode{level}_{block}", x, WIDTHS[level])
    return layers.convolve("head", x, OUTPUTS)


Wiring = Callable[[Layers, Any], Any]


class TorchNetwork:
    """The network in PyTorch. Missing weights are created at random when first used.

    A new residual block adds nothing at first, so a smaller network's weights give the same maps.
    Kernels are stored as matrices, (out, size × size × in), which is what Muon updates.
    """

    def __init__(self, weights: Weights, *, seed: int, wiring: Wiring = wire) -> None:
        self._wiring, self._random = wiring, torch.Generator().manual_seed(seed)
        self.tensors = {name: torch.tensor(values) for name, values in weights.items()}
        self(torch.zeros(1, 1, 32, 32))
        for name, tensor in self.tensors.items():
            tensor.requires_grad_(not name.endswith(("mean", "variance")))

    def __call__(self, images: torch.Tensor) -> torch.Tensor:
        return self._wiring(self, images).float()

    def _create(self, name: str, width: int, inputs: int) -> None:
        self.tensors |= {
            f"{name}.kernel": torch.randn(width, inputs, generator=self._random) / inputs**0.5,
            f"{name}.scale": torch.full((width,), 0.0 if name.endswith("b") else 1.0),
            f"{name}.shift": torch.zeros(width),
            f"{name}.mean": torch.zeros(width),
            f"{name}.variance": torch.ones(width),
        }

    def convolve(self, name: str, x: Any, width: int, size: int = 3, stride: int = 1) -> Any:
        if f"{name}.kernel" not in self.tensors:
            self._create(name, width, size * size * x.shape[1])
        kernel, scale, shift, mean, variance = (self.tensors[f"{name}.{part}"] for part in PARTS)
        kernel = kernel.view(width, size, size, -1).permute(0, 3, 1, 2)
        gain = scale * (variance + EPSILON).rsqrt()  # the statistics stay fixed, and fold in
        kernel, bias = kernel * gain[:, None, None, None], shift - mean * gain
        x = functional.conv2d(x, kernel, bias, stride=stride, padding=(size - 1) // 2)
        return x.contiguous(memory_format=torch.channels_last)  # mixed layouts are slow to add

    def apply(self, operation: str, *inputs: Any) -> Any:
        if operation == "Resize":
            return functional.interpolate(inputs[0], scale_factor=2)
        return {"Relu": torch.relu_, "Add": torch.add}[operation](*inputs)

    def weights(self) -> Weights:
        """Return a copy of every weight."""
        return {name: tensor.detach().numpy().copy() for name, tensor in self.tensors.items()}


PARTS = ("kernel", "scale", "shift", "mean", "variance")


class _OnnxGraph:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights | {"doubling": np.array([1, 1, 2, 2], np.float32)}
        self.nodes: list[Any] = []

    def _node(self, operation: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        return output

    def convolve(self, name: str, x: Any, width: int, size: int = 3, stride: int = 1) -> Any:
        kernel, *statistics = (f"{name}.{part}" for part in PARTS)
        self.weights[kernel] = (
            self.weights[kernel].reshape(width, size, size, -1).transpose(0, 3, 1, 2)
        )
        x = self._node("Conv", x, kernel, strides=[stride] * 2, pads=[(size - 1) // 2] * 4)
        return self._node("BatchNormalization", x, *statistics)

    def apply(self, operation: str, *inputs: Any) -> Any:
        if operation == "Resize":
            nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return self._node(operation, *inputs, "", "doubling", **nearest)
        return self._node(operation, *inputs)


def to_onnx(weights: Weights, metadata: dict[str, str], wiring: Wiring = wire) -> bytes:
    """Return the network as one self-contained ONNX file."""
    graph = _OnnxGraph(weights)
    output = wiring(graph, "image")
    real = onnx.TensorProto.FLOAT
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "cellnb",
            [helper.make_tensor_value_info("image", real, [1, 1, "height", "width"])],
            [helper.make_tensor_value_info(output, real, [1, "maps", "rows", "columns"])],
            [numpy_helper.from_array(values, name) for name, values in graph.weights.items()],
        ),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    helper.set_model_props(model, metadata)
    return model.SerializeToString()


def from_onnx(content: bytes) -> Weights:
    """Return the weights of a file that `to_onnx` wrote."""
    weights = {}
    for tensor in onnx.load_model_from_string(content).graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.ndim == 4:
            values = values.transpose(0, 2, 3, 1).reshape(len(values), -1)
        if tensor.name.endswith(PARTS):
            weights[tensor.name] = values
    return weights
