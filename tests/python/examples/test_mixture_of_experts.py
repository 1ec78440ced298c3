import numpy as np
import pytest


def oracle(x, router, gate_and_up, down, experts_per_token):
    """A token at a time, in f64."""
    y = np.zeros(x.shape)
    for row, token in zip(y, x.astype(np.float64), strict=True):
        scores = router @ token
        chosen = np.argsort(-scores)[:experts_per_token]
        for expert, share in zip(chosen, np.exp(scores[chosen]) / np.exp(scores[chosen]).sum(), strict=True):
            gate, up = np.split(gate_and_up[expert] @ token, 2)
            row += share * (down[expert] @ (gate / (1 + np.exp(-gate)) * up))
    return y


@pytest.mark.parametrize("experts_per_token", [1, 2, 8])
def test_the_layer_matches_numpy(example, experts_per_token):
    script = example("mixture_of_experts")
    weights = script.random_weights(experts=8, hidden=40, inner=70)
    layer = script.compile_layer(*weights, experts_per_token)
    for tokens in (0, 1, 3, 200):  # Few tokens leave some experts idle.
        x = np.random.default_rng(tokens).standard_normal((tokens, 40), np.float32)
        np.testing.assert_allclose(layer(x), oracle(x, *weights, experts_per_token), 0, 1e-5)


def test_it_prints_a_row_for_each_token(example, capsys):
    example("mixture_of_experts").main()
    assert len(capsys.readouterr().out.splitlines()) == 5
