"""Matches the arguments of a call to the ports of a schema. Operators and graph nodes share these rules."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from keel._error import invalid
from keel._schema import Port, Schema

T = TypeVar("T")
Wanted: TypeAlias = int | str | Iterable[str] | None


class Array(Protocol):
    """A `keel.Tensor`, or another library's array that has DLPack."""

    def __dlpack__(self) -> Any: ...


Places: TypeAlias = Array | Sequence[Array | None] | Mapping[str, Array | Sequence[Array]] | None


def arrays_in(arguments: Iterable[object]) -> Iterator[object]:
    """The arguments, with the entries of each list or mapping in its place."""
    for argument in arguments:
        if isinstance(argument, list | tuple | Mapping):
            yield from arrays_in(argument.values() if isinstance(argument, Mapping) else argument)
        else:
            yield argument


def split_keywords(schema: Schema, keywords: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
    """Separates the keywords that name inputs or in-place outputs from the rest, which are attributes."""
    names = {port.name for port in schema.inputs} | {port.name for port in schema.outputs if port.in_place}
    ports = {name: value for name, value in keywords.items() if name in names}
    return ports, {name: value for name, value in keywords.items() if name not in names}


def bind_inputs(schema: Schema, positional: Sequence[object], named: Mapping[str, object]) -> list[object]:
    """One entry for each input, None where it is absent."""
    return _arrange(schema, "input", schema.inputs, positional, named)


def bind_outputs(schema: Schema, out: object, named: Mapping[str, object]) -> list[object]:
    """One entry for each output: where the caller wants it, or None. `out` is one place, a sequence or a mapping."""
    named = {port.name: named[port.name] for port in schema.outputs if port.in_place and port.name in named}
    if isinstance(out, Mapping):
        _check_names(schema, "out", out)
        places = [out.get(port.name) for port in schema.outputs]
    else:
        places = list(out) if isinstance(out, list | tuple) else [out] * (out is not None)
    bound = _arrange(schema, "output", schema.outputs, places, named)
    for port, place in zip(schema.outputs, bound, strict=True):
        if port.in_place and not port.optional and place is None:
            raise invalid(f"{schema.name}: {port.name} is updated in place, so pass it as {port.name}= or in out=")
    return bound


def choose_outputs(schema: Schema, inputs: Sequence[object], places: Sequence[object], wanted: Wanted) -> list[bool]:
    """Whether each output is produced: it is required, has a place, or is `wanted` by name or among the first so many.

    By default an optional output also comes with the optional input whose type it has, as rope's k_out does with k.
    """
    if wanted is None:
        given = {port.name for port, x in zip(schema.inputs, inputs, strict=True) if port.optional and x is not None}
        names = {port.name for port in schema.outputs if port.type_of in given and not port.in_place}
    elif isinstance(wanted, numbers.Integral | int):
        if not 1 <= int(wanted) <= len(schema.outputs):
            raise invalid(f"{schema.name}: outputs: expected 1 to {len(schema.outputs)}, got {wanted}")
        names = {port.name for port in schema.outputs[: int(wanted)]}
    else:
        names = {wanted} if isinstance(wanted, str) else set(wanted)
        names -= {port.name.partition("[")[0] for port in schema.outputs if port.variadic}
        _check_names(schema, "outputs", names)
    return [
        not port.optional or place is not None or port.name in names
        for port, place in zip(schema.outputs, places, strict=True)
    ]


def one_or_tuple(schema: Schema, results: Iterable[T | None]) -> T | tuple[T, ...]:
    """The entries of a variadic output are a tuple even when there is one."""
    present = tuple(result for result in results if result is not None)
    return present[0] if len(present) == 1 and not schema.outputs[-1].variadic else present


def split_group(schema: Schema, group: object) -> tuple[dict[str, object], object]:
    """The keyword `group` as an input, if the operator has one of that name, or else as a group of ranks."""
    if group is not None and any(port.name == "group" for port in schema.inputs):
        return {"group": group}, None
    return {}, group


def _arrange(
    schema: Schema, kind: str, ports: Sequence[Port], positional: Sequence[object], named: Mapping[str, object]
) -> list[object]:
    if len(positional) > len(ports):
        raise invalid(f"{schema.name}: expected at most {len(ports)} {kind}s ({_names(ports)}), got {len(positional)}")
    bound = [*positional, *[None] * (len(ports) - len(positional))]
    for index, port in enumerate(ports):
        if named.get(port.name) is not None:
            if bound[index] is not None:
                raise invalid(f"{schema.name}: the {kind} {port.name} is given twice")
            bound[index] = named[port.name]
    return bound


def _check_names(schema: Schema, argument: str, names: Iterable[str]) -> None:
    for name in names:
        if all(port.name != name for port in schema.outputs):
            raise invalid(f"{schema.name}: {argument}: expected names among {_names(schema.outputs)}, got {name!r}")


def _names(ports: Iterable[Port]) -> str:
    return ", ".join(port.name for port in ports)
