"""YuNet (Wu, Peng and Yu 2023) as an ONNX graph for pictures of any multiple of 32 pixels.

Its makers publish the weights as an ONNX file of one fixed size, and inside their C library.
Both are read into the same table, from which one graph is built.
"""

import copy
import ctypes
import hashlib
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from ...protocol.records import Array
from .graph import Graph, Shape

# The weight and bias of each convolution, under its name in the C library.
Weights = dict[str, tuple[Array, Array]]

_STEM = "backbone__model0_pw"
_STRIDES = (8, 16, 32)
_HEADS = {"cls": 1, "bbox": 4, "obj": 1, "kps": 10}
_BACKBONE = (
    {"backbone__model0_dp": (16, 16)},
    {
        "backbone__model1_dp1": (16, 16),
        "backbone__model1_dp2": (16, 32),
        "backbone__model2_dp1": (32, 32),
        "backbone__model2_dp2": (32, 64),
    },
    *({f"backbone__model{stage}_dp{unit}": (64, 64) for unit in (1, 2)} for stage in (3, 4, 5)),
)


def from_onnx(model: onnx.ModelProto) -> tuple[onnx.ModelProto, str]:
    """The graph, and a hash of its weights, from the published ONNX file."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    found = [
        (constants[node.input[1]], constants[node.input[2]])
        for node in model.graph.node
        if node.op_type == "Conv"
    ]
    shapes = _shapes()
    if [weight.shape for weight, _ in found] != list(shapes.values()):
        raise ValueError("its layers are not those of the March 2023 release")
    return _build(dict(zip(shapes, found, strict=True)))


def from_library(path: Path) -> tuple[onnx.ModelProto, str]:
    """The same from `libfacedetection`, which exports each tensor as a C symbol."""
    library = ctypes.CDLL(str(path))

    def floats(symbol: str, *shape: int) -> Array:
        return np.array((ctypes.c_float * int(np.prod(shape))).in_dll(library, symbol)).reshape(shape)

    weights: Weights = {}
    for name, shape in _shapes().items():
        symbol, channels = f"{name}_weight", shape[0]
        if name == _STEM:  # Rows of 27 values, with colours innermost, padded to 32.
            weight = floats(symbol, channels, 32)[:, :27].reshape(channels, 3, 3, 3).transpose(0, 3, 1, 2)
        elif name.endswith("_dw"):
            weight = floats(symbol, 9, channels).T.reshape(shape)
        else:
            weight = floats(symbol, *shape)
        weights[name] = weight, floats(f"{name}_bias", channels)
    return _build(weights)


def trunk(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph up to its last pooling, giving what enters each pooling but the first."""
    part = copy.deepcopy(model)
    nodes = part.graph.node
    poolings = [place for place, node in enumerate(nodes) if node.op_type == "MaxPool"]
    taps = [nodes[place].input[0] for place in poolings[1:]]
    del nodes[poolings[-1] :], part.graph.output[:]
    part.graph.output.extend(
        onnx.helper.make_tensor_value_info(tap, onnx.TensorProto.FLOAT, None) for tap in taps
    )
    return part


def _shapes() -> dict[str, tuple[int, int, int, int]]:
    """The shape of each convolution's weight, in the order of the ONNX file."""
    units = {name: channels for stage in _BACKBONE for name, channels in stage.items()}
    units |= {f"neck__lateral_convs__{level}": (64, 64) for level in (2, 1, 0)}
    units |= {_head_name(head, level): (64, width) for head, width in _HEADS.items() for level in range(3)}
    shapes = {_STEM: (16, 3, 3, 3)}
    for name, (depth, channels) in units.items():
        shapes |= {f"{name}_pw": (channels, depth, 1, 1), f"{name}_dw": (channels, 1, 3, 3)}
    return shapes


def _head_name(head: str, level: int) -> str:
    return f"bbox_head__multi_level_{head}__{level}"


def _build(weights: Weights) -> tuple[onnx.ModelProto, str]:
    graph = Graph()

    def unit(source: str, *names: str) -> str:
        """A pointwise and a depthwise convolution. Several units on one source run as one."""
        pointwise, depthwise = (
            [np.concatenate([weights[f"{name}_{kind}"][part] for name in names]) for part in (0, 1)]
            for kind in ("pw", "dw")
        )
        value = graph.add("Conv", source, *pointwise)
        return graph.add("Conv", value, *depthwise, group=len(depthwise[1]), pads=[1] * 4)

    value = graph.add("Relu", graph.add("Conv", "input", *weights[_STEM], strides=[2, 2], pads=[1] * 4))
    stages = []
    for stage in _BACKBONE:
        if stages:
            value = graph.add("MaxPool", value, kernel_shape=[2, 2], strides=[2, 2])
        for name in stage:
            value = graph.add("Relu", unit(value, name))
        stages.append(value)

    for level in (2, 1, 0):
        if level < 2:
            doubled = graph.add(
                "Resize",
                value,
                "",
                np.array([1.0, 1.0, 2.0, 2.0]),
                mode="nearest",
                nearest_mode="floor",
                coordinate_transformation_mode="asymmetric",
            )
            value = graph.add("Add", stages[2 + level], doubled)
        value = graph.add("Relu", unit(value, f"neck__lateral_convs__{level}"))
        # Together the four heads have 16 channels, which fill the processor's vectors.
        _add_outputs(graph, unit(value, *(_head_name(head, level) for head in _HEADS)), _STRIDES[level])

    outputs: dict[str, Shape] = {
        f"{head}_{stride}": [1, f"cells_{stride}", _HEADS[head]]
        for head in ("cls", "obj", "bbox", "kps")
        for stride in _STRIDES
    }
    digest = hashlib.sha256(
        b"".join(part.astype("<f4").tobytes() for pair in weights.values() for part in pair)
    )
    return graph.model([1, 3, "height", "width"], outputs), digest.hexdigest()


def _add_outputs(graph: Graph, heads: str, stride: int) -> None:
    cells = graph.add("Transpose", heads, perm=[0, 2, 3, 1])
    cells = graph.add("Reshape", cells, np.array([1, -1, sum(_HEADS.values())]))
    start = 0
    for head, width in _HEADS.items():
        bounds = np.array([start]), np.array([start + width]), np.array([2])
        if head in ("cls", "obj"):
            graph.add("Sigmoid", graph.add("Slice", cells, *bounds), output=f"{head}_{stride}")
        else:
            graph.add("Slice", cells, *bounds, output=f"{head}_{stride}")
        start += width
