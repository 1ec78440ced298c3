"""A PyOpenCL script, which knows nothing of Keel. It answers lines as puppet.h does."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

COUNT = 1 << 20

cpu = next(one for platform in cl.get_platforms() for one in platform.get_devices() if one.type & cl.device_type.CPU)
queue = cl.CommandQueue(cl.Context([cpu]))
a = cl.array.to_device(queue, np.arange(COUNT, dtype=np.int32) % 7)
c = cl.array.to_device(queue, np.zeros(COUNT, np.int32))
print("ready", flush=True)
for line in sys.stdin:
    command, times = line.split()
    for _ in range(int(times) if command == "axpy" else 0):
        c += a
    print(c.get().sum() if command == "sum" else 0, flush=True)
