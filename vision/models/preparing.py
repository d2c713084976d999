"""Turning a model, as its makers publish it, into the ONNX file that the stages open."""

import base64
import hashlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from ...protocol.errors import InputError
from . import dlib_resnet, hub, yunet_graph

_TITLES = {
    "yunet": "YuNet",
    "sface": "SFace",
    "mobilefacenet": "MobileFaceNet",
    "dlib": "dlib ResNet",
    "campplus": "CAM++",
    "wespeaker": "CAM++",
}
# Ten times the largest model, so that a wrong file is refused before it is read.
_LIMIT_BYTES = 400_000_000


def prepare(kind: str, source: Path) -> tuple[str, bytes]:
    """The model's identity and its prepared file."""
    try:
        if source.stat().st_size > _LIMIT_BYTES:
            raise ValueError(f"it is larger than {_LIMIT_BYTES // 10**6} MB")
        model, digest = _convert(kind, source)
    except OSError as error:
        raise InputError(
            source, f"cannot read the {_TITLES[kind]} model: {error.strerror or error}"
        ) from error
    except (DecodeError, ValueError, LookupError, TypeError, onnx.checker.ValidationError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(source, f"damaged, or not the {_TITLES[kind]} model: {cause}") from error
    identity = f"{kind}-{digest[:12]}"
    # MobileFaceNet takes the same picture as SFace, so the stages need not tell them apart.
    properties = {"kind": "sface" if kind == "mobilefacenet" else kind, "identity": identity}
    if kind == "yunet":  # Cut out now, since importing `onnx` would add half a second to every start.
        properties["trunk"] = base64.b64encode(yunet_graph.trunk(model).SerializeToString()).decode()
    onnx.helper.set_model_props(model, properties)
    return identity, model.SerializeToString()


def _convert(kind: str, source: Path) -> tuple[onnx.ModelProto, str]:
    if source.suffix == ".so":
        return yunet_graph.from_library(source)
    content = source.read_bytes()
    if not content:
        raise ValueError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, which stands in for the real file")
    if kind == "dlib":
        return dlib_resnet.from_dat(content), dlib_resnet.SHA256
    # Another export of the same network is welcome, but one of the very same size is a spoilt copy.
    published = hub.YUNET if kind == "yunet" else hub.SFACE
    if len(content) == published.size_bytes and not published.matches(content):
        raise ValueError("its checksum is not that of the published file")
    model = onnx.load_model_from_string(content)
    if any(tensor.external_data for tensor in model.graph.initializer):
        raise ValueError("its weights are in another file")
    if kind == "yunet":
        return yunet_graph.from_onnx(model)
    tidy = _checked_voice_model if _TITLES[kind] == "CAM++" else _tidy_sface
    return tidy(model), hashlib.sha256(content).hexdigest()


def _checked_voice_model(model: onnx.ModelProto) -> onnx.ModelProto:
    if [value.shape[2:] for value in _session(model).get_inputs()] != [[80]]:
        raise ValueError("it does not take frames of 80 filter banks")
    return model


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ValueError(str(error)) from error


def _tidy_sface(model: onnx.ModelProto) -> onnx.ModelProto:
    # Older exporters list weights as inputs too, which keeps ONNX Runtime from folding them.
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)

    session = _session(model)
    if [value.shape[1:] for value in session.get_inputs()] != [[3, 112, 112]]:
        raise ValueError("it does not take one colour picture of 112 by 112 pixels")
    shape = session.get_outputs()[0].shape
    if len(shape) != 2 or not isinstance(shape[1], int):
        raise ValueError("it does not give one vector for each face")
    faster, picture = _without_prelu(model), np.random.default_rng(0).uniform(0, 255, (1, 3, 112, 112))
    before, after = (
        np.asarray(each.run(None, {each.get_inputs()[0].name: picture.astype(np.float32)})[0])
        for each in (session, _session(faster))
    )
    return faster if np.abs(after - before).max() <= 1e-3 * np.abs(before).max() else model


def _without_prelu(original: onnx.ModelProto) -> onnx.ModelProto:
    """Writes it as a·x + (1 - a)·relu(x), in convolutions, which keep ONNX Runtime's fast memory layout."""
    model = onnx.shape_inference.infer_shapes(original)
    graph, nodes = model.graph, []
    constants = {tensor.name: tensor for tensor in graph.initializer}
    shapes = {
        value.name: [d.dim_value for d in value.type.tensor_type.shape.dim] for value in graph.value_info
    }
    for node in graph.node:
        shape = shapes.get(node.input[0], []) if node.op_type == "PRelu" else []
        slope = constants.get(node.input[1]) if len(shape) == 4 else None
        if slope is None or list(slope.dims[-3:]) != [shape[1], 1, 1]:
            nodes.append(node)
            continue
        slopes, source, result = (
            onnx.numpy_helper.to_array(slope).reshape(-1, 1, 1, 1),
            node.input[0],
            node.output[0],
        )
        nodes.append(onnx.helper.make_node("Relu", [source], [f"{result}/relu"]))
        for part, values, weights in (("all", source, slopes), ("positive", f"{result}/relu", 1 - slopes)):
            name = f"{result}/{part}"
            graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{name}/weights"))
            nodes.append(onnx.helper.make_node("Conv", [values, f"{name}/weights"], [name], group=shape[1]))
        nodes.append(onnx.helper.make_node("Add", [f"{result}/all", f"{result}/positive"], [result]))
    rewritten = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    graph.CopyFrom(rewritten)
    return model
