"""A rank that loads Keel, uses MPI through it and unloads it, twice. MPI is finalised only at exit, after all that."""

import _ctypes
import ctypes
import os

PATIENCE = ctypes.c_int64(30_000_000_000)

for _ in range(2):
    keel = ctypes.CDLL(os.environ["LIBRARY"])
    device, group = ctypes.c_void_p(), ctypes.c_void_p()
    statuses = [
        keel.keel_device_open(b"host", None, ctypes.c_size_t(0), ctypes.byref(device)),
        keel.keel_group_world(device, None, ctypes.c_size_t(0), PATIENCE, ctypes.byref(group)),
        keel.keel_group_barrier(group, None, None),
        keel.keel_group_release(group),
        keel.keel_device_close(device, PATIENCE),
        keel.keel_device_release(device),
    ]
    _ctypes.dlclose(keel._handle)
    os.write(1, f"{set(statuses)}\n".encode())
