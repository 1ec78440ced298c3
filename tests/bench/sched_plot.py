"""The picture of the scheduling benchmark."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

PERCENTILES = (5, 25, 50, 75, 99)


def draw(latencies: Mapping[str, NDArray[np.float64]], path: Path) -> None:
    """One box for each way of running, from its steps' latencies in seconds."""
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for row, (name, seconds) in enumerate(latencies.items()):
        low, lower, median, upper, high = np.percentile(1e3 * seconds, PERCENTILES)
        colour = "#0b6fb8" if name.startswith("Keel") else "#555555" if name == "alone" else "#c8611a"
        axes.plot([low, high], [row, row], color=colour, linewidth=1.2, marker="|")
        axes.barh(row, upper - lower, 0.5, lower, color=colour, alpha=0.35)
        axes.plot([median, median], [row - 0.25, row + 0.25], color=colour, linewidth=2)
        axes.annotate(f"{median:.1f}, p99 {high:.1f}", (high, row), (6, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(latencies)), list(latencies))
    axes.invert_yaxis()
    axes.set_xlim(0, axes.get_xlim()[1] * 1.25)
    axes.set_xlabel("Milliseconds from due to done: median, middle half, and 5th to 99th percentile")
    axes.set_title("A chat's generation step, while a batch job reads prompts", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "keel"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
