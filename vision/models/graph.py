"""Writing small ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...protocol.records import Array

Shape = list[int | str]


class Graph:
    """Collects nodes. Values go by name, and an array among a node's inputs becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, input_shape: Shape, output_shapes: dict[str, Shape]) -> onnx.ModelProto:
        """The finished model, whose one input is called `input`."""
        source, *outputs = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in {"input": input_shape, **output_shapes}.items()
        )
        graph = helper.make_graph(self._nodes, "onscreen", [source], outputs, self._constants)
        # Fixed versions, as the newest `onnx` writes files that ONNX Runtime cannot read yet.
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)

    def _constant(self, value: Array) -> str:
        name = f"constant_{len(self._constants)}"
        kind = np.float32 if value.dtype.kind == "f" else np.int64
        self._constants.append(numpy_helper.from_array(value.astype(kind), name))
        return name
