"""Building, saving and loading graphs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from keel import _core, _ports, _variadic
from keel._arguments import c_path, named_values, sizes, slice_bounds
from keel._device import Device, as_device
from keel._dtype import BY_CODE, TensorType, code_of
from keel._error import invalid
from keel._group import Group, device_for, group_option
from keel._op import Op
from keel._schema import Port, Schema, attribute_values, parse_schema, schema
from keel._tensor import Tensor, as_tensor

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
        self._devices: dict[str, Device] = {}  # Of the constants that were not loaded.

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Self:
        """Loads a `.keel` file from its path, or from its contents, which are not copied and must not change."""
        host = as_device("host")
        graph = cls()
        if isinstance(source, str | os.PathLike):
            graph._handle = _core.Graph.load(host._handle, c_path(source))
        else:
            contents = as_tensor("source", np.frombuffer(source, np.uint8))
            graph._handle = _core.Graph.load_memory(host._handle, contents._handle)
        return graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.keel` file. Whatever happens, `path` has either its old contents or all of the new."""
        self._handle.save(c_path(path))

    @property
    def schema(self) -> Schema:
        """The ports that compiling would give: the inputs; then the outputs, and the state, which is `in_place`."""
        return parse_schema(self._handle.schema())

    def port_type(self, name: str, /, **sizes: int) -> TensorType:
        """The type of an input, output or state, given the sizes of some symbols. Open sizes are -1."""
        code, shape = self._handle.port_type(name, named_values(sizes))
        return TensorType(BY_CODE[code], shape)

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_graph_facts() reports."""
        return self._handle.facts()

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of the metadata. Lists are tuples."""
        return self._handle.metadata()

    def set_metadata(self, /, **values: object) -> None:
        """Adds or replaces numbers, texts and lists of numbers, which are saved with the graph."""
        self._handle.set_metadata(named_values(values))

    def find_constant(self, name: str) -> Tensor:
        """The first constant called `name`, whether or not a node uses it."""
        handle = self._handle.find_constant(name)
        return Tensor(handle, self._devices.get(name) or as_device("host"))

    def input(self, name: str, dtype: str, shape: Shape) -> Value:
        """Adds the next input."""
        return Value(self, self._handle.input(name, code_of(dtype), _shape_text(shape)))

    def state(self, name: str, dtype: str, shape: Shape) -> Value:
        """Adds a tensor that the caller passes to each run, and that nodes update in place."""
        return Value(self, self._handle.state(name, code_of(dtype), _shape_text(shape)))

    def constant(self, name: str, array: object) -> Value:
        """Adds an array that must not change afterwards. Use one value for every use of a tied weight."""
        tensor = as_tensor(name, array)
        value = Value(self, self._handle.constant(name, tensor._handle))
        self._devices.setdefault(name, tensor.device)
        return value

    def node(
        self,
        op: str | Graph,
        /,
        *inputs: Value | Sequence[Value] | None,
        out: object = None,
        outputs: _ports.Wanted = None,
        **attrs: object,
    ) -> Any:
        """Adds an operator or a whole graph, with arguments as in `keel.run`, and returns a `Value` or a tuple of them.

        An output that is given a place updates that state, and the value returned is its new version. A graph takes
        `prefix=`, which goes before the names of its constants.
        """
        described = op.schema if isinstance(op, Graph) else schema(op)
        name = described.name
        named, attrs = _ports.split_keywords(described, attrs)
        call = _variadic.Call(described, inputs, named, out)
        described, given, bound, out = _variadic.spell_out(call, outputs, _variadic.usual_outputs(described, attrs))
        sources = _ports.bind_inputs(described, given, bound)
        places = _ports.bind_outputs(described, out, bound)
        chosen = _ports.choose_outputs(described, sources, places, outputs)
        targets = [
            _NEW if is_chosen and number == _ABSENT else number
            for number, is_chosen in zip(self._numbers(name, described.outputs, places), chosen, strict=True)
        ]
        arguments = self._numbers(name, described.inputs, sources)
        if not isinstance(op, Graph):
            numbers = self._handle.node(op, attribute_values(described.attrs, attrs), arguments, targets)
        elif unknown := attrs.keys() - {"prefix"}:
            raise invalid(f"the nested graph has no input or state called {min(unknown)}")
        else:
            numbers = self._handle.call(op._handle, named_values(attrs), arguments, targets)
            self._devices = {f"{attrs.get('prefix', '')}{k}": v for k, v in op._devices.items()} | self._devices
        return _ports.one_or_tuple(described, (Value(self, number) for number in numbers if number != _ABSENT))

    def output(self, name: str, value: Value) -> None:
        """Makes `value` the next output."""
        self._handle.output(name, self._number_of(name, value))

    def compile(self, device: Device | str | None = None, *, fuse: bool = True, group: Group | None = None) -> Op:
        """An operator whose outputs are the graph's outputs and then its state. It does not depend on the graph.

        Its collectives run on `group`, whose device is then the default.
        """
        context = device_for(group, device)
        options = named_values({"fuse": fuse}) | group_option(group)
        return Op._adopt(self._handle.compile(context._handle, options), context)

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
