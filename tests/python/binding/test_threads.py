"""Where the host's own threads run."""

import subprocess
import sys
from os import sched_getaffinity

import pytest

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
    op(x)
    (task,) = (path.parent for path in pathlib.Path("/proc/self/task").glob("*/comm") if "tile" in path.read_text())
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
