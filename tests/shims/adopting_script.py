"""A program that makes ACL calls itself, and has Keel's driver adopt its stream. It prints what Keel's copy saw."""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np

import keel

folder = os.environ["ASCEND_HOME_PATH"] + "/lib64/"
acl, double = ctypes.CDLL(folder + "libascendcl.so"), ctypes.CDLL(folder + "libruntime.so")
stream = c_void_p()
assert (acl.aclInit(None), acl.aclrtSetDevice(0)) == (0, 0)
if sys.argv[1] == "created":
    assert acl.aclrtCreateStream(byref(stream)) == 0
adopted = c_void_p(stream.value)
if sys.argv[1] == "default-by-handle":
    assert acl.aclrtCtxGetCurrentDefaultStream(byref(adopted)) == 0
npu = keel.Device("ascend:0")
queue = keel.Queue.adopt(npu, adopted.value or 0)
source, target = keel.empty(4, "u8", npu), keel.empty(4, "u8", npu)


def fill(value):
    assert acl.aclrtMemsetAsync(c_void_p(source.address), c_size_t(4), value, c_size_t(4), stream) == 0


double.cann_double_hold(1)  # So the shim has to hold most of these.
for value in range(1, 201):
    fill(value)
target.copy_from(source, queue=queue)
queue.flush()
fill(0)
double.cann_double_hold(0)
queue.synchronize()
assert acl.aclrtSynchronizeStream(stream) == 0
print(*np.from_dlpack(target.copy("host")))
