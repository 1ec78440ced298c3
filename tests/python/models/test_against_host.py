"""A device against the host, which the other tests hold to transformers. The sizes reach a GPU's fast kernels."""

import functools
from unittest import mock

import numpy as np
import pytest

from keel import Graph, models
from models import checkpoints
from under_test import DEVICE

pytestmark = pytest.mark.skipif(DEVICE == "host", reason="KEEL_TEST_DEVICE names no device to compare with the host")

_LLAMA = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "tie_word_embeddings": True}
CONFIGS = {
    "llama": checkpoints.LLAMA | _LLAMA,
    "qwen2": checkpoints.QWEN2 | _LLAMA | {"num_attention_heads": 2, "num_key_value_heads": 1},  # Heads of 128.
    "gpt2": checkpoints.GPT2 | {"n_embd": 256, "n_layer": 2},
}
PROMPT = checkpoints.prompt(150)
# The error of a row of logits, as a share of its size. An unrelated row would be at 1.4.
EXACT, ROUNDED = 1e-4, 0.03


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @functools.cache
    def write(family):
        recipe = checkpoints.Recipe(CONFIGS[family])
        # So activations keep their size, and rounding is not magnified from layer to layer.
        arrays = {
            name: array * 0.3 if array.ndim == 2 else array for name, array in checkpoints.tensors(recipe).items()
        }
        return checkpoints.write(tmp_path_factory.mktemp(family), recipe, arrays)

    return write


def logits_of(model):
    """Of a prompt and its continuation, single steps, a mixed batch, and a step of 16 sequences."""
    cache = model.cache(640)
    first = cache.sequence()
    rows = [first.feed(PROMPT[:100], all_rows=True), first.feed(PROMPT[100:])]
    rows += [first.feed([token]) for token in range(12)]
    rows.append(cache.feed({first.fork(): [5, 6], first: [7], cache.sequence(): PROMPT[:3]}))
    rows.append(cache.feed({first.fork(): [token] for token in range(16)}))
    return np.concatenate(rows)


def load_unrounded(folder, weights):
    """On the host, without the leave to round activations to 8 bits that quantised weights give."""
    node = Graph.node

    def exact_node(*arguments, **attrs):
        return node(*arguments, **{name: value for name, value in attrs.items() if name != "compute"})

    with mock.patch.object(Graph, "node", exact_node):
        return models.load(folder, weights=weights, cache_dtype="f32")


@pytest.mark.parametrize("compute", models.COMPUTE_TYPES)
@pytest.mark.parametrize("weights", ["f32", "f16", "bf16", "q8", "q4"])
@pytest.mark.parametrize("family", CONFIGS)
def test_logits_and_greedy_tokens(folder_of, family, weights, compute):
    never_rounds = DEVICE.startswith("opencl")
    host = load_unrounded(folder_of(family), weights)
    device = models.load(folder_of(family), weights=weights, cache_dtype=compute, compute=compute, device=DEVICE)
    tolerance = EXACT if compute == "f32" and (never_rounds or not weights.startswith("q")) else ROUNDED
    expected = logits_of(host)
    errors = np.linalg.norm(logits_of(device) - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < tolerance, f"row {errors.argmax()}"

    # Rounding may decide a near tie, so the host judges each token after those that the device chose.
    tokens = list(models.generate(device, PROMPT[:10], 24))
    rows = np.asarray(host.sequence().feed(PROMPT[:10] + tokens[:-1], all_rows=True))[9:]
    assert (rows.max(axis=1) - rows[range(24), tokens] < 4 * tolerance * rows.std(axis=1)).all()


@pytest.mark.skipif(DEVICE.startswith("ascend"), reason="only Keel's own kernels promise the same bits")
@pytest.mark.parametrize("family", CONFIGS)
def test_exact_arithmetic_gives_the_same_bits_in_any_batch_and_cut(folder_of, family):
    cache = models.load(folder_of(family), weights="bf16", device=DEVICE).cache(256)
    expected = np.asarray(cache.sequence().feed(PROMPT[:40], all_rows=True))
    alone, batched, other = cache.sequence(), cache.sequence(), cache.sequence()
    for token, row in zip(PROMPT, expected, strict=False):
        np.testing.assert_array_equal(np.asarray(alone.feed([token]))[0], row)
        np.testing.assert_array_equal(np.asarray(cache.feed({other: [7, 8, 9], batched: [token]}))[1], row)


def test_a_file_gives_the_bits_of_its_checkpoint(folder_of, tmp_path):
    options = {"weights": "bf16", "compute": "bf16"}
    models.export(folder_of("llama"), path := tmp_path / "model.keel", **options)
    expected = logits_of(models.load(folder_of("llama"), device=DEVICE, **options))
    np.testing.assert_array_equal(logits_of(models.load(path, device=DEVICE)), expected)
