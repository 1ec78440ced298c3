"""Batches, chunks and the paged cache change no bit, and misuse changes nothing."""

import numpy as np
import pytest

import keel
from keel import Status, models
from models.checkpoints import VOCAB, prompt


@pytest.fixture(params=["qwen2_window", "gpt2"])
def model(request, checkpoint):
    return models.load(checkpoint(request.param))


def test_each_sequence_of_a_batch_gets_the_bits_it_gets_alone(model):
    prompts = [prompt(length, seed) for seed, length in enumerate([1, 500, 37, 16, 600])]  # Two straddle a chunk's end.
    cache = model.cache(2048)
    together, alone = [cache.sequence() for _ in prompts], [model.sequence() for _ in prompts]
    feeds = prompts
    for _ in range(20):  # Long enough for the sequences' blocks to interleave.
        logits = np.asarray(cache.feed(dict(zip(together, feeds, strict=True))))
        expected = [sequence.feed(tokens) for sequence, tokens in zip(alone, feeds, strict=True)]
        np.testing.assert_array_equal(logits, np.concatenate(expected))
        feeds = logits.argmax(axis=1)[:, None]


@pytest.mark.parametrize("step", [1, 7, 100, 513])
def test_a_prompt_gives_the_same_bits_however_it_is_cut(model, step):
    tokens = prompt(1100)
    whole = np.asarray(model.sequence().feed(tokens, all_rows=True))
    sequence = model.sequence()
    pieces = [sequence.feed(tokens[start : start + step], all_rows=True) for start in range(0, len(tokens), step)]
    np.testing.assert_array_equal(np.concatenate(pieces), whole)
    np.testing.assert_array_equal(model.sequence().feed(tokens), whole[-1:])


def test_threads_change_no_bit(checkpoint):
    one, three = (models.load(checkpoint(), device=keel.Device("host", threads=count)) for count in (1, 3))
    np.testing.assert_array_equal(one.sequence().feed(prompt(300)), three.sequence().feed(prompt(300)))


def test_generation_reuses_one_plan(model):
    sequence = model.sequence()
    sequence.feed([1])
    plans = model.op.facts["plans"]
    for token in prompt(50):
        sequence.feed([token])
    assert model.op.facts["plans"] == plans == 1


def test_a_truncated_sequence_goes_on_as_if_it_had_never_been_longer(model):
    sequence = model.sequence(64)
    sequence.feed(prompt(60))
    sequence.truncate(20)
    np.testing.assert_array_equal(sequence.feed(prompt(30, 1)), model.sequence().feed(prompt(20) + prompt(30, 1)))
    assert sequence.length == 50


def test_a_dropped_sequence_gives_its_blocks_back(model):
    cache = model.cache(32)
    first, second = cache.sequence(), cache.sequence()
    expected = first.feed(prompt(20))
    with pytest.raises(keel.Error, match="the cache is full") as raised:
        second.feed(prompt(20))
    assert raised.value.status == Status.OUT_OF_MEMORY
    del first
    assert cache.bytes_in_use == 0
    np.testing.assert_array_equal(second.feed(prompt(20)), expected)


@pytest.mark.parametrize(
    ("tokens", "status", "message"),
    [
        ([], Status.INVALID_ARGUMENT, "at least one"),
        ([1, -1], Status.OUT_OF_RANGE, "got -1"),
        ([VOCAB], Status.OUT_OF_RANGE, f"got {VOCAB}"),
        ([0] * 2048, Status.LIMIT_EXCEEDED, "context"),
    ],
)
def test_a_refused_batch_changes_no_sequence(model, tokens, status, message):
    cache = model.cache(4096)
    good, bad = cache.sequence(), cache.sequence()
    bad.feed([5])
    with pytest.raises(keel.Error, match=message) as raised:
        cache.feed({good: prompt(40), bad: tokens})
    assert raised.value.status == status
    assert (good.length, bad.length) == (0, 1)


def test_a_failed_run_gives_back_the_blocks_it_took(model):
    sequence, read_only = model.sequence(), np.zeros((1, VOCAB), np.float32)
    read_only.flags.writeable = False
    with pytest.raises(keel.Error, match="read-only"):
        sequence.feed(prompt(40), out=keel.from_dlpack(read_only))
    assert (sequence.length, sequence.cache.bytes_in_use) == (0, 0)


def test_the_graph_has_the_documented_signature(model):
    names = ["tokens", "positions", "slots", "block_table", "kv_lens", "q_lens", "rows"]
    assert [port.name for port in model.op.schema.inputs] == names
    size, tokens = model.dimensions, np.array(prompt(3), np.int32)
    shape = 2, 16, size.kv_heads, size.head_dim
    state = {f"{kind}_cache.{n}": np.full(shape, np.nan, np.float32) for n in range(size.layers) for kind in "kv"}
    arguments = [0, 1, 2], [16, 17, 18], [[1]], [3], [3], [2]

    logits, *_ = model.op(tokens, *(np.array(values, np.int32) for values in arguments), out=state)

    np.testing.assert_array_equal(logits, model.sequence().feed(tokens))
    written = ~np.isnan(state["v_cache.1"]).reshape(32, -1).any(axis=1)
    assert np.flatnonzero(written).tolist() == [16, 17, 18]


@pytest.mark.parametrize("length", [0, 5, 32, 37])
def test_forks_share_blocks_and_get_the_bits_they_get_alone(model, length):
    cache, prefix = model.cache(256), prompt(length)
    original = cache.sequence()
    if prefix:
        original.feed(prefix)
    used = cache.bytes_in_use
    feeds = {
        sequence: prompt(3 + 10 * n, n + 1) for n, sequence in enumerate([original.fork(), original, original.fork()])
    }
    assert cache.bytes_in_use == used

    expected = [model.sequence().feed(prefix + tokens + [9], all_rows=True)[-2:] for tokens in feeds.values()]
    logits = [cache.feed(feeds), cache.feed({sequence: [9] for sequence in feeds})]
    np.testing.assert_array_equal(np.stack(logits, axis=1), expected)
    del original, feeds
    assert cache.bytes_in_use == 0


def test_rewriting_a_shared_block_leaves_the_other_holder_alone(model):
    first = model.sequence(64)
    first.feed(prompt(32))
    second = first.fork()
    second.truncate(10)
    np.testing.assert_array_equal(second.feed(prompt(4, 1)), model.sequence().feed(prompt(10) + prompt(4, 1)))
    del second
    np.testing.assert_array_equal(first.feed([1]), model.sequence().feed([*prompt(32), 1]))


def test_the_last_holder_of_a_block_needs_no_copy(model):
    cache = model.cache(32)
    first = cache.sequence()
    first.feed(prompt(5))
    second, third = first.fork(), first.fork()
    with pytest.raises(keel.Error, match="needs 2 more blocks of 16 tokens, and 1 are free"):
        cache.feed({first: [1], second: [2]})
    del third
    expected = [model.sequence().feed([*prompt(5), token]) for token in (1, 2)]
    np.testing.assert_array_equal(cache.feed({first: [1], second: [2]}), np.concatenate(expected))
