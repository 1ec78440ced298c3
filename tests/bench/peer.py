"""llama.cpp, called through its C interface as llama-bench calls it, with none of llama-cpp-python's sampling."""

import ctypes
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np

from engines import Logits
from measure import MeasurementError, progress

# A flag of /proc/cpuinfo, and llama.cpp's name for the code that uses it.
FEATURES = {"avx2": "AVX2", "fma": "FMA", "f16c": "F16C", "avx512f": "AVX512", "asimd": "NEON"}


@functools.cache
def start() -> None:
    """Describes the build, and refuses one that was not compiled for this processor."""
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    llama_cpp.llama_backend_init()
    built = llama_cpp.llama_print_system_info().decode()
    flags = Path("/proc/cpuinfo").read_text().split()
    if unused := [name for flag, name in FEATURES.items() if flag in flags and f" {name} = 1" not in built]:
        raise MeasurementError(
            f"llama.cpp was built without {', '.join(unused)}, so it is no fair peer here. To build it again:\n"
            "  .venv-bench/bin/pip cache remove llama_cpp_python && rm -r .venv-bench"
        )
    progress(f"llama-cpp-python {llama_cpp.__version__}, {built.replace(' = 1', '').strip(' |')}")


def quantize(source: Path, target: Path, gguf_type: str) -> None:
    """As llama-quantize does by default: with its own choice of type for each tensor, and no importance matrix."""
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{gguf_type}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)):
        raise MeasurementError(f"llama.cpp cannot quantise {source} to {gguf_type}")


class LlamaEngine:
    """One sequence, with llama.cpp's default f16 cache."""

    def __init__(self, path: Path, capacity: int, threads: int, flash_attention: bool) -> None:
        self._model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        if not self._model:
            raise MeasurementError(f"llama.cpp cannot load {path}")
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._model))
        self.weight_bytes: int = llama_cpp.llama_model_size(self._model)

        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = capacity
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = (
            llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED if flash_attention else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        self._context = llama_cpp.llama_init_from_model(self._model, settings)
        if not self._context:
            raise MeasurementError(f"llama.cpp cannot make a context for {path}")

    def feed(self, tokens: Sequence[int]) -> None:
        ids = (llama_cpp.llama_token * len(tokens))(*tokens)
        # Such a batch goes after what the cache holds, and asks for the logits of its last token only.
        self._decode(llama_cpp.llama_batch_get_one(ids, len(ids)))

    def logits(self) -> Logits:
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._context, -1), (self._vocabulary,)).copy()

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        self.truncate(0)
        ids, wanted = (llama_cpp.llama_token * len(tokens))(*tokens), (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        batch = llama_cpp.llama_batch_get_one(ids, len(ids))
        batch.logits = wanted
        self._decode(batch)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), (len(ids), self._vocabulary)).copy()

    def truncate(self, length: int) -> None:
        if not llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, length, -1):
            raise MeasurementError(f"llama.cpp cannot cut its cache to {length} tokens")

    def close(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def _decode(self, batch: llama_cpp.llama_batch) -> None:
        if status := llama_cpp.llama_decode(self._context, batch):
            raise MeasurementError(f"llama_decode() returned {status}")
        llama_cpp.llama_synchronize(self._context)
