"""multinomial."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import BF16, F32, I32, I64, wide
from .harness import out_of_range
from .philox import LAST_UNIFORM, random_word
from .strategies import examples, floats, lengths, rngs

# A running sum this close to a draw, as a part of the total, may fall on either side of it in f32.
MARGIN = 1e-6


def check(host, rng, probs, draws, replacement):
    uniform = rng.random((len(probs), draws), F32)

    index = host.run("multinomial", probs=probs, uniform=uniform, num_samples=draws, replacement=replacement)

    assert (index.dtype, index.shape) == (I32, uniform.shape)
    for weights, picks, us in zip(np.fmax(wide(probs), 0), index, wide(uniform), strict=True):
        running = np.cumsum(weights)
        for pick, u in zip(picks, us, strict=True):
            if running[-1] == 0:
                assert pick == -1
                continue
            earliest, latest = np.searchsorted(running, running[-1] * (u + np.array([-MARGIN, MARGIN])), "right")
            assert earliest <= pick <= latest
            assert weights[pick] > 0
            if not replacement:
                weights[pick] = 0
                running = np.cumsum(weights)


@examples(80)
@given(rngs, st.integers(0, 3), lengths | st.just(700), floats, st.integers(0, 12), st.integers(0, 1))
def test_multinomial(host, rng, rows, vocabulary, dtype, draws, replacement):
    probs = rng.exponential(5, (rows, vocabulary)) * rng.choice([1, 1, 1, 0, -1, np.nan], (rows, vocabulary))
    check(host, rng, probs.astype(dtype), draws, replacement)


@pytest.mark.parametrize(("dtype", "draws", "replacement"), [(F32, 20, 0), (BF16, 2500, 1)], ids=str)
def test_a_real_vocabulary(host, rng, dtype, draws, replacement):
    check(host, rng, np.exp(4 * rng.standard_normal((2, 49_153))).astype(dtype), draws, replacement)


@pytest.mark.parametrize("vocabulary", [16, 17, 256, 257])
def test_drawing_more_than_a_row_has(host, rng, vocabulary):
    check(host, rng, rng.exponential(5, (2, vocabulary)).astype(F32), vocabulary + 20, 0)


def draw_at(host, row, uniforms, **options):
    probs, uniform = np.array([row], F32), np.array([uniforms], F32)
    return host.run("multinomial", probs=probs, uniform=uniform, num_samples=len(uniforms), **options)[0].tolist()


def test_a_draw_is_the_first_entry_whose_running_sum_exceeds_it(host):
    uniforms = [0, 0.124, 0.125, 0.625, LAST_UNIFORM]
    assert draw_at(host, [0, 1, 0, 4, 3, 0], uniforms, replacement=1) == [1, 1, 3, 4, 4]


def test_by_default_a_pick_is_not_replaced(host):
    assert draw_at(host, [0, 1, 0, 4, 3], [0] * 4) == [1, 3, 4, -1]


def test_small_weights_outlast_the_removal_of_a_large_one(host):
    row = np.zeros(1000)
    row[[3, 4, 900]] = 1e30, 1e-30, 1e-30
    assert draw_at(host, row, [0.5, 0.75, 0.5, 0.5]) == [3, 900, 4, -1]


def test_infinite_weights_go_first(host):
    row = [5, np.inf, np.nan, np.inf]
    assert draw_at(host, row, [0, 0.49, 0.5], replacement=1) == [1, 1, 3]
    assert draw_at(host, row, [0.5, 0, 0.9, 0]) == [3, 1, 0, -1]


def test_weights_whose_sum_is_beyond_f32(host):
    assert draw_at(host, [2.0**127] * 4096, [0, 0.5, LAST_UNIFORM], replacement=1) == [0, 2048, 4095]


def test_subnormal_weights(host):
    uniforms = [0, 0.33, 0.34, 0.66, 0.67, LAST_UNIFORM]
    assert draw_at(host, [2.0**-149] * 3, uniforms, replacement=1) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("row", [[], [0, -1, np.nan, -np.inf]], ids=str)
def test_with_nothing_to_pick_the_index_is_minus_one(host, row):
    assert draw_at(host, row, [0, 0.5], replacement=1) == [-1, -1]


@pytest.mark.parametrize("bad", [1, -0.1, np.nan])
def test_a_uniform_out_of_range_fails(host, bad):
    with out_of_range("uniform"):
        draw_at(host, [1, 2], [0.5, bad])


@pytest.mark.parametrize("given_pairs", [False, True])
def test_each_draw_has_its_own_philox_counter(host, given_pairs):
    """Among 65,536 equal weights, the index that is drawn spells out the top 16 random bits."""
    pairs = [(2**32 + 1, 7), (-1, 2**40)] if given_pairs else [(9, 0), (9, 1)]
    source = {"rng": np.array(pairs, I64)} if given_pairs else {"seed": 9}

    index = host.run("multinomial", probs=np.ones((2, 1 << 16), F32), num_samples=1500, replacement=1, **source)

    assert index.tolist() == [[random_word(*pair, draw) >> 16 for draw in range(1500)] for pair in pairs]


def assert_follows(counts, probs):
    expected = counts.sum() * probs
    assert len(probs) == 12
    assert ((counts - expected) ** 2 / expected).sum() < 31.26  # Chance passes this once in a thousand.


def test_draws_with_replacement_follow_the_weights(host, rng):
    row, places = np.zeros((1, 2000), F32), rng.choice(2000, 12, replace=False)
    row[0, places] = rng.uniform(1, 9, 12)

    index = host.run("multinomial", probs=row, num_samples=40_000, replacement=1, seed=5)

    counts = np.bincount(index[0], minlength=2000)[places]
    assert counts.sum() == 40_000
    assert_follows(counts, wide(row[0, places]) / wide(row).sum())


def test_pairs_without_replacement_follow_the_weights(host):
    probs, pairs = np.array([0.125, 0.5, 0.0625, 0.3125]), list(itertools.permutations(range(4), 2))

    index = host.run("multinomial", probs=np.tile(probs.astype(F32), (40_000, 1)), num_samples=2, seed=5)

    counts = np.array([(index == pair).all(1).sum() for pair in pairs])
    assert counts.sum() == 40_000
    assert_follows(counts, np.array([probs[a] * probs[b] / (1 - probs[a]) for a, b in pairs]))
