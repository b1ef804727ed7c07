"""Builds an ONNX graph node by node, so that a network needs no torch to be exported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class GraphBuilder:
    """Collects the nodes of a graph. Each method that adds one returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def take(self, graph: bytes) -> list[str]:
        """Start from all that another builder made, and return the names of its outputs."""
        import onnx

        whole = onnx.load_from_string(graph).graph
        self.nodes, self.constants = list(whole.node), list(whole.initializer)
        return [one.name for one in whole.output]

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        from onnx import helper

        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: NDArray[Any]) -> str:
        from onnx import numpy_helper

        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def model(self, inputs: dict[str, list[Any]], outputs: dict[str, list[Any]]) -> bytes:
        """Return the finished graph, given the names and shapes of what goes in and comes out."""
        from onnx import TensorProto, helper

        given, made = (
            [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, shape)
                for n, shape in ends.items()
            ]
            for ends in (inputs, outputs)
        )
        whole = helper.make_graph(self.nodes, "phenomot", given, made, self.constants)
        model = helper.make_model(whole, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
        return bytes(model.SerializeToString())
