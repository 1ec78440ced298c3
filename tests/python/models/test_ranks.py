"""A model on several ranks gives the bits that one process does, which test_tiny.py holds to transformers."""

import numpy as np
import pytest

import keel
from keel import models
from models import checkpoints
from operators.floats import assert_same_bytes
from operators.harness import fails, out_of_range, refused

PROMPT = checkpoints.prompt(40)


@pytest.fixture
def reshaped(tmp_path):
    """Writes a Llama checkpoint with other sizes."""

    def write(heads, kv_heads, **settings):
        sizes = {"num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": 8, "num_hidden_layers": 2}
        return checkpoints.write(tmp_path / "reshaped", checkpoints.Recipe(checkpoints.LLAMA | sizes | settings))

    return write


def logits_of(model, prompt=PROMPT):
    """Of a prompt, of single steps, and of a batch with a fork in it."""
    cache = model.cache(len(prompt) + 64)
    first = cache.sequence()
    steps = [first.feed(prompt, all_rows=True), *(first.feed([token]) for token in (0, model.vocab_size - 1))]
    return np.concatenate([*steps, cache.feed({first.fork(): [5, 6], first: [7], cache.sequence(): prompt[:3]})])


def check(ranks, source, prompt=PROMPT, **options):
    expected = logits_of(models.load(source, **options), prompt)
    for logits in ranks.each(lambda group: logits_of(models.load(source, group=group, **options), prompt)):
        assert_same_bytes(logits, expected)


@pytest.mark.parametrize(
    ("recipe", "size", "options"),
    [
        ("llama", 1, {}),
        ("llama_sharded", 2, {"cache_dtype": "bf16"}),
        ("llama_tied", 5, {}),
        ("llama_tied_head_only", 2, {"weights": "f16"}),
        ("llama_attention_bias", 3, {"weights": "bf16"}),
        ("rope_yarn", 3, {}),
        ("qwen2_window", 3, {}),
        ("qwen2_tied_bf16", 2, {"weights": "f32"}),
        ("gpt2", 2, {}),
        ("gpt2_untied", 5, {"weights": "bf16"}),
        ("gpt2_inner", 3, {"weights": "q8"}),
        *(
            (f"{family}_groups", size, {"weights": weights})
            for family in ("llama", "qwen2", "gpt2")
            for size, weights in ((2, "q8"), (3, "q4"))
        ),
    ],
)
def test_every_architecture_and_format(ranks_of, checkpoint, recipe, size, options):
    check(ranks_of(size), checkpoint(recipe), **options)


@pytest.mark.parametrize("recipe", ["llama_long", "rope_dynamic_long"])
def test_a_prompt_of_several_chunks(ranks_of, checkpoint, recipe):
    check(ranks_of(2), checkpoint(recipe), checkpoints.prompt(600))


@pytest.mark.parametrize(
    ("heads", "kv_heads", "size", "cached"),
    [
        (9, 3, 2, [[0, 1], [1, 2]]),  # SmolLM2's.
        (14, 2, 3, [[0], [0, 1], [1]]),  # Qwen2.5's.
        (21, 7, 3, [[0, 1, 2], [2, 3, 4], [4, 5, 6]]),  # The second rank starts and ends within a key/value head.
        (6, 1, 3, [[0], [0], [0]]),
        (3, 3, 5, [[0], [1], [2], [2], [2]]),
    ],
)
def test_heads_that_do_not_divide(ranks_of, reshaped, heads, kv_heads, size, cached):
    ranks, folder = ranks_of(size), reshaped(heads, kv_heads, attention_bias=True, vocab_size=263, intermediate_size=7)
    check(ranks, folder)
    assert [list(models.load(folder, group=group).cached_heads) for group in ranks.groups] == cached


@pytest.mark.parametrize(
    ("recipe", "weights"),
    [("llama_attention_bias", "f16"), ("qwen2_groups", "q4"), ("gpt2_groups", "q8"), ("gpt2", "stored")],
)
def test_an_exported_file(ranks_of, checkpoint, tmp_path, recipe, weights):
    models.export(checkpoint(recipe), path := tmp_path / "model.keel", weights=weights, cache_dtype="f16")
    check(ranks_of(3), path)


def test_a_file_whose_config_does_not_fit_its_weights_is_refused(ranks_of, checkpoint, tmp_path):
    models.export(checkpoint(), path := tmp_path / "model.keel")
    graph = keel.Graph.load(path)
    graph.set_metadata(config=graph.metadata["config"].replace("88", "80"))
    with fails(keel.Status.INVALID_ARGUMENT, "layers.0.mlp.gate_proj.weight"):
        models.load(models.ModelFile("edited", graph), group=ranks_of(2).groups[0])


@pytest.mark.parametrize(("recipe", "norms"), [("llama", 7), ("gpt2", 14)])
def test_a_rank_holds_its_share_of_all_but_the_norms(ranks_of, checkpoint, recipe, norms):
    folder, norm_bytes = checkpoint(recipe), norms * 48 * 4
    whole = models.load(folder)
    for group in ranks_of(2).groups:
        model = models.load(folder, group=group)
        assert model.weight_bytes - norm_bytes == (whole.weight_bytes - norm_bytes) / 2
        assert model.cache(16, shareable=True).storage.nbytes == whole.cache(16, shareable=True).storage.nbytes / 2


def test_all_ranks_follow_the_first_ones_sampling(ranks_of, checkpoint):
    folder = checkpoint()

    def tokens(group, seed):
        sampling = models.Sampling(temperature=1.5, repetition_penalty=1.2, seed=seed)
        return list(models.generate(models.load(folder, group=group), PROMPT, 30, sampling))

    assert tokens(None, 0) != tokens(None, 1)
    assert ranks_of(3).each(lambda group: tokens(group, group.rank)) == [tokens(None, 0)] * 3


def test_a_token_that_no_rank_holds_fails_the_graph(ranks_of, checkpoint):
    folder = checkpoint()

    def work(group):
        model = models.load(folder, group=group)
        zero, one = np.zeros(1, np.int32), np.ones(1, np.int32)
        state = [np.zeros((1, 16, 1, 12), np.float32) for _ in range(6)]
        model.op(one * checkpoints.VOCAB, zero, zero, zero[None], one, one, zero, out=[None, *state])

    first, second = sorted(ranks_of(2).outcomes(work), key=lambda error: error.status == keel.Status.PEER_LOST)
    with out_of_range("index"):
        raise first
    assert second.status in (first.status, keel.Status.PEER_LOST)  # It may hear of the other's failure before its own.


def test_what_is_no_group_is_refused(checkpoint):
    with refused("group"):
        models.load(checkpoint(), group=2)
