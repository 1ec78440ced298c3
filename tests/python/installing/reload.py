"""usage: reload.py LIBRARY

Loads, uses and unloads the library, beside another libstdc++, and prints by how many bytes each round grows the heap.
"""

import _ctypes
import ctypes
import sys

ROUNDS = 100


class Heap(ctypes.Structure):
    """struct mallinfo2"""

    _fields_ = (("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))


def heap_after(rounds):
    for _ in range(rounds):
        library = _ctypes.dlopen(sys.argv[1], ctypes.RTLD_LOCAL)
        open_device = _ctypes.dlsym(library, "keel_device_open")
        status = _ctypes.call_function(open_device, (b"abacus", None, 0, ctypes.byref(ctypes.c_void_p())))
        assert status != 0  # By way of an exception.
        _ctypes.dlclose(library)
    return libc.mallinfo2().in_use


ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Heap
settled = heap_after(10)
print((heap_after(ROUNDS) - settled) // ROUNDS)
