"""Element types."""

import enum
from typing import NamedTuple

from keel._error import invalid


class DType(enum.StrEnum):
    """An element type. Each is also its name, so "f32" serves wherever `DType.F32` does."""

    # In the order of their codes in <keel/tensor.h>, from 1.
    F32 = "f32"
    F16 = "f16"
    BF16 = "bf16"
    F64 = "f64"
    I8 = "i8"
    U8 = "u8"
    I32 = "i32"
    I64 = "i64"
    BOOL = "bool"

    @property
    def itemsize(self) -> int:
        return 1 if self is DType.BOOL else int(self.lstrip("bfiu")) // 8


class TensorType(NamedTuple):
    """A tensor without its data. In a graph, a size that is known only at run time is -1."""

    dtype: DType
    shape: tuple[int, ...]


BY_CODE = dict(enumerate(DType, start=1))
_CODES: dict[str, int] = {dtype: code for code, dtype in BY_CODE.items()}


def code_of(dtype: str) -> int:
    if dtype not in _CODES:
        raise invalid(f"dtype: expected one of {', '.join(DType)}, got {dtype!r}")
    return _CODES[dtype]
