"""With KEEL_TEST_OCLGRIND set, opencl:0 is Oclgrind's simulator, and whatever that finds fails the test."""

import os
import tempfile
from pathlib import Path

import pytest

from opencl.built import FAULTY

ICD = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
MODE = os.environ.get("KEEL_TEST_OCLGRIND", "")
# The simulator takes about a second for a run of this size.
MOST_ELEMENTS = 50_000

MODES = {
    "races": {},
    "uninitialised": {
        "OCLGRIND_UNINITIALIZED": "1",
        # That check knows neither all the instructions of optimised code nor those that inlining leaves.
        "OCLGRIND_BUILD_OPTIONS": "-O0 -Dalways_inline=unused",
        # A new buffer would inherit what it knew of a freed one at the same address, its size included.
        "FAULTY_OPENCL": "hoard",
        **FAULTY,
    },
}


class Findings:
    """A pytest plugin. Making it sets up the environment, so OpenCL must not have started."""

    def __init__(self, device):
        if MODE not in MODES or device != "opencl:0" or not ICD.exists():
            raise pytest.UsageError(
                f"KEEL_TEST_OCLGRIND is {' or '.join(MODES)}, and needs KEEL_TEST_DEVICE=opencl:0 and {ICD}"
            )
        self._log = tempfile.NamedTemporaryFile("r", errors="replace")  # noqa: SIM115
        settings = MODES[MODE] | {
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_CHECK_API": "1",
            "OCLGRIND_NUM_THREADS": "1",
            # A launch has at least a group for each unit, and races between launches would go unseen.
            "OCLGRIND_COMPUTE_UNITS": "32",
        }
        os.environ.update(
            settings | os.environ,
            OCL_ICD_VENDORS=str(ICD),
            OCLGRIND_LOG=self._log.name,
            KEEL_KERNEL_CACHE="off",
            KEEL_GPU_POOL="off",
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        try:
            return (yield)
        finally:
            if found := self._log.read():
                if "suppressing further errors" in found:
                    item.session.shouldfail = "Oclgrind has stopped reporting"
                pytest.fail(f"Oclgrind found:\n{found[:3000]}", pytrace=False)

    def pytest_unconfigure(self):
        self._log.close()
