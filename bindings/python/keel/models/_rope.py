"""A configuration's rotary positions, as arguments for the operator `dynamic_ntk`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from keel import Value
from keel.models._settings import Settings
from keel.models._wiring import Wiring

Frequencies = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Rope:
    context_length: int
    attrs: dict[str, Any] = field(default_factory=dict)
    inv_freq: Frequencies | None = None
    """For the scalings that the operator does not derive from `attrs`."""
    score_scale: float = 1.0
    """YaRN multiplies both tables by one number, which is to multiply attention's scores by its square."""

    @property
    def chunkable_length(self) -> int:
        return int(self.attrs.get("max_position", self.context_length))

    def tables(self, wiring: Wiring) -> tuple[Value, Value]:
        graph = wiring.graph
        given = None if self.inv_freq is None else graph.constant("inv_freq", self.inv_freq.astype(np.float32)[None])
        cos, sin = graph.node("dynamic_ntk", wiring.positions, wiring.q_lens, given, **self.attrs)
        return cos, sin


@dataclass(frozen=True)
class _Unscaled:
    dim: int
    base: float
    max_positions: int
    trained_positions: int

    @property
    def inv_freq(self) -> Frequencies:
        return self.base ** (-np.arange(0, self.dim, 2, dtype=np.float64) / self.dim)


def read_rope(config: Settings, head_dim: int, max_positions: int) -> Rope:
    """Reads either spelling: `rope_scaling` beside `rope_theta`, or `rope_parameters` with the theta inside."""
    newer = config.section("rope_parameters")
    scaling = config.section("rope_scaling") if config.get("rope_scaling") else newer
    config.require_neutral({"partial_rotary_factor": 1, "rope_interleaved": False})
    scaling.require_neutral({"partial_rotary_factor": 1})
    trained = "original_max_position_embeddings"
    unscaled = _Unscaled(
        dim=head_dim,
        base=scaling.real("rope_theta", config.real("rope_theta", newer.real("rope_theta", 10000.0))),
        max_positions=max_positions,
        trained_positions=config.count(trained, scaling.count(trained, max_positions)),
    )
    rope = scaling.choice("rope_type" if "rope_type" in scaling else "type", _SCALINGS, "default")(scaling, unscaled)
    for key in scaling.unread(inert=("type", "finetuned")):
        raise scaling.unsupported(key)
    return rope


def _default(scaling: Settings, unscaled: _Unscaled) -> Rope:
    scaling.require_neutral({"factor": 1})
    return Rope(unscaled.max_positions, {"dim": unscaled.dim, "base": unscaled.base})


def _linear(scaling: Settings, unscaled: _Unscaled) -> Rope:
    factor = scaling.real("factor")
    return Rope(int(unscaled.max_positions * max(factor, 1)), inv_freq=unscaled.inv_freq / factor)


def _dynamic(scaling: Settings, unscaled: _Unscaled) -> Rope:
    factor = scaling.real("factor")
    attrs = {"dim": unscaled.dim, "base": unscaled.base, "factor": factor, "max_position": unscaled.max_positions}
    return Rope(int(unscaled.max_positions * max(factor, 1)), attrs)


def _llama3(scaling: Settings, unscaled: _Unscaled) -> Rope:
    """Slows the pairs that turned few times over the trained context, and keeps those that turned many."""
    few, many = scaling.real("low_freq_factor"), scaling.real("high_freq_factor")
    if many < few:
        raise scaling.wrong("high_freq_factor", "at least low_freq_factor")
    turns = unscaled.trained_positions * unscaled.inv_freq / (2 * math.pi)
    kept = np.interp(turns, [few, many], [0, 1])
    return Rope(unscaled.max_positions, inv_freq=_blend(unscaled, scaling.real("factor"), kept))


def _yarn(scaling: Settings, unscaled: _Unscaled) -> Rope:
    """Like Llama 3's, but the blend is linear in the pair's index, and attention is sharpened."""
    if unscaled.base <= 1:
        raise scaling.wrong("rope_theta", "a number above 1")
    factor = scaling.real("factor", unscaled.max_positions / unscaled.trained_positions)

    def pair_that_turns(times: float) -> float:
        return unscaled.dim / 2 * math.log(unscaled.trained_positions / (2 * math.pi * times), unscaled.base)

    first = pair_that_turns(scaling.real("beta_fast", 32))
    last = pair_that_turns(scaling.real("beta_slow", 1))
    if scaling.flag("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, unscaled.dim - 1)
    kept = 1 - np.clip((np.arange(unscaled.dim // 2) - first) / (last - first or 1e-3), 0, 1)

    def sharpening(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(factor, 1))

    above, below = (scaling.real(key, 0, allow_zero=True) for key in ("mscale", "mscale_all_dim"))
    derived = sharpening(above) / sharpening(below) if above and below else sharpening(1)
    return Rope(
        max(unscaled.max_positions, int(unscaled.trained_positions * factor)),
        inv_freq=_blend(unscaled, factor, kept),
        score_scale=scaling.real("attention_factor", derived) ** 2,
    )


def _blend(unscaled: _Unscaled, factor: float, kept: Frequencies) -> Frequencies:
    return unscaled.inv_freq * (kept + (1 - kept) / factor)


_SCALINGS: dict[str, Callable[[Settings, _Unscaled], Rope]] = {
    "default": _default,
    "linear": _linear,
    "dynamic": _dynamic,
    "llama3": _llama3,
    "yarn": _yarn,
}
