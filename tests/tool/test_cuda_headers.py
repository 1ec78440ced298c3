"""src/vendor/cuda against the toolkit's headers, where it is installed, and the proof that this can fail."""

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path

from programs import ROOT, run

INCLUDE = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "include")

# What is wrong, by the item that should be blamed.
MISTAKES = {
    "cuMemAlloc": ("cuMemAlloc_v2", "cuMemAlloc"),
    "cuMemHostAlloc": ("void** memory, size_t bytes", "void** memory, unsigned bytes"),
    "CUDA_ERROR_NOT_READY": ("= 600", "= 601"),
    "CU_STREAM_PER_THREAD": ("CU_STREAM_PER_THREAD = 2", "CU_STREAM_PER_THREAD = 3"),
    "CUipcMemHandle": ("reserved[64]", "reserved[32]"),
    "CUlaunchConfig": ("unsigned gridDimY;\n  unsigned gridDimZ;", "unsigned gridDimZ;\n  unsigned gridDimY;"),
    "cuGraphLunch": ("cuGraphLaunch", "cuGraphLunch"),
}


def check(*arguments):
    return run(sys.executable, ROOT / "scripts/check_cuda.py", *arguments)


@unittest.skipUnless((INCLUDE / "cuda.h").is_file(), f"there is no CUDA toolkit with headers in {INCLUDE}")
class AgainstTheToolkit(unittest.TestCase):
    def test_every_declaration_is_confirmed(self):
        finished = check(INCLUDE)
        self.assertEqual(finished.returncode, 0, finished.stdout + finished.stderr)
        self.assertRegex(finished.stdout, r"\d{3} confirmed, 0 differ, 0 unconfirmed")

    def test_it_finds_a_wrong_name_type_value_and_layout(self):
        text = (ROOT / "src/vendor/cuda/driver.h").read_text()
        for right, wrong in MISTAKES.values():
            self.assertIn(right, text)
            text = text.replace(right, wrong, 1)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "driver.h").write_text(text)
            finished = check("--ours", folder, INCLUDE)
        blamed = re.findall(r"^(?:DIFFERS|unconfirmed) .*?(?:call|constant|struct) (\w+)", finished.stdout, re.M)
        self.assertEqual((finished.returncode, set(blamed)), (1, set(MISTAKES)))


class WithoutAToolkit(unittest.TestCase):
    def test_a_folder_without_headers_is_a_failure(self):
        with tempfile.TemporaryDirectory() as folder:
            finished = check(folder)
        self.assertEqual(finished.returncode, 1)
        self.assertIn("not installed: cuda.h", finished.stdout)
