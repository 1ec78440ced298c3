"""Collectives among other work: in queues, graphs and files, and in statistics and traces."""

import json

import numpy as np
import pytest

import keel
from operators.floats import F32, I32, assert_same_bytes, normal
from operators.harness import as_arrays, refused
from operators.products import check

from . import oracles
from .ranks import PATIENCE


def test_a_queue_runs_many_collectives_in_order(ranks, rng):
    size = ranks.size
    inputs = [[normal(rng, (size * count,)) for _ in range(size)] for count in (1, 30_000, 5, 0, 700) * 4]

    def work(group):
        queue, results = keel.Queue(group.device), []
        for xs in inputs:
            y = keel.run("elementwise", xs[group.rank], op="neg", queue=queue)
            for name in ("all_to_all", "reduce_scatter", "all_gather"):
                y = keel.run(name, y, group=group, queue=queue)
            results.append(keel.run("all_reduce", y, out=y, group=group, queue=queue))
        group.barrier(queue).wait(PATIENCE)
        return results

    for results in ranks.each(work):
        for y, xs in zip(results, inputs, strict=True):
            ys = oracles.all_gather(oracles.reduce_scatter(oracles.all_to_all([-x for x in xs])))
            assert_same_bytes(np.asarray(y), oracles.reduced(ys))


def test_one_thread_can_drive_every_rank_through_queues(ranks):
    queues = [keel.Queue(group.device) for group in ranks.groups]
    xs = [np.full(70_000, rank + 1, I32) for rank in range(ranks.size)]
    for x, group, queue in zip(xs, ranks.groups, queues, strict=True):
        keel.run("all_reduce", x, out=x, group=group, queue=queue)
    for x, queue in zip(xs, queues, strict=True):
        queue.synchronize(PATIENCE)
        assert (x == ranks.size * (ranks.size + 1) // 2).all()


def every_collective(size):
    graph = keel.Graph()
    x, total = graph.input("x", "f32", "rows 6"), graph.state("total", "f32", "rows 6")
    node = graph.node
    wide = node("all_gather", x[:, ::-1], axis=1)
    tall = node("all_to_all", wide, split_axis=1, concat_axis=0)
    node("barrier")
    y = node("reduce_scatter", node("elementwise", tall, op="mul", scalar=3), op="max")
    graph.output("y", node("broadcast", node("all_reduce", y), root=size - 1))
    graph.output("part", node("reduce_scatter_v", x.permute(1, 0), counts=[2, 0, 1, 1, 2][:size], offsets=[1] * size))
    node("all_reduce", node("elementwise", total, x, op="add"), out=total)
    return graph


def expected_of_every_collective(xs):
    size = len(xs)
    tall = oracles.all_to_all(oracles.all_gather([x[:, ::-1] for x in xs], 1), 1, 0)
    y = oracles.reduced(oracles.reduce_scatter([3 * x for x in tall], "max"))
    parts = oracles.reduce_scatter_v([x.T for x in xs], [2, 0, 1, 1, 2][:size], [1] * size)
    return [[y, part, oracles.reduced([1 + x for x in xs])] for part in parts]


@pytest.mark.parametrize("form", ["built", "unfused", "nested", "loaded"])
def test_a_graph_of_every_collective(ranks, rng, tmp_path, form):
    graph = every_collective(ranks.size)
    if form == "nested":
        inner, graph = graph, keel.Graph()
        y, part, _ = graph.node(inner, graph.input("x", "f32", "n 6"), total=graph.state("total", "f32", "n 6"))
        graph.output("y", y)
        graph.output("part", part)
    if form == "loaded":
        graph.save(tmp_path / "graph.keel")
        graph = keel.Graph.load(tmp_path / "graph.keel")
    ops = [graph.compile(group=group, fuse=form != "unfused") for group in ranks.groups]

    for rows in (1, 0, 9_000, 7):
        xs = [normal(rng, (rows, 6)) for _ in range(ranks.size)]
        results = ranks.each(lambda g, xs=xs: as_arrays(ops[g.rank](xs[g.rank], total=np.ones_like(xs[0]))))
        for actual, expected in zip(results, expected_of_every_collective(xs), strict=True):
            for y, wanted in zip(actual, expected, strict=True):
                assert_same_bytes(y, wanted)


def test_one_file_serves_groups_of_any_size(ranks, tmp_path):
    graph = keel.Graph()
    graph.output("y", graph.node("all_gather", graph.input("x", "i32", "1 2")))
    graph.save(tmp_path / "gather.keel")
    loaded = keel.Graph.load(tmp_path / "gather.keel")
    assert loaded.port_type("y").shape == (-1, 2)
    for y in ranks.each(lambda g: loaded.compile(group=g)(np.array([[g.rank, 7]], I32))):
        assert np.asarray(y).tolist() == [[rank, 7] for rank in range(ranks.size)]
    with refused("group"):
        loaded.compile()


def test_a_layer_whose_tokens_and_weights_are_both_divided(ranks, rng):
    size = ranks.size
    x, up, down = normal(rng, (4 * size, 20)), normal(rng, (16 * size, 20)), normal(rng, (20, 16 * size))

    def work(group):
        graph = keel.Graph()
        rows = graph.input("x", "f32", "rows 20")
        own_up = graph.constant("up", np.split(up, size)[group.rank])
        own_down = graph.constant("down", np.split(down, size, 1)[group.rank])
        hidden = graph.node("activation", graph.node("linear_parallel", rows, own_up, mode="all_gather"), kind="relu")
        graph.output("y", graph.node("linear_parallel", hidden, own_down, residual=rows, mode="reduce_scatter"))
        return graph.compile(group=group)(np.split(x, size)[group.rank])

    hidden = np.maximum(x.astype(float) @ up.T, 0)
    check(np.concatenate(ranks.each(work)), F32, hidden, down, residual=x, slack=1e-4)


def test_statistics_count_each_collective_and_each_failure(ranks_of):
    ranks = ranks_of(2)
    keel.reset_statistics()
    ranks.each(lambda g: [keel.run("all_reduce", np.ones(4), group=g) for _ in range(3)])
    ranks.each(lambda g: g.barrier())
    ranks.outcomes(lambda g: keel.run("broadcast", np.ones(4), root=g.rank, group=g))
    timings = {name: entry["execute"] for name, entry in keel.statistics()["operators"].items() if "execute" in entry}
    counts = {
        name: (timings[name]["count"], timings[name]["failures"]) for name in ("all_reduce", "barrier", "broadcast")
    }
    assert counts == {"all_reduce": (6, 0), "barrier": (2, 0), "broadcast": (2, 2)}


def test_a_trace_shows_collectives_alone_and_inside_graphs(ranks_of, tmp_path):
    ranks, x = ranks_of(2), np.ones((5, 6), F32)
    ops = [every_collective(2).compile(group=group) for group in ranks.groups]
    with keel.Trace(tmp_path / "trace.json") as trace:
        ranks.each(lambda g: (ops[g.rank](x, total=x.copy()), keel.run("all_gather", x, group=g)))

    counts = {name: row["count"] for name, row in trace.facts["operators"]["host"].items()}
    once = dict.fromkeys(("all_to_all", "barrier", "reduce_scatter", "reduce_scatter_v", "broadcast"), 2)
    assert counts.items() >= (once | {"all_gather": 4, "all_reduce": 4}).items()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ended = [e["cat"] for e in events if e.get("name") == "all_gather" and e.get("args", {}).get("finished")]
    assert sorted(ended) == ["command", "command", "node", "node"]
