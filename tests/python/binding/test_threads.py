"""Where the host's own threads run."""

import contextlib
import platform
import signal
import subprocess
import sys
import time
from os import sched_getaffinity, sched_setaffinity

import numpy as np
import pytest

import keel

# The helper starts on the caller's core. Once it may leave, it narrows its affinity to do so, and must widen it again.
PROGRAM = """
import os, pathlib, time
import keel, numpy as np

everywhere = os.sched_getaffinity(0)
home = {min(everywhere)}
with keel.Device("host", threads=2) as device:
    os.sched_setaffinity(0, home)
    op = keel.Op("linear", device=device, weight=np.ones((1024, 1024), np.float32))
    x = np.ones((256, 1024), np.float32)
    while not (names := [p for p in pathlib.Path("/proc/self/task").glob("*/comm") if "tile" in p.read_text()]):
        op(x)  # The helper takes its name only once it has had a core.
    task = names[0].parent
    helper = int(task.name)
    os.sched_setaffinity(helper, everywhere)
    give_up = time.monotonic() + 30
    while {int((task / "stat").read_text().split()[38])} == home or os.sched_getaffinity(helper) != everywhere:
        assert time.monotonic() < give_up
        op(x)
    assert os.sched_getaffinity(0) == home
"""


@pytest.mark.skipif(len(sched_getaffinity(0)) < 2, reason="needs two processors")
def test_a_helper_leaves_the_callers_core_and_no_affinity_stays_changed():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=60)


# SECCOMP_RET_KILL_PROCESS on one call, as systemd's filters have it.
FORBID_AFFINITY = """
import ctypes, os, pathlib, select, struct
import keel, numpy as np

def forbid(number):
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x80000000), (0x06, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    assert prctl(38, word(1), word(0), word(0), word(0)) == 0
    assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
forbid(203)
with keel.Device("host", threads=2) as device:
    op = keel.Op("linear", device=device, weight=np.ones((1024, 1024), np.float32))
    x = np.ones((256, 1024), np.float32)
    while not (names := [p for p in pathlib.Path("/proc/self/task").glob("*/comm") if "tile" in p.read_text()]):
        op(x)  # The helper takes its name only once it has had a core.
    task = names[0].parent
    print(task.name, flush=True)
    while not select.select([0], [], [], 0)[0]:
        op(x)
"""


@pytest.mark.skipif(len(sched_getaffinity(0)) < 2, reason="needs two processors")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter has x86-64's number for the call")
@pytest.mark.parametrize(("moves", "status"), [("0", 0), ("1", -signal.SIGSYS)])
def test_a_setting_spares_a_process_that_may_not_set_affinities(monkeypatch, tmp_path, moves, status):
    monkeypatch.setenv("KEEL_MOVE_THREADS", moves)
    command = [sys.executable, "-c", FORBID_AFFINITY]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as child:
        helper = int(child.stdout.readline())
        with contextlib.suppress(ProcessLookupError):
            for _ in range(3000 if status else 30):  # Linux may move the helper before it looks.
                for cores in ({min(sched_getaffinity(0))}, sched_getaffinity(0)):
                    sched_setaffinity(helper, cores)
                    time.sleep(0.005)
        child.communicate(timeout=60)
    assert child.returncode == status


def test_a_mistaken_setting_is_named(monkeypatch):
    monkeypatch.setenv("KEEL_MOVE_THREADS", "sometimes")
    with pytest.raises(keel.Error, match="KEEL_MOVE_THREADS: expected 0 or 1, got 'sometimes'"):
        keel.Device("host", threads=2)


def test_the_setting_is_read_only_when_a_device_opens(monkeypatch):
    with keel.Device("host", threads=11) as device:  # No other test leaves a crew of this size idle.
        monkeypatch.setenv("KEEL_MOVE_THREADS", "sometimes")
        ones = np.ones((512, 512), np.float32)
        assert (np.asarray(keel.Op("linear", device=device, weight=ones)(ones)) == 512).all()
