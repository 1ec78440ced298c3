"""Building graphs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from keel import _core, _ports
from keel._arguments import named_values, sizes, slice_bounds
from keel._device import Device, as_device
from keel._dtype import BY_CODE, TensorType, code_of
from keel._error import invalid
from keel._op import Op
from keel._schema import Port, schema
from keel._tensor import as_tensor

Shape: TypeAlias = str | Iterable[int | str]

_ABSENT = 0  # KEEL_VALUE_NONE
_NEW = -1  # KEEL_VALUE_NEW


class Value:
    """A tensor of a graph that is being built. It is assigned once."""

    def __init__(self, graph: Graph, number: int) -> None:
        self.graph = graph
        self._number = number

    @property
    def type(self) -> TensorType:
        code, shape = self.graph._handle.value_type(self._number)
        return TensorType(BY_CODE[code], shape)

    def reshape(self, *shape: int | str) -> Value:
        """The same elements with another shape of sizes and symbols, in which one size may be -1."""
        return Value(self.graph, self.graph._handle.reshape(self._number, _shape_text(shape)))

    def permute(self, *axes: int) -> Value:
        """A view whose axis `i` is axis `axes[i]` of this value."""
        return Value(self.graph, self.graph._handle.permute(self._number, sizes("axes", axes)))

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Value:
        number = self._number
        for axis, start, end, step in slice_bounds(key):
            number = self.graph._handle.slice(number, axis, start, end, step)
        return Value(self.graph, number)


class Graph:
    """A list of nodes that compiles into one `Op`.

    A shape is text, such as "tokens 9 64", or a sequence of sizes and symbols. Each run gives the symbols their sizes.
    """

    def __init__(self) -> None:
        self._handle = _core.Graph.create()

    def input(self, name: str, dtype: str, shape: Shape) -> Value:
        """Adds the next input."""
        return Value(self, self._handle.input(name, code_of(dtype), _shape_text(shape)))

    def state(self, name: str, dtype: str, shape: Shape) -> Value:
        """Adds a tensor that the caller passes to each run, and that nodes update in place."""
        return Value(self, self._handle.state(name, code_of(dtype), _shape_text(shape)))

    def constant(self, name: str, array: object) -> Value:
        """Adds an array that must not change afterwards. Use one value for every use of a tied weight."""
        return Value(self, self._handle.constant(name, as_tensor(name, array)._handle))

    def node(
        self, name: str, /, *inputs: Value | None, out: object = None, outputs: _ports.Wanted = None, **attrs: object
    ) -> Any:
        """Adds the operator `name`, with arguments as in `keel.run`, and returns a `Value` or a tuple of them.

        An output that is given a place updates that state, and the value returned is its new version.
        """
        described = schema(name)
        named, attrs = _ports.split_keywords(described, attrs)
        sources = _ports.bind_inputs(described, inputs, named)
        places = _ports.bind_outputs(described, out, named)
        chosen = _ports.choose_outputs(described, sources, places, outputs)
        targets = [
            _NEW if is_chosen and number == _ABSENT else number
            for number, is_chosen in zip(self._numbers(name, described.outputs, places), chosen, strict=True)
        ]
        numbers = self._handle.node(name, named_values(attrs), self._numbers(name, described.inputs, sources), targets)
        return _ports.one_or_tuple(Value(self, number) for number in numbers if number != _ABSENT)

    def output(self, name: str, value: Value) -> None:
        """Makes `value` the next output."""
        self._handle.output(name, self._number_of(name, value))

    def compile(self, device: Device | str | None = None, *, fuse: bool = True) -> Op:
        """An operator whose outputs are the graph's outputs and then its state. It does not depend on the graph."""
        context = as_device(device)
        return Op._adopt(self._handle.compile(context._handle, named_values({"fuse": fuse})), context)

    def _numbers(self, op: str, ports: Sequence[Port], values: Sequence[object]) -> list[int]:
        return [
            _ABSENT if value is None else self._number_of(f"{op}: {port.name}", value)
            for port, value in zip(ports, values, strict=True)
        ]

    def _number_of(self, name: str, value: object) -> int:
        if not isinstance(value, Value):
            raise invalid(f"{name}: expected a keel.Value, got {type(value).__name__}; Graph.constant() adds an array")
        if value.graph is not self:
            raise invalid(f"{name}: the value belongs to another graph")
        return value._number


def _shape_text(shape: Shape) -> str:
    return shape if isinstance(shape, str) else " ".join(map(str, shape))
