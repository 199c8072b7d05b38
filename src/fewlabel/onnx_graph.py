"""Building an ONNX graph by writing its arithmetic with operators, as for NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET, _IR_VERSION = 20, 9  # the first with Gelu


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: type, shape: Sequence[int | str]) -> "Value":
        self._inputs.append(_described(name, dtype, shape))
        return Value(self, name)

    def output(self, name: str, value: "Value", dtype: type, shape: Sequence[int | str]) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(_described(name, dtype, shape))

    def adopt(self, model: ModelProto) -> "Value":
        """Take in a whole model, inputs and all. Returns its first output."""
        for node in model.graph.node:
            del node.metadata_props[:]  # stack traces, with this machine's paths
        self._nodes += model.graph.node
        self._constants += model.graph.initializer
        self._inputs += model.graph.input
        return Value(self, model.graph.output[0].name)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> "Value":
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list["Value"]:
        """Of the inputs, numbers and float arrays become float32, and lists become int64."""
        names = [f"{kind}{len(self._nodes)}.{number}" for number in range(n_outputs)]
        self._nodes.append(
            helper.make_node(kind, list(map(self._name, inputs)), names, **attributes)
        )
        return [Value(self, name) for name in names]

    def model(self, **metadata: str) -> ModelProto:
        graph = helper.make_graph(
            self._nodes, "fewlabel", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        helper.set_model_props(model, metadata)
        return model

    def _name(self, operand: Any) -> str:
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None)
        if array.dtype.kind == "f" or isinstance(operand, int):
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def _described(name: str, dtype: type, shape: Sequence[int | str]) -> ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def _operator(kind: str, reflected: bool = False) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        return self.graph.op(kind, *((other, self) if reflected else (self, other)))

    return apply


class Value:
    END = 2**62
    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __matmul__, __pow__ = _operator("MatMul"), _operator("Pow")
    __lt__, __gt__ = _operator("Less"), _operator("Greater")

    def then(self, kind: str, *more: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *more, **attributes)

    def reshape(self, *shape: int) -> "Value":
        """0 keeps an axis as it is."""
        return self.then("Reshape", list(shape))

    def transpose(self, *axes: int) -> "Value":
        return self.then("Transpose", perm=axes)

    def as_float(self) -> "Value":
        return self.then("Cast", to=TensorProto.FLOAT)

    def part(self, axis: int, start: int, stop: int = END) -> "Value":
        return self.then("Slice", [start], [stop], [axis])
