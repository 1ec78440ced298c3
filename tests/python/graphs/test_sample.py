"""abi/sample-1.0.keel, which every later version must open. NumPy works its results out from what safetensors reads."""

import hashlib
import json
from pathlib import Path

import ml_dtypes  # noqa: F401 - It gives NumPy, and so safetensors, bfloat16.
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import keel

SAMPLE = Path(__file__).parents[3] / "abi/sample-1.0.keel"
STORED = safetensors.numpy.load_file(SAMPLE)


def oracle(tokens, totals):
    """Gives y, the keys, the values and the new totals of one sequence."""
    stored = {name: tensor.astype(np.float64) for name, tensor in STORED.items()}
    x = stored["embedding"][tokens]
    normed = x / np.sqrt((x**2).mean(1, keepdims=True) + 0.25) * (stored["norm"] + 1)

    nibbles = np.stack([STORED["qkv.weight"] & 15, STORED["qkv.weight"] >> 4], -1).astype(int)
    codes = np.where(nibbles > 7, nibbles - 16, nibbles).reshape(64, 2, 16)
    weight = ((codes - stored["qkv.zero"][..., None]) * stored["qkv.scale"][..., None]).reshape(64, 32)
    heads = (normed @ weight.T + stored["qkv.bias"]).reshape(-1, 4, 16)
    queries, keys, values = heads[:, :2], heads[:, 2], heads[:, 3]

    behind = np.subtract.outer(range(len(x)), range(len(x)))
    weights = np.exp(np.einsum("ihd,jd->hij", queries, keys) / 4) * ((behind >= 0) & (behind < 3))
    attended = np.einsum("hij,jd->ihd", weights / weights.sum(-1, keepdims=True), values)
    x = x + attended.reshape(-1, 32) @ stored["output"]

    def nested(rows):
        gate, up = np.split(rows @ (stored["mlp.weight"] * stored["mlp.scale"]).T, 2, axis=1)
        return gate / (1 + np.exp(-gate)) * up

    totals = totals + np.concatenate([nested(x), nested(x[:, ::-1])], axis=1)
    scores = np.roll(totals, 16, axis=1)
    return scores - np.log(np.exp(scores).sum(1, keepdims=True)), keys, values, totals


def test_it_is_the_file_that_was_saved_and_has_every_kind_of_step_and_type():
    assert (
        hashlib.sha256(SAMPLE.read_bytes()).hexdigest()
        == "c19278bd909ccfe15060682d74f999c304b4fd833ea9a80403f01e9865a673d3"
    )
    with safetensors.safe_open(SAMPLE, "numpy") as file:
        steps = json.loads(file.metadata()["keel.graph"])
    assert len({step["kind"] for step in steps}) == 10
    assert len({tensor.dtype for tensor in STORED.values()}) == 9


def test_it_opens_whole():
    graph = keel.Graph.load(SAMPLE)
    assert graph.metadata == {
        "bounds": (0.1, np.inf),
        "layers": 1,
        "least": -np.inf,
        "note": "Kiel, quille, 竜骨\n",
        "stop_tokens": (0, -(2**63)),
    }
    assert [(port.name, *port.dtypes, port.shape, port.in_place) for port in graph.schema.outputs] == [
        ("y", "f32", "n 32", False),
        ("best", "i32", "n", False),
        ("k_cache", "f32", "blocks 4 1 16", True),
        ("v_cache", "f32", "blocks 4 1 16", True),
        ("totals", "f32", "rows 32", True),
    ]
    assert graph.facts["constants"].keys() == STORED.keys()
    for name, expected in STORED.items():
        found = np.asarray(graph.find_constant(name))
        assert (found.dtype, found.shape, found.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("fuse", [True, False])
def test_it_gives_what_numpy_does(fuse):
    tokens, slots = np.array([3, 11, 0, 7, 7, 5], np.int32), np.array([8, 9, 10, 11, 0, 1], np.int32)
    table, length = np.array([[2, 0]], np.int32), np.array([6], np.int32)
    state = {name: np.zeros((3, 4, 1, 16), np.float32) for name in ("k_cache", "v_cache")}
    state["totals"] = np.linspace(-1, 1, 6 * 32, dtype=np.float32).reshape(6, 32)
    expected = oracle(tokens, state["totals"])

    model = keel.Graph.load(SAMPLE).compile(fuse=fuse)
    y, best, *_ = model(tokens=tokens, slots=slots, block_table=table, kv_lens=length, q_lens=length, **state)
    keys, values = (state[name].reshape(12, 16)[slots] for name in ("k_cache", "v_cache"))
    for found, wanted in zip((y, keys, values, state["totals"]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    assert np.asarray(best).tolist() == expected[0].argmax(1).tolist()
