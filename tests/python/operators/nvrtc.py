"""NVRTC, or its double, through ctypes."""

import ctypes
import os
from pathlib import Path

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
DRIVERS = Path(__file__).parents[3] / "src/drivers"


def kernel_files():
    """The text of each file of kernels, by name."""
    return {path.name: path.read_text() for path in DRIVERS.rglob("*.c[lu]")}


class CompileError(Exception):
    pass


class Nvrtc:
    def __init__(self, folder=TOOLKIT):
        for builtins in folder.glob("libnvrtc-builtins.so.*.*"):
            ctypes.CDLL(builtins)  # NVRTC opens it by its bare name.
        self._library = ctypes.CDLL(max(folder.glob("libnvrtc.so.1[23]")))
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self.version = major.value, minor.value

    def compile(self, source, options):
        """Gives the cubin."""
        program = ctypes.c_void_p()
        assert self._library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"keel.cu", 0, None, None) == 0
        try:
            words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
            if self._library.nvrtcCompileProgram(program, len(words), words) != 0:
                raise CompileError(self._fetch(program, "ProgramLog").rstrip(b"\0").decode())
            return self._fetch(program, "CUBIN")
        finally:
            self._library.nvrtcDestroyProgram(ctypes.byref(program))

    def _fetch(self, program, what):
        size = ctypes.c_size_t()
        assert self._library[f"nvrtcGet{what}Size"](program, ctypes.byref(size)) == 0
        content = ctypes.create_string_buffer(size.value)
        assert self._library[f"nvrtcGet{what}"](program, content) == 0
        return content.raw
