"""usage: host.py local|global|namespace PLUGIN...

A host for the plugins of examples/plugins that loads them in the way named, and reports on the process in JSON.
"""

import _ctypes
import ctypes
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_char_p, c_float, c_int, c_int64, c_long, c_void_p
from pathlib import Path

ROWS = 1 << 15
NEW_NAMESPACE = -1

libc = ctypes.CDLL(None)
libc.dlmopen.argtypes, libc.dlmopen.restype = [c_long, c_char_p, c_int], c_void_p


class Effect(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("start", CFUNCTYPE(c_void_p)),
        ("process", CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_int64)),
        ("stop", CFUNCTYPE(None, c_void_p)),
    ]


def load(way, path):
    if way == "namespace":
        return ctypes.CDLL(path, handle=libc.dlmopen(NEW_NAMESPACE, path.encode(), os.RTLD_NOW))
    return ctypes.CDLL(path, os.RTLD_GLOBAL if way == "global" else os.RTLD_LOCAL)


def play(effect, state):
    frame, out = (c_float * 4 * ROWS).from_buffer_copy(bytes((c_float * 4)(1, 2, 3, 4)) * ROWS), (c_float * 4 * ROWS)()
    assert not any(effect.process(state, frame, out, ROWS) for _ in range(10))
    return out[-1][:]


def thread_names():
    """A thread that has yet to run still has the name of the one that started it."""
    own, give_up_at = Path("/proc/self/comm").read_text().strip(), time.monotonic() + 5
    while True:
        names = [path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")]
        if names.count(own) == threading.active_count() or time.monotonic() > give_up_at:
            return names
        time.sleep(0.001)


def copies_of_keel():
    """An entry for each image."""
    mappings = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    return sorted(fields[5] for fields in mappings if fields[1] == "r-xp" and "/libkeel" in fields[-1])


libraries = [load(sys.argv[1], path) for path in sys.argv[2:]]
effects = [Effect.in_dll(library, "plugin_effect") for library in libraries]
states = [effect.start() for effect in effects]
if not all(states):
    sys.exit("a plugin did not start")
with ThreadPoolExecutor(len(effects)) as pool:
    rows = list(pool.map(play, effects, states))
    threads = thread_names()
report = {"rows": rows, "tile_threads": threads.count("keel-tile"), "copies": copies_of_keel()}
for library, effect, state in zip(libraries, effects, states, strict=True):
    effect.stop(state)
    _ctypes.dlclose(library._handle)
print(json.dumps(report | {"copies_left": copies_of_keel()}))
