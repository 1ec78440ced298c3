"""Every architecture and setting, on seeded checkpoints, against values that record.py took from transformers."""

import json
from pathlib import Path

import numpy as np
import pytest

from keel import models
from models import checkpoints
from under_test import DEVICE

RECORDED = json.loads(Path(__file__).with_name("recorded_tiny.json").read_text())
TOLERANCE = 1e-3


@pytest.mark.parametrize("name", checkpoints.RECIPES)
def test_logits_and_greedy_tokens_match_transformers(name, checkpoint, caplog):
    expected, folder = RECORDED[name], checkpoint(name)
    prompt = checkpoints.prompt(checkpoints.RECIPES[name].prompt_length)
    model = models.load(folder, device=DEVICE)

    sequence = model.sequence()
    logits = np.asarray(sequence.feed(prompt, all_rows=True))
    np.testing.assert_allclose(logits[expected["rows"]][:, expected["columns"]], expected["logits"], 0, TOLERANCE)
    for token in expected["tokens"][:-1]:
        logits = np.asarray(sequence.feed([token]))
    np.testing.assert_allclose(logits[0, expected["columns"]], expected["last_step_logits"], 0, TOLERANCE)

    sampling = models.GenerationConfig(models.locate(folder)).sampling()
    assert list(models.generate(model, prompt, len(expected["tokens"]), sampling)) == expected["tokens"]
    assert not caplog.records


@pytest.mark.parametrize("name", [name for name, recipe in checkpoints.RECIPES.items() if recipe.unlike])
def test_ignoring_the_setting_would_be_noticed(name):
    plain = RECORDED[checkpoints.RECIPES[name].unlike]
    assert np.abs(np.subtract(RECORDED[name]["logits"], plain["logits"])).max() > 10 * TOLERANCE


@pytest.mark.parametrize(
    ("stored", "weights", "twin"),
    [("llama", "f16", "llama_f16"), ("llama", "bf16", "llama_bf16"), ("gpt2", "bf16", "gpt2_bf16")],
)
def test_converted_weights_equal_a_checkpoint_saved_in_that_type(stored, weights, twin, checkpoint):
    converted, saved = models.load(checkpoint(stored), weights=weights), models.load(checkpoint(twin))
    prompt = checkpoints.prompt(20)
    np.testing.assert_array_equal(converted.sequence().feed(prompt), saved.sequence().feed(prompt))
    assert converted.weight_bytes == saved.weight_bytes


def test_widening_weights_changes_no_bit_since_arithmetic_is_f32(checkpoint):
    folder, prompt = checkpoint("llama_bf16"), checkpoints.prompt(20)
    stored, widened = models.load(folder), models.load(folder, weights="f32")
    np.testing.assert_array_equal(widened.sequence().feed(prompt), stored.sequence().feed(prompt))
    assert widened.weight_bytes == 2 * stored.weight_bytes


def test_a_tied_embedding_is_kept_once_even_if_saved_twice(checkpoint):
    tied, twice, untied = (
        models.load(checkpoint(name)).weight_bytes for name in ("llama_tied", "llama_tied_saved_twice", "llama")
    )
    assert tied == twice == untied - checkpoints.VOCAB * checkpoints.LLAMA["hidden_size"] * 4


@pytest.mark.parametrize(("dtype", "tolerance"), [("f16", 0.05), ("bf16", 0.4)])
def test_a_narrow_cache_is_half_the_size_and_close(dtype, tolerance, checkpoint):
    folder, prompt = checkpoint(), checkpoints.prompt(70)
    wide, narrow = models.load(folder).sequence(), models.load(folder, cache_dtype=dtype).sequence()
    difference = np.abs(np.asarray(wide.feed(prompt)) - np.asarray(narrow.feed(prompt))).max()
    assert 0 < difference < tolerance
    assert wide.cache.bytes_in_use == 2 * narrow.cache.bytes_in_use == 80 * 3 * 2 * 2 * 12 * 4
