"""Block-quantised weights. `scripts/bench perplexity` measures their accuracy on a real model."""

import math
from dataclasses import replace

import numpy as np
import pytest

import keel
from keel import models
from models import checkpoints

RECIPES = ["llama_groups", "qwen2_groups", "gpt2_groups"]
PROMPT = checkpoints.prompt(40)


def logits(model, **options):
    return np.asarray(models.load(model, **options).sequence().feed(PROMPT, all_rows=True))


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def on_the_grid(name, array):
    """Gives a matrix groups of 32 inputs that 4 bits hold exactly, each with its own scale."""
    if array.ndim != 2 or "wpe" in name:
        return array
    by_input = ".c_" in name  # GPT-2's layers.
    outputs, inputs = array.T.shape if by_input else array.shape
    rng = np.random.default_rng(array.view(np.uint8).sum())
    codes = rng.integers(-8, 8, (outputs, inputs // 32, 32))
    codes[..., 0] = -8
    matrix = (codes * 2.0 ** rng.integers(-8, -4, (outputs, inputs // 32, 1))).reshape(outputs, inputs)
    return np.ascontiguousarray(matrix.T if by_input else matrix).astype(array.dtype)


@pytest.mark.parametrize("weights", ["q8", "q4"])
@pytest.mark.parametrize("name", RECIPES)
def test_weights_that_the_codes_hold_exactly_lose_only_the_activations_rounding(name, weights, tmp_path):
    recipe = checkpoints.RECIPES[name]
    arrays = {key: on_the_grid(key, array) for key, array in checkpoints.tensors(recipe).items()}
    folder = checkpoints.write(tmp_path, recipe, arrays)
    assert 1e-4 < relative_error(logits(folder, weights=weights), logits(folder)) < 0.03


@pytest.mark.parametrize("name", RECIPES)
def test_more_bits_come_closer(name, checkpoint):
    """These seeded models magnify rounding far more than trained ones do. Unrelated logits would be at 1.4."""
    folder = checkpoint(name)
    q8, q4 = (relative_error(logits(folder, weights=weights), logits(folder)) for weights in ("q8", "q4"))
    assert q8 < 0.12
    assert 3 * q8 < q4 < 0.7


@pytest.mark.parametrize(("weights", "bits"), [("q8", 8.5), ("q4", 4.5)])
@pytest.mark.parametrize("name", RECIPES)
def test_bits_per_weight(name, weights, bits, checkpoint, caplog):
    arrays = checkpoints.tensors(checkpoints.RECIPES[name])
    head = (
        "lm_head.weight"
        if "lm_head.weight" in arrays
        else next(key for key in arrays if "embed" in key or "wte" in key)
    )

    def size(key, array):
        return array.nbytes if array.ndim == 1 or "wpe" in key else array.size * (8.5 if key == head else bits) / 8

    model = models.load(checkpoint(name), weights=weights)
    assert model.weight_bytes == sum(size(key, array) for key, array in arrays.items())
    assert not caplog.records


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"weights": "bf16"}, "f32"),
        ({"weights": "q8"}, "f16"),
        ({"weights": "q4"}, "f16"),
        ({"weights": "q4", "compute": "bf16"}, "bf16"),
        ({"weights": "q4", "cache_dtype": "f32"}, "f32"),
    ],
    ids=str,
)
def test_the_cache_is_narrow_by_default_only_where_something_else_rounds(options, expected, checkpoint):
    assert models.load(checkpoint("llama_groups"), **options).cache_dtype == expected


def test_a_matrix_that_does_not_divide_into_groups_stays_as_stored(tmp_path, caplog):
    recipe = checkpoints.RECIPES["llama_groups"]
    folder = checkpoints.write(tmp_path, replace(recipe, config=recipe.config | {"intermediate_size": 88}))
    assert 0 < relative_error(logits(folder, weights="q8"), logits(folder)) < 0.12
    assert len(caplog.messages) == 1
    assert caplog.messages[0].endswith(", ".join(f"layers.{layer}.mlp.down_proj.weight" for layer in range(3)))


@pytest.mark.parametrize("name", ["llama_groups", "gpt2_groups"])
def test_the_size_of_the_pieces_changes_no_bit(name, checkpoint, monkeypatch):
    folder = checkpoint(name)
    whole = logits(folder, weights="q4")
    for elements in (40, 450):  # Less than a row, and a number of rows that leaves a short last piece.
        monkeypatch.setattr("keel.models._conversion._PIECE_ELEMENTS", elements)
        np.testing.assert_array_equal(logits(folder, weights="q4"), whole)


@pytest.mark.parametrize("weights", ["q8", "q4"])
def test_batches_cuts_and_threads_change_no_bit(weights, checkpoint):
    folder = checkpoint("qwen2_groups")
    expected = logits(folder, weights=weights, device=keel.Device("host", threads=1))
    cache = models.load(folder, weights=weights, device=keel.Device("host", threads=3)).cache(256)
    sequence, other = cache.sequence(), cache.sequence()
    rows = [np.asarray(cache.feed({other: [7, 8, 9], sequence: [token]}))[1] for token in PROMPT]
    np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_weight_that_is_no_number_is_not_hidden(value, tmp_path):
    recipe = checkpoints.RECIPES["llama_groups"]
    arrays = checkpoints.tensors(recipe)
    arrays["model.layers.1.mlp.up_proj.weight"][3, 40] = value
    model = models.load(checkpoints.write(tmp_path, recipe, arrays), weights="q4")
    with pytest.raises(keel.Error, match="the logits are not numbers"):
        next(models.generate(model, PROMPT, 1))


def test_a_temporary_folder_that_cannot_be_written_is_named(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(keel.Error, match=r"cannot convert embed_tokens\.weight in the temporary folder"):
        models.load(checkpoint("llama_groups"), weights="q8")
