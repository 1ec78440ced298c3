"""Python's manners for statistics, traces and marks. The C suites test the recording itself."""

import json
import os
import sys

import numpy as np
import pytest

import keel
from keel import Status

X = np.ones((2, 8), np.float32)


def marks(path):
    events = json.loads(path.read_text("utf-8"))["traceEvents"]
    return [event["name"] for event in events if event.get("cat") in {"mark", "range"}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tracé.json"


def test_a_block_is_written_however_it_ends(path):
    trace = keel.Trace(path)

    @keel.Range("failing")
    def fail():
        assert trace.facts["recording"]
        raise KeyError

    keel.mark("before")
    with pytest.raises(KeyError), trace:
        fail()
    keel.mark("after")
    assert marks(path) == ["failing"]
    assert (trace.facts["recording"], trace.facts["events"]) == (0, 2)


@pytest.mark.parametrize("name", ["absent/trace.json", "."])
def test_a_bad_path_is_refused_before_the_work(tmp_path, name):
    trace = keel.Trace(tmp_path / name)
    with pytest.raises(keel.Error, match=tmp_path.name) as raised, trace:
        pytest.fail("the block ran")
    assert (raised.value.status, trace.facts["recording"]) == (Status.IO_ERROR, 0)


def test_a_trace_that_could_not_be_written_can_go_elsewhere(tmp_path, path):
    (folder := tmp_path / "gone").mkdir()
    trace = keel.Trace(folder / "trace.json")

    def lose_the_folder():
        keel.mark("kept")
        folder.rename(tmp_path / "moved")

    with pytest.raises(keel.Error, match="gone"), trace:
        lose_the_folder()
    trace.write(path)
    assert marks(path) == ["kept"]


def test_a_relative_path_stays_where_it_was(tmp_path, path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    with keel.Trace(path.name):
        monkeypatch.chdir("elsewhere")
        keel.mark("moved")
    assert marks(path) == ["moved"]


def test_without_a_path_it_is_started_stopped_and_written_by_hand(path):
    trace = keel.Trace(capacity=1 << 20, record="marks")
    trace.warm_up()
    for text in ("first", "second"):
        trace.start()
        keel.mark(text)
        keel.run("softmax", X)
        trace.stop()
        keel.mark("between")
    with pytest.raises(keel.Error, match="path"):
        trace.write()
    trace.write(path)
    assert (marks(path), trace.facts["operators"]) == (["first", "second"], {})


def test_a_folder_is_loaded_and_cannot_record(tmp_path, path):
    (folder := tmp_path / os.fsdecode(b"not \xff UTF-8")).mkdir()
    with keel.Trace(folder=folder):
        keel.mark("on disk")
    loaded = keel.Trace.load(folder)
    loaded.write(path)
    assert marks(path) == ["on disk"]
    with pytest.raises(keel.Error) as raised:
        loaded.start()
    assert raised.value.status == Status.INVALID_STATE


def test_dropped_events_are_warned_of():
    def overflow():
        for _ in range(10_000):
            keel.mark("again")

    with pytest.warns(RuntimeWarning, match="capacity") as warned, keel.Trace(capacity=1 << 16) as trace:
        overflow()
    assert trace.facts["events"] + trace.facts["dropped"] == 10_000
    assert f"dropped {trace.facts['dropped']} events" in str(warned[0].message)
    assert warned[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: keel.Trace(capacty=1 << 20), "capacty"),
        (lambda: keel.Trace(record="mark"), "'mark'"),
        (lambda: keel.Trace("a\0b"), "NUL"),
        (lambda: keel.mark(7), "text"),
        (lambda: keel.Range("text", "host"), "queue"),
        (lambda: keel.DeviceSubscription(None), "function"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, cause):
    with pytest.raises(keel.Error, match=cause) as raised:
        call()
    assert raised.value.status == Status.INVALID_ARGUMENT


def test_statistics_count_from_their_reset():
    softmax = keel.Op("softmax")
    keel.reset_statistics()
    for _ in range(3):
        softmax(X)
    stages = keel.statistics()["operators"]["softmax"]
    assert {stage: timing["count"] for stage, timing in stages.items()} == {"plan": 1, "execute": 3}


def test_the_host_times_its_own_nodes_and_has_no_vendor():
    features = {"device_times": 1, "node_times": 1, "vendor_marks": 0, "vendor_profiler": 0}
    assert keel.Device().profiler_features == features


def test_a_subscriber_hears_of_devices_until_it_is_closed():
    heard = []
    with keel.Device() as earlier, keel.DeviceSubscription(lambda *news: heard.append(news)):
        assert (earlier.name, True) in heard
        heard.clear()
        with keel.Device() as later:
            assert heard == [(later.name, True)]
        assert heard == [(later.name, True), (later.name, False)]
    keel.Device().close()
    assert len(heard) == 2


def test_a_subscriber_may_call_keel_and_may_fail(monkeypatch):
    failures = []
    monkeypatch.setattr(sys, "unraisablehook", lambda failure: failures.append(failure.exc_type))
    with keel.Device() as device, keel.DeviceSubscription(lambda *_: keel.run("softmax", X, device=device).absent):
        assert set(failures) == {AttributeError}


def test_python_exits_quietly_with_everything_open(python):
    program = "import keel; keel.DeviceSubscription(print); t = keel.Trace(); t.start(); d = keel.Device()"
    process = python("-c", program)
    assert (process.returncode, process.stdout, process.stderr) == (0, "host True\n", "")


def node_costs(path, name):
    events = json.loads(path.read_text("utf-8"))["traceEvents"]
    return [(event["args"]["shapes"], event["args"]["flops"]) for event in events if event["name"] == name]


@pytest.mark.parametrize("computed", [False, True])
def test_steps_that_look_alike_are_each_costed_by_their_own_lengths(path, computed):
    """Lengths that the graph computes lie in its workspace, where later steps overwrite them."""
    graph = keel.Graph()
    x = graph.input("x", "f32", "1 8 1 4")
    lengths = [graph.input(name, "i32", "1") for name in "ab"]
    cases = [(0, 0), (1, 0), (0, 1), (1, 1), (0, 0)] * 40  # Enough to fill several chunks.
    for which, window in cases:
        keys = graph.node("elementwise", lengths[which], op="mul", scalar=1) if computed else lengths[which]
        x = graph.node("self_attention", x, x, x, q_lens=keys, kv_lens=keys, causal=1, window=window)
    graph.output("y", x)
    step = graph.compile()
    for given in [(3, 8), (5, 2)]:
        with keel.Trace(path):
            step(np.ones((1, 8, 1, 4), np.float32), *(np.array([length], np.int32) for length in given))
        shapes, flops = zip(*node_costs(path, "self_attention"), strict=True)
        pairs = [given[which] if window else sum(range(given[which] + 1)) for which, window in cases]
        assert list(flops) == [2 * (4 + 4) * count for count in pairs]
        assert set(shapes) == {"q {0}, k {0}, v {0}, q_lens i32[1], kv_lens i32[1] -> y {0}".format("f32[1, 8, 1, 4]")}
