"""Breaks each of aclnn's rules that the double enforces. It runs in a process of its own, with the double's folder."""

import ctypes
import math
import sys
from ctypes import byref, c_int64, c_uint64, c_void_p

import numpy as np

acl, base, opapi = (ctypes.CDLL(f"{sys.argv[1]}/lib{name}.so") for name in ("ascendcl", "nnopbase", "opapi"))
base.aclCreateTensor.restype = c_void_p
acl.aclGetRecentErrMsg.restype = ctypes.c_char_p
F32, F16, I64, F64, ND, FAULT = 0, 1, 9, 11, 2, 507015
assert acl.aclInit(None) == acl.aclrtSetDevice(0) == 0


def allocate(values=None):
    address = c_void_p()
    assert acl.aclrtMalloc(byref(address), c_uint64(4096), 0) == 0
    if values is not None:
        size = c_uint64(values.nbytes)
        assert acl.aclrtMemcpy(address, size, values.ctypes, size, 1) == 0
    return address.value


def tensor(*shape, dtype=F32, strides=None, at=None, storage=512):
    strides = strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    sizes, steps, rank = (c_int64 * len(shape))(*shape), (c_int64 * len(shape))(*strides), c_uint64(len(shape))
    place = c_void_p(at or allocate())
    return c_void_p(
        base.aclCreateTensor(sizes, rank, dtype, steps, c_int64(0), ND, byref(c_int64(storage)), c_uint64(1), place)
    )


def first(name, *arguments):
    size, executor = c_uint64(), c_void_p()
    return getattr(opapi, f"aclnn{name}GetWorkspaceSize")(*arguments, byref(size), byref(executor)), size, executor


def second(name, planned, short=0):
    status, size, executor = planned
    assert status == 0
    return getattr(opapi, f"aclnn{name}")(c_void_p(allocate()), c_uint64(size.value - short), executor, None)


def expect(failed, words):
    message = (acl.aclGetRecentErrMsg() or b"").decode()
    assert failed, words
    assert words in message, (words, message)


expect(not tensor(4, at=allocate() + 16), "aligned")
expect(not tensor(4, strides=[-1]), "negative")
expect(not tensor(4, storage=3), "storage")

last = c_int64(-1)
expect(first("Tanh", tensor(4, dtype=F64), tensor(4, dtype=F64))[0], "type")
expect(first("Mul", tensor(4), tensor(4, dtype=F16), tensor(4))[0], "type")
expect(first("Mul", tensor(4), tensor(3), tensor(4))[0], "broadcast")
expect(first("Mul", tensor(4), tensor(4), tensor(1, 4))[0], "shape")
expect(first("Mul", tensor(4), None, tensor(4))[0] == 161001, "null")
expect(first("Exp", tensor(*[1] * 9), tensor(*[1] * 9))[0], "eight axes")
expect(first("Softmax", tensor(4), c_int64(1), tensor(4))[0], "axis")
expect(first("Matmul", tensor(2, 3), tensor(4, 2), tensor(2, 2), 0)[0], "fit")
expect(first("Matmul", tensor(2, 3), tensor(3, 2), tensor(2, 2, strides=[1, 2]), 0)[0], "contiguous")

x = tensor(4)
expect(first("Softmax", x, last, x)[0], "overlaps")
planned = first("Exp", x, tensor(4))
assert base.aclDestroyTensor(x) == 0
expect(second("Exp", planned), "between the two phases")
expect(first("Exp", x, tensor(4))[0], "destroyed")
expect(base.aclDestroyTensor(x), "destroyed")

expect(second("Softmax", first("Softmax", tensor(4), last, tensor(4)), short=1), "workspace")
expect(second("Log", first("Exp", tensor(4), tensor(4))), "another operator")
planned = first("Exp", tensor(4), tensor(4))
expect(base.aclDestroyAclOpExecutor(planned[2]), "repeatable")
assert second("Exp", planned) == 0
expect(second("Exp", planned), "used up")
assert acl.aclrtSynchronizeDevice() == 0

index = tensor(1, dtype=I64, at=allocate(np.array([4], np.int64)))
assert second("IndexSelect", first("IndexSelect", tensor(4), last, index, tensor(1))) == 0
assert acl.aclrtSynchronizeDevice() == FAULT
