"""Attention and its caches. Every engine gets keys in its best layout, with each head's together."""

from typing import Any

import numpy as np

from ops.arrays import Array, Cold, empty, normal, permutation, placed
from ops.engines import Keel, Onnx, Peer, Torch, functional, torch
from ops.work import PROMPT, Work, both_phases, case

BLOCK = 32


def _swap(x: Array) -> Array:
    """Between [B,S,H,D] and [B,H,S,D]."""
    return x.transpose(0, 2, 1, 3)


def _by_heads(x: Array) -> Cold:
    return Cold(_swap(x), lambda tensor: tensor.permute(0, 2, 1, 3))


def _joined(x: Array) -> Array:
    return x.reshape(*x.shape[:2], -1)


def _torch_attention(q: Array, k: Any, v: Any, mask: Array | None = None, causal: bool = False) -> Peer:
    def attend(q, k, v, mask=None):
        return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, enable_gqa=True)

    masks = [] if mask is None else [placed(np.where(mask, 0, -np.inf), np.float32)]
    return Torch(attend, placed(_swap(q)), k, v, *masks, arrange=_swap)


def _peers_with_cache(q: Array, k: Array, v: Array) -> list[Peer]:
    """The queries are the last tokens. Neither peer has a paged cache on the CPU, so theirs are dense, and f32."""
    (batch, queries, heads, size), (_, keys, kv_heads, _) = q.shape, k.shape
    k, v = k.astype(np.float32, copy=False), v.astype(np.float32, copy=False)
    caches = Cold(_swap(k)), Cold(_swap(v))
    if queries == 1:  # The heads of a group become its rows, so that they share each read of the keys.
        grouped = q.reshape(batch, kv_heads, -1, size)
        pytorch = Torch(lambda q, k, v: functional.scaled_dot_product_attention(q, k, v), grouped, *caches)
    else:
        pytorch = _torch_attention(q, *caches, np.tri(queries, keys, keys - queries, bool))
    node = f"""y, k_out, v_out = com.microsoft.GroupQueryAttention<num_heads={heads}, kv_num_heads={kv_heads}>
        (q, k, v, k_cache, v_cache, last, total)"""
    fused = Onnx(
        node,
        in_place={"k_out": "k_cache", "v_out": "v_cache"},
        q=_joined(q),
        k=placed(_joined(k[:, -queries:])),
        v=placed(_joined(v[:, -queries:])),
        k_cache=caches[0],
        v_cache=caches[1],
        last=np.full(batch, keys - 1, np.int32),
        total=np.int32(keys),
    )
    return [pytorch, fused]


def _onnx_attention(q: Array, k: Array, v: Array, causal: bool, **mask: Array) -> Peer:
    node = f"y = Attention<is_causal={int(causal)}>({', '.join(['q', 'k', 'v', *mask])})"
    return Onnx(node, q=placed(_swap(q)), k=placed(_swap(k)), v=placed(_swap(v)), arrange=_swap, **mask)


def self_attention(batch: int, tokens: int, heads: int, kv_heads: int, size: int, causal: bool) -> Work:
    q = normal((batch, tokens, heads, size))
    k, v = (normal((batch, tokens, kv_heads, size), seed) for seed in (1, 2))
    flat = {"q": _joined(q), "k": _joined(k), "v": _joined(v)}
    if causal:
        node = f"""y, k_out, v_out = com.microsoft.GroupQueryAttention<num_heads={heads}, kv_num_heads={kv_heads}>
            (q, k, v, "", "", last, total)"""
        fused = Onnx(node, variant="GQA", last=np.full(batch, tokens - 1, np.int32), total=np.int32(tokens), **flat)
    else:
        fused = Onnx(f"y = com.microsoft.MultiHeadAttention<num_heads={heads}>(q, k, v)", variant="MHA", **flat)
    peers = [
        _torch_attention(q, placed(_swap(k)), placed(_swap(v)), causal=causal),
        fused,
        _onnx_attention(q, k, v, causal),
    ]
    return Work(Keel("self_attention", q, k, v, causal=causal), peers, (2 if causal else 4) * q.size * tokens)


def dense_decode(keys: int, heads: int, size: int) -> Work:
    q, k, v = normal((1, 1, heads, size)), normal((1, keys, heads, size), 1), normal((1, keys, heads, size), 2)
    return Work(Keel("self_attention", q, _by_heads(k), _by_heads(v)), _peers_with_cache(q, k, v), 4 * q.size * keys)


def paged_attention(batch: int, queries: int, keys: int, heads: int, kv_heads: int, size: int, dtype: str) -> Work:
    q = normal((batch, queries, heads, size))
    k, v = (normal((batch, keys, kv_heads, size), seed, dtype) for seed in (1, 2))
    table = permutation(batch * keys // BLOCK)
    caches = [_by_heads(x.reshape(-1, BLOCK, kv_heads, size)[table.argsort()]) for x in (k, v)]
    lengths = np.full(batch, keys), np.full(batch, queries)
    ours = Keel("paged_attention", q.reshape(-1, heads, size), *caches, table.reshape(batch, -1), *lengths)
    return Work(ours, _peers_with_cache(q, k, v), 4 * q.size * (keys - (queries - 1) / 2))


def relay_attention(batch: int, prefix: int, own: int, heads: int, kv_heads: int, size: int) -> Work:
    q = normal((batch, heads, size))
    k, v = (normal((batch, own, kv_heads, size), seed) for seed in (1, 2))
    shared_k, shared_v = (normal((1, prefix, kv_heads, size), seed) for seed in (3, 4))
    grouped = q.reshape(batch, kv_heads, -1, size)

    def in_two_parts(q, all_queries, k, v, shared_k, shared_v):
        y, lse = torch._scaled_dot_product_flash_attention_for_cpu(q, k, v)
        shared = torch._scaled_dot_product_flash_attention_for_cpu(all_queries, shared_k, shared_v)
        shared_y, shared_lse = (x[0].unflatten(1, (batch, -1)).transpose(0, 1) for x in shared)
        return y.lerp_(shared_y, torch.sigmoid(shared_lse - lse)[..., None])

    parts = k, v, shared_k, shared_v
    whole = (np.concatenate([a.repeat(batch, 0), b], 1) for a, b in ((shared_k, k), (shared_v, v)))
    all_queries = placed(grouped.transpose(1, 0, 2, 3)).reshape(1, kv_heads, -1, size)
    peers = [
        *_peers_with_cache(q[:, None], *whole),
        Torch(in_two_parts, grouped, all_queries, *(Cold(_swap(x)) for x in parts), variant="in two parts"),
    ]
    lengths = np.full(batch, own), np.zeros(batch, np.int64), np.array([prefix])
    return Work(Keel("relay_attention", q, *map(_by_heads, parts), *lengths), peers, 4 * q.size * (prefix + own))


def razor_attention(tiles: int, tile_len: int, text: int, heads: int) -> Work:
    """A block of 128 sees itself in every tile. The peers take the pattern as a mask."""
    index = np.arange(tiles * tile_len + text)
    q, k, v = (normal((1, len(index), heads, 128), seed) for seed in range(3))
    block, is_text = index % tile_len // 128, index >= tiles * tile_len
    mask = (block[:, None] == block) | is_text[:, None] | is_text
    peers = [_torch_attention(q, placed(_swap(k)), placed(_swap(v)), mask), _onnx_attention(q, k, v, False, mask=mask)]
    ours = Keel("razor_attention", q, k, v, tile_len=tile_len, q_tiles=tiles, kv_tiles=tiles)
    return Work(ours, peers, 4 * heads * 128 * int(mask.sum()))


def fa_update(tokens: int, count: int, heads: int, size: int) -> Work:
    parts, lse = normal((count, tokens * heads, size)), normal((count, tokens * heads), 1)

    def composed(parts, lse, y):
        weights = torch.softmax(lse, 0)
        torch.mul(parts[0], weights[0], out=y)
        for part in range(1, count):
            y.addcmul_(parts[part], weights[part])
        return y

    nodes = "w = Softmax<axis=0>(lse) terms = Mul(parts, w) y = ReduceSum<keepdims=0>(terms, first)"
    peers = [
        Torch(composed, parts, lse[..., None], empty(parts.shape[1:])),
        Onnx(nodes, parts=parts, lse=lse[..., None], first=[0]),
    ]
    return Work(Keel("fa_update", parts, lse), peers)


def reshape_and_cache(tokens: int, heads: int, size: int) -> Work:
    capacity = 2048
    k, v = (normal((tokens, heads, size), seed) for seed in (1, 2))
    slots = (permutation(capacity // BLOCK)[:, None] * BLOCK + np.arange(BLOCK)).ravel()[:tokens]

    def cache() -> Array:
        return empty((capacity, heads, size))

    def composed(k, v, slots, k_cache, v_cache):
        return k_cache.index_copy_(0, slots, k), v_cache.index_copy_(0, slots, v)

    peers = [
        Torch(composed, k, v, slots, cache(), cache()),
        Onnx(
            "k_out = ScatterND(k_cache, slots, k) v_out = ScatterND(v_cache, slots, v)",
            "k_out v_out",
            in_place={"k_out": "k_cache", "v_out": "v_cache"},
            k=k,
            v=v,
            slots=slots[:, None],
            k_cache=cache(),
            v_cache=cache(),
        ),
    ]
    caches = {name: cache().reshape(-1, BLOCK, heads, size) for name in ("k_cache", "v_cache")}
    return Work(Keel("reshape_and_cache", k, v, slots, **caches), peers, bytes_moved=4 * k.nbytes)


CASES = [
    case("self_attention", "causal [1,512,9,64]", "prompt", self_attention, 1, PROMPT, 9, 9, 64, True),
    case("self_attention", "causal [1,2048,32,128]", "prompt", self_attention, 1, 2048, 32, 32, 128, True),
    case("self_attention", "causal [1,512,14/2,64]", "prompt", self_attention, 1, PROMPT, 14, 2, 64, True),
    case("self_attention", "causal [1,512,32/8,128]", "prompt", self_attention, 1, PROMPT, 32, 8, 128, True),
    case("self_attention", "encoder [8,128,12,64]", "prompt", self_attention, 8, 128, 12, 12, 64, False),
    case("self_attention", "[1,1,12,64] on 1024 keys", "generation", dense_decode, 1024, 12, 64),
    case("paged_attention", "[128,14/2,64] on 2048 keys", "prompt", paged_attention, 1, 128, 2048, 14, 2, 64, "f32"),
    case("paged_attention", "[1,14/2,64] on 2048 keys", "generation", paged_attention, 1, 1, 2048, 14, 2, 64, "f32"),
    case("paged_attention", "[16,9/3,64] on 512 keys each", "generation", paged_attention, 16, 1, 512, 9, 3, 64, "f32"),
    case("paged_attention", "[1,32/8,128] on 2048 f16", "generation", paged_attention, 1, 1, 2048, 32, 8, 128, "f16"),
    case("relay_attention", "[16,14/2,64] on 1024+128 keys", "generation", relay_attention, 16, 1024, 128, 14, 2, 64),
    case("razor_attention", "[1,2*512+128,4,128]", "prompt", razor_attention, 2, 512, 128, 4),
    *both_phases("fa_update", "[4,T,14,64]", fa_update, 4, 14, 64),
    *both_phases("reshape_and_cache", "[T,8,128]", reshape_and_cache, 8, 128),
]
