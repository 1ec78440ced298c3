"""Arithmetic, norms and positions."""

import numpy as np

from ops.arrays import DTYPES, Shape, empty, like, normal, placed
from ops.engines import Keel, Onnx, Torch, functional, torch
from ops.work import PROMPT, Work, both_phases, case

TOLERANCES = {"f32": 1e-5, "i32": 0, "f16": 1e-3}
ONNX_TYPES = {"i32": 6, "f16": 10}


def add(tokens: int, width: int, dtype: str) -> Work:
    a, b = (normal((tokens, width), seed, dtype, 100) for seed in range(2))
    peers = [Torch(lambda a, b, y: torch.add(a, b, out=y), a, b, like(a)), Onnx("y = Add(a, b)", a=a, b=b)]
    return Work(Keel("elementwise", a, b, op="add"), peers, tolerance=TOLERANCES[dtype])


def scale_channels(tokens: int, width: int) -> Work:
    a, b = normal((tokens, width)), normal((width,), 1)
    peers = [Torch(lambda a, b, y: torch.mul(a, b, out=y), a, b, like(a)), Onnx("y = Mul(a, b)", a=a, b=b)]
    return Work(Keel("elementwise", a, b, op="mul"), peers)


def unary(tokens: int, width: int, op: str) -> Work:
    a = placed(np.abs(normal((tokens, width))) + 0.01)
    peers = [Torch(lambda a, y: getattr(torch, op)(a, out=y), a, like(a)), Onnx(f"y = {op.title()}(a)", a=a)]
    return Work(Keel("elementwise", a, op=op), peers)


def less(tokens: int, width: int) -> Work:
    a, b = normal((tokens, width)), normal((tokens, width), 1)
    peers = [Torch(lambda a, b, y: torch.lt(a, b, out=y), a, b, empty(a.shape, bool)), Onnx("y = Less(a, b)", a=a, b=b)]
    return Work(Keel("elementwise", a, b, op="less"), peers)


def where(tokens: int, width: int) -> Work:
    a, b, c = placed(normal((tokens, width), 2) > 0), normal((tokens, width)), normal((tokens, width), 1)
    peers = [
        Torch(lambda a, b, c, y: torch.where(a, b, c, out=y), a, b, c, like(b)),
        Onnx("y = Where(a, b, c)", a=a, b=b, c=c),
    ]
    return Work(Keel("elementwise", a, b, c, op="where"), peers)


def power(tokens: int, width: int, exponent: float) -> Work:
    a = placed(np.abs(normal((tokens, width))))
    peers = [Torch(lambda a, y: torch.pow(a, exponent, out=y), a, like(a)), Onnx("y = Pow(a, b)", a=a, b=exponent)]
    return Work(Keel("elementwise", a, op="pow", scalar=exponent), peers)


def cast(tokens: int, width: int, dtype: str) -> Work:
    a = normal((tokens, width), spread=100)
    peers = [
        Torch(lambda a, y: y.copy_(a), a, empty(a.shape, DTYPES[dtype])),
        Onnx(f"y = Cast<to={ONNX_TYPES[dtype]}>(a)", a=a),
    ]
    return Work(Keel("elementwise", a, op="cast", dtype=dtype), peers, tolerance=0)


def masked_fill(queries: int, heads: int, keys: int) -> Work:
    x, mask = normal((heads, queries, keys)), placed(np.arange(keys) > np.arange(queries)[:, None] + keys // 8)
    peers = [
        Torch(lambda x, mask, value, y: torch.where(mask, value, x, out=y), x, mask, placed(-1e4, np.float32), like(x)),
        Torch(lambda x, mask: x.masked_fill_(mask, -1e4), placed(x), mask, variant="in place"),
        Onnx("y = Where(mask, value, x)", x=x, mask=mask, value=-1e4),
    ]
    return Work(Keel("fill", x, mask, value=-1e4), peers)


def swiglu(tokens: int, width: int) -> Work:
    x, up = normal((tokens, width)), normal((tokens, width), 1)
    peers = [
        Torch(lambda x, up, y: torch._C._nn.silu(x, out=y).mul_(up), x, up, like(x)),
        Onnx("f = com.microsoft.QuickGelu<alpha=1.0>(x) y = Mul(f, up)", x=x, up=up),
    ]
    return Work(Keel("activation", x, up, kind="silu"), peers)


def gelu(tokens: int, width: int, kind: str) -> Work:
    x = normal((tokens, width))
    form, fused = ("none", "Gelu") if kind == "gelu" else ("tanh", "FastGelu")
    peers = [
        Torch(lambda x, y: functional.gelu(x, approximate=form, out=y), x, like(x)),
        Onnx(f"y = com.microsoft.{fused}(x)", x=x),
    ]
    return Work(Keel("activation", x, kind=kind), peers)


def softmax(shape: Shape, axis: int, log: bool = False) -> Work:
    x = normal(shape, spread=3)
    peers = [
        Torch(lambda x, y: (torch.log_softmax if log else torch.softmax)(x, axis, out=y), x, like(x)),
        Onnx(f"y = {'Log' if log else ''}Softmax<axis={axis}>(x)", x=x),
    ]
    return Work(Keel("softmax", x, axis=axis, log=log), peers, tolerance=1e-4)


def layer_norm(tokens: int, width: int) -> Work:
    x, weight, bias = normal((tokens, width)), normal((width,), 1), normal((width,), 2)
    peers = [
        Torch(lambda x, weight, bias: torch.layer_norm(x, (width,), weight, bias), x, weight, bias),
        Onnx("y = LayerNormalization(x, weight, bias)", x=x, weight=weight, bias=bias),
    ]
    return Work(Keel("layer_norm", x, weight, bias), peers)


def add_and_layer_norm(tokens: int, width: int) -> Work:
    x, skip, weight, bias = normal((1, tokens, width)), normal((1, tokens, width), 3), *normal((2, width), 1)

    def composed(x, skip, weight, bias, total):
        return torch.layer_norm(torch.add(x, skip, out=total), (width,), weight, bias)

    fused = "y = com.microsoft.SkipLayerNormalization<epsilon=1e-5>(x, skip, weight, bias)"
    peers = [Torch(composed, x, skip, weight, bias, like(x)), Onnx(fused, x=x, skip=skip, weight=weight, bias=bias)]
    return Work(Keel("layer_norm", x, weight, bias, skip), peers)


def _normalise(x, weight, y):
    """Fewer passes than torch.rms_norm makes."""
    scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(1e-6).rsqrt_()
    return torch.mul(x, scale, out=y).mul_(weight)


def rms_norm(tokens: int, width: int, dtype: str) -> Work:
    x, weight = normal((tokens, width), 0, dtype), normal((width,), 1, dtype)
    peers = [
        Torch(lambda x, weight: torch.rms_norm(x, (width,), weight, 1e-6), x, weight),
        Onnx("y = RMSNormalization<epsilon=1e-6>(x, weight)", x=x, weight=weight),
    ]
    if dtype == "f32":
        peers.append(Torch(_normalise, x, weight, like(x), variant="composed"))
    return Work(Keel("rms_norm", x, weight), peers, tolerance=TOLERANCES[dtype])


def add_and_rms_norm(tokens: int, width: int) -> Work:
    x, skip, weight = normal((1, tokens, width)), normal((1, tokens, width), 2), normal((width,), 1)

    def composed(x, skip, weight, total):
        return torch.rms_norm(torch.add(x, skip, out=total), (width,), weight, 1e-6), total

    fused = 'y, "", "", total = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-6>(x, skip, weight)'
    peers = [Torch(composed, x, skip, weight, like(x)), Onnx(fused, "y total", x=x, skip=skip, weight=weight)]
    return Work(Keel("rms_norm", x, weight, residual=skip, outputs=["sum"]), peers)


def rms_norm_to_i8(tokens: int, width: int) -> Work:
    x, weight = normal((tokens, width)), normal((width,), 1)

    def composed(x, weight, y, codes):
        scale = _normalise(x, weight, y).abs().amax(-1, keepdim=True).div_(127)
        return codes.copy_(y.div_(scale).round_()), scale

    nodes = """n = RMSNormalization<epsilon=1e-6>(x, weight) size = Abs(n) top = ReduceMax<keepdims=0>(size, last)
        scale = Div(top, most) y = QuantizeLinear<axis=0, output_dtype=3>(n, scale)"""
    peers = [
        Torch(composed, x, weight, like(x), empty(x.shape, np.int8)),
        Onnx(nodes, "y scale", x=x, weight=weight, last=[-1], most=127.0),
    ]
    return Work(Keel("rms_norm", x, weight, quant="dynamic", outputs=["scale"]), peers, tolerance=1e-3)


def rope(tokens: int, heads: int, kv_heads: int, size: int) -> Work:
    half = size // 2
    q, k, angles = normal((tokens, heads, size)), normal((tokens, kv_heads, size), 1), normal((tokens, half), 2)
    cos, sin, positions = placed(np.cos(angles)), placed(np.sin(angles)), np.arange(tokens)

    def rotate(x, cos, sin, y):
        (a, b), (first, second) = x.chunk(2, -1), y.chunk(2, -1)
        torch.mul(a, cos, out=first).addcmul_(b, sin, value=-1)
        torch.mul(b, cos, out=second).addcmul_(a, sin)
        return y

    def composed(q, k, cos, sin, q_out, k_out):
        return rotate(q, cos, sin, q_out), rotate(k, cos, sin, k_out)

    nodes = " ".join(f"{x}_out = com.microsoft.RotaryEmbedding({x}, positions, cos, sin)" for x in "qk")
    flat = {"q": q.reshape(1, tokens, -1), "k": k.reshape(1, tokens, -1), "positions": positions[None]}
    peers = [
        Torch(composed, q, k, cos[:, None], sin[:, None], like(q), like(k)),
        Onnx(nodes, "q_out k_out", cos=cos, sin=sin, **flat),
    ]
    return Work(Keel("rope", q, cos, sin, k, positions, outputs=["k_out"]), peers)


def dynamic_ntk(tokens: int, pairs: int) -> Work:
    positions, frequencies = (
        np.arange(2048, 2048 + tokens),
        placed(5e5 ** -(np.arange(pairs)[None] / pairs), np.float32),
    )

    def composed(positions, frequencies, cos, sin):
        angles = torch.mul(positions, frequencies, out=sin)
        return torch.cos(angles, out=cos), angles.sin_()

    nodes = "p = Cast<to=1>(positions) angles = Mul(p, frequencies) cos = Cos(angles) sin = Sin(angles)"
    peers = [
        Torch(composed, positions[:, None], frequencies, empty((tokens, pairs)), empty((tokens, pairs))),
        Onnx(nodes, "cos sin", positions=positions[:, None], frequencies=frequencies),
    ]
    return Work(Keel("dynamic_ntk", positions, inv_freq=frequencies), peers)


CASES = [
    *both_phases("elementwise", "add [T,4096]", add, 4096, "f32"),
    case("elementwise", "add f16 [512,4096]", "prompt", add, PROMPT, 4096, "f16"),
    case("elementwise", "add i32 [512,896]", "prompt", add, PROMPT, 896, "i32"),
    case("elementwise", "mul [512,896] by [896]", "prompt", scale_channels, PROMPT, 896),
    *(case("elementwise", f"{op} [512,896]", "prompt", unary, PROMPT, 896, op) for op in ("exp", "log", "tanh", "sin")),
    case("elementwise", "less [512,896]", "prompt", less, PROMPT, 896),
    case("elementwise", "where [512,896]", "prompt", where, PROMPT, 896),
    case("elementwise", "pow 2 [512,896]", "prompt", power, PROMPT, 896, 2.0),
    case("elementwise", "pow 1.7 [1,151936]", "generation", power, 1, 151936, 1.7),
    *both_phases("elementwise", "cast to f16 [T,4096]", cast, 4096, "f16"),
    case("elementwise", "cast to i32 [512,896]", "prompt", cast, PROMPT, 896, "i32"),
    *both_phases("fill", "masked [14,T,512]", masked_fill, 14, 512),
    *both_phases("activation", "SwiGLU [T,4864]", swiglu, 4864),
    *both_phases("activation", "gelu [T,3072]", gelu, 3072, "gelu"),
    *both_phases("activation", "gelu_tanh [T,3072]", gelu, 3072, "gelu_tanh"),
    case("softmax", "[12,512,512]", "prompt", softmax, (12, 512, 512), -1),
    case("softmax", "axis 1 of [4,512,512]", "prompt", softmax, (4, 512, 512), 1),
    case("softmax", "router [512,64]", "prompt", softmax, (512, 64), -1),
    case("softmax", "[14,2048]", "generation", softmax, (14, 2048), -1),
    case("softmax", "log [1,151936]", "generation", softmax, (1, 151936), -1, True),
    *both_phases("layer_norm", "[T,768]", layer_norm, 768),
    *both_phases("layer_norm", "with residual [T,768]", add_and_layer_norm, 768),
    *both_phases("rms_norm", "[T,4096]", rms_norm, 4096, "f32"),
    case("rms_norm", "f16 [512,896]", "prompt", rms_norm, PROMPT, 896, "f16"),
    *both_phases("rms_norm", "with residual [T,896]", add_and_rms_norm, 896),
    *both_phases("rms_norm", "to i8 [T,4096]", rms_norm_to_i8, 4096),
    *both_phases("rope", "[T,14+2,64]", rope, 14, 2, 64),
    case("rope", "[512,32+8,128]", "prompt", rope, PROMPT, 32, 8, 128),
    *both_phases("dynamic_ntk", "[T,64]", dynamic_ntk, 64),
]
