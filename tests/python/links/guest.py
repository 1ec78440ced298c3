"""Uses tcp:// for the first time, in the folder given, and reports on the process before and after."""

import contextlib
import ctypes
import itertools
import json
import os
import re
import socket
import sys
import time
from pathlib import Path

import keel

libc = ctypes.CDLL(None)


def state():
    alternate_stack = ctypes.create_string_buffer(24)
    libc.sigaltstack(None, alternate_stack)
    environment = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    return {
        "signals": re.findall(r"Sig(?:Blk|Ign|Cgt):.*", Path("/proc/self/status").read_text()),
        "alternate_stack": alternate_stack.raw.hex(),
        "code": [ctypes.string_at(libc[name], 16).hex() for name in ("mmap", "munmap", "madvise", "brk", "shmat")],
        "environment": [entry.hex() for entry in itertools.takewhile(bool, environment)],
        "folder": str(Path.cwd()),
        "threads": len(list(Path("/proc/self/task").iterdir())),
    }


def descriptors():
    return {int(path.name) for path in list(Path("/proc/self/fd").iterdir()) if path.exists()}


def listening(numbers):
    for number in numbers:
        with contextlib.suppress(OSError), socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as copy:
            if copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                yield "tcp://{}:{}".format(*copy.getsockname())


def exchange(address):
    listener = keel.listen(address)
    caller, callee = keel.connect(listener.address), listener.accept(30)
    caller.send(bytes(1 << 20))
    callee.read(timeout=30)
    return listener, caller, callee


os.chdir(sys.argv[1])
over_shm = exchange("shm:")  # So that Keel's own threads are running already.
report = {"loaded_by_shm": "ucx" in Path("/proc/self/maps").read_text(), "before": state()}
earlier = descriptors()

listener, caller, callee = exchange("tcp://127.0.0.2:0")
opened = descriptors() - earlier
waiting = callee.receive()
time.sleep(0.1)
started = time.process_time()
time.sleep(0.3)
report |= {
    "idle_cpu_seconds": time.process_time() - started,
    "after": state(),
    "address": listener.address,
    "listening": list(listening(opened)),
    "inheritable": [number for number in opened if os.get_inheritable(number)],
}
print(json.dumps(report))
