"""topk_topp_sampling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import EPS, F32, FLOATS, I32, I64, NAMES, assert_close, assert_same_bits, normal, wide
from .harness import out_of_range
from .philox import LAST_UNIFORM, WORD, philox4x32_10, random_word
from .strategies import examples, floats, index_dtypes, lengths, rngs

SAMPLE = "topk_topp_sampling"
ALL_OUTPUTS = ["index", "prob", "top_index", "top_logprobs"]
# A running sum this close to a threshold may fall on either side of it in f32.
MARGIN = 1e-5


def distribution(row, input="probs", temperature=1.0, top_k=0, top_p=1.0):
    """The tokens that are left, best first, and their probabilities. None if rounding could change which they are."""
    row = wide(row)
    row = np.where(np.isnan(row), -np.inf if input == "logits" else 0, row)
    order = np.argsort(-row, kind="stable")[: top_k if top_k > 0 else None]
    if input == "logits":
        order = order[: 1 if temperature == 0 else None]
        weights = np.exp((row[order] - row.max()) / (temperature or 1))
    else:
        weights = np.maximum(row[order], 0)
    if top_p < 1:
        running = np.cumsum(weights) / weights.sum()
        if np.abs(running - top_p).min() < MARGIN * top_p:
            return None
        weights = weights[: np.searchsorted(running, top_p) + 1]
    weights = weights[weights > 0]
    return order[: len(weights)], weights / weights.sum()


def check_row(results, tokens, probs, u):
    index, prob, top_index, top_logprobs = results
    running = np.cumsum(probs)
    earliest, latest = np.searchsorted(running, [u - MARGIN, u + MARGIN], "right")
    assert index in tokens[earliest : latest + 1]
    exact = probs[tokens == index][0]
    assert_close(np.asarray(prob), exact, F32, exact * EPS * (32 - 4 * np.log(exact)))

    padding = (0, max(len(top_index) - len(tokens), 0))
    assert top_index.tolist() == np.pad(tokens[: len(top_index)], padding, constant_values=-1).tolist()
    logs = np.pad(np.log(probs[: len(top_index)]), padding, constant_values=-np.inf)
    assert_close(top_logprobs, logs, F32, EPS * (32 - 4 * logs))


def run_and_check(host, rng, x, per_row=None, num_logprobs=3, **options):
    """Gives the number of rows that were far enough from a threshold to be checked."""
    per_row = per_row or {}
    uniform = rng.random((len(x), 1), F32)
    tensors = {f"row_{name}": values for name, values in per_row.items()}
    results = host.run(
        SAMPLE, x=x, uniform=uniform, num_logprobs=num_logprobs, outputs=ALL_OUTPUTS, **tensors, **options
    )
    assert [result.dtype for result in results] == [I32, F32, I32, F32]
    assert [result.shape for result in results] == [(len(x),)] * 2 + [(len(x), num_logprobs)] * 2
    # Asking for less may take a faster path.
    assert_same_bits(host.run_once(SAMPLE, x=x, uniform=uniform, outputs=["index"], **tensors, **options), results[0])

    checked = 0
    for b, row in enumerate(x):
        final = distribution(row, **options | {name: values[b].item() for name, values in per_row.items()})
        if final is not None:
            check_row([result[b] for result in results], *final, uniform[b, 0])
            checked += 1
    return checked


TOP_KS, TOP_PS, TEMPERATURES = [0, 1, 2, 5, 40, 10_000], [1.0, 0.93, 0.41, 0.001], [1.0, 0.0, 0.7, 2.0]


@examples(120)
@given(st.data(), rngs, st.integers(0, 4), lengths, floats, st.sampled_from(TOP_KS), st.sampled_from(TOP_PS))
def test_attributes(host, data, rng, rows, vocabulary, dtype, top_k, top_p):
    options = {"top_k": top_k, "top_p": top_p, "num_logprobs": data.draw(st.sampled_from([1, 5, 50]))}
    if data.draw(st.booleans()):
        x = normal(rng, (rows, vocabulary), dtype, 3)
        options |= {"input": "logits", "temperature": data.draw(st.sampled_from(TEMPERATURES))}
    else:
        x = rng.exponential(5, (rows, vocabulary)).astype(dtype)  # They need not sum to 1.
    run_and_check(host, rng, x, **options)


@examples(40)
@given(rngs, lengths, floats, index_dtypes, st.sets(st.sampled_from(["top_k", "top_p", "temperature"]), min_size=1))
def test_row_tensors_override_attributes(host, rng, vocabulary, dtype, index_dtype, names):
    per_row = {
        "top_k": rng.choice([*TOP_KS, -1], 6).astype(index_dtype),
        "top_p": rng.choice(TOP_PS, 6).astype(F32),
        "temperature": rng.choice(TEMPERATURES, 6).astype(F32),
    }
    x = normal(rng, (6, vocabulary), dtype, 3)
    chosen = {name: per_row[name] for name in sorted(names)}
    assert run_and_check(host, rng, x, chosen, input="logits", top_k=3, top_p=0.81, temperature=1.5) > 0


@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
@pytest.mark.parametrize(
    "options", [{}, {"temperature": 0.0}, {"top_k": 50}, {"top_p": 0.5}, {"top_k": 3000, "top_p": 0.8}], ids=str
)
def test_a_real_vocabulary(host, rng, options, dtype):
    assert run_and_check(host, rng, normal(rng, (3, 49_153), dtype, 3), input="logits", **options) > 0


def test_long_rows_with_their_own_settings(host, rng):
    per_row = {
        "top_k": np.array([0, 1, 129, 9000, 9000, 0, 40]),
        "top_p": np.array([0.3, 1, 0.9, 1, 0.6, 0.9, 0], F32),
        "temperature": np.array([0.7, 1, 1, 0.25, 1, 0, 2], F32),
    }
    x = normal(rng, (7, 20_011), F32, 3)
    assert run_and_check(host, rng, x, per_row, num_logprobs=150, input="logits") > 4


@pytest.mark.parametrize("options", [{}, {"top_k": 300, "top_p": 0.8}], ids=str)
def test_many_rows_give_what_each_gives_alone(host, rng, options):
    x, uniform = normal(rng, (260, 701), F32, 2), rng.random((260, 1), F32)
    assert run_and_check(host, rng, x, input="logits", **options) > 200
    if host.own_kernels:
        arguments = {"input": "logits", "num_logprobs": 3, "outputs": ALL_OUTPUTS, **options}
        together = host.run_once(SAMPLE, x=x, uniform=uniform, **arguments)
        apart = host.run_once(SAMPLE, x=x[:9], uniform=uniform[:9], **arguments)
        for many, few in zip(together, apart, strict=True):
            assert_same_bits(few, many[:9])


@pytest.mark.parametrize("length", [4097, 128_256, 4_300_001])
def test_temperature_zero_finds_the_first_best_anywhere(host, rng, length):
    x = normal(rng, (1, length))
    x[0, ::999] = np.nan
    for place in (length - 1, length // 2, 1):
        x[0, place] = 9
        assert host.run_once(SAMPLE, x=x, input="logits", temperature=0.0).tolist() == [place]


@pytest.mark.parametrize("options", [{}, {"top_k": 4500}], ids=str)
def test_weights_that_differ_only_in_their_last_bits(host, rng, options):
    """One weight far below the others stretches the range that a search must narrow."""
    steps = rng.integers(0, 40, 5000)
    row = np.append(1 + steps * 2.0**-23, 2.0**-30)
    ranks = np.array([0, 1, 700, 2222, 4499])
    uniforms = (ranks + 0.5) / options.get("top_k", 5000)
    assert draw_at(host, row, uniforms, **options) == np.argsort(-steps, kind="stable")[ranks].tolist()


@pytest.mark.parametrize("count", [10, 1000])
@pytest.mark.parametrize("tenths", [1, 3, 9])
def test_a_decimal_top_p_keeps_just_that_share_of_equal_weights(host, count, tenths):
    assert draw_at(host, [1] * count, [LAST_UNIFORM], top_p=tenths / 10) == [count * tenths // 10 - 1]


@pytest.mark.parametrize("zeros", [0, 3000])
def test_weights_far_apart_are_all_listed(host, zeros):
    x = np.array([[1e-30, 1e30, 1, *[0] * zeros]], F32)
    _, _, top_index, logs = host.run(SAMPLE, x=x, num_logprobs=4, outputs=ALL_OUTPUTS)
    assert top_index.tolist() == [[1, 2, 0, -1]]
    expected = np.log(wide(x[0, [1, 2, 0]]) / wide(x).sum())
    assert_close(logs[0, :3], expected, F32, EPS * (32 - 4 * expected))


@pytest.mark.parametrize("kind", ["probs", "logits"])
def test_long_rows_with_nothing_finite_to_pick(host, kind):
    row = np.full(5000, -np.inf)
    row[::3] = np.nan
    assert draw_at(host, row, [0, 0.5], input=kind, top_p=0.5) == [-1, -1]
    row[[7, 8, 2500, 4999]] = 5, np.inf, np.inf, np.inf
    assert draw_at(host, row, [0, 0.5, LAST_UNIFORM], input=kind) == [8, 2500, 4999]


@pytest.mark.parametrize("options", [{}, {"top_p": 0.75}, {"top_k": 20_000, "top_p": 0.5}, {"top_k": 7}], ids=str)
@pytest.mark.parametrize("order", ["shuffled", "ascending", "descending", "rising then falling"])
def test_whole_weights_give_the_exact_draw_among_many_ties(host, rng, order, options):
    """Sums of small integers are exact, so no draw needs a margin."""
    row = np.sort(rng.integers(0, 3000, 30_001))
    row = {
        "shuffled": rng.permutation(row),
        "ascending": row,
        "descending": row[::-1],
        "rising then falling": np.concatenate([row[::2], row[1::2][::-1]]),
    }[order]
    tokens = np.argsort(-row, kind="stable")[: options.get("top_k")]
    running = np.cumsum(row[tokens])
    total = running[np.searchsorted(running, options.get("top_p", 1) * running[-1])]
    uniforms = wide([0, LAST_UNIFORM, *rng.random(10, F32)])

    assert (
        draw_at(host, row, uniforms, **options) == tokens[np.searchsorted(running, uniforms * total, "right")].tolist()
    )


@pytest.mark.parametrize("hidden", [-np.inf, np.nan])
@pytest.mark.parametrize("top_k", [0, 2, 50])
def test_a_vocabulary_that_is_nearly_all_masked(host, rng, top_k, hidden):
    x = np.full((2, 20_000), hidden, F32)
    x[:, [5, 9000, 19_999]] = normal(rng, (2, 3))
    x[1, :4000] = np.nan
    x[1, 4000] = -np.inf
    final = [distribution(np.where(np.isnan(row), -np.inf, row), "logits", top_k=top_k) for row in x]

    results = host.run(
        SAMPLE, x=x, uniform=np.full((2, 1), 0.6, F32), input="logits", top_k=top_k, num_logprobs=5, outputs=ALL_OUTPUTS
    )

    for b in range(2):
        check_row([result[b] for result in results], *final[b], 0.6)


def test_weights_whose_sum_is_beyond_f32(host):
    assert draw_at(host, [2.0**127] * 4096, [0, 0.5, LAST_UNIFORM]) == [0, 2048, 4095]


def draw_at(host, row, uniforms, **options):
    x = np.broadcast_to(np.array(row, F32), (len(uniforms), len(row)))
    return host.run(SAMPLE, x=x, uniform=np.array(uniforms, F32)[:, None], outputs=["index"], **options).tolist()


def test_a_draw_is_the_first_entry_whose_running_sum_exceeds_it(host):
    assert draw_at(host, [1, 0, 4, 2, 1], [0, 0.49, 0.5, 0.75, 0.875, LAST_UNIFORM]) == [2, 2, 3, 0, 4, 4]


def test_top_p_keeps_the_token_that_reaches_it(host):
    last_kept = [draw_at(host, [1, 4, 2, 1], [LAST_UNIFORM], top_p=p)[0] for p in (1e-9, 0.5, 0.51, 0.75, 0.76)]
    assert last_kept == [1, 1, 2, 2, 0]


def test_ties_go_to_the_lower_index(host):
    row = np.zeros(70)
    row[[13, 21, 50, 69]] = 5
    assert draw_at(host, row, [0, LAST_UNIFORM], top_k=2) == [13, 21]
    assert draw_at(host, row, [LAST_UNIFORM], input="logits", temperature=0.0) == [13]
    assert draw_at(host, [-0.0, 0.0, -1], [0], input="logits") == [0]


def test_negative_and_nan_weights_count_as_zero(host):
    assert draw_at(host, [np.nan, -5, 1, 0, 3, -np.inf], [0, 0.74, 0.76, LAST_UNIFORM]) == [4, 4, 2, 2]


@pytest.mark.parametrize("temperature", [0.0, 1e-30, 1.0])
def test_masked_and_distant_logits_are_never_drawn(host, temperature):
    row = [-np.inf, -3e38, 3e38, -np.inf, 0]
    assert draw_at(host, row, [0, LAST_UNIFORM], input="logits", temperature=temperature) == [2, 2]


def test_infinite_weights_share_the_whole_draw(host):
    for options in ({}, {"input": "logits"}):
        assert draw_at(host, [5, np.inf, np.nan, np.inf], [0, 0.49, 0.5, LAST_UNIFORM], **options) == [1, 1, 3, 3]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ([0, -1, np.nan], {}),
        ([0, 0, 0], {"top_k": 1}),
        ([], {}),
        ([-np.inf] * 3, {"input": "logits"}),
        ([-np.inf] * 3, {"input": "logits", "temperature": 0.0}),
        ([np.nan] * 3, {"input": "logits"}),
        ([np.nan] * 3, {"input": "logits", "temperature": 0.0}),
    ],
)
def test_with_nothing_to_pick_the_index_is_minus_one(host, row, options):
    index, _, top_index, logs = host.run(SAMPLE, x=np.array([row], F32), num_logprobs=2, outputs=ALL_OUTPUTS, **options)
    assert (index.tolist(), top_index.tolist(), logs.tolist()) == ([-1], [[-1, -1]], [[-np.inf, -np.inf]])


@pytest.mark.parametrize(
    ("name", "bad"),
    [(name, bad) for name in ("uniform", "row_top_p", "row_temperature") for bad in (np.nan, -1, np.inf)],
)
def test_a_bad_value_in_a_row_tensor_fails_by_name(host, name, bad):
    values = np.array([0.5, bad], F32)
    with out_of_range(name):
        host.run_once(
            SAMPLE, x=np.ones((2, 9), F32), input="logits", **{name: values[:, None] if name == "uniform" else values}
        )


def test_the_oracle_gives_the_known_answers_of_random123():
    assert philox4x32_10((0, 0, 0, 0), (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox4x32_10((WORD,) * 4, (WORD,) * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    counter, key = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox4x32_10(counter, key) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def top_16_random_bits(host, rows, **arguments):
    """Among 65,536 equal weights, the index that is drawn spells them out."""
    x = np.broadcast_to(np.ones(1 << 16, F32), (rows, 1 << 16))
    return host.run_once(SAMPLE, x=x, outputs=["index"], **arguments).tolist()


def test_each_row_draws_from_philox_with_its_own_seed_and_step(host):
    pairs = [(0, 0), (1, 0), (0, 1), (2**32, 7), (7, 2**32), (-1, -1), (0x299F31D0A4093822, 2**63 - 1)]
    drawn = top_16_random_bits(host, len(pairs), rng=np.array(pairs, I64))
    assert drawn == [random_word(seed, step) >> 16 for seed, step in pairs]


@pytest.mark.parametrize("options", [{}, {"seed": 2**40 + 5}], ids=str)
def test_without_rng_the_step_is_the_row_number(host, options):
    assert top_16_random_bits(host, 4, **options) == [random_word(options.get("seed", 0), b) >> 16 for b in range(4)]


@pytest.mark.parametrize("options", [{}, {"temperature": 1.7, "top_k": 9, "top_p": 0.9}], ids=str)
def test_draws_follow_the_distribution(host, rng, options):
    row, draws = normal(rng, 12), 40_000
    tokens, probs = distribution(row, input="logits", **options)

    index = host.run(SAMPLE, x=np.tile(row, (draws, 1)), input="logits", seed=11, outputs=["index"], **options)

    counts = np.bincount(index, minlength=12)[tokens]
    assert counts.sum() == draws
    chi_squared = ((counts - draws * probs) ** 2 / (draws * probs)).sum()
    assert chi_squared < 31.26  # Chance passes this once in a thousand, at 11 degrees of freedom or fewer.
