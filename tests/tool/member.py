"""A program that knows nothing of domains: it keeps a device busy, and says when it has begun.

Its arguments are the device, and a size: with that, it keeps a queue full of fills, in place of direct calls.
"""

import ctypes
import os
import sys

F32 = 1


class Attr(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int64),
        ("numbers", ctypes.c_int64 * 2),
        ("text", ctypes.c_char_p),
        ("rest", ctypes.c_int64 * 4),
    )


def call(function, *arguments):
    if function(*arguments) != 0:
        raise SystemExit(library.keel_last_error().decode())


library = ctypes.CDLL(os.environ["LIBRARY"])
library.keel_last_error.restype = ctypes.c_char_p
device, tensor, queue = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
count = int(sys.argv[2]) if sys.argv[2:] else 1 << 22
none, one = ctypes.c_size_t(0), ctypes.c_size_t(1)
call(library.keel_device_open, sys.argv[1].encode() if sys.argv[1:] else b"host", None, none, ctypes.byref(device))
name = Attr(name=b"name", kind=3, text="idle \x1b[2J\x9b é".encode())
call(library.keel_queue_create, device, ctypes.byref(name), one, ctypes.byref(queue))
call(library.keel_tensor_create, device, F32, (ctypes.c_int64 * 1)(count), one, None, none, ctypes.byref(tensor))
call(library.keel_tensor_fill, tensor, ctypes.c_double(0), None, None)
print("begun", flush=True)
while True:
    call(library.keel_tensor_fill, tensor, ctypes.c_double(1), queue if sys.argv[2:] else None, None)
