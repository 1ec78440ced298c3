"""Routing to experts, and sampling. All get the same random numbers, so the peers' samplers are composed."""

import numpy as np

from ops.arrays import Array, empty, normal, permutation, placed
from ops.engines import Keel, Onnx, Torch, functional, torch
from ops.work import Work, both_phases, case

TOP_P = 0.9


def gating(tokens: int, choices: int, experts: int) -> Work:
    ids = placed(np.random.default_rng(0).integers(0, experts, (tokens, choices)), np.int32)

    def composed(ids, bounds):
        ordered, source = torch.sort(ids, stable=True)
        return source // choices, torch.searchsorted(ordered, bounds), source

    nodes = """ordered, source = TopK<largest=0>(ids, count) token = Div(source, choices)
        counts = ScatterElements<reduction="add">(zeros, ids, ones) offsets = CumSum<exclusive=1>(counts, axis)"""
    fixed = {"count": [ids.size], "choices": choices, "zeros": [0] * (experts + 1), "ones": [1] * ids.size, "axis": 0}
    peers = [
        Torch(composed, ids.ravel(), np.arange(experts + 1, dtype=np.int32)),
        Onnx(nodes, "token offsets source", ids=ids.ravel(), **fixed),
    ]
    return Work(Keel("gating", ids, num_experts=experts), peers)


def moe_combine(tokens: int, choices: int, width: int) -> Work:
    x, weights = normal((tokens * choices, width)), normal((tokens, choices), 1)
    inverse = permutation(len(x)).reshape(tokens, choices)

    def bags(x, inverse, offsets, weights):
        return torch.embedding_bag(x, inverse, offsets, per_sample_weights=weights)[0]

    peers = [
        Torch(bags, x, inverse.ravel(), np.arange(0, len(x), choices), weights.ravel()),
        Onnx("rows = Gather(x, inverse) y = MatMul(weights, rows)", x=x, inverse=inverse, weights=weights[:, None]),
    ]
    return Work(Keel("moe_combine", x, inverse.astype(np.int32), weights), peers)


def _uniform(rows: int) -> Array:
    return np.random.default_rng(0).random((rows, 1), np.float32)


def multinomial(rows: int, entries: int) -> Work:
    probs, uniform = placed(np.exp(normal((rows, entries), spread=4))), _uniform(rows)

    def composed(probs, uniform, sums):
        torch.cumsum(probs, 1, out=sums)
        return torch.searchsorted(sums, uniform * sums[:, -1:], right=True)

    nodes = """sums = CumSum(probs, axis) total = Gather<axis=1>(sums, last) point = Mul(uniform, total)
        passed = LessOrEqual(sums, point) passes = Cast<to=6>(passed) y = ReduceSum(passes, axes)"""
    peers = [
        Torch(composed, probs, uniform, empty(probs.shape)),
        Onnx(nodes, probs=probs, uniform=uniform, axis=1, axes=[1], last=[-1]),
    ]
    return Work(Keel("multinomial", probs, uniform=uniform), peers)


def sampling(rows: int, entries: int, top_k: int) -> Work:
    """Without `top_k` the peers have to sort every entry."""
    logits, uniform = normal((rows, entries), spread=4), _uniform(rows)

    def composed(logits, uniform):
        best, index = torch.topk(logits, top_k) if top_k else torch.sort(logits, descending=True)
        sums = functional.softmax(best, 1).cumsum_(1)
        total = sums.gather(1, (sums < TOP_P).sum(1, keepdim=True))
        return index.gather(1, torch.searchsorted(sums, uniform * total, right=True))

    nodes = """best, index = TopK(logits, k) probs = Softmax(best) sums = CumSum(probs, axis)
        short = Less(sums, top_p) shorts = Cast<to=7>(short) last = ReduceSum(shorts, axes)
        total = GatherElements<axis=1>(sums, last) point = Mul(uniform, total)
        passed = LessOrEqual(sums, point) passes = Cast<to=7>(passed) pick = ReduceSum(passes, axes)
        y = GatherElements<axis=1>(index, pick)"""
    peers = [
        Torch(composed, logits, uniform),
        Onnx(nodes, logits=logits, uniform=uniform, k=[top_k or entries], axis=1, axes=[1], top_p=TOP_P),
    ]
    return Work(Keel("topk_topp_sampling", logits, uniform=uniform, input="logits", top_k=top_k, top_p=TOP_P), peers)


CASES = [
    *both_phases("gating", "[T,8] of 64", gating, 8, 64),
    *both_phases("moe_combine", "[T,4,1024]", moe_combine, 4, 1024),
    case("multinomial", "[1,151936]", "generation", multinomial, 1, 151936),
    case("multinomial", "[16,49152]", "generation", multinomial, 16, 49152),
    case("topk_topp_sampling", "top 50 and 0.9 [1,151936]", "generation", sampling, 1, 151936, 50),
    case("topk_topp_sampling", "top 50 and 0.9 [16,49152]", "generation", sampling, 16, 49152, 50),
    case("topk_topp_sampling", "top 0.9 [1,49152]", "generation", sampling, 1, 49152, 0),
]
