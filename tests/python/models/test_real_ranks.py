"""The real model on two ranks. Neither its 9 query heads nor its 3 key/value heads divide between them."""

import json
import re
import sys

import numpy as np
import pytest

from groups.launchers import launcher, run
from keel import models
from models.hub import fetch
from models.test_real import RECORDED, REPORT_PEAK_MEMORY, TOLERANCE

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPECTED = RECORDED[NAME]
STEPS = 8


@pytest.fixture(scope="module")
def source():
    return fetch(NAME)


def test_logits_match_transformers(source, ranks_of):
    feeds = [EXPECTED["prompt_tokens"], *([token] for token in EXPECTED["tokens"][: STEPS - 1])]

    def work(group):
        sequence = models.load(source, group=group).sequence(128)
        return np.concatenate([sequence.feed(tokens) for tokens in feeds])

    for logits in ranks_of(2).each(work):
        np.testing.assert_allclose(logits[:, EXPECTED["columns"]], EXPECTED["logits"][:STEPS], 0, TOLERANCE)


def test_the_command_gives_the_same_tokens_and_each_process_holds_half_of_the_weights(source):
    options = [EXPECTED["prompt"], "--max-tokens", str(STEPS), "--json"]
    process = run(*launcher("keel run"), sys.executable, "-c", REPORT_PEAK_MEMORY, "generate", *options)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["tokens"] == EXPECTED["tokens"][:STEPS]

    stored = sum(path.stat().st_size for path in source.weight_files())
    first, second = (1024 * int(kib) for kib in re.findall(r"VmHWM:\s*(\d+)", process.stderr))
    assert max(first, second) <= 1.15 * stored / 2 + 100e6 < stored
