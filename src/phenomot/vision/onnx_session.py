"""ONNX Runtime sessions, set up in the one way that every network here uses."""

import copyreg
from pathlib import Path
from typing import Any

#: Full precision, as on the processor; and no search for the best convolution at each new size.
_CUDA = "CUDAExecutionProvider", {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


def open_session(graph: bytes | Path, on_gpu: bool = True) -> Any:
    """Return an `InferenceSession`. Several threads may run it at once, and it can be pickled.

    It runs on one CPU thread; or on a GPU, if that is allowed and onnxruntime-gpu finds one.

    Raises:
        ValueError: ONNX Runtime cannot load the graph. The message is its reason, in one line.
    """
    import onnxruntime  # slow to import, and tracking from a table never needs it

    options = onnxruntime.SessionOptions()
    # Frames run side by side, which uses cores better than splitting one frame between them.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    gpu = [_CUDA] if on_gpu and _CUDA[0] in onnxruntime.get_available_providers() else []
    try:
        session = onnxruntime.InferenceSession(graph, options, [*gpu, "CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no common base
        reason = str(error).partition("\n")[0].rpartition("failed:")[2].strip()[-120:]
        raise ValueError(reason) from error
    session.opened_with = graph, on_gpu
    copyreg.pickle(type(session), lambda one: (open_session, one.opened_with))
    return session
