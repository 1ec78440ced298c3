"""Choosing tokens, and when to stop."""

import itertools

import numpy as np
import pytest

import keel
from keel import Status, models
from keel.models import Sampling
from models import checkpoints
from under_test import DEVICE

PROMPT = checkpoints.prompt(10)


@pytest.fixture
def model(checkpoint):
    return models.load(checkpoint(max_position_embeddings=40), device=DEVICE)


def generated(model, count=20, **sampling):
    return list(models.generate(model, PROMPT, count, Sampling(**sampling)))


def drawn_one_by_one(model, count, sampling):
    """With all the bookkeeping on the host."""
    sequence, tokens, penalty = model.sequence(), list(PROMPT), np.float32(sampling.repetition_penalty)
    filters = {name: getattr(sampling, name) for name in ("temperature", "top_k", "top_p")}
    for step in range(count):
        logits = np.array(sequence.feed(tokens[sequence.length :]))
        seen = logits[0, tokens]
        logits[0, tokens] = np.where(seen > 0, seen / penalty, seen * penalty)
        rng = np.array([[sampling.seed, step]])
        drawn = keel.run("topk_topp_sampling", logits, rng=rng, input="logits", device=model.device, **filters)
        tokens += np.asarray(drawn).tolist()
    return tokens[len(PROMPT) :]


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(1.5, 50, 0.9, repetition_penalty=4, seed=2**40)])
def test_the_steps_keep_their_place_from_block_to_block(model, sampling):
    assert list(models.generate(model, PROMPT, 30, sampling)) == drawn_one_by_one(model, 30, sampling)


def test_steps_of_generations_that_are_interleaved_or_abandoned_disturb_no_other(model):
    expected = generated(model, 8)
    kept = models.generate(model, PROMPT, 8)
    for count, token in enumerate(expected):
        assert list(itertools.islice(models.generate(model, PROMPT, 20), count % 4)) == expected[: count % 4]
        assert next(kept) == token
    model.device.synchronize(60)


def test_between_steps_the_callers_sequence_holds_what_was_yielded_and_can_be_forked(model):
    sequence, tokens, forks = model.cache(256).sequence(), [], []
    for token in models.generate(model, PROMPT, 9, after=(sequence, sequence.feed(PROMPT))):
        assert sequence.length == len(PROMPT) + len(tokens)
        forks.append(sequence.fork())
        forks[-1].fork().feed([1])
        tokens.append(token)
    assert tokens == generated(model, 9)
    np.testing.assert_array_equal(forks[3].feed([5]), model.sequence().feed([*PROMPT, *tokens[:3], 5]))


def test_steps_that_fill_the_callers_cache_fail_after_the_last_token_that_fits(model):
    sequence = model.sequence(16)
    tokens = models.generate(model, PROMPT, 20, after=(sequence, sequence.feed(PROMPT)))
    assert list(itertools.islice(tokens, 7)) == generated(model, 7)
    with pytest.raises(keel.Error, match="the cache is full"):
        next(tokens)
    assert sequence.length == 16


def test_a_seed_repeats_its_draws_and_another_does_not(model):
    assert generated(model, temperature=1, seed=1) == generated(model, temperature=1, seed=1)
    assert generated(model, temperature=1, seed=1) != generated(model, temperature=1, seed=2)


@pytest.mark.parametrize("narrowest", [{"top_k": 1}, {"top_p": 1e-6}])
def test_the_narrowest_filter_is_greedy(model, narrowest):
    assert generated(model, temperature=2, **narrowest) == generated(model)


def test_each_step_draws_afresh_among_the_top_k(model):
    tokens = generated(model, 30, temperature=100, top_k=3)
    logits = np.asarray(model.sequence().feed(PROMPT + tokens[:-1], all_rows=True))[len(PROMPT) - 1 :]
    assert {int((row > row[token]).sum()) for row, token in zip(logits, tokens, strict=True)} == {0, 1, 2}


def test_it_ends_with_a_stop_token(model):
    tokens = generated(model)
    stop = tokens[5]
    assert list(models.generate(model, PROMPT, 20, stop_tokens=[stop])) == tokens[: tokens.index(stop) + 1]


@pytest.mark.parametrize(("count", "expected"), [(0, 0), (1, 1), (10**12, 30)])
def test_it_ends_at_the_count_or_the_context(model, count, expected):
    assert len(generated(model, count)) == expected


@pytest.mark.parametrize(
    "wrong", [{"temperature": -1}, {"temperature": np.nan}, {"top_k": -1}, {"top_p": 2}, {"repetition_penalty": 0}]
)
def test_wrong_sampling_is_refused_by_name(wrong):
    with pytest.raises(keel.Error, match=next(iter(wrong))):
        Sampling(**wrong)


def test_nan_weights_are_an_error_and_not_text(tmp_path):
    recipe = checkpoints.RECIPES["llama"]
    arrays = checkpoints.tensors(recipe)
    arrays["model.norm.weight"][3] = np.nan
    with pytest.raises(keel.Error, match="not numbers"):
        generated(models.load(checkpoints.write(tmp_path, recipe, arrays), device=DEVICE))


def test_the_checkpoint_suggests_filters_that_the_caller_can_override(checkpoint):
    suggested = {"do_sample": True, "temperature": 0.7, "top_k": 20, "top_p": 0.8, "eos_token_id": [3, 4]}
    config = models.GenerationConfig(models.locate(checkpoint(generation=suggested)))
    assert (config.temperature, config.stop_tokens) == (0.7, (3, 4))
    assert config.sampling(0.5, top_k=None, top_p=0.9) == Sampling(temperature=0.5, top_k=20, top_p=0.9)


@pytest.mark.parametrize("setting", [{"num_beams": 4}, {"no_repeat_ngram_size": 3}, {"bad_words_ids": [[1]]}])
@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_a_decoding_that_is_not_implemented_is_refused_by_name(checkpoint, setting, file):
    folder = checkpoint(**setting) if file == "config.json" else checkpoint(generation=setting)
    with pytest.raises(keel.Error, match=f": {file}: {next(iter(setting))} = ") as raised:
        models.GenerationConfig(models.locate(folder))
    assert raised.value.status == Status.UNSUPPORTED


def test_a_filter_that_is_not_implemented_matters_only_when_sampling(checkpoint):
    config = models.GenerationConfig(models.locate(checkpoint(generation={"min_p": 0.1})))
    assert config.sampling() == Sampling()
    with pytest.raises(keel.Error, match="min_p"):
        config.sampling(0.7)
