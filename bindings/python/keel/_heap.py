"""The symmetric heap of a group."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsIndex, overload

from keel import _core
from keel._arguments import int32, int64, nanoseconds, sizes
from keel._dtype import code_of
from keel._error import Error, Status, invalid
from keel._event import Event, as_event, interruptibly
from keel._queue import Queue, queue_handle
from keel._tensor import Tensor, as_tensor

if TYPE_CHECKING:
    from keel._group import Group

# In the order of their codes in <keel/heap.h>.
_OPERATIONS = ("fetch", "set", "compare_swap", "add", "and", "or", "xor")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Heap:
    """Tensors of which each rank of a group has its own, and can reach every other's. It is `group.heap`.

    A symmetric argument is a tensor from `allocate`, or a view of one, which may be NumPy's. With `peer`, it names the
    same elements of that rank's. With a `queue`, a call gives its event.
    """

    def __init__(self, group: Group) -> None:
        self.group = group

    def allocate(self, shape: int | Iterable[SupportsIndex], dtype: str = "f32") -> Tensor:
        """A tensor of zeros on every rank. Collective."""
        axes = sizes("shape", shape if isinstance(shape, Iterable) else (shape,))
        return Tensor(_core.heap_allocate(self.group._handle, code_of(dtype), axes), self.group.device)

    def free(self, tensor: object) -> None:
        """Waits for every rank, and makes the allocation an ordinary tensor, which goes when it is dropped. Collective.

        Without this, it goes with the group, or at the next `allocate` after every rank has dropped it.
        """
        _core.heap_free(self.group._handle, self._tensor("tensor", tensor))

    def map(self, peer: SupportsIndex, tensor: object) -> Tensor:
        """`peer`'s elements of the symmetric `tensor`, without a copy."""
        return Tensor(_core.heap_map(*self._at(peer), self._tensor("tensor", tensor)), self.group.device)

    def put(self, peer: SupportsIndex, target: object, source: object, queue: Queue | None = None) -> Event | None:
        """Copies `source` to `peer`'s elements of the symmetric `target`."""
        tensors = self._tensor("target", target), self._tensor("source", source)
        return as_event(_core.heap_put(*self._at(peer), *tensors, queue_handle(queue)))

    def get(self, peer: SupportsIndex, target: object, source: object, queue: Queue | None = None) -> Event | None:
        """Copies `peer`'s elements of the symmetric `source` to `target`."""
        tensors = self._tensor("target", target), self._tensor("source", source)
        return as_event(_core.heap_get(*self._at(peer), *tensors, queue_handle(queue)))

    def put_signal(
        self,
        peer: SupportsIndex,
        target: object,
        source: object,
        signals: object,
        index: SupportsIndex,
        operation: str,
        value: SupportsIndex,
        queue: Queue | None = None,
    ) -> Event | None:
        """Does `put` and then `signal`. Whoever sees the signal also sees the data."""
        tensors = self._optional("target", target), self._optional("source", source)
        element = self._tensor("signals", signals), int64("index", index)
        change = _code("operation", operation, _OPERATIONS), int64("value", value)
        return as_event(_core.heap_put_signal(*self._at(peer), *tensors, *element, *change, queue_handle(queue)))

    def signal(
        self,
        peer: SupportsIndex,
        signals: object,
        index: SupportsIndex,
        operation: str,
        value: SupportsIndex,
        queue: Queue | None = None,
    ) -> Event | None:
        """Applies "set", "add", "and", "or" or "xor" to `peer`'s element of the symmetric i32 or i64 `signals`."""
        return self.put_signal(peer, None, None, signals, index, operation, value, queue)

    @overload
    def wait_until(
        self,
        signals: object,
        index: SupportsIndex,
        comparison: str,
        value: SupportsIndex,
        timeout: float | None = None,
        *,
        queue: None = None,
    ) -> int: ...

    @overload
    def wait_until(
        self,
        signals: object,
        index: SupportsIndex,
        comparison: str,
        value: SupportsIndex,
        timeout: float | None = None,
        *,
        queue: Queue,
    ) -> Event: ...

    def wait_until(
        self,
        signals: object,
        index: SupportsIndex,
        comparison: str,
        value: SupportsIndex,
        timeout: float | None = None,
        *,
        queue: Queue | None = None,
    ) -> int | Event:
        """Waits until this rank's element is "==", "!=", "<", "<=", ">" or ">=" `value`, and gives the element.

        With a queue, that waits instead, and fails with `Status.PEER_LOST` if the time runs out.
        """
        element = self.group._handle, self._tensor("signals", signals), int64("index", index)
        condition = _code("comparison", comparison, _COMPARISONS), int64("value", value)
        if (waiter := queue_handle(queue)) is not None:
            return Event(_core.heap_submit_wait(*element, *condition, nanoseconds(timeout), waiter))
        return interruptibly(lambda ns: _core.heap_wait_until(*element, *condition, ns), timeout)

    def test(self, signals: object, index: SupportsIndex, comparison: str, value: SupportsIndex) -> bool:
        """Whether `wait_until` would return at once."""
        try:
            self.wait_until(signals, index, comparison, value, 0)
        except Error as error:
            if error.status != Status.TIMEOUT:
                raise
            return False
        return True

    def atomic(
        self,
        peer: SupportsIndex,
        target: object,
        index: SupportsIndex,
        operation: str,
        value: SupportsIndex | None = None,
        *,
        expected: SupportsIndex | None = None,
    ) -> int:
        """Does what `signal` does, or a "fetch" or a "compare_swap", and gives what the element was."""
        code = _code("operation", operation, _OPERATIONS)
        operands = (
            _operand("value", value, operation, wanted=operation != "fetch"),
            _operand("expected", expected, operation, wanted=operation == "compare_swap"),
        )
        return _core.heap_atomic(
            *self._at(peer), self._tensor("target", target), int64("index", index), code, *operands
        )

    def atomic_each(
        self,
        peer: SupportsIndex,
        target: object,
        operation: str,
        values: object = None,
        *,
        expected: object = None,
        previous: object = None,
        queue: Queue | None = None,
    ) -> Event | None:
        """Does `atomic` for each element of `target`, which may also be f32 or f64. The arrays are all alike."""
        change = self._tensor("target", target), _code("operation", operation, _OPERATIONS)
        operands = self._optional("values", values), self._optional("expected", expected)
        results = self._optional("previous", previous)
        return as_event(_core.heap_atomic_each(*self._at(peer), *change, *operands, results, queue_handle(queue)))

    def fence(self) -> None:
        """Has this thread's earlier stores to mapped tensors arrive before its later ones."""
        _core.heap_fence(self.group._handle)

    def quiet(self, queue: Queue | None = None, timeout: float | None = None) -> None:
        """Waits for `queue`. All that it and this thread have written is then visible, and wakes who waits for it."""
        arguments = self.group._handle, queue_handle(queue)
        interruptibly(lambda ns: _core.heap_quiet(*arguments, ns), timeout)

    def _at(self, peer: SupportsIndex) -> tuple[_core.Group, int]:
        return self.group._handle, int32("peer", peer)

    def _tensor(self, name: str, array: object) -> _core.Tensor:
        return as_tensor(name, array, self.group.device)._handle

    def _optional(self, name: str, array: object) -> _core.Tensor | None:
        return None if array is None else self._tensor(name, array)

    def __repr__(self) -> str:
        return f"<keel.Heap of rank {self.group.rank} of {self.group.size}>"


def _code(name: str, given: str, choices: tuple[str, ...]) -> int:
    if given not in choices:
        raise invalid(f"{name}: expected one of {', '.join(choices)}; got {given!r}")
    return choices.index(given)


def _operand(name: str, given: SupportsIndex | None, operation: str, *, wanted: bool) -> int:
    if wanted == (given is None):
        raise invalid(f"{name}: expected {'an integer' if wanted else 'None'} for {operation!r}, got {given!r}")
    return 0 if given is None else int64(name, given)
