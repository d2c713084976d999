"""Opening ONNX models."""

import onnxruntime


def open_session(model: str | bytes) -> onnxruntime.InferenceSession:
    """A session on one thread: work is spread over processes, and results must not depend on cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
