"""Tensors as text."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from keel._dtype import DType
from keel._error import Error

if TYPE_CHECKING:
    from keel._tensor import Tensor

_START = "keel.Tensor("


def as_text(tensor: Tensor) -> str:
    """It follows NumPy's print options, and reads only the elements that it shows."""
    about = f"{tensor.dtype}{list(tensor.shape)} on {tensor.device.name}"
    options = np.get_printoptions()
    is_long = math.prod(tensor.shape) > options["threshold"]
    try:
        shown = _edges(tensor, options["edgeitems"]) if is_long else readable(tensor)
    except Error as error:
        return f"<keel.Tensor {about}, which cannot be read: {error}>"
    threshold = 0 if is_long else None
    return f"{_START}{np.array2string(shown, separator=', ', prefix=_START, threshold=threshold)}, {about})"


def readable(tensor: Tensor) -> npt.NDArray[Any]:
    """Its elements in NumPy, with bf16 widened to f32."""
    bits = tensor._bits()
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32) if tensor.dtype is DType.BF16 else bits


def _edges(tensor: Tensor, count: int) -> npt.NDArray[Any]:
    """Both ends of each long axis, with one more element each, in whose place NumPy writes its dots."""
    kept = count + 1
    shape, strides = [], []
    for size, stride in zip(tensor.shape, tensor.strides, strict=True):
        shape += [2, kept] if size > 2 * count else [size]
        strides += [(size - kept) * stride, stride] if size > 2 * count else [stride]
    return readable(tensor.view(shape, strides)).reshape([2 * kept if n > 2 * count else n for n in tensor.shape])
