"""llama.cpp, called through its C interface as llama-bench calls it, with none of llama-cpp-python's sampling."""

import ctypes
import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np

import checkpoints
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


class LlamaModel:
    """With llama.cpp's defaults, which repack the weights wherever it has a faster layout for this processor."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.handle = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        if not self.handle:
            raise MeasurementError(f"llama.cpp cannot load {path}")

    def close(self) -> None:
        llama_cpp.llama_model_free(self.handle)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Those that change its speed. It is built with OpenMP, whose threads spin, so polling is not among them."""

    threads: int
    flash: bool = False
    ubatch: int = 512
    unified: bool = False
    """Whether all sequences share one cache."""


class LlamaEngine:
    """With llama.cpp's default f16 cache."""

    def __init__(self, model: LlamaModel, settings: Settings, capacity: int, sequences: int = 1) -> None:
        self._model, self._settings, self._sequences, self._length = model, settings, sequences, 0
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model.handle))
        self.weight_bytes: int = llama_cpp.llama_model_size(model.handle)

        chosen = llama_cpp.llama_context_default_params()
        chosen.n_ctx = chosen.n_batch = capacity * sequences
        chosen.n_seq_max, chosen.kv_unified, chosen.n_ubatch = sequences, settings.unified, settings.ubatch
        chosen.n_threads = chosen.n_threads_batch = settings.threads
        chosen.flash_attn_type = (
            llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED if settings.flash else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        self._context = llama_cpp.llama_init_from_model(model.handle, chosen)
        if not self._context:
            raise MeasurementError(f"llama.cpp cannot make a context for {model.path}")
        self._batch = llama_cpp.llama_batch_init(chosen.n_batch, 0, 1)
        self._ids, self._positions, self._wanted = (
            np.ctypeslib.as_array(field, (chosen.n_batch,))
            for field in (self._batch.token, self._batch.pos, self._batch.logits)
        )
        np.ctypeslib.as_array(self._batch.n_seq_id, (chosen.n_batch,))[:] = 1
        self._owners: list[int] = []

    def feed(self, *runs: Sequence[int]) -> None:
        self._decode(runs, all_rows=False)

    def logits(self) -> Logits:
        return self._rows(self._sequences)

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        self.truncate(0)
        self._decode([tokens], all_rows=True)
        return self._rows(len(tokens))

    def truncate(self, length: int) -> None:
        if not llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), -1, length, -1):
            raise MeasurementError(f"llama.cpp cannot cut its cache to {length} tokens")
        self._length = length

    def fill(self, length: int) -> None:
        """From a sequence's saved state, which serves all types of weights."""

        def write(path: Path) -> None:
            self.truncate(0)
            self.feed(range(length))
            if not llama_cpp.llama_state_seq_save_file(self._context, bytes(path), 0, None, 0):
                raise MeasurementError(f"llama.cpp cannot write {path}")

        shape, streams = self._model.path.stem.rpartition("-")[0], 1 if self._settings.unified else self._sequences
        path = checkpoints.cached(f"{shape}-{length}-{streams}{'-flash' * self._settings.flash}.state", write)
        self.truncate(0)
        for sequence in range(self._sequences):
            count = ctypes.byref(ctypes.c_size_t())
            if not llama_cpp.llama_state_seq_load_file(
                self._context, bytes(path), sequence, self._batch.token, 0, count
            ):
                raise MeasurementError(f"llama.cpp cannot read {path}; remove it")
        self._length = length

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)

    def _rows(self, count: int) -> Logits:
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), (count, self._vocabulary)).copy()

    def _decode(self, runs: Sequence[Sequence[int]], all_rows: bool) -> None:
        length = len(runs[0])
        count = self._batch.n_tokens = length * len(runs)
        self._ids[:count] = [token for run in runs for token in run]
        self._positions[:count] = [*range(self._length, self._length + length)] * len(runs)
        self._wanted[:count] = ([all_rows] * (length - 1) + [True]) * len(runs)
        if (owners := [index // length for index in range(count)]) != self._owners:
            for index, owner in enumerate(owners):
                self._batch.seq_id[index][0] = owner
            self._owners = owners
        if status := llama_cpp.llama_decode(self._context, self._batch):
            raise MeasurementError(f"llama_decode() returned {status}")
        llama_cpp.llama_synchronize(self._context)
        self._length += length
