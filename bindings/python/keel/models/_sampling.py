"""Choosing tokens from logits."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import keel
from keel import Device, Error, Graph, Group, Status, Tensor, Value
from keel._error import invalid

if TYPE_CHECKING:
    from keel.models._cache import Sequence
    from keel.models._model import Model


@dataclass(frozen=True)
class Sampling:
    """How to choose a token. The default takes the likeliest; the same seed gives the same draws."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    """Divides the positive logits, and multiplies the negative ones, of tokens that the sequence already has."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, is_valid, expected in (
            ("temperature", 0 <= self.temperature < math.inf, "a number of at least 0"),
            ("top_k", 0 <= self.top_k < 2**31, "0 (for all) or a count of tokens"),
            ("top_p", 0 <= self.top_p <= 1, "0 to 1"),
            ("repetition_penalty", 0 < self.repetition_penalty < math.inf, "a number above 0"),
            ("seed", 0 <= self.seed < 2**63, f"0 to {2**63 - 1}"),
        ):
            if not is_valid:
                raise invalid(f"{name}: expected {expected}, got {getattr(self, name)}")


class _Sampler:
    """Draws the tokens of one sequence."""

    def __init__(self, sampling: Sampling, vocab_size: int, device: Device, prompt: list[int]) -> None:
        self._rng = np.array([[sampling.seed, 0]], np.int64)
        self._seen = np.zeros((1, vocab_size), np.bool_)
        self._seen[0, prompt] = True
        self._choice = np.zeros(1, np.int32)
        self._inputs, self._out = [keel.from_dlpack(self._rng)], keel.from_dlpack(self._choice)

        graph = Graph()
        logits = graph.input("logits", "f32", (1, vocab_size))
        rng = graph.input("rng", "i64", (1, 2))
        if sampling.repetition_penalty != 1:
            logits = _penalised(logits, graph.input("seen", "bool", (1, vocab_size)), sampling.repetition_penalty)
            self._inputs.append(keel.from_dlpack(self._seen))
        token = graph.node(
            "topk_topp_sampling",
            logits,
            rng=rng,
            input="logits",
            temperature=sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
        )
        graph.output("token", token)
        self._op = graph.compile(device)

    def draw(self, logits: Tensor) -> int:
        if self._op.device.host_memory:
            self._op.launch([logits, *self._inputs], [self._out])
        else:
            self._op(logits, *self._inputs, out=self._out)
        token = int(self._choice[0])
        if token < 0:
            raise Error(Status.OUT_OF_RANGE, "the logits are not numbers: a weight is NaN, or too large for its type")
        self._rng[0, 1] += 1
        self._seen[0, token] = True
        return token


class _Agreement:
    """Gives every rank the token of the first, so that no seed or instruction set can part them."""

    def __init__(self, group: Group) -> None:
        self._choice = np.zeros(1, np.int32)
        self._tensors = [keel.from_dlpack(self._choice)]
        self._op = keel.Op("broadcast", group=group)

    def on(self, token: int) -> int:
        self._choice[0] = token
        if self._op.device.host_memory:
            self._op.launch(self._tensors, self._tensors)
        else:
            self._op(*self._tensors, out=self._tensors)
        return int(self._choice[0])


def _penalised(logits: Value, seen: Value, penalty: float) -> Value:
    def apply(op: str, *inputs: Value, scalar: float = 0.0) -> Value:
        y: Value = logits.graph.node("elementwise", *inputs, op=op, scalar=scalar)
        return y

    # Whatever a logit's sign, a penalty above 1 takes the lesser of the two, and one below 1 the greater.
    moved = apply("min" if penalty > 1 else "max", *(apply(op, logits, scalar=penalty) for op in ("mul", "div")))
    return apply("where", seen, moved, logits)


def generate(
    model: Model,
    prompt: Iterable[int],
    max_tokens: int,
    sampling: Sampling = Sampling(),
    stop_tokens: Collection[int] = (),
    *,
    after: tuple[Sequence, Tensor] | None = None,
) -> Iterator[int]:
    """Yields new tokens until `max_tokens`, the end of the context, or a stop token, which is yielded too.

    If the prompt has been read already, `after` is the sequence that holds it and the logits that feeding it gave.
    For a model in a group, all ranks give the same arguments, but only the first one's `sampling` counts.
    """
    ids = list(prompt)
    if max_tokens < 0:
        raise invalid(f"max_tokens: expected at least 0, got {max_tokens}")
    if not ids:
        raise invalid("the prompt has no tokens")
    if len(ids) >= model.context_length:
        raise Error(
            Status.LIMIT_EXCEEDED,
            f"the prompt has {len(ids)} tokens, which leaves no room in the model's context of {model.context_length}",
        )
    if after is not None and after[0].length != len(ids):
        raise invalid(f"after: expected a sequence of the prompt's {len(ids)} tokens, got one of {after[0].length}")
    count = min(max_tokens, model.context_length - len(ids))

    def tokens() -> Iterator[int]:
        if count == 0:
            return
        sequence = model.sequence(len(ids) + count) if after is None else after[0]
        logits = sequence.feed(ids) if after is None else after[1].copy(model.device)
        sampler = _Sampler(sampling, model.vocab_size, model.device, ids)
        agreement = _Agreement(model.group) if model.group is not None and model.group.size > 1 else None
        for remaining in reversed(range(count)):
            token = sampler.draw(logits) if agreement is None else agreement.on(sampler.draw(logits))
            yield token
            if token in stop_tokens or remaining == 0:
                return
            sequence.feed((token,), out=logits)

    return tokens()
