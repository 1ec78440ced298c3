import functools
import json

import pytest

import keel
from examples.conftest import EXAMPLES
from keel import models
from models.hub import fetch

LOGITS_BYTES = 49152 * 4
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 4  # From the model's layers, key/value heads and head size.


@functools.cache
def in_one_process(name, text, count):
    source = fetch(name)
    prompt = models.Tokenizer(source).encode(text)
    return prompt, list(models.generate(models.load(source), prompt, count))


@pytest.mark.parametrize("route", ["--share", "shm:", "tcp://127.0.0.1:0"])
def test_two_processes_give_the_tokens_of_one(example, python, route):
    if route.startswith("tcp") and not (ucx := keel.transports()["transports"]["ucx"])["available"]:
        pytest.skip(ucx["reason"])
    script = example("handover")
    prompt, tokens = in_one_process(script.MODEL, script.PROMPT, script.NEW_TOKENS)
    finished = python(EXAMPLES / "handover.py", route)
    assert (finished.returncode, finished.stderr) == (0, "")
    result = json.loads(finished.stdout)
    assert result["tokens"] == tokens
    cache_bytes = 0 if route == "--share" else len(prompt) * CACHE_BYTES_PER_TOKEN
    assert 0 < result["received_bytes"] - LOGITS_BYTES - cache_bytes < 1000  # The note.
