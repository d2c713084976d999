"""dlib's face ResNet (King 2017) as an ONNX graph, read from its `.dat` file without dlib.

The file is dlib's serialisation of the layers, from the input on. Each starts with its name, and those
with parameters go on with one flat tensor. The layout is that of dlib's `dnn_face_recognition_ex.cpp`.
"""

import bz2
import hashlib
import re
from collections.abc import Iterator

import numpy as np
import onnx

from ...protocol.records import Array
from .graph import Graph

SHA256 = "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30"
_SIZE_BYTES = 22466066
_LAYER = re.compile(rb"\x01\x05con_4|\x01\x07affine_|\x01\x04fc_2")
_MEAN_BGR = np.array([104.298, 117.001, 122.782])
_SIDE_PX = 150
# Channels and residual blocks. Every level but the first starts by halving the picture.
_LEVELS = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))


def from_dat(content: bytes) -> onnx.ModelProto:
    """A graph from (n, 3, 150, 150) BGR values of 0 to 255 to (n, 128) descriptors."""
    if content.startswith(b"BZh"):  # As dlib's site serves it.
        content = bz2.BZ2Decompressor().decompress(content, _SIZE_BYTES + 1)
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise ValueError("its checksum is not that of the published file")
    tensors = _tensors(content)
    graph = Graph()

    # This convolution has no padding, so it can take in the input's scaling and colour order exactly.
    weight, bias = _folded_convolution(tensors, 32, 7)
    weight = weight[:, ::-1] / 256
    bias = bias - weight.sum(axis=(2, 3)) @ _MEAN_BGR
    value = graph.add("Relu", graph.add("Conv", "input", weight, bias, strides=[2, 2]))
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2])

    side, depth = 35, 32
    for level, (channels, blocks) in enumerate(_LEVELS):
        for block in range(blocks):
            if level and not block:
                value = _halving_block(graph, tensors, value, side, depth, channels)
                side, depth = side // 2, channels
            else:
                value = _plain_block(graph, tensors, value, channels)

    value = graph.add("Flatten", graph.add("GlobalAveragePool", value))
    graph.add("MatMul", value, next(tensors).reshape(depth, 128), output="embedding")
    return graph.model(["faces", 3, _SIDE_PX, _SIDE_PX], {"embedding": ["faces", 128]})


def _plain_block(graph: Graph, tensors: Iterator[Array], source: str, channels: int) -> str:
    value = graph.add(
        "Relu", graph.add("Conv", source, *_folded_convolution(tensors, channels), pads=[1] * 4)
    )
    value = graph.add("Conv", value, *_folded_convolution(tensors, channels), pads=[1] * 4)
    return graph.add("Relu", graph.add("Add", value, source))


def _halving_block(
    graph: Graph, tensors: Iterator[Array], source: str, side: int, depth: int, channels: int
) -> str:
    value = graph.add(
        "Relu", graph.add("Conv", source, *_folded_convolution(tensors, channels), strides=[2, 2])
    )
    weight, bias = _folded_convolution(tensors, channels)
    inner_side = (side - 1) // 2
    if inner_side == 1:  # Eight of the nine taps would only see padding.
        value = graph.add("Conv", value, weight[:, :, 1:2, 1:2], bias)
    else:
        value = graph.add("Conv", value, weight, bias, pads=[1] * 4)
    shortcut = graph.add("AveragePool", source, kernel_shape=[2, 2], strides=[2, 2])
    # dlib adds tensors of different shapes as if the smaller went on with zeros.
    if short := side // 2 - inner_side:
        value = graph.add("Pad", value, np.array([0, 0, 0, 0, 0, 0, short, short]))
    if channels > depth:
        shortcut = graph.add("Pad", shortcut, np.array([0, 0, 0, 0, 0, channels - depth, 0, 0]))
    return graph.add("Relu", graph.add("Add", value, shortcut))


def _folded_convolution(tensors: Iterator[Array], channels: int, size: int = 3) -> tuple[Array, Array]:
    """The weight and bias of the next convolution and the affine layer after it, as one."""
    parameters = next(tensors).astype(np.float64)
    scale, shift = next(tensors).reshape(2, channels)
    weight = parameters[:-channels].reshape(channels, -1, size, size)
    return weight * scale[:, None, None, None], parameters[-channels:] * scale + shift


def _tensors(content: bytes) -> Iterator[Array]:
    place = 0
    while layer := _LAYER.search(content, place):
        place = layer.end()
        numbers = []
        # A dense layer gives its two sizes first. A tensor is a version, four sizes and the values.
        for _ in range(7 if layer[0].endswith(b"fc_2") else 5):
            end = place + 1 + content[place]  # An integer is its length, then its bytes.
            numbers.append(int.from_bytes(content[place + 1 : end], "little"))
            place = end
        tensor = np.frombuffer(content, "<f4", int(np.prod(numbers[-4:])), place)
        place += tensor.nbytes
        yield tensor
