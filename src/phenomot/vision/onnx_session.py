"""ONNX Runtime sessions, set up in the one way that every network here uses."""

from pathlib import Path
from typing import Any


def open_session(graph: bytes | Path) -> Any:
    """Return an `InferenceSession` on one CPU thread. Several threads may run it at once.

    Raises:
        ValueError: ONNX Runtime cannot load the graph. The message is its reason, in one line.
    """
    import onnxruntime  # slow to import, and tracking from a table never needs it

    options = onnxruntime.SessionOptions()
    # Frames run side by side, which uses cores better than splitting one frame between them.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no common base
        reason = str(error).partition("\n")[0].rpartition("failed:")[2].strip()[-120:]
        raise ValueError(reason) from error
