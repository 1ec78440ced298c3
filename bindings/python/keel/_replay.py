"""Makes a repeated call on the host cheap. native/replay.cpp is the other half.

Every way of calling an operator goes through `_core.dispatch(reader, op, device, *arguments)`. A reader turns the rest
into a `Request`. It is given the real arguments to run them once, or stand-ins for the arrays to make a recipe.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from keel import _core, _device, _ports
from keel._dtype import BY_CODE, DType, TensorType, code_of
from keel._error import Error
from keel._queue import Queue
from keel._tensor import Tensor

if TYPE_CHECKING:
    from keel._op import Op

_ABSENT, _NEW = -1, -2
_SMALL_BYTES = 1 << 16


class Request(NamedTuple):
    """One call of a prepared operator."""

    op: Op
    inputs: Sequence[object]
    named: Mapping[str, object]
    out: object
    outputs: _ports.Wanted
    queue: Queue | None


# It gives a Request, or else the results themselves.
Reader = Callable[..., Any]


@dataclass(frozen=True)
class _StandIn:
    place: int
    type: TensorType


def _run(reader: Reader, *arguments: object) -> Any:
    request = reader(*arguments)
    return request.op._serve(request) if isinstance(request, Request) else request


def _with_stand_ins(value: object, stand_ins: Iterator[_StandIn]) -> Any:
    """It visits arrays in the order in which the native half numbers them."""
    if isinstance(value, tuple | list):
        return [_with_stand_ins(item, stand_ins) for item in value]
    if isinstance(value, dict):
        return {name: _with_stand_ins(item, stand_ins) for name, item in value.items()}
    return value if value is None or isinstance(value, int | float | str) else next(stand_ins)


def _plan(
    reader: Reader, op: Op | None, device: _device.Device, values: list[object], types: list[tuple[int, Any]]
) -> _core.Recipe | None:
    """None leaves such calls to `_run`, which also says what is wrong with them."""
    stand_ins = (_StandIn(place, TensorType(BY_CODE[code], shape)) for place, (code, shape) in enumerate(types))
    try:
        request = reader(op, device, *_with_stand_ins(values, stand_ins))
        # What a name with a dot stands for can change.
        return None if op is None and "." in request.op.schema.name else _recipe(request)
    except (Error, AttributeError, TypeError):
        return None


def _recipe(request: Request) -> _core.Recipe | None:
    op = request.op
    schema, sources, places, chosen = op._bind(request)
    if request.queue is not None:
        return None
    updated = [
        y.type if port.in_place and y is not None else None for port, y in zip(schema.outputs, places, strict=True)
    ]
    inferred = op.infer([None if x is None else x.type for x in sources], updated)
    outputs = []
    for place, is_chosen, result in zip(
        places, chosen, inferred, strict=False
    ):  # Too few places for `split` are refused by the run.
        if place is not None:
            outputs.append(_output(place.place, place.type))
        elif not is_chosen:
            outputs.append(_output(_ABSENT, TensorType(DType.F32, ())))
        elif result is not None:
            outputs.append(_output(_NEW, result))
        else:
            return None
    is_tuple = isinstance(_ports.one_or_tuple(schema, [True for is_chosen in chosen if is_chosen]), tuple)
    inputs = [_ABSENT if x is None else x.place for x in sources]
    return _core.Recipe(op.device._handle, op._handle, inputs, outputs, is_tuple)


def _output(array: int, result: TensorType) -> tuple[object, ...]:
    dtype, shape = result
    strides = tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))
    return array, code_of(dtype), dtype, shape, strides, math.prod(shape) * dtype.itemsize <= _SMALL_BYTES


_core.set_up_dispatch(Tensor, _device.Device, _device._shared, _run, _plan)
dispatch = _core.dispatch
