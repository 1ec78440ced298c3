"""Real models from the hub, against values that record.py took from transformers in f64."""

import json
from pathlib import Path

import numpy as np
import pytest

from keel import models
from models.hub import fetch
from under_test import DEVICE

RECORDED = json.loads(Path(__file__).with_name("recorded_real.json").read_text())
TOLERANCE = 1e-3

# The high-water mark in /proc starts afresh at exec, unlike the one that getrusage() gives.
REPORT_PEAK_MEMORY = """
import runpy, sys
try:
    runpy.run_module("keel", run_name="__main__")
finally:
    print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")), file=sys.stderr)
"""


@pytest.fixture(scope="module", params=["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def source(request):
    return fetch(request.param)


@pytest.fixture(scope="module")
def model(source):
    return models.load(source, device=DEVICE)


def test_logits_match_transformers_at_each_of_64_steps(source, model):
    expected = RECORDED[source.name]
    sequence = model.sequence()
    feeds = [expected["prompt_tokens"], *([token] for token in expected["tokens"][:-1])]
    logits = np.concatenate([sequence.feed(tokens) for tokens in feeds])

    assert logits.argmax(axis=1).tolist() == expected["tokens"]
    np.testing.assert_allclose(logits[:, expected["columns"]], expected["logits"], 0, TOLERANCE)
    np.testing.assert_allclose(logits.max(axis=1), expected["largest_logits"], 0, TOLERANCE)
    np.testing.assert_allclose(logits.mean(axis=1, dtype=np.float64), expected["mean_logits"], 0, TOLERANCE)


def test_the_command_gives_the_same_64_tokens_offline(source, python):
    expected = RECORDED[source.name]
    options = ["--model", source.name, "--device", DEVICE, "--max-tokens", "64", "--json"]
    process = python("-m", "keel", "generate", expected["prompt"], *options, HF_HUB_OFFLINE=1)
    assert (process.returncode, process.stderr) == (0, "")
    report = json.loads(process.stdout)
    for key in ("prompt_tokens", "tokens", "text"):
        assert report[key] == expected[key]


@pytest.mark.skipif(DEVICE != "host", reason="it measures the host's memory")
@pytest.mark.parametrize("weights", ["stored", "f16", "q4"])
def test_peak_memory_is_little_more_than_weights_and_cache(weights, source, python):
    options = ["--model", source.name, "--weights", weights, "--max-tokens", "4", "--json"]
    process = python("-c", REPORT_PEAK_MEMORY, "generate", "sail " * 520, *options)
    assert process.returncode == 0, process.stderr

    model = models.load(source, weights=weights)
    size = model.dimensions
    tokens = len(json.loads(process.stdout)["prompt_tokens"]) + 4
    cache_bytes = tokens * size.layers * 2 * size.kv_heads * size.head_dim * model.cache_dtype.itemsize
    assert int(process.stderr.split()[-2]) * 1024 <= 1.15 * (model.weight_bytes + cache_bytes) + 100e6
