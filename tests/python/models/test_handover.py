"""A sequence that moves to another cache, by sharing its storage or by copying its pages, keeps every bit."""

import numpy as np
import pytest

import keel
from keel import Status, models
from models.checkpoints import prompt


@pytest.fixture(params=["llama", "gpt2"])
def model(request, checkpoint):
    return models.load(checkpoint(request.param))


def scattered_sequence(cache, tokens):
    """Reads the tokens in turns with another sequence, so that its blocks are not all in a row."""
    sequence, other = cache.sequence(), cache.sequence()
    for start in range(0, len(tokens), 24):
        other.feed(prompt(16))
        logits = sequence.feed(tokens[start : start + 24])
    return sequence, logits


@pytest.mark.parametrize("length", [1, 32, 75])
@pytest.mark.parametrize("route", ["storage", "pages"])
def test_generation_goes_on_in_another_cache(model, route, length):
    tokens, sampling = prompt(length), models.Sampling(temperature=1.0, repetition_penalty=1.3, seed=5)
    theirs, logits = scattered_sequence(model.cache(256, shareable=route == "storage"), tokens)
    if route == "storage":
        with keel.export_tensor(theirs.cache.storage) as share:
            mine = model.cache_in(keel.import_tensor(share.token)).adopt(length, theirs.blocks)
    else:
        mine = model.cache(128).adopt(length)
        stream = np.concatenate(theirs.pages())
        for page in mine.pages():
            page.copy_from(stream[: page.shape[0]])
            stream = stream[page.shape[0] :]
        assert len(stream) == 0
    np.testing.assert_array_equal(mine.fork().feed([3]), model.sequence().feed([*tokens, 3]))
    logits_before = np.array(logits)
    generated = list(models.generate(model, tokens, 20, sampling, after=(mine, logits)))
    assert generated == list(models.generate(model, tokens, 20, sampling))
    np.testing.assert_array_equal(logits, logits_before)


def test_a_mistaken_handover_is_refused_and_takes_no_block(model):
    cache = model.cache(64, shareable=True)
    read_only = keel.export_tensor(cache.storage, read_only=True)
    for status, text, call in [
        (Status.INVALID_ARGUMENT, "length", lambda: cache.adopt(-1)),
        (Status.OUT_OF_MEMORY, "full", lambda: cache.adopt(65)),
        *((Status.INVALID_ARGUMENT, "blocks", lambda b=b: cache.adopt(20, b)) for b in ([0], [1, 1], [0, 4], [0, -1])),
        (Status.INVALID_ARGUMENT, "storage", lambda: model.cache_in(cache.storage[:1])),
        (Status.INVALID_ARGUMENT, "storage", lambda: model.cache_in(keel.empty(4))),
        (Status.INVALID_ARGUMENT, "storage", lambda: model.cache_in(model.cache(16).storage)),
        (Status.INVALID_ARGUMENT, "read-only", lambda: model.cache_in(keel.import_tensor(read_only.token))),
        (Status.INVALID_ARGUMENT, "after", lambda: models.generate(model, [1], 1, after=(cache.sequence(), None))),
    ]:
        with pytest.raises(keel.Error, match=text) as caught:
            call()
        assert caught.value.status == status
    assert cache.bytes_in_use == 0
