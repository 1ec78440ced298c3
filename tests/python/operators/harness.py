"""Runs operators on NumPy arrays, and holds every run to the promise of the same bits."""

import contextlib
import re
import zlib

import numpy as np
import pytest

import keel

from .floats import assert_same_bits, assert_same_bytes
from .layouts import Scattered, poisoned


class Host:
    """The host device on one instruction set. An array or a list of arrays is an input, and None is absent."""

    own_kernels = True

    def __init__(self, isa):
        self.serial = keel.Device("host", isa=isa, threads=1)
        self.parallel = keel.Device("host", isa=isa, threads=3)

    def close(self):
        self.serial.close()
        self.parallel.close()

    def call(self, device, name, attrs, inputs, out, outputs=None):
        return as_arrays(keel.Op(name, device=device, **attrs)(**inputs, out=out, outputs=outputs))

    def run_once(self, name, /, *, constants=None, out=None, outputs=None, **arguments):
        """One run, on the arrays just as they are."""
        inputs, attrs = _split(arguments)
        return _one_or_all(self.call(self.parallel, name, attrs | (constants or {}), inputs, out, outputs))

    def run(self, name, /, **arguments):
        """Like run_all(), and a lone result is not wrapped in a list unless its port is variadic."""
        results = self.run_all(name, **arguments)
        return results if keel.schema(name).outputs[-1].variadic else _one_or_all(results)

    def run_all(self, name, /, *, state=(), outputs=None, **arguments):
        """Runs twice: on one thread, then on three with every input and output in a random layout.

        Both must give the same bits, and the second must write nothing but its outputs' elements. `state` has the first
        contents of the outputs that are updated in place.
        """
        inputs, attrs = _split(arguments)
        results = self.call(self.serial, name, attrs, inputs, [array.copy() for array in state], outputs)

        entries = _entries(inputs)
        rng = np.random.default_rng(zlib.crc32(b"".join(array.flat[:8].tobytes() for array in entries.values())))
        sources = {entry: Scattered(array, rng) for entry, array in entries.items()}
        scattered = {
            port: [sources[port, i].array for i in range(len(x))] if isinstance(x, list) else sources[port, 0].array
            for port, x in inputs.items()
        }
        targets = [Scattered(array, rng) for array in state or [poisoned(y.shape, y.dtype) for y in results]]
        ports = outputs or [port.name for port in keel.schema(name).outputs]
        places = {port: target.array for port, target in zip(ports, targets, strict=False)}
        if keel.schema(name).outputs[-1].variadic:
            ports, places = [f"output {i}" for i in range(len(targets))], [target.array for target in targets]
        self.call(self.parallel, name, attrs, scattered, places)

        for port, target, result in zip(ports, targets, results, strict=False):
            assert_same_bits(target.array, result, f"{port} with other layouts and threads")
            target.assert_gaps_untouched(port)
        for port, source in sources.items():
            assert_same_bytes(source.array, entries[port], f"the input {port} after the run")
        return results


def as_arrays(results):
    return [np.asarray(tensor) for tensor in (results if isinstance(results, tuple) else [results])]


def _one_or_all(arrays):
    return arrays[0] if len(arrays) == 1 else arrays


def _is_input(value):
    return isinstance(value[0] if isinstance(value, list) and value else value, np.ndarray)


def _entries(inputs):
    """By port and place in it."""
    lists = {port: x if isinstance(x, list) else [x] for port, x in inputs.items()}
    return {(port, i): array for port, arrays in lists.items() for i, array in enumerate(arrays)}


def _split(arguments):
    inputs = {name: value for name, value in arguments.items() if _is_input(value)}
    return inputs, {name: value for name, value in arguments.items() if name not in inputs and value is not None}


@contextlib.contextmanager
def fails(status, name):
    """Expects an error with this status, whose message has `name` as a word."""
    with pytest.raises(keel.Error, match=rf"\b{re.escape(name)}\b") as caught:
        yield
    assert caught.value.status == status, caught.value


def out_of_range(name):
    return fails(keel.Status.OUT_OF_RANGE, name)


def refused(name):
    return fails(keel.Status.INVALID_ARGUMENT, name)
