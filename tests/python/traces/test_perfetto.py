"""What Perfetto's own trace processor finds in Keel's files."""

import contextlib
import itertools
import json
import os
import shutil
import threading
import time

import numpy as np
import pytest

import keel
from binding.test_other_device import PLUGINS
from manual.pages import snippet

from .reader import Reader

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="the trace processor needs Node.js")

PATIENCE = 60
X = np.ones((2, 8), np.float32)


@pytest.fixture(scope="module")
def reader():
    with contextlib.closing(Reader()) as opened:
        yield opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def traced(reader, path):
    """A block whose trace the reader then has, with nothing to complain of."""

    @contextlib.contextmanager
    def block(**options):
        with keel.Trace(path, **options) as trace:
            yield trace
        reader.open(path)
        assert reader.complaints() == {}

    return block


@pytest.fixture
def programs(reader, path, tmp_path, python):
    """Runs programs one after another under KEEL_TRACE, gives the reader their trace, and gives what they printed."""

    def run(*texts, **variables):
        processes = [python("-c", text, KEEL_TRACE=tmp_path, **variables) for text in texts]
        assert not any(process.stderr for process in processes)
        keel.Trace.load(tmp_path).write(path)
        reader.open(path)
        assert reader.complaints() == {}
        return [process.stdout for process in processes]

    return run


@pytest.fixture
def device():
    with keel.Device() as opened:
        yield opened


def layers(device, width=8, count=1):
    graph = keel.Graph()
    value = graph.input("x", "f32", f"rows {width}")
    weight = graph.constant("w", np.ones((width, width), np.float32))
    for _ in range(count):
        value = graph.node("softmax", graph.node("linear", value, weight))
    graph.output("y", value)
    return graph.compile(device)


def links(reader, *categories):
    """Each submitting call, with the slice that its arrow points at."""
    slices = {row.id: row for category in ("submit", *categories) for row in reader.slices(category)}
    arrows = reader.query("select slice_out, slice_in from flow order by slice_out")
    return [(slices[arrow.slice_out], slices[arrow.slice_in]) for arrow in arrows]


def test_the_reader_does_complain_of_slices_that_cross(reader, path):
    path.write_text('[{"pid":1,"tid":1,"ph":"X","ts":1,"dur":5},{"pid":1,"tid":1,"ph":"X","ts":2,"dur":8}]')
    reader.open(path)
    assert reader.complaints() == {"slice_drop_overlapping_complete_event": 1}


def test_a_trace_of_nothing_opens(reader, traced):
    with traced():
        pass
    assert reader.query("select * from slice") == []


def test_each_call_is_linked_to_its_own_execution(reader, traced, device):
    queue, graph = keel.Queue(device, name="work"), layers(device)
    with traced():
        queue.suspend(PATIENCE)
        keel.run("softmax", X, queue=queue)
        graph(X, queue=queue)
        queue.callback(lambda: None)
        keel.run("cumsum", X, device=device)
        queue.resume()
        queue.synchronize(PATIENCE)
    pairs = links(reader, "command", "callback")
    names = ["softmax", "graph", "callback", "cumsum"]
    assert [(call.name, work.name) for call, work in pairs] == [(f"submit {name}", name) for name in names]
    for call, work in pairs:
        assert (call.pid, call.tid) == (os.getpid(), threading.get_native_id())
        assert call.args["command"] == work.args["command"]
    *queued, (call, work) = pairs
    assert call.ts <= work.ts < work.end <= call.end
    assert all(work.ts > call.end and "work on host" in work.track for _, work in queued)


def test_a_graph_holds_its_nodes_with_their_shapes(reader, traced, device):
    graph = layers(device)
    with traced():
        graph(np.ones((3, 8), np.float32))
    linear, softmax = reader.slices("node")
    assert [(node.parent, node.name) for node in (linear, softmax)] == [("graph", "linear"), ("graph", "softmax")]
    assert linear.args["shapes"] == "x f32[3, 8], weight f32[8, 8] -> y f32[3, 8]"
    assert softmax.args["shapes"] == "x f32[3, 8] -> y f32[3, 8]"
    assert (linear.args["flops"], linear.args["bytes"]) == (2 * 3 * 8 * 8, 4 * (24 + 64 + 24))
    totals = reader.query(snippet("sql", "from slice", "docs/profiling.md"))
    assert {row.name: row.ms for row in totals} == {node.name: node.dur / 1e6 for node in (linear, softmax)}


def test_urgent_work_lies_in_the_gap_of_what_it_preempted(reader, traced, device):
    batch, chat = keel.Queue(device, name="batch"), keel.Queue(device, name="chat", priority=1)
    long, rows = layers(device, 512, 16), np.ones((512, 512), np.float32)
    with traced():
        give_up = time.monotonic() + PATIENCE
        while batch.facts["preempted_ns"] == 0 and time.monotonic() < give_up:
            long(rows, queue=batch)
            while not batch.record().done():
                keel.run("cumsum", X, queue=chat)
                chat.synchronize(PATIENCE)
                time.sleep(0.002)
    launches = [row for row in reader.slices("command") if row.name == "graph"]
    urgent = [row for row in reader.slices("command") if row.name == "cumsum"]
    gaps = reader.slices("preemption")
    assert any(gap.ts <= work.ts and work.end <= gap.end for gap in gaps for work in urgent)
    for gap in gaps:
        assert ("batch" in gap.track, gap.depth) == (True, 0)
        before, after = next(pair for pair in itertools.pairwise(launches) if pair[1].ts >= gap.end)
        assert before.end <= gap.ts
        assert (before.args["finished"], before.args["command"]) == (0, after.args["command"])
    assert sum(gap.dur for gap in gaps) == pytest.approx(batch.facts["preempted_ns"], rel=0.01)
    nodes = reader.slices("node")
    assert {node.parent for node in nodes} == {"graph"}
    assert sum(node.args["finished"] for node in nodes) == 32 * sum(row.args["finished"] for row in launches)


def test_a_failed_command_says_so(reader, traced, device):
    with traced(), pytest.raises(keel.Error):
        keel.run("gather", X, np.array([7]), device=device)
    assert [(row.name, row.args["failed"]) for row in reader.slices("command")] == [("gather", 1)]


@pytest.mark.skipif(not (PLUGINS / "keel-driver-mock.so").exists(), reason="the test plugin was not built")
def test_copies_to_and_from_the_mock_device_surround_its_work(reader, programs):
    program = """
import keel, numpy as np
queue, x = keel.Queue("mock"), np.ones(1000, np.float32)
graph = keel.Graph()
doubled = graph.node("elementwise", graph.input("x", "f32", "n"), op="mul", scalar=2)
graph.output("y", graph.node("elementwise", doubled, doubled, op="add"))
graph.compile("mock")(x, out=x, queue=queue)
queue.synchronize(60)
"""
    programs(program, KEEL_PLUGIN_PATH=PLUGINS)
    there, work, back = (work for _, work in links(reader, "command", "copy"))
    assert [row.category for row in (there, work, back)] == ["copy", "command", "copy"]
    assert there.args["bytes"] == back.args["bytes"] == 4000
    assert there.end <= work.ts <= work.end <= back.ts
    assert all("mock:0" in row.track for row in (there, work, back))


def test_messages_may_overlap(reader, traced):
    with keel.listen("shm:") as listener, keel.connect(listener.address) as sender, listener.accept(PATIENCE) as taker:
        with traced(record="messages"):
            receives = [taker.receive(bytearray(64), tag=tag) for tag in (1, 2**63)]
            for tag, receive, size in zip((1, 2**63), receives, (5, 40), strict=True):
                sender.send(bytes(size), tag=tag).wait(PATIENCE)
                receive.wait(PATIENCE)
        messages = reader.slices("message")
    assert [(row.name, int(row.args["tag"]), row.args["bytes"]) for row in messages] == [
        ("receive", 1, 5),
        ("receive", 2**63, 40),
        ("send", 1, 5),
        ("send", 2**63, 40),
    ]
    first, second, *_ = messages
    assert first.ts < second.ts < first.end < second.end
    assert {row.pid for row in messages} == {os.getpid()}


def test_memory_is_a_counter(reader, traced, device):
    with traced(record="memory"):
        before = keel.statistics()["devices"][device.name]["memory_bytes"]
        small, large = (keel.empty(size, "u8", device) for size in (1 << 12, 1 << 20))
        del small, large
    rows = reader.query("select name, value from counter join counter_track t on t.id = track_id order by ts")
    assert {row.name for row in rows} == {"memory on host bytes"}
    assert [row.value - before for row in rows] == [1 << 12, (1 << 12) + (1 << 20), 1 << 20, 0]


def test_ranges_nest_on_each_thread(reader, traced):
    def work(name):
        with keel.Range(f"{name} outer"):
            meeting.wait(PATIENCE)
            with keel.Range(f"{name} inner"):
                keel.mark(f"{name} mark")
                meeting.wait(PATIENCE)
                keel.run("softmax", X)

    meeting, other = threading.Barrier(2), threading.Thread(target=work, args=["other"])
    with traced():
        other.start()
        work("main")
        other.join()
    rows = [row for category in ("range", "mark", "submit") for row in reader.slices(category)]
    for name, thread in {"main": threading.get_native_id(), "other": other.native_id}.items():
        assert [(row.parent, row.name) for row in rows if row.tid == thread] == [
            (None, f"{name} outer"),
            (f"{name} outer", f"{name} inner"),
            (f"{name} inner", f"{name} mark"),
            (f"{name} inner", "submit softmax"),
        ]


def test_a_queues_ranges_cover_its_work_and_not_the_calls(reader, traced, device):
    queue = keel.Queue(device, name="later")
    with traced():
        queue.suspend(PATIENCE)
        with keel.Range("outer", queue):
            keel.run("softmax", X, queue=queue)
            keel.mark("between", queue)
            with keel.Range("inner", queue):
                keel.run("cumsum", X, queue=queue)
        keel.mark("all submitted")
        queue.resume()
        queue.synchronize(PATIENCE)
    (outer, inner), (submitted, between), (first, second) = map(reader.slices, ("range", "mark", "command"))
    times = [submitted.ts, outer.ts, first.ts, first.end, between.ts, inner.ts, second.ts, second.end, inner.end]
    assert [*times, outer.end] == sorted([*times, outer.end])
    assert (inner.parent, between.parent, "later" in outer.track) == ("outer", "outer", True)


def test_a_range_that_a_trace_cuts_is_open_or_absent(reader, traced):
    earlier, later = keel.Range("earlier"), keel.Range("later")
    with contextlib.ExitStack() as stack:
        stack.enter_context(earlier)
        with traced():
            stack.close()
            stack.enter_context(later)
            keel.mark("last")
    assert [(row.name, row.args["finished"]) for row in reader.slices("range")] == [("later", 0)]


def test_processes_share_one_clock_even_if_one_is_killed(reader, programs):
    program = """
import keel, numpy as np, os, time
keel.run("softmax", np.ones(8, np.float32), queue=(queue := keel.Queue(name=str(os.getpid()))))
queue.synchronize()
before = time.monotonic_ns()
keel.mark("now")
print(os.getpid(), before, time.monotonic_ns(), flush=True)
"""
    printed = programs(program, program + "os.kill(os.getpid(), 9)")
    (first, early, late), (second, next_early, next_late) = (map(int, line.split()) for line in printed)
    marks = reader.slices("mark")
    assert [row.pid for row in marks] == [first, second]
    assert next_early - late <= marks[1].ts - marks[0].ts <= next_late - early
    pairs = links(reader, "command")
    assert [(call.pid, work.pid) for call, work in pairs] == [(first, first), (second, second)]
    assert all(f"{work.pid} on host" in work.track for _, work in pairs)


def test_any_text_stays_text(reader, traced, device, path):
    texts = ['"}],"ph":"X"', "back\\slash\\", "two\nlines\r\t\x1b[0m", "</script>", "Ελληνικά 中文 العربية 🚢", "{} %s"]
    texts += ['a "quoted"\nline\\', "\\\\", ""]
    changed = {"a\0b": "a\\x00b", "lone \udcff": "lone \\udcff", "é" * 511 + "中": "é" * 511}
    queue = keel.Queue(device, name='"\n中')
    with traced():
        for text in [*texts, *changed]:
            with keel.Range(text):
                keel.mark(text, queue)
        queue.synchronize(PATIENCE)
    expected, events = [*texts, *changed.values()], json.loads(path.read_bytes())["traceEvents"]
    for category in ("range", "mark"):
        assert [event["name"] for event in events if event.get("cat") == category] == expected
        for row, text in zip(reader.slices(category), expected, strict=True):
            # This version leaves some escapes as they are spelt in the file.
            assert row.name == (text or "[No name]") or json.loads('"' + row.name.replace('"', '\\"') + '"') == text
    assert '"\n中' in reader.slices("mark")[0].track


def test_a_full_trace_says_how_much_it_dropped(reader, traced, device):
    graph = layers(device)

    def overflow():
        for _ in range(500):
            graph(X)

    with pytest.warns(RuntimeWarning), traced(capacity=1 << 16) as trace:
        overflow()
    [notice] = reader.slices("dropped")
    assert notice.name == f"{trace.facts['dropped']} events dropped"
    assert (notice.pid, notice.args["why"]) == (os.getpid(), trace.facts["trouble"])
