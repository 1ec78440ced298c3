"""Seeded checkpoints: the same weights as a Hugging Face folder for Keel and as GGUF for llama.cpp.

Speed does not depend on what the weights are, so nothing is downloaded. They are written once, to build-models/.
"""

import itertools
import json
import math
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt
import safetensors.numpy

from measure import ROOT, MeasurementError, progress
from shapes import Shape

Array = npt.NDArray[Any]

DTYPES = {"bf16": np.dtype(ml_dtypes.bfloat16), "f16": np.dtype(np.float16)}
QUANTISED = {"q8": "Q8_0", "q4": "Q4_0"}  # Keel's formats, and llama.cpp's of the same size.
_PIECE_ELEMENTS = 1 << 20


def gguf_type(weights: str) -> str:
    return QUANTISED.get(weights, weights.upper())


def hugging_face_folder(shape: Shape, weights: str) -> Path:
    """For a quantised format, the checkpoint that both sides quantise."""
    dtype = "bf16" if weights in QUANTISED else weights
    return cached(f"{shape.name}-{dtype}", lambda path: _write_folder(path, shape, dtype))


def gguf_file(shape: Shape, weights: str) -> Path:
    def write(path: Path) -> None:
        if weights in QUANTISED:
            import peer  # Not installed for --keel-only.

            peer.quantize(gguf_file(shape, "bf16"), path, gguf_type(weights))
        else:
            write_gguf(path, shape, weights, hugging_face_folder(shape, weights) / "model.safetensors")

    return cached(f"{shape.name}-{weights}.gguf", write)


def cached(name: str, write: Callable[[Path], None]) -> Path:
    path = ROOT / "build-models" / name
    if not path.exists():
        progress(f"writing {path.relative_to(ROOT)}")
        path.parent.mkdir(exist_ok=True)
        partial = path.with_name(f"{name}.partial")
        write(partial)
        partial.rename(path)
    return path


def _seeded_piece(name: str, dims: tuple[int, ...], start: int) -> Array:
    count = min(_PIECE_ELEMENTS, math.prod(dims) - start)
    noise = np.random.default_rng([zlib.crc32(name.encode()), start]).standard_normal(count, np.float32)
    if len(dims) == 2:
        return noise * dims[1] ** -0.5  # Activations keep their size, so attention has a say in the logits.
    return 0.1 * noise + ("norm" in name)


def _write_weights(path: Path, tensors: dict[str, tuple[int, ...]], dtype: str) -> None:
    """In pieces, on every core: a billion weights would take one core half a minute."""
    size = DTYPES[dtype].itemsize
    bounds = itertools.pairwise(itertools.accumulate((size * math.prod(dims) for dims in tensors.values()), initial=0))
    entries = {
        name: {"dtype": dtype.upper(), "shape": dims, "data_offsets": span}
        for (name, dims), span in zip(tensors.items(), bounds, strict=True)
    }
    header = json.dumps(entries).encode()
    header += b" " * (-(8 + len(header)) % 64)
    with path.open("wb", buffering=0) as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        data = file.write(len(header).to_bytes(8, "little") + header)

        def write(name: str, start: int) -> None:
            piece = _seeded_piece(name, tensors[name], start).astype(DTYPES[dtype]).view(np.uint8)
            if os.pwrite(file.fileno(), piece, data + entries[name]["data_offsets"][0] + size * start) < len(piece):
                raise MeasurementError(f"the disk has no room for {path}")

        pieces = [
            (name, start) for name, dims in tensors.items() for start in range(0, math.prod(dims), _PIECE_ELEMENTS)
        ]
        list(threads.map(write, *zip(*pieces, strict=True)))


def _write_folder(folder: Path, shape: Shape, dtype: str) -> None:
    folder.mkdir(exist_ok=True)
    _write_weights(folder / "model.safetensors", shape.tensors(), dtype)
    config = {
        "model_type": shape.model_type,
        "architectures": [f"{shape.model_type.capitalize()}ForCausalLM"],
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.hidden,
        "intermediate_size": shape.intermediate,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "vocab_size": shape.vocabulary,
        "max_position_embeddings": shape.context,
        "rope_theta": shape.rope_theta,
        "rms_norm_eps": shape.epsilon,
        "hidden_act": "silu",
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(shape.vocabulary)))


def _tokenizer(size: int) -> dict[str, Any]:
    """A byte-level BPE tokenizer with as many tokens and merges as the real one, to take about as much memory."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    singles = [chr(code) for code in (*printable, *range(256, 512 - len(printable)))]
    words = ("".join(word) for length in itertools.count(2) for word in itertools.product("abcdef", repeat=length))
    merged = list(itertools.islice(words, size - len(singles)))
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(singles + merged)},
            "merges": [[word[:-1], word[-1]] for word in merged],
        },
    }


def _interleave_halves(rows: Array, heads: int) -> Array:
    """llama.cpp's Llama rotates neighbouring channels, where Hugging Face's pairs the two halves of a head."""
    return rows.reshape(heads, 2, -1, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)


def write_gguf(path: Path, shape: Shape, dtype: str, weights: Path) -> None:
    import gguf  # A run on a device does without it.

    writer = gguf.GGUFWriter(path, shape.model_type)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.intermediate)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(shape.context)
    writer.add_rope_freq_base(shape.rope_theta)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[shape.model_type.upper()], shape.layers)
    for name, tensor in safetensors.numpy.load_file(weights).items():
        if shape.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = _interleave_halves(tensor, shape.heads if "q_proj" in name else shape.kv_heads)
        gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if tensor.ndim == 1:
            writer.add_tensor(gguf_name, tensor.astype(np.float32))  # llama.cpp takes these in no other type.
        else:
            writer.add_tensor(gguf_name, tensor.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType[gguf_type(dtype)])

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
