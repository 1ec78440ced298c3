"""What the suites ask of Keel and of llama.cpp alike."""

from collections.abc import Sequence
from typing import Protocol

import keel
import numpy as np
import numpy.typing as npt
from keel import models

Logits = npt.NDArray[np.float32]

# How far logits may be from those of unquantised weights in f32, as a share of their size. Peers round activations
# to the weights' type. Those of another model would be at about 1.4.
LOGITS_TOLERANCE = {"bf16": 0.05, "f16": 0.05, "q8": 0.1, "q4": 0.7}


class Engine(Protocol):
    """One sequence of one model."""

    weight_bytes: int

    def feed(self, tokens: Sequence[int]) -> None:
        """Appends the tokens, and computes the logits of the last."""

    def logits(self) -> Logits: ...

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        """Starts afresh, and gives a row for each token."""

    def truncate(self, length: int) -> None: ...


class KeelEngine:
    def __init__(self, model: models.Model, capacity: int) -> None:
        self.weight_bytes = model.weight_bytes
        self._sequence = model.sequence(capacity)
        self._logits = keel.empty((1, model.vocab_size), "f32", model.device)

    def feed(self, tokens: Sequence[int]) -> None:
        self._sequence.feed(tokens, out=self._logits)

    def logits(self) -> Logits:
        return np.array(self._logits)[0]

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        self.truncate(0)
        return np.asarray(self._sequence.feed(tokens, all_rows=True))

    def truncate(self, length: int) -> None:
        self._sequence.truncate(length)
