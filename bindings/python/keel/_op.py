"""Preparing and running operators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self, TypeAlias

from keel import _core, _ports, _variadic
from keel._arguments import sizes
from keel._device import Device
from keel._dtype import BY_CODE, TensorType, code_of
from keel._error import invalid
from keel._event import Event
from keel._group import device_for, group_option
from keel._queue import Queue, queue_handle
from keel._replay import Request, dispatch
from keel._schema import Port, Schema, attribute_values, parse_schema, schema
from keel._streams import cuda_device_of
from keel._tensor import Tensor, as_tensor, empty, writing

# A Tensor or a tuple of them, by the operator and its arguments. A union would make every caller narrow it.
Results: TypeAlias = Any
Typed: TypeAlias = Tensor | tuple[str, Iterable[int]] | None


class Op:
    """An operator, prepared once for a device. Many threads and queues can run it at once.

    Keywords are its attributes. One that names an input makes that array a constant, which calls then leave absent.
    The driver may pack a constant or keep reading it, so it must not change. A collective needs its `group`.
    """

    device: Device
    schema: Schema
    _handle: _core.Op
    _output_count: int
    _recipes: dict[bytes, _core.Recipe | None] | None

    def __init__(self, name: str, /, *, device: Device | str | None = None, group: object = None, **attrs: object):
        self.schema = schema(name)
        as_input, group = _ports.split_group(self.schema, group)
        self.device = device_for(group, device)
        constants, attrs = _ports.split_keywords(self.schema, attrs | as_input)
        values = attribute_values(self.schema.attrs, attrs) | group_option(group)
        for port, array in constants.items():
            if array is not None:
                values[port] = as_tensor(f"{name}: {port}", array, self.device)._handle
        self._handle = _core.Op.create(self.device._handle, name, values)
        self._output_count = _variadic.usual_outputs(self.schema, values)
        self._recipes = {} if self.device.name == "host" else None

    @classmethod
    def _adopt(cls, handle: _core.Op, device: Device) -> Self:
        op = cls.__new__(cls)
        op._handle, op.device, op.schema = handle, device, parse_schema(handle.schema())
        op._output_count = len(op.schema.outputs)
        op._recipes = {} if device.name == "host" else None
        return op

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_op_facts() reports."""
        return self._handle.facts()

    def __call__(
        self,
        /,
        *inputs: object,
        queue: Queue | None = None,
        out: object = None,
        outputs: _ports.Wanted = None,
        **named: object,
    ) -> Results:
        """Runs it as `keel.run` does."""
        return dispatch(_read_call, self, self.device, inputs, named, out, outputs, queue)

    def _bind(self, request: Request) -> tuple[Schema, list[Any], list[Any], list[bool]]:
        """The schema of this call, what it gives for each input and output, and which outputs are produced."""
        named, unknown = _ports.split_keywords(self.schema, request.named)
        if unknown:
            raise invalid(f"{self.schema.name}: no input is called {min(unknown)}, and attributes are already fixed")
        given = _variadic.Call(self.schema, request.inputs, named, request.out)
        call = _variadic.spell_out(given, request.outputs, self._output_count)
        sources = _ports.bind_inputs(call.schema, call.inputs, call.named)
        places = _ports.bind_outputs(call.schema, call.out, call.named)
        return call.schema, sources, places, _ports.choose_outputs(call.schema, sources, places, request.outputs)

    def _serve(self, request: Request) -> Results:
        queue = request.queue
        spelt, sources, places, chosen = self._bind(request)
        sources, places = self._tensors(spelt.inputs, sources, queue), self._tensors(spelt.outputs, places, queue)
        results = self._allocate_missing(spelt.outputs, sources, places, chosen)
        if self.device.host_memory:
            self.launch(sources, results, queue)
        else:
            self._launch_through_copies(spelt.outputs, sources, results, queue)
        return _ports.one_or_tuple(spelt, results)

    def launch(
        self, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor | None], queue: Queue | None = None
    ) -> Event | None:
        """keel_op_run() itself: tensors in schema order, nothing allocated. With a queue, it gives the event."""
        if queue is None:  # Two Python calls fewer are a good part of a small operator's time.
            self._handle.run(inputs, outputs, None)
            return None
        return writing(outputs, queue, self._handle.run(inputs, outputs, queue_handle(queue)))

    def reserve(
        self, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor | None], queue: Queue | None = None
    ) -> None:
        """Plans a launch with tensors laid out like these and sets its workspace aside, without running it."""
        self._handle.reserve(inputs, outputs, queue_handle(queue))

    def infer(self, inputs: Sequence[Typed], in_place: Sequence[Typed] = ()) -> list[TensorType | None]:
        """The type of each output, or None for one that these inputs cannot give.

        Both lists are in schema order and hold tensors, (dtype, shape) pairs or None. `in_place` is for the outputs.
        """
        outputs = [*in_place, *[None] * (self._output_count - len(in_place))]
        inferred = self._handle.infer([_c_type(x) for x in inputs], [_c_type(y) for y in outputs])
        return [TensorType(BY_CODE[code], shape) if code else None for code, shape in inferred]

    def _tensors(self, ports: Sequence[Port], arrays: Sequence[object], queue: Queue | None) -> list[Tensor | None]:
        return [
            None if array is None else as_tensor(f"{self.schema.name}: {port.name}", array, self.device, queue)
            for port, array in zip(ports, arrays, strict=True)
        ]

    def _allocate_missing(
        self, ports: Sequence[Port], sources: list[Tensor | None], places: list[Tensor | None], chosen: list[bool]
    ) -> list[Tensor | None]:
        missing = [index for index, place in enumerate(places) if place is None and chosen[index]]
        if not missing:
            return places
        types = self.infer(sources, [y if port.in_place else None for port, y in zip(ports, places, strict=True)])
        results = list(places)
        for index in missing:
            inferred = types[index]
            if inferred is None:
                raise invalid(f"{self.schema.name}: these arguments cannot give the output {ports[index].name}")
            results[index] = empty(inferred.shape, inferred.dtype, self.device)
        return results

    def _launch_through_copies(
        self, ports: Sequence[Port], sources: list[Tensor | None], results: list[Tensor | None], queue: Queue | None
    ) -> None:
        """Runs on a device that cannot address the host, with a stand-in for each host tensor."""

        def stand_in(tensor: Tensor | None, is_read: bool) -> Tensor | None:
            if tensor is None or not tensor.device.host_memory:
                return tensor
            twin = empty(tensor.shape, tensor.dtype, self.device)
            if is_read:
                twin.copy_from(tensor, queue)
            return twin

        twins = [stand_in(y, port.in_place) for port, y in zip(ports, results, strict=True)]
        self.launch([stand_in(x, True) for x in sources], twins, queue)
        for result, twin in zip(results, twins, strict=True):
            if result is not None and twin is not result:
                result.copy_from(twin, queue)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a keel.Op belongs to its process; prepare one in each, from its name or a saved graph")

    def __repr__(self) -> str:
        return f"<keel.Op {self.schema.name} on {self.device.name}>"


def run(
    name: str,
    /,
    *inputs: object,
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: object = None,
    out: object = None,
    outputs: _ports.Wanted = None,
    **attrs: object,
) -> Results:
    """Runs the operator `name` on DLPack arrays, and returns a `Tensor`, or a tuple of them in schema order.

    Inputs go in schema order or by name, and None is absent. Outputs that are updated in place go by name or in `out`.
    Other keywords are attributes. The entries of a variadic port go last, or in one list.

    Args:
        device: Where to run. By default it is the queue's device, or the group's, or else where the tensors are.
        queue: Submits the work and returns at once. Synchronize the queue before reading the results.
        group: The `Group` of a collective. For `relay_attention` it is the input of that name.
        out: Where results go: one array, a sequence in schema order or a mapping by name. The rest are allocated.
        outputs: Asks for optional outputs, by name, or as the number of leading outputs.
    """
    return dispatch(read_run, None, device, name, inputs, attrs, out, outputs, queue, group)


def _read_call(op: Op, _device: Device, *arguments: Any) -> Request:
    return Request(op, *arguments)


def read_run(
    _op: None,
    device: Device | str | None,
    name: str,
    inputs: Sequence[object],
    keywords: Mapping[str, object],
    out: object,
    outputs: _ports.Wanted,
    queue: Queue | None,
    group: object,
) -> Request:
    """A reader for `dispatch`, which prepares the operator."""
    described = schema(name)
    named, attrs = _ports.split_keywords(described, keywords)
    as_input, group = _ports.split_group(described, group)
    named |= as_input
    if device is None and isinstance(queue, Queue):
        device = queue.device
    elif device is None and group is None:
        device = _where(list(_ports.arrays_in([inputs, named, out])))
    return Request(Op(name, device=device, group=group, **attrs), inputs, named, out, outputs, queue)


def _where(arrays: Sequence[object]) -> Device | str | None:
    """The first of their devices that is not the host, if there is one."""
    owner = min((x.device for x in arrays if isinstance(x, Tensor)), key=lambda one: one.host_memory, default=None)
    if owner is not None and not owner.host_memory:
        return owner
    return next(filter(None, map(cuda_device_of, arrays)), owner)


def _c_type(typed: Typed) -> tuple[int, tuple[int, ...]]:
    if typed is None:
        return 0, ()
    if isinstance(typed, Tensor):
        return code_of(typed.dtype), typed.shape
    return code_of(typed[0]), tuple(sizes("shape", typed[1]))
