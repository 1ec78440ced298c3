"""What quantising costs a real model: perplexity beside llama.cpp's, on the same tokens and at equal bits per weight.

Every run converts and quantises afresh, on both sides.
"""

import argparse
import contextlib
import dataclasses
import math
import pydoc_data.topics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import keel
import numpy as np
from keel import models

import checkpoints
from engines import Engine, KeelEngine, Logits
from measure import REAL_MODEL, MeasurementError, positive, progress
from report import Row
from shapes import SHAPES

SHAPE, STORED = SHAPES["smol"], "bf16"
FORMATS = [STORED, *checkpoints.QUANTISED]
WINDOW_TOKENS = 512
PERPLEXITY_TARGET = 1 / 1.01
# llama.cpp rounds its activations and its cache to 16 bits. More than this means that the models differ.
AGREEMENT = 0.005


class Score(NamedTuple):
    perplexity: float
    divergence: float
    """The mean Kullback-Leibler divergence from the predictions of Keel's unquantised model."""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text", type=Path, help="a UTF-8 file (default: the manual that Python's help() shows)")
    parser.add_argument("--windows", type=positive, default=8, help=f"of {WINDOW_TOKENS} tokens each (default: 8)")
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    source = models.locate(REAL_MODEL)
    windows = spread_windows(models.Tokenizer(source).encode(read_text(options.text)), options.windows)
    engines: dict[str, Engine] = {
        weights: KeelEngine(models.load(source, device=device, weights=weights), WINDOW_TOKENS) for weights in FORMATS
    }
    with contextlib.ExitStack() as stack:
        if not options.keel_only:
            engines |= open_peers(source.weight_files()[0], device.facts["threads"], stack)
        scores = score(engines, windows)

    if peer_name(STORED) in scores:
        ours, theirs = scores[STORED].perplexity, scores[peer_name(STORED)].perplexity
        if not abs(theirs / ours - 1) < AGREEMENT:
            raise MeasurementError(f"with {STORED} weights Keel's perplexity is {ours} and llama.cpp's is {theirs}")
    perplexities = {name: result.perplexity for name, result in scores.items()}
    divergences = {name: result.divergence for name, result in scores.items()}
    bits = {name: 8 * engine.weight_bytes / SHAPE.weight_count() for name, engine in engines.items()}
    for weights in FORMATS:
        yield row(weights, "perplexity", "ppl", perplexities, PERPLEXITY_TARGET)
        if weights != STORED:  # For information: it varies less with the text than perplexity does.
            yield dataclasses.replace(row(weights, f"divergence from {STORED}", "nats", divergences), ratio=None)
        yield row(weights, "size", "bits/weight", bits)


def row(weights: str, what: str, unit: str, costs: Mapping[str, float], target: float = 1.0) -> Row:
    peer = peer_name(weights)
    peers, ratio = ({peer: costs[peer]}, costs[peer] / costs[weights]) if peer in costs else ({}, None)
    return Row(f"{SHAPE.name}-Instruct {weights} {what}", unit, costs[weights], peers, None, ratio, target)


def peer_name(weights: str) -> str:
    return f"llama.cpp {checkpoints.gguf_type(weights)}"


def read_text(path: Path | None) -> str:
    if path is None:
        version = sys.version.split()[0]
        progress(f"text: pydoc_data.topics of Python {version}, (c) Python Software Foundation, under the PSF License")
        return "\n".join(pydoc_data.topics.topics.values())
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise MeasurementError(f"cannot read {path}: {error}") from error


def spread_windows(tokens: list[int], count: int) -> list[list[int]]:
    """Evenly spaced, so that no one passage decides the result."""
    stride = len(tokens) // count
    if stride < WINDOW_TOKENS:
        raise MeasurementError(f"{count} windows take {count * WINDOW_TOKENS} tokens, and the text has {len(tokens)}")
    return [tokens[index * stride :][:WINDOW_TOKENS] for index in range(count)]


def open_peers(weights_file: Path, threads: int, stack: contextlib.ExitStack) -> dict[str, Engine]:
    import peer  # Not installed for --keel-only.

    peer.start()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keel-bench-")))
    checkpoints.write_gguf(folder / STORED, SHAPE, STORED, weights_file)
    for weights in checkpoints.QUANTISED:
        peer.quantize(folder / STORED, folder / weights, checkpoints.gguf_type(weights))
    engines: dict[str, Engine] = {}
    for weights in FORMATS:
        model = stack.enter_context(contextlib.closing(peer.LlamaModel(folder / weights)))
        engine = peer.LlamaEngine(model, peer.Settings(threads), WINDOW_TOKENS)
        engines[peer_name(weights)] = stack.enter_context(contextlib.closing(engine))
    return engines


def score(engines: Mapping[str, Engine], windows: Sequence[list[int]]) -> dict[str, Score]:
    """Each window starts from an empty cache, and every token of it but the first is predicted."""
    totals = {name: np.zeros(2) for name in engines}
    for number, window in enumerate(windows, 1):
        progress(f"window {number} of {len(windows)}")
        reference = log_softmax(engines[STORED].all_logits(window[:-1]))
        chances = np.exp(reference)
        for name, engine in engines.items():
            predicted = reference if name == STORED else log_softmax(engine.all_logits(window[:-1]))
            surprise = -predicted[range(len(predicted)), window[1:]].mean(dtype=np.float64)
            totals[name] += surprise, (chances * (reference - predicted)).sum(axis=1).mean(dtype=np.float64)
    return {name: Score(math.exp(total[0] / len(windows)), total[1] / len(windows)) for name, total in totals.items()}


def log_softmax(logits: Logits) -> Logits:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
