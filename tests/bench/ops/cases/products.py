"""Matrix products and quantisation."""

import itertools
import platform
import warnings
from pathlib import Path

import numpy as np

from ops.arrays import Array, Cold, Weight, empty, like, normal, placed
from ops.blas import OneDnn, OpenBlas
from ops.engines import Keel, Onnx, Peer, Torch, functional, torch
from ops.work import PROMPT, Work, both_phases, case

BLOCK = 32
SPARSE_BLOCK = 16
# Engines that round activations to 8 or 16 bits each do so in their own way.
ROUNDED = 2e-2
FEW_ROWS = 16


def _torch_f32(x: Array, weight: Array, *bias: Array) -> list[Peer]:
    tokens = len(x)
    plain = (lambda x, w, y, b: torch.addmm(b, x, w, out=y)) if bias else (lambda x, w, y: torch.mm(x, w, out=y))
    variants = [Torch(plain, x, Weight(weight, lambda w: w.t()), empty((tokens, len(weight))), *bias)]
    if tokens > 1:
        variants.append(
            Torch(
                lambda x, w, b=None: torch.ops.mkldnn._linear_pointwise.default(x, w, b, "none", [], ""),
                x,
                Weight(weight, lambda w: torch.ops.mkldnn._reorder_linear_weight(w, tokens)),
                *bias,
                variant="oneDNN packed",
            )
        )
    if tokens > 1 and platform.machine() == "x86_64":
        variants.append(
            Torch(
                lambda x, w, b=None: torch.ops.mkl._mkl_linear.default(x, *w, b, tokens),
                x,
                Weight(weight, lambda w: (torch.ops.mkl._mkl_reorder_linear_weight(w, tokens), w)),
                *bias,
                variant="MKL packed",
            )
        )
    return variants


def _blas_f32(x: Array, weight: Array, *bias: Array) -> list[Peer]:
    return [OneDnn(x, weight, *bias), OpenBlas(x, weight, *bias), OpenBlas(x, weight, *bias, transposed=True)]


def linear(tokens: int, outputs: int, depth: int, dtype: str) -> Work:
    """ONNX Runtime and OpenBLAS multiply no 16-bit weights, so they get them widened. The others get both."""
    x, weight = normal((tokens, depth)), normal((outputs, depth), 1, dtype)
    wide = weight.astype(np.float32, copy=False)
    peers = [*_torch_f32(x, wide), Onnx("y = MatMul(x, w)", x=x, w=Weight(wide.T)), *_blas_f32(x, wide)]
    if dtype != "f32":
        peers.append(OneDnn(x, weight))
    rounds = dtype != "f32" and tokens <= FEW_ROWS
    if rounds:
        peers.append(
            Torch(lambda x, w: functional.linear(x, w), placed(x, weight.dtype), Weight(weight), variant=dtype)
        )
    ours = Keel("linear", x, weight=Weight(weight))
    return Work(ours, peers, 2 * tokens * weight.size, tolerance=ROUNDED if rounds else 1e-5)


def linear_with_bias(tokens: int, outputs: int, depth: int) -> Work:
    x, weight, bias = normal((tokens, depth)), normal((outputs, depth), 1), normal((outputs,), 2)
    peers = [
        *_torch_f32(x, weight, bias),
        Onnx("y = Gemm(x, w, b)", x=x, w=Weight(weight.T), b=Weight(bias)),
        *_blas_f32(x, weight, bias),
    ]
    return Work(Keel("linear", x, weight=Weight(weight), bias=Weight(bias)), peers, 2 * tokens * weight.size)


def linear_unpacked(tokens: int, outputs: int, depth: int) -> Work:
    """No engine is told that the weight is constant."""
    x, weight = normal((tokens, depth)), normal((outputs, depth), 1)
    peers = [
        Torch(lambda x, w, y: torch.mm(x, w, out=y), x, Cold(weight, lambda w: w.t()), empty((tokens, outputs))),
        Onnx("y = Gemm<transB=1>(x, w)", x=x, w=Cold(weight)),
        OneDnn(x, weight, packed=False),
        OpenBlas(x, weight),
    ]
    return Work(Keel("linear", x, weight=Cold(weight)), peers, 2 * tokens * weight.size)


def _pack_nibbles(codes: Array) -> Array:
    return (codes[..., ::2] & 15 | codes[..., 1::2] << 4).view(np.uint8)


def _block_codes(shape: tuple[int, int], bits: int) -> tuple[Array, Array]:
    most = 2 ** (bits - 1) - 1
    codes = normal(shape, 1, "i8", most / 2.5).clip(-most, most)
    return codes, (np.abs(normal((shape[0], shape[1] // BLOCK), 2)) / 64 + 0.01).astype(np.float16)


def linear_in_blocks(tokens: int, outputs: int, depth: int, bits: int) -> Work:
    x, (codes, scales) = normal((tokens, depth)), _block_codes((outputs, depth), bits)
    stored = _pack_nibbles(codes) if bits == 4 else codes
    unsigned = codes.view(np.uint8) + np.uint8(2 ** (bits - 1))
    blocks = (_pack_nibbles(unsigned) if bits == 4 else unsigned).reshape(outputs, depth // BLOCK, -1)
    node = f"y = com.microsoft.MatMulNBits<K={depth}, N={outputs}, bits={bits}, block_size={BLOCK}, accuracy_level=4>"
    peers: list[Peer] = [Onnx(f"{node}(x, w, s)", x=x, w=Weight(blocks), s=Weight(scales.astype(np.float32)))]
    wide = codes * scales.astype(np.float32).repeat(BLOCK, 1)
    peers += [OneDnn(x, codes, scales=scales), OneDnn(x, wide)]
    if bits == 4 and tokens <= FEW_ROWS:
        peers.append(
            Torch(
                lambda x, w, s: torch._weight_int4pack_mm_for_cpu(x, w, BLOCK, s),
                x,
                Weight(unsigned, lambda w: torch._convert_weight_to_int4pack_for_cpu(w.int(), 1)),
                Weight(np.stack([scales.T, np.zeros_like(scales.T)], -1).astype(np.float32)),
                variant="int4",
            )
        )
    else:  # PyTorch has no 8-bit blocks, and its 4-bit kernel is for few rows.
        peers += _torch_f32(x, wide)[-1:]
    ours = Keel("linear", x, weight=Weight(stored), weight_scale=Weight(scales), bits=bits, compute="i8")
    return Work(ours, peers, 2 * tokens * codes.size, tolerance=ROUNDED, in_integers=True)


def linear_i8(tokens: int, outputs: int, depth: int) -> Work:
    """The sums are exact, which without VNNI rules out the peers' kernels for mixed signs, since those saturate."""
    x, weight = normal((tokens, depth), 0, "i8", 50), normal((outputs, depth), 1, "i8", 50)
    scales, x_scale = placed(np.abs(normal((outputs,), 2)) + 1), placed(0.5, np.float32)
    node = "y = com.microsoft.MatMulIntegerToFloat(x, w, x_scale, s, zero, zero)"
    unsigned = {"x": placed(x.view(np.uint8) ^ 128), "w": Weight(weight.T.view(np.uint8) ^ 128), "zero": np.uint8(128)}
    peers = [
        *_torch_f32(placed(x * x_scale), weight * scales[:, None])[-1:],
        Onnx(node, x_scale=0.5, s=scales, **unsigned),
    ]
    if not {"avx512_vnni", "avx_vnni"}.isdisjoint(Path("/proc/cpuinfo").read_text().split()):
        mixed = {**unsigned, "w": Weight(weight.T)}
        peers += [
            Onnx(node.replace("zero, zero", "zero"), x_scale=0.5, s=scales, variant="mixed signs", **mixed),
            OneDnn(x, weight, scales=scales[:, None] * x_scale),
        ]
    ours = Keel("linear", x, weight=Weight(weight), weight_scale=Weight(scales[:, None]), x_scale=x_scale, dtype="f32")
    return Work(ours, peers, 2 * tokens * weight.size, in_integers=True)


def linear_sparse(tokens: int, outputs: int, depth: int) -> Work:
    """About a quarter of the blocks are kept."""
    size = SPARSE_BLOCK
    kept = normal((outputs // size, depth // size), 2) > 0.675
    offsets, columns = np.append(0, kept.sum(1).cumsum()).astype(np.int32), kept.nonzero()[1].astype(np.int32)
    x, values = normal((tokens, depth)), normal((len(columns), size, size), 1)
    blocks = np.zeros((*kept.shape, size, size), np.float32)
    blocks[kept] = values
    dense = blocks.transpose(0, 2, 1, 3).reshape(outputs, depth)

    def compress(values):
        with warnings.catch_warnings(action="ignore"):  # That sparse tensors are in beta.
            return torch.sparse_bsr_tensor(torch.tensor(offsets), torch.tensor(columns), values, dense.shape)

    peers = [
        *_torch_f32(x, dense)[-1:],
        Torch(lambda w, x: w @ x, Weight(values, compress), placed(x.T), variant="BSR", arrange=np.transpose),
        Onnx("y = MatMul(x, w)", x=x, w=Weight(dense.T)),
    ]
    ours = Keel("linear_sparse", x, values=Weight(values), block_cols=Weight(columns), row_offsets=Weight(offsets))
    return Work(ours, peers, 2 * tokens * values.size)


def matmul(batch: int, rows: int, depth: int, columns: int) -> Work:
    a, b = normal((batch, rows, depth)), normal((batch, depth, columns), 1)
    peers = [
        Torch(lambda a, b, y: torch.bmm(a, b, out=y), a, b, empty((batch, rows, columns))),
        Onnx("y = MatMul(a, b)", a=a, b=b),
    ]
    return Work(Keel("matmul", a, b), peers, 2 * a.size * columns)


def matmul_by_one(tokens: int, depth: int, columns: int) -> Work:
    a, b = normal((tokens, depth)), Cold(normal((depth, columns), 1))
    peers = [
        Torch(lambda a, b, y: torch.mm(a, b, out=y), a, b, empty((tokens, columns))),
        Onnx("y = MatMul(a, b)", a=a, b=b),
    ]
    return Work(Keel("matmul", a, b=b), peers, 2 * a.size * columns)


def grouped_linear(tokens: int, experts: int, outputs: int, depth: int) -> Work:
    """Two experts for each token. The peers are given the groups' sizes beforehand."""
    counts = np.bincount(np.random.default_rng(1).integers(0, experts, 2 * tokens), minlength=experts)
    offsets = np.append(0, counts.cumsum())
    x, weight = normal((2 * tokens, depth)), normal((experts, outputs, depth), 1)
    used, sizes = counts.nonzero()[0], counts[counts > 0].tolist()

    def loop(x, weights, y):
        for rows, weight, result in zip(x.split(sizes), weights, y.split(sizes), strict=True):
            torch.mm(rows, weight, out=result)
        return y

    parts, products = (", ".join(f"{name}{e}" for e in used) for name in "xy")
    nodes = itertools.chain(
        [f"{parts} = Split(x, sizes)"],
        (f"y{e} = MatMul(x{e}, w{e})" for e in used),
        [f"y = Concat<axis=0>({products})"],
    )
    peers = [
        Torch(loop, x, Weight(weight[used], lambda w: w.mT.unbind()), empty((len(x), outputs))),
        Onnx(" ".join(nodes), x=x, sizes=sizes, **{f"w{e}": Weight(weight[e].T) for e in used}),
    ]
    ours = Keel("grouped_linear", x, weight=Weight(weight, share=len(used) / experts), offsets=offsets.astype(np.int32))
    moved = len(used) * weight[0].nbytes + 4 * len(x) * (depth + outputs)
    return Work(ours, peers, 2 * x.size * outputs, moved)


def quantize(tokens: int, width: int) -> Work:
    x = normal((tokens, width))

    def composed(x, spare, codes):
        scale = torch.abs(x, out=spare).amax(-1, keepdim=True).div_(127)
        return codes.copy_(torch.div(x, scale, out=spare).round_()), scale

    nodes = """size = Abs(x) top = ReduceMax<keepdims=0>(size, last) scale = Div(top, most)
        y = QuantizeLinear<axis=0, output_dtype=3>(x, scale)"""
    peers = [Torch(composed, x, like(x), empty(x.shape, np.int8)), Onnx(nodes, "y scale", x=x, last=[-1], most=127.0)]
    return Work(Keel("quantize", x, outputs=["scale_out"]), peers, tolerance=1e-3)


def dequantize(tokens: int, width: int) -> Work:
    codes, scales = map(placed, _block_codes((tokens, width), 8))
    scales, blocks = placed(scales, np.float32), codes.reshape(-1, BLOCK)
    peers = [
        Torch(lambda q, s, y: y.copy_(q).mul_(s), blocks, scales.reshape(-1, 1), empty(blocks.shape)),
        Onnx(f"y = DequantizeLinear<axis=1, block_size={BLOCK}>(q, s)", q=codes, s=scales),
        Onnx("y = DequantizeLinear<axis=0>(q, s)", q=blocks, s=scales.ravel(), variant="by rows"),
    ]
    return Work(Keel("dequantize", codes, scales, block=BLOCK), peers)


CASES = [
    *both_phases("linear", "f32 [T,576] to 1536", linear, 1536, 576, "f32"),
    *both_phases("linear", "with bias [T,768] to 768", linear_with_bias, 768, 768),
    *both_phases("linear", "unpacked [T,576] to 1536", linear_unpacked, 1536, 576),
    case("linear", "unpacked [16,576] to 1536", "generation", linear_unpacked, 16, 1536, 576),
    *both_phases("linear", "bf16 [T,896] to 4864", linear, 4864, 896, "bf16"),
    case("linear", "f16 [16,4864] to 896", "generation", linear, 16, 896, 4864, "f16"),
    *both_phases("linear", "q8 [T,896] to 4864", linear_in_blocks, 4864, 896, 8),
    *both_phases("linear", "q4 [T,896] to 4864", linear_in_blocks, 4864, 896, 4),
    case("linear", "q4 [16,4864] to 896", "generation", linear_in_blocks, 16, 896, 4864, 4),
    *both_phases("linear", "i8 by i8 [T,768] to 3072", linear_i8, 3072, 768),
    *both_phases("linear_sparse", "a quarter full [T,768] to 3072", linear_sparse, 3072, 768),
    case("matmul", "[12,512,64] by [12,64,512]", "prompt", matmul, 12, PROMPT, 64, 512),
    case("matmul", "[12,1,1024] by [12,1024,64]", "generation", matmul, 12, 1, 1024, 64),
    *both_phases("matmul", "[T,768] by [768,2304]", matmul_by_one, 768, 2304),
    *both_phases("grouped_linear", "2 of 8 experts [T,1024] to 512", grouped_linear, 8, 512, 1024),
    *both_phases("quantize", "rows [T,4096]", quantize, 4096),
    *both_phases("dequantize", "blocks [T,896]", dequantize, 896),
]
