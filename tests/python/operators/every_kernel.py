"""Has a GPU driver build each of its kernels. It is run where kernels do nothing, so it checks no result."""

from types import SimpleNamespace

import numpy as np

import keel
from under_test import DEVICE

from .calls import valid_call
from .calls.arrays import zeros
from .floats import BF16, I8, I64, U8
from .test_narrow_attention import layers, new_tokens

gpu = keel.Device(DEVICE)


def run(name, **arguments):
    keel.run(name, out=arguments.pop("state", None), device=gpu, **arguments)


def vary(name, **changes):
    run(name, **valid_call(name) | changes)


def portable_kernels():
    for schema in keel.schemas():
        vary(schema.name)
    vary("transpose", x=zeros(1024, 1024))
    vary("elementwise", a=zeros(6, 70, dtype=I64), b=zeros(6, 70, dtype=I64), op="add")
    vary("dynamic_ntk", inv_freq=None, dim=8, max_position=16)
    vary("quantize", method="search")
    vary("gating", local_experts=[1, 2])
    vary("top_k", x=zeros(1, 50_000))
    vary("top_k", x=zeros(1, 50_000), k=5000)
    run(
        "topk_topp_sampling",
        x=zeros(1, 50_000),
        top_p=0.9,
        num_logprobs=3,
        outputs=["index", "top_index", "top_logprobs"],
    )
    run("fill", shape=[6, 70], value=1.0)
    run("self_attention", q=zeros(1, 1, 1, 8), k=zeros(1, 5000, 1, 8), v=zeros(1, 5000, 1, 8))
    codes, scale = zeros(2, 9, 2, 8, dtype=I8), zeros(2, 8)
    vary("self_attention", k=codes, v=codes, k_scale=scale, v_scale=scale)


def kernels_of_cuda_alone():
    for rows, depth in (1, 4096), (16, 2048):
        keel.Op("linear", device=gpu, compute="bf16", weight=zeros(32, depth, dtype=BF16))(zeros(rows, depth))
    for width in 64, 128:
        for tokens in 1, 40:
            inputs, caches = new_tokens(np.random.default_rng(0), [tokens], [600], width)
            layers(SimpleNamespace(parallel=gpu), inputs, caches, fuse=True)
    codes = {"weight": zeros(264, 240, dtype=U8), "weight_scale": zeros(264, 15), "bits": 4}
    run("linear", x=zeros(136, 480), **codes, bias=zeros(264, dtype=BF16), dtype="f16")
    run("linear", x=zeros(136, 480), weight=zeros(264, 480, dtype=BF16))


portable_kernels()
kernels_of_cuda_alone()
