"""The cases' means, as rows and as the table in docs/performance.md."""

import statistics
from collections.abc import Iterator, Mapping

from ops.work import PHASES, Case
from report import Row

LEAST_MEAN_RATIO = 1.7
LEAST_PHASE_RATIO = 1.3

_QUANTISED = "`linear` with 8- and 4-bit blocks"
_OPERATORS = {
    "`elementwise`, `fill`": "elementwise fill",
    "`activation`": "activation",
    "`softmax`": "softmax",
    "norms": "layer_norm rms_norm",
    "`rope`, `dynamic_ntk`": "rope dynamic_ntk",
    _QUANTISED: "",
    "other products": "linear linear_sparse matmul grouped_linear",
    "`quantize`, `dequantize`": "quantize dequantize",
    "attention and its caches": "self_attention paged_attention relay_attention razor_attention fa_update"
    " reshape_and_cache",
    "data movement": "split concat slice transpose as_strided gather scatter",
    "`cumsum`, `reduce`, `top_k`": "cumsum reduce top_k",
    "routing and sampling": "gating moe_combine multinomial topk_topp_sampling",
}
_FAMILY_OF = {operator: family for family, operators in _OPERATORS.items() for operator in operators.split()}


def _family(case: Case) -> str:
    return _QUANTISED if case.name.startswith(("linear q8", "linear q4")) else _FAMILY_OF[case.operator]


def means(rows: Mapping[Case, Row]) -> Iterator[Row]:
    """Many generation cases are over in microseconds and so weigh the cost of a call: each phase has a row too."""
    for phase in *PHASES, None:
        if ratios := [row.ratio for case, row in rows.items() if row.ratio and phase in (case.phase, None)]:
            mean = statistics.geometric_mean(ratios)
            if phase:
                yield Row(f"geometric mean, {phase}", "times", mean, {}, None, mean, LEAST_PHASE_RATIO)
            else:
                yield Row("geometric mean", "times", mean, {}, None, mean, LEAST_MEAN_RATIO)


def _mean(values: list[float], form: str) -> str:
    return format(statistics.geometric_mean(values), form) if values else ""


def table(rows: Mapping[Case, Row]) -> str:
    """Markdown. Each cell is a geometric mean."""
    lines = ["| Family | Prompt | Generation | Share of the limit, prompt | generation |", "|---|---|---|---|---|"]
    for family in _OPERATORS:
        phases = [[row for case, row in rows.items() if (_family(case), case.phase) == (family, p)] for p in PHASES]
        ratios = [_mean([row.ratio for row in phase if row.ratio], ".2f") for phase in phases]
        shares = [_mean([row.limit / row.keel for row in phase if row.limit], ".0%") for phase in phases]
        if any(phases):
            lines.append(f"| {' | '.join([family, *ratios, *shares])} |")
    if compared := [row for row in rows.values() if row.ratio]:
        missed = sum(row.ratio < row.target for row in compared)
        median = statistics.median(row.ratio for row in compared)
        lines += ["", f"{len(compared)} cases, of which {missed} missed their target. The median is {median:.2f}."]
    return "\n".join(lines)
