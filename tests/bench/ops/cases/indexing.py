"""Data movement and reductions. Where PyTorch would give a view, it copies, as the others do."""

import numpy as np

from ops.arrays import Shape, empty, like, normal, permutation, placed
from ops.engines import Keel, Onnx, Torch, torch
from ops.work import PROMPT, Work, both_phases, case


def split(tokens: int, sizes: list[int]) -> Work:
    x = normal((tokens, sum(sizes)))

    def copy(x, *parts):
        torch.split_with_sizes_copy(x, sizes, 1, out=parts)
        return parts

    peers = [
        Torch(copy, x, *(empty((tokens, size)) for size in sizes)),
        Onnx("q, k, v = Split<axis=1>(x, sizes)", "q k v", x=x, sizes=sizes),
    ]
    return Work(Keel("split", x, axis=1, sizes=sizes), peers)


def concat(tokens: int, heads: int, past: int, size: int) -> Work:
    a, b = normal((heads, past, size)), normal((heads, tokens, size), 1)
    peers = [
        Torch(lambda a, b, y: torch.cat((a, b), 1, out=y), a, b, empty((heads, past + tokens, size))),
        Onnx("y = Concat<axis=1>(a, b)", a=a, b=b),
    ]
    return Work(Keel("concat", a, b, axis=1), peers)


def half_of_each_head(tokens: int, heads: int, size: int) -> Work:
    x, y = normal((tokens, heads, size)), empty((tokens, heads, size // 2))
    bounds = {"starts": [size // 2], "ends": [size], "axes": [2]}
    peers = [
        Torch(lambda x, y: y.copy_(x), x[..., size // 2 :], y),
        Onnx("y = Slice(x, starts, ends, axes)", x=x, **bounds),
    ]
    return Work(Keel("slice", x, **bounds), peers, bytes_moved=2 * y.nbytes)


def transpose(shape: Shape, perm: Shape) -> Work:
    x = normal(shape)
    peers = [
        Torch(lambda x, y: y.copy_(x), x.transpose(perm), like(x.transpose(perm))),
        Onnx(f"y = Transpose<perm={list(perm)}>(x)", x=x),
    ]
    return Work(Keel("transpose", x, perm=list(perm)), peers)


def windows(tokens: int, width: int, step: int) -> Work:
    """Overlapping rows. ONNX has no such operator, so it gathers the pieces."""
    x = normal((tokens * step + width - step,))
    view = np.lib.stride_tricks.as_strided(x, (tokens, width), (step * x.itemsize, x.itemsize))
    pieces = np.arange(tokens)[:, None] + np.arange(width // step)
    peers = [
        Torch(lambda x, y: y.copy_(x), view, like(view)),
        Onnx("y = Gather(x, pieces)", x=x.reshape(-1, step), pieces=pieces),
    ]
    return Work(Keel("as_strided", x, size=[tokens, width], stride=[step, 1]), peers)


def embedding(tokens: int, entries: int, width: int) -> Work:
    table, index, y = normal((entries, width)), permutation(entries)[:tokens], empty((tokens, width))
    peers = [
        Torch(lambda x, index, y: torch.index_select(x, 0, index, out=y), table, index, y),
        Onnx("y = Gather(x, index)", x=table, index=index),
    ]
    return Work(Keel("gather", table, index), peers, bytes_moved=2 * y.nbytes)


def scatter_add(tokens: int, width: int) -> Work:
    """Each row gets two updates."""
    index, updates = permutation(2 * tokens) // 2, normal((2 * tokens, width))
    # Two nodes that each have no duplicates, so that the result cannot depend on how threads meet.
    nodes = 'once = ScatterND<reduction="add">(x, rows, a) y = ScatterND<reduction="add">(once, rows, b)'
    a, b = (placed(updates[index.argsort()[half::2]]) for half in range(2))
    peers = [
        Torch(lambda x, index, updates: x.index_add_(0, index, updates), empty((tokens, width)), index, updates),
        Onnx(nodes, x=empty((tokens, width)), rows=np.arange(tokens)[:, None], a=a, b=b),
    ]
    return Work(Keel("scatter", index, updates, x=empty((tokens, width)), op="add"), peers)


def cumsum(rows: int, width: int) -> Work:
    x = normal((rows, width))
    peers = [Torch(lambda x, y: torch.cumsum(x, 1, out=y), x, like(x)), Onnx("y = CumSum(x, axis)", x=x, axis=1)]
    return Work(Keel("cumsum", x), peers, tolerance=1e-4)


def reduce(shape: Shape, op: str, axis: int) -> Work:
    x = normal(shape)
    y = empty(np.delete(shape, axis).tolist(), np.int64 if op == "argmax" else np.float32)
    if op == "argmax":
        onnx = Onnx(f"y = ArgMax<axis={axis}, keepdims=0>(x)", x=x)
    else:
        onnx = Onnx(f"y = Reduce{op.title()}<keepdims=0>(x, axes)", x=x, axes=[axis])
    peers = [Torch(lambda x, y: getattr(torch, op)(x, axis, out=y), x, y), onnx]
    return Work(Keel("reduce", x, op=op, axes=[axis]), peers)


def top_k(rows: int, width: int, k: int) -> Work:
    x = normal((rows, width))
    peers = [
        Torch(lambda x, *out: torch.topk(x, k, out=out), x, empty((rows, k)), empty((rows, k), np.int64)),
        Onnx("values, index = TopK(x, k)", "values index", x=x, k=[k]),
    ]
    return Work(Keel("top_k", x, k=k), peers)


CASES = [
    *both_phases("split", "[T,4096+1024+1024]", split, [4096, 1024, 1024]),
    *both_phases("concat", "[12,512,64] and [12,T,64]", concat, 12, 512, 64),
    *both_phases("slice", "half of [T,32,128]", half_of_each_head, 32, 128),
    case("transpose", "heads of [512,14,64]", "prompt", transpose, (PROMPT, 14, 64), (1, 0, 2)),
    case("transpose", "keys of [12,512,64]", "prompt", transpose, (12, PROMPT, 64), (0, 2, 1)),
    case("transpose", "[16,4096]", "generation", transpose, (16, 4096), (1, 0)),
    *both_phases("as_strided", "windows [T,1024]", windows, 1024, 256),
    *both_phases("gather", "[T,384] of 30522", embedding, 30522, 384),
    *both_phases("scatter", "add into [T,896]", scatter_add, 896),
    case("cumsum", "[512,512]", "prompt", cumsum, PROMPT, 512),
    case("cumsum", "[1,151936]", "generation", cumsum, 1, 151936),
    case("reduce", "sum of rows [512,4096]", "prompt", reduce, (PROMPT, 4096), "sum", 1),
    case("reduce", "mean over tokens [8,128,768]", "prompt", reduce, (8, 128, 768), "mean", 1),
    case("reduce", "argmax [1,151936]", "generation", reduce, (1, 151936), "argmax", 1),
    case("top_k", "8 of [512,64]", "prompt", top_k, PROMPT, 64, 8),
    case("top_k", "50 of [1,151936]", "generation", top_k, 1, 151936, 50),
]
