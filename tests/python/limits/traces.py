"""Limits of traces."""

import json
from pathlib import Path

import keel
from limits.trial import out_of_range, refused, trial


@trial("Traces that record")
def traces_at_once(most):
    *traces, last = (keel.Trace(capacity=1 << 20) for _ in range(most + 1))
    for trace in traces:
        trace.start()
    with refused(most):
        last.start()
    keel.mark("first")
    traces[0].stop()
    last.start()
    keel.mark("second")
    assert [trace.facts["events"] for trace in (*traces, last)] == [1, *[2] * (most - 1), 1]


@trial("A trace's `capacity`", gib=1025)  # A trace reserves its addresses at once, and takes memory as it fills.
def capacity(least, most, _usual):
    for folder in (None, "."):
        for limit, beyond in ((least, least - 1), (most, most + 1)):
            with keel.Trace(capacity=limit, folder=folder) as trace:
                keel.mark("one")
            assert (trace.facts["events"], trace.facts["dropped"]) == (1, 0)
            with out_of_range(limit):
                keel.Trace(capacity=beyond, folder=folder)


@trial("Text of a mark")
def text_of_a_mark(most):
    with keel.Trace("trace.json", capacity=1 << 20):
        keel.mark("a" * most)
        keel.mark("b" * (most - 1) + "é")
    names = {event.get("name") for event in json.loads(Path("trace.json").read_bytes())["traceEvents"]}
    assert names >= {"a" * most, "b" * (most - 1)}
