"""A mixture-of-experts layer, as in Mixtral: each token goes through the few experts that a router picks for it."""

import numpy as np
import numpy.typing as npt

import keel

Floats = npt.NDArray[np.float32]


def experts_graph(gate_and_up: Floats, down: Floats) -> keel.Graph:
    """Every expert's SwiGLU network. Expert e takes the rows from offsets[e] to offsets[e + 1]."""
    count, hidden, _ = down.shape
    graph = keel.Graph()
    x, offsets = graph.input("x", "f32", ("rows", hidden)), graph.input("offsets", "i32", (count + 1,))
    wide = graph.node("grouped_linear", x, graph.constant("gate_and_up", gate_and_up), offsets)
    gated = graph.node("activation", wide, kind="silu", gated=1)
    graph.output("y", graph.node("grouped_linear", gated, graph.constant("down", down), offsets))
    return graph


def compile_layer(router: Floats, gate_and_up: Floats, down: Floats, experts_per_token: int) -> keel.Op:
    count, hidden = router.shape
    graph = keel.Graph()
    x = graph.input("x", "f32", ("tokens", hidden))
    scores, chosen = graph.node("top_k", graph.node("linear", x, graph.constant("router", router)), k=experts_per_token)
    token_index, offsets, _, inverse = graph.node("gating", chosen, num_experts=count, outputs=["inverse"])
    by_expert = graph.node(experts_graph(gate_and_up, down), graph.node("gather", x, token_index), offsets)
    graph.output("y", graph.node("moe_combine", by_expert, inverse, graph.node("softmax", scores)))
    return graph.compile()


def random_weights(experts: int, hidden: int, inner: int) -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(0)

    def draw(*shape: int) -> Floats:
        return rng.standard_normal(shape, np.float32) * np.float32(shape[-1] ** -0.5)

    return draw(experts, hidden), draw(experts, 2 * inner, hidden), draw(experts, hidden, inner)


def main() -> None:
    layer = compile_layer(*random_weights(experts=8, hidden=64, inner=96), experts_per_token=2)
    tokens = np.random.default_rng(1).standard_normal((5, 64), np.float32)
    print(np.asarray(layer(tokens))[:, :6].round(3))


if __name__ == "__main__":
    main()
