"""ONNX graphs that are written as Python expressions.

Unlike ndonnx, this has loops and every ONNX operator, and embeds a model several times with one
copy of its weights. Arithmetic is in float32, also for sizes and labels.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array, to_array

type Operand = Tensor | ArrayLike
type _Index = int | slice
type _LoopBody = Callable[..., tuple[Tensor, Sequence[Tensor]]]

_OPSET_VERSION = 20
_IR_VERSION = 10
_MAX_INDEX = 2**31 - 1


def _read_constant(node: onnx.NodeProto) -> ArrayLike:
    value = helper.get_attribute_value(node.attribute[0])
    return to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def _define_operator(op_type: str, *, swap: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply_to_pair(self: Tensor, other: Operand) -> Tensor:
        operands = [self, other if isinstance(other, Tensor) else np.asarray(other, np.float32)]
        return self.graph.add_node(op_type, *(operands[::-1] if swap else operands))

    return apply_to_pair


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Its operators and methods add nodes, and behave like NumPy's."""

    graph: Graph
    name: str

    __add__ = __radd__ = _define_operator("Add")
    __mul__ = __rmul__ = _define_operator("Mul")
    __sub__ = _define_operator("Sub")
    __rsub__ = _define_operator("Sub", swap=True)
    __truediv__ = _define_operator("Div")
    __rtruediv__ = _define_operator("Div", swap=True)
    __gt__ = _define_operator("Greater")
    __ge__ = _define_operator("GreaterOrEqual")
    __lt__ = _define_operator("Less")
    __le__ = _define_operator("LessOrEqual")
    __and__ = _define_operator("And")
    __or__ = _define_operator("Or")
    equals = _define_operator("Equal")
    minimum = _define_operator("Min")
    maximum = _define_operator("Max")

    def __invert__(self) -> Tensor:
        """Return the logical negation."""
        return self.apply("Not")

    def __getitem__(self, key: _Index | tuple[_Index, ...]) -> Tensor:
        """Index by constant integers and slices."""
        result = self
        for axis, index in reversed(list(enumerate(key if isinstance(key, tuple) else (key,)))):
            if isinstance(index, int):
                result = result.apply("Gather", int(index), axis=axis)
            elif index != slice(None):
                bounds = ([index.start or 0], [index.stop or _MAX_INDEX])
                result = result.apply("Slice", *bounds, [axis], [index.step or 1])
        return result

    def apply(self, op_type: str, *operands: Operand | None, **attributes: object) -> Tensor:
        """Return the result of the ONNX operator `op_type`, with this as its first input."""
        return self.graph.add_node(op_type, self, *operands, **attributes)

    def to_float(self) -> Tensor:
        """Cast to float32."""
        return self.apply("Cast", to=TensorProto.FLOAT)

    def to_int(self) -> Tensor:
        """Cast to int64."""
        return self.apply("Cast", to=TensorProto.INT64)

    def to_uint8(self) -> Tensor:
        """Cast to uint8."""
        return self.apply("Cast", to=TensorProto.UINT8)

    def reshape(self, *shape: int) -> Tensor:
        """Return the values in `shape`."""
        return self.apply("Reshape", np.array(shape, np.int64))

    def reshape_like(self, other: Tensor) -> Tensor:
        """Return the values in the shape of `other`."""
        return self.apply("Reshape", other.apply("Shape"))

    def transpose(self, *axes: int) -> Tensor:
        """Permute the axes."""
        return self.apply("Transpose", perm=axes)

    def reduce(self, name: str, *axes: int) -> Tensor:
        """Apply ``Reduce<name>`` to `axes`, which are kept, or else to all, giving a scalar."""
        return self.apply(f"Reduce{name}", axes or None, keepdims=int(bool(axes)))

    def any(self) -> Tensor:
        """Return whether any element of a mask is true."""
        return self.to_float().reduce("Max") > 0

    def select(self, if_true: Tensor | float, if_false: Tensor | float) -> Tensor:
        """Return ``np.where(self, if_true, if_false)`` for float values."""
        choices = [
            value if isinstance(value, Tensor) else float(value) for value in (if_true, if_false)
        ]
        return self.apply("Where", *choices)


class Graph:
    """Collects the nodes and initializers of one model."""

    def __init__(self) -> None:
        """Start an empty graph."""
        self._names = (f"t{index}" for index in count())
        self._nodes: list[onnx.NodeProto] = []  # of the innermost loop that is being traced
        self._initializers: dict[str, TensorProto] = {}
        self._constant_names: dict[bytes, str] = {}

    def add_constant(self, value: ArrayLike) -> Tensor:
        """Return `value` as an initializer. float64 becomes float32."""
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        # Equal constants share a name, which saves the runtime from merging thousands of them.
        key = from_array(array).SerializeToString()
        if key not in self._constant_names:
            name = self._constant_names[key] = next(self._names)
            self._initializers[name] = from_array(array, name)
        return Tensor(self, self._constant_names[key])

    def add_node(self, op_type: str, *operands: Operand | None, **attributes: object) -> Tensor:
        """Add a node and return its first output. An operand of None omits an optional input."""
        return self._add_outputs(op_type, operands, 2 if op_type == "TopK" else 1, attributes)[0]

    def add_loop(
        self, max_count: int, condition: Tensor, state: Sequence[Tensor], body: _LoopBody
    ) -> list[Tensor]:
        """Update the float tensors in `state` while `condition` holds, up to `max_count` times.

        `body` takes the iteration's index and `state`, and returns the next condition and state.
        """
        input_types = [(TensorProto.INT64, ()), (TensorProto.BOOL, ())]
        inputs = [helper.make_tensor_value_info(next(self._names), *pair) for pair in input_types]
        inputs += [
            helper.make_tensor_value_info(next(self._names), TensorProto.FLOAT, None) for _ in state
        ]
        outer_nodes = self._nodes
        self._nodes = []
        index, _, *current_state = (Tensor(self, value.name) for value in inputs)
        next_condition, next_state = body(index, *current_state)
        results = [value.apply("Identity") for value in (next_condition, *next_state)]
        outputs = [onnx.ValueInfoProto(name=value.name) for value in results]
        subgraph = helper.make_graph(self._nodes, next(self._names), inputs, outputs)
        self._nodes = outer_nodes
        operands: list[Operand] = [max_count, condition, *state]
        return self._add_outputs("Loop", operands, len(state), {"body": subgraph})

    def add_branch(
        self, condition: Tensor, defaults: Sequence[Tensor], compute: Callable[[], Sequence[Tensor]]
    ) -> list[Tensor]:
        """Return the float tensors of `compute` if `condition` holds, and `defaults` otherwise."""
        return self.add_loop(1, condition, defaults, lambda *_: (condition, compute()))

    def add_model(self, model: onnx.ModelProto, **inputs: Tensor) -> Tensor:
        """Add the nodes of `model`, which has no subgraphs or functions; return its one output."""
        self._initializers |= {tensor.name: tensor for tensor in model.graph.initializer}
        names = {name: value.name for name, value in inputs.items()}
        for node in model.graph.node:
            if node.op_type == "Constant":
                names[node.output[0]] = self.add_constant(_read_constant(node)).name
                continue
            names |= {name: next(self._names) for name in node.output}
            renamed_node = helper.make_node(
                node.op_type,
                [names.get(name, name) for name in node.input],
                [names[name] for name in node.output],
            )
            renamed_node.attribute.extend(node.attribute)
            self._nodes.append(renamed_node)
        return Tensor(self, names[model.graph.output[0].name])

    def build_model(self, signature: str, outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        """Return the model whose `signature`, in ONNX's text syntax, names `outputs`."""
        graph = onnx.parser.parse_graph(f"{signature} {{}}")
        graph.node.extend(self._nodes)
        for name, value in outputs.items():
            graph.node.append(helper.make_node("Identity", [value.name], [name]))
        graph.initializer.extend(self._initializers.values())
        opsets = [helper.make_opsetid("", _OPSET_VERSION)]
        return helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)

    def _add_outputs(
        self,
        op_type: str,
        operands: Sequence[Operand | None],
        output_count: int,
        attributes: Mapping[str, object],
    ) -> list[Tensor]:
        input_names = [self._get_input_name(operand) for operand in operands]
        output_names = [next(self._names) for _ in range(output_count)]
        node = helper.make_node(op_type, input_names, output_names)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self._nodes.append(node)
        return [Tensor(self, name) for name in output_names]

    def _get_input_name(self, operand: Operand | None) -> str:
        if operand is None:
            return ""
        return (operand if isinstance(operand, Tensor) else self.add_constant(operand)).name
