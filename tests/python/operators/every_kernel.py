"""Has a GPU driver build each of its kernels. It is run where kernels do nothing, so it checks no result."""

import keel
from under_test import DEVICE

from .calls import valid_call
from .calls.arrays import zeros
from .floats import BF16, I64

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


def kernels_of_cuda_alone():
    for rows, depth in (1, 64), (16, 2048):
        keel.Op("linear", device=gpu, compute="bf16", weight=zeros(32, depth, dtype=BF16))(zeros(rows, depth))
    for tokens, width in (1, 64), (40, 128):
        q, k = zeros(1, tokens, 4, width), zeros(1, 50, 2, width, dtype=BF16)
        run("self_attention", q=q, k=k, v=k, compute="bf16")


portable_kernels()
kernels_of_cuda_alone()
