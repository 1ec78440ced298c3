"""Finds each query's nearest vectors, with a pool of processes that share one copy of the vectors and the results.

.venv/bin/python examples/search.py
"""

import multiprocessing

import numpy as np

import keel
from keel import ops

COUNT, WIDTH, NEAREST = 50_000, 64, 5


def search(vectors: keel.Tensor, queries: keel.Tensor, found: keel.Tensor) -> None:
    """Runs in a worker. Its tensors are the parent's own memory."""
    with keel.Device(threads=1) as device:  # The pool has a process for each core.
        scores = ops.linear(queries, vectors, dtype="f32", device=device)
        ops.top_k(scores, k=NEAREST, out={"index": found})


def main(workers: int = 2) -> None:
    random = np.random.default_rng(0)
    raw = random.standard_normal((COUNT, WIDTH), np.float32)

    # Of equal length, so that a product ranks by angle; and in half the space.
    normalised = ops.rms_norm(raw, np.ones(WIDTH, np.float32))
    vectors = ops.elementwise(normalised, op="cast", dtype="f16", out=keel.empty(raw.shape, "f16", shareable=True))

    # Each query is a noisy copy of the vector with its own number.
    queries = keel.from_dlpack(raw[:8] + 0.5 * random.standard_normal((8, WIDTH), np.float32))
    found = keel.empty((8, NEAREST), "i32", shareable=True)
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.starmap(search, [(vectors, queries[first::workers], found[first::workers]) for first in range(workers)])

    print(found)


if __name__ == "__main__":
    main()
