"""Choosing tokens from logits."""

import math
from dataclasses import dataclass

import numpy as np

import keel
from keel import Graph, Group, Queue, Tensor, Value
from keel._error import invalid
from keel.models._inputs import StepInputs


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


class Sampler:
    """Draws the tokens of one sequence into the inputs of its next step. All that it keeps is on the device."""

    def __init__(
        self, sampling: Sampling, logits: Tensor, prompt: list[int], step: StepInputs, group: Group | None
    ) -> None:
        device = logits.device
        self._inputs, self._outputs = [logits], [step.token]
        graph = Graph()
        node = graph.node

        def state(name: str, tensor: Tensor) -> Value:
            self._outputs.append(tensor)
            return graph.state(name, tensor.dtype, tensor.shape)

        scores = graph.input("logits", "f32", logits.shape)
        rng = seen = None
        if sampling.temperature > 0:
            rng = state("rng", keel.from_dlpack(np.array([[sampling.seed, 0]], np.int64)).copy(device))
        if sampling.repetition_penalty != 1:
            in_prompt = np.zeros(logits.shape, np.bool_)
            in_prompt[0, prompt] = True
            seen = state("seen", keel.from_dlpack(in_prompt).copy(device))
            scores = _penalised(scores, seen, sampling.repetition_penalty)
        token = node(
            "topk_topp_sampling",
            scores,
            rng=rng,
            input="logits",
            temperature=sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
        )
        if group is not None:  # Every rank takes the first one's, so that no seed or instruction set can part them.
            token = node("broadcast", token)
        graph.output("token", token)

        if rng is not None:
            node("elementwise", rng, graph.constant("one_step", np.array([0, 1], np.int64)), op="add", out=rng)
        if seen is not None:
            node("scatter", token, graph.constant("true", np.ones((1, 1), np.bool_)), axis=1, out=seen)
        counters = state("counters", step.counters)
        node("elementwise", counters, op="add", scalar=1, out=counters)
        self._op = graph.compile(device, group=group)

    def draw(self, queue: Queue | None) -> None:
        """From what the logits then hold. The token is -1 if they are not numbers."""
        self._op.launch(self._inputs, self._outputs, queue)


def _penalised(logits: Value, seen: Value, penalty: float) -> Value:
    def apply(op: str, *inputs: Value, scalar: float = 0.0) -> Value:
        y: Value = logits.graph.node("elementwise", *inputs, op=op, scalar=scalar)
        return y

    # Whatever a logit's sign, a penalty above 1 takes the lesser of the two, and one below 1 the greater.
    moved = apply("min" if penalty > 1 else "max", *(apply(op, logits, scalar=penalty) for op in ("mul", "div")))
    return apply("where", seen, moved, logits)
