"""The sources that a GPU without f64 would get, against the language and the limits that the manual asks of one."""

import re
import shutil
import subprocess

import pytest

from .built import FAULTY

CLANG = shutil.which("clang-22") or shutil.which("clang")
# A runtime defines the version. With no extension, a double or a 64-bit atomic is an error.
STRICT = "-x cl -cl-std=CL1.2 -D__OPENCL_VERSION__=120 -target spir64 -Xclang -cl-ext=-all -Werror -fsyntax-only"


def number(pattern, source):
    return int(re.search(pattern, source)[1])


@pytest.mark.skipif(not CLANG, reason="it needs Clang")
@pytest.mark.parametrize("specialise", ["never", "always"])
def test_every_kernel_compiles_and_fits(run, tmp_path, specialise):
    settings = {"FAULTY_OPENCL": "gpu hollow", "FAULTY_OPENCL_SOURCES": tmp_path, "KEEL_GPU_SPECIALISE": specialise}
    run("-m", "operators.every_kernel", **FAULTY, **settings, KEEL_TEST_DEVICE="opencl:0")
    paths = list(tmp_path.glob("*.cl"))
    assert len(paths) > 40
    for path in paths:
        macros, _, rest = path.read_text().partition("#line")
        entry = rest.partition('#line 1 "entry"')[2]
        assert "#define HAS_F64 0\n#define IS_CPU 0\n" in macros
        lanes = number(r"LANES (\d+)", macros)
        assert lanes <= 256, entry
        assert 8 * (number(r"i64 at\[(\d+)", entry) + entry.count("GLOBAL u8* memory")) <= 1024, entry
        assert 16 * number(r"memory\[4 \* (\d+)", entry) + 8 * lanes <= 32768, entry
    compiler = subprocess.run([CLANG, *STRICT.split(), *paths], capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr[:3000]
