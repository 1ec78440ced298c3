"""Draws what `scripts/bench model --json` printed: Keel, llama.cpp and the limit, for each row of speeds."""

import argparse
import json
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from model_speed import CASES

LABEL_WIDTH, BAR_WIDTH, FIGURES_WIDTH, ROW_HEIGHT = 170, 380, 230, 19
# Each has enough contrast with both white and near-black, since a page's theme need not be the browser's.
INK, KEEL, PEER = "#768390", "#2f81f7", "#d0741f"


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.1f}" height="{height:g}" {style}/>'


def row_marks(row: dict[str, Any], label: str, y: float) -> list[str]:
    peer, end = max(row["peers"].values(), default=0), LABEL_WIDTH + BAR_WIDTH
    scale = BAR_WIDTH / max(row["limit"], row["keel"], peer)
    marks = [
        text(LABEL_WIDTH - 8, y + 11, label, "end"),
        bar(LABEL_WIDTH, y, scale * row["limit"], 14, f'fill="{INK}" opacity=".18"'),
        bar(LABEL_WIDTH, y, scale * row["keel"], 7, f'fill="{KEEL}"'),
        text(end + 45, y + 11, f"{row['keel']:,.0f}", "end", f'fill="{KEEL}"'),
        text(end + 167, y + 11, f"{row['limit']:,.0f}", "end"),
    ]
    if peer:
        marks += [
            bar(LABEL_WIDTH, y + 7, scale * peer, 7, f'fill="{PEER}"'),
            text(end + 117, y + 11, f"{peer:,.0f}", "end", f'fill="{PEER}"'),
            text(end + 215, y + 11, f"{row['ratio']:.2f}", "end", 'font-weight="bold"'),
        ]
    return marks


def picture(rows: list[dict[str, Any]]) -> str:
    end, y = LABEL_WIDTH + BAR_WIDTH, 24
    marks = [
        text(LABEL_WIDTH, 14, "Tokens a second, drawn as shares of the limit"),
        text(end + 45, 14, "Keel", "end", f'fill="{KEEL}"'),
        text(end + 117, 14, "llama.cpp", "end", f'fill="{PEER}"'),
        text(end + 167, 14, "limit", "end"),
        text(end + 215, 14, "ratio", "end"),
    ]
    for case in CASES.values():
        if chosen := [row for row in rows if row["case"].endswith(f" {case.title}")]:
            title = case.title.capitalize() + " (the limit is Keel's quiet speed)" * case.crowded
            marks.append(text(LABEL_WIDTH, y + 14, title, style='font-weight="bold"'))
            y += ROW_HEIGHT + 2
            for row in chosen:
                marks += row_marks(row, row["case"].removesuffix(f" {case.title}"), y)
                y += ROW_HEIGHT
    size = f'width="{end + FIGURES_WIDTH}" height="{y}" viewBox="0 0 {end + FIGURES_WIDTH} {y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="{INK}">'
    return "\n".join([opening, *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="the JSON")
    parser.add_argument("picture", type=Path, help="the SVG to write")
    options = parser.parse_args()
    options.picture.write_text(picture(json.loads(options.rows.read_text())))


if __name__ == "__main__":
    main()
