"""Open an ONNX file to run it."""

from pathlib import Path

import onnxruntime


def open_session(path: Path, gpu: bool = True, threads: int = 1) -> onnxruntime.InferenceSession:
    """With ``gpu``, one is used if there is one. One thread suits a worker, as the workers fill the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.enable_mem_pattern, options.log_severity_level = False, 4  # no two pieces have the same shape
    providers = ["CUDAExecutionProvider"] * gpu + ["CPUExecutionProvider"]
    available = onnxruntime.get_available_providers()
    return onnxruntime.InferenceSession(
        path.read_bytes(), options, [name for name in providers if name in available]
    )
