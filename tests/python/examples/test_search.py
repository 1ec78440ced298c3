import re

import numpy as np

from examples.conftest import EXAMPLES


def test_the_workers_find_what_numpy_does(python):
    process = python(EXAMPLES / "search.py")
    assert process.returncode == 0, process.stderr
    found = np.array(re.findall(r"\d+", process.stdout.partition("i32")[0]), int).reshape(8, 5)

    random = np.random.default_rng(0)
    vectors = random.standard_normal((50_000, 64), np.float32).astype(np.float64)
    queries = vectors[:8] + 0.5 * random.standard_normal((8, 64), np.float32)
    scores = queries @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T
    assert list(found[:, 0]) == list(range(8))
    # The vectors are stored as f16, so near ties may swap.
    np.testing.assert_allclose(np.take_along_axis(scores, found, 1), -np.sort(-scores)[:, :5], rtol=1e-3)
