"""Traces a chat's token as it interrupts a batch job's prompt, and draws that to the path given."""

import json
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import keel
import matplotlib as mpl
from keel import models
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from measure import REAL_MODEL

PROMPT_TOKENS = 128
COLOURS = {"linear": "#0b6fb8", "linear+activation": "#6db1e3", "paged_attention": "#c8611a", "other nodes": "#555555"}
PREEMPTED = {"facecolor": "#f2f2f2", "edgecolor": "#b0b0b0", "hatch": "///", "linewidth": 0}
BATCH, CHAT, CALLER = range(3)

Event = dict[str, Any]


def record() -> list[Event]:
    source = models.locate(REAL_MODEL)
    batch, chat = (models.load(source, device=keel.Device(priority=level)).sequence(PROMPT_TOKENS) for level in (0, 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        for _ in range(2):  # The first time makes the plans.
            batch.truncate(0)
            reader = threading.Thread(target=batch.feed, args=[range(PROMPT_TOKENS)])
            with keel.Trace(path):
                reader.start()
                time.sleep(0.05)
                with keel.Range("token"):
                    chat.feed([1])
                reader.join()
        return [event for event in json.loads(path.read_text("utf-8"))["traceEvents"] if event["ph"] == "X"]


def draw_tracks(axes: Axes, events: list[Event], call: Event, start_us: float, end_us: float) -> None:
    chat_track = min((e for e in events if e["cat"] == "command" and e["ts"] >= call["ts"]), key=lambda e: e["ts"])[
        "tid"
    ]
    for event in events:
        left, right = max(event["ts"] - call["ts"], start_us), min(event["ts"] + event["dur"] - call["ts"], end_us)
        if event is call:
            row, style = CALLER, {"color": "#3d8f4f", "linewidth": 0}
        elif event["cat"] == "preemption":
            row, style = BATCH, PREEMPTED
        elif event["cat"] == "node":
            row = CHAT if event["tid"] == chat_track else BATCH
            style = {"color": COLOURS.get(event["name"], COLOURS["other nodes"]), "linewidth": 0}
        else:
            continue
        if left < right:
            axes.barh(row, (right - left) / 1e3, 0.7, left / 1e3, **style)
    axes.set_yticks([BATCH, CHAT, CALLER], ["batch queue", "chat queue", "chat's call"])
    axes.set(xlim=(start_us / 1e3, end_us / 1e3), ylim=(2.6, -0.6))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)


def draw(events: list[Event], path: Path) -> None:
    [token] = (event for event in events if event["name"] == "token")
    call = next(event for event in events if event["name"] == "submit graph" and event["tid"] == token["tid"])
    figure = Figure(figsize=(8, 4), layout="constrained")
    whole, close = figure.subplots(2)
    draw_tracks(whole, events, call, -0.6 * call["dur"], 1.6 * call["dur"])
    draw_tracks(close, events, call, -300, 700)
    whole.set_title("A chat's token, at priority 1, interrupts a batch job's prompt", loc="left")
    close.set_title("Closer: the batch job stops after its current tiles", loc="left")
    close.set_xlabel("Milliseconds from the chat's call")
    keys = [
        *(Patch(color=colour, label=name) for name, colour in COLOURS.items()),
        Patch(label="preempted", **PREEMPTED),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "keel"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


if __name__ == "__main__":
    draw(record(), Path(sys.argv[1]))
