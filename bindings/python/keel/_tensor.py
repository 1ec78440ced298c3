"""Tensors, and sharing them with other array libraries."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from keel import _core
from keel._arguments import address, c_path, int64, sizes, slice_bounds
from keel._device import Device, as_device, host_for
from keel._dtype import BY_CODE, DType, code_of
from keel._error import Error, invalid
from keel._event import Event, as_event
from keel._printing import as_text, readable
from keel._queue import Queue, queue_handle
from keel._streams import DLPACK_CUDA, PER_THREAD, LastWrite, cuda_device_of, ready_capsule

_DLPACK_CPU = (1, 0)
_DLPACK_EXTENSION_DEVICE = 12
# NumPy has no bf16, so that is its bits.
NUMPY_TYPES = dict(zip(DType, ("f4", "f2", "u2", "f8", "i1", "u1", "i4", "i8", "?"), strict=True))


class Tensor:
    """Storage on a device, with a type, a shape and strides, which count elements.

    `empty`, `from_dlpack`, `map_file` and operators make tensors. Reading one waits for no queue.
    """

    __slots__ = ("__weakref__", "_handle", "_last_write", "device", "dtype", "read_only", "shape", "strides")

    def __init__(self, handle: _core.Tensor, device: Device, base: Tensor | None = None) -> None:
        self._handle = handle
        self._last_write: LastWrite | None = None
        if device._cuda_index >= 0:
            self._last_write = LastWrite() if base is None else base._last_write
        self.device = device
        code, self.shape, self.strides, self.read_only = handle.describe(device.name == "host")
        self.dtype = BY_CODE[code]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements would take if dense."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def address(self) -> int:
        """That of the first element, for another library on the same device. The tensor must outlast its use."""
        return _core.tensor_address(self._handle)

    def reshape(self, *shape: int) -> Tensor:
        """A view with another shape, in which one size may be -1. It never copies."""
        return Tensor(self._handle.reshape(sizes("shape", shape)), self.device, self)

    def permute(self, *axes: int) -> Tensor:
        """A view whose axis `i` is axis `axes[i]` of this tensor."""
        return Tensor(self._handle.permute(sizes("axes", axes)), self.device, self)

    def view(self, shape: Iterable[SupportsIndex], strides: Iterable[SupportsIndex], offset: int = 0) -> Tensor:
        """Any view of the same storage, starting `offset` elements after this tensor does."""
        handle = self._handle.view(sizes("shape", shape), sizes("strides", strides), int64("offset", offset))
        return Tensor(handle, self.device, self)

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Tensor:
        handle = self._handle
        for bounds in slice_bounds(key):
            handle = handle.slice(*bounds)
        return Tensor(handle, self.device, self)

    def copy_from(self, source: object, queue: Queue | None = None) -> Event | None:
        """Sets the elements to those of an array of the same type and shape. With a queue, it gives the event."""
        command = self._handle.copy(as_tensor("source", source, self.device, queue)._handle, queue_handle(queue))
        return writing([self], queue, command)

    def fill(self, value: float, queue: Queue | None = None) -> Event | None:
        """Sets every element to `value`. With a queue, it gives the event."""
        return writing([self], queue, self._handle.fill(float(value), queue_handle(queue)))

    def copy(self, device: Device | str | None = None, *, shareable: bool = False) -> Tensor:
        """A dense copy, by default on the same device."""
        target = empty(self.shape, self.dtype, self.device if device is None else device, shareable=shareable)
        target.copy_from(self)
        return target

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device._cuda_index >= 0:
            return DLPACK_CUDA, self.device._cuda_index
        return _DLPACK_CPU if self.device.host_memory else (_DLPACK_EXTENSION_DEVICE, self.device.facts["index"])

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        wanted = dl_device or own
        stays = wanted == own and own[0] != _DLPACK_EXTENSION_DEVICE
        if not stays and (wanted != _DLPACK_CPU or copy is False):
            raise BufferError(
                f"this tensor is on {self.device.name}, and DLPack cannot share it as one on device {wanted}; "
                "numpy.asarray() copies it"
            )
        is_shared = stays and not copy
        if self._last_write is not None:
            self._last_write.precede(stream if is_shared else PER_THREAD)  # No queue is in order with that one.
        exported = self if is_shared else self.copy(self.device if stays else host_for(self.device))
        if exported.read_only and (max_version is None or max_version[0] < 1):
            raise BufferError("this tensor is read-only, which DLPack cannot say before version 1.0")
        return exported._handle.export_array(False, exported.device._cuda_index).__dlpack__(max_version=max_version)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False and not self.device.host_memory:
            raise ValueError(f"this tensor is on {self.device.name}, so NumPy needs a copy of it")
        bits = self._bits()
        return np.asarray(bits.view(numpy_bfloat16()) if self.dtype is DType.BF16 else bits, dtype, copy=copy)

    def tolist(self) -> Any:
        """The elements as nested lists of Python's numbers, or as one number if there are no axes."""
        return readable(self).tolist()

    def _item(self) -> Any:
        if math.prod(self.shape) != 1:
            raise ValueError(f"only a tensor of one element is a number or a truth value, and this is {self.shape}")
        return readable(self).item()

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def _bits(self) -> npt.NDArray[Any]:
        on_host = self if self.device.host_memory else self.copy("host")
        return np.from_dlpack(on_host._handle.export_array(self.dtype is DType.BF16, -1))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._bits(), self.dtype.value, self.device.name, self.read_only)

    def __repr__(self) -> str:
        return as_text(self)


def _unpickled(bits: npt.NDArray[Any], dtype: str, device: str, read_only: bool) -> Tensor:
    """Pickles name this function, so its name and parameters stay as they are."""
    bits = bits.astype(NUMPY_TYPES[DType(dtype)], copy=not read_only and not bits.flags.writeable).view()
    bits.flags.writeable = not read_only
    host = as_device("host")
    handle = _core.Tensor.import_array(host._handle, bits, dtype == DType.BF16, -1)
    assert handle is not None
    return Tensor(handle, host) if device == "host" else Tensor(handle, host).copy(device)


def empty(
    shape: int | Iterable[SupportsIndex],
    dtype: str = "f32",
    device: Device | str | None = None,
    *,
    shareable: bool = False,
) -> Tensor:
    """A dense tensor whose elements are unspecified. On the host, pages that are never written take no memory.

    One that is `shareable` can be exported to other processes, and takes all of its memory at once.
    """
    context = as_device(device)
    axes = sizes("shape", shape if isinstance(shape, Iterable) else (shape,))
    options: dict[str, Any] = {"shareable": 1} if shareable else {}
    return Tensor(_core.Tensor.create(context._handle, code_of(dtype), axes, options), context)


def map_file(path: str | os.PathLike[str], shape: Iterable[SupportsIndex], dtype: str, offset: int = 0) -> Tensor:
    """A read-only host tensor that starts `offset` bytes into a file, which must not change while the tensor lives."""
    host = as_device("host")
    layout = code_of(dtype), sizes("shape", shape)
    return Tensor(_core.Tensor.map(host._handle, c_path(path), int64("offset", offset), *layout), host)


def from_address(
    first: int,
    shape: Iterable[SupportsIndex],
    dtype: str,
    device: Device | str,
    *,
    strides: Iterable[SupportsIndex] | None = None,
    owner: object = None,
    read_only: bool = False,
) -> Tensor:
    """A tensor of another library's memory on `device`, such as `x.data_ptr()` of torch_npu.

    Nothing checks the address. `owner` is kept alive for as long as any tensor or command uses the memory.
    """
    context = as_device(device)
    axes = sizes("shape", shape)
    steps = [] if strides is None else sizes("strides", strides)
    if strides is not None and len(steps) != len(axes):
        raise invalid(f"strides: expected {len(axes)}, one for each axis, got {len(steps)}")
    handle = _core.wrap_address(
        context._handle, address("first", first), code_of(dtype), axes, steps, bool(read_only), (owner,)
    )
    return Tensor(handle, context)


def from_dlpack(array: object) -> Tensor:
    """A tensor that shares the memory of a host or CUDA array, and keeps it alive. A read-only array stays read-only.

    It waits for the work in the CUDA library's current stream.
    """
    return as_tensor("array", array)


def as_tensor(name: str, array: object, user: Device | None = None, queue: Queue | None = None) -> Tensor:
    """Does `from_dlpack` for the argument `name`, which the device `user` will use, perhaps in `queue`."""
    if isinstance(array, Tensor):
        return array
    if getattr(array, "requires_grad", False):  # No gradient would flow through Keel.
        raise invalid(f"{name}: this tensor requires gradients; pass x.detach()")
    if hasattr(array, "is_neg") and array.is_neg():  # DLPack would hand over the elements without their signs.
        raise invalid(f"{name}: this PyTorch tensor is lazily negated; pass x.resolve_neg()")
    if hasattr(array, "mask") and np.ma.is_masked(array):  # netCDF readers give these. DLPack would drop the mask.
        raise invalid(f"{name}: this array has masked elements; pass x.filled(value)")
    gpu = cuda_device_of(array)
    owner = host_for(user) if gpu is None else user if user is not None and user.name == gpu else as_device(gpu)
    # NumPy cannot export the bfloat16 of ml_dtypes, but it can export the same bits as integers.
    is_bf16 = isinstance(array, np.ndarray) and array.dtype.type.__name__ == "bfloat16"
    shared = array.view(np.uint16) if isinstance(array, np.ndarray) and is_bf16 else array
    try:
        shared = shared if gpu is None else ready_capsule(array, owner, queue)
        handle = (
            None if shared is None else _core.Tensor.import_array(owner._handle, shared, is_bf16, owner._cuda_index)
        )
    except BufferError as error:
        raise invalid(f"{name}: {error}") from None
    except Error as error:
        raise Error(error.status, f"{name}: {error}") from None
    if handle is None:
        given = type(array).__name__ + (f" of {array.dtype}" if hasattr(array, "dtype") else "")
        raise invalid(f"{name}: expected a DLPack array of {', '.join(DType)}, strided in whole elements; got {given}")
    return Tensor(handle, owner)


def writing(tensors: Iterable[Tensor | None], queue: Queue | None, command: _core.Event | None) -> Event | None:
    """The event of a command that writes `tensors`, if it was queued. Exporting them through DLPack heeds it."""
    event = as_event(command)
    if queue is not None and event is not None and queue.device._cuda_index >= 0:
        for tensor in tensors:
            if tensor is not None and tensor._last_write is not None:
                tensor._last_write.note(queue, event)
    return event


def numpy_bfloat16() -> Any:
    try:
        import ml_dtypes
    except ModuleNotFoundError:
        raise BufferError("NumPy has no bf16: install ml_dtypes, or cast the tensor to f32 first") from None
    return ml_dtypes.bfloat16
