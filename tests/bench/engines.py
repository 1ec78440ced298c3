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
    """Some sequences of one model, which are all of one length."""

    weight_bytes: int

    def feed(self, *runs: Sequence[int]) -> None:
        """Appends a run of tokens to each sequence, and computes the logits of each one's last."""

    def logits(self) -> Logits:
        """A row for each sequence."""

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        """Starts a lone sequence afresh, and gives a row for each token."""

    def truncate(self, length: int) -> None: ...

    def fill(self, length: int) -> None:
        """Gives each sequence a context of its own, sooner than feeding would. Speed does not depend on what it is."""


class KeelEngine:
    def __init__(self, model: models.Model, capacity: int, sequences: int = 1) -> None:
        """`capacity` is each sequence's."""
        self.weight_bytes = model.weight_bytes
        self._cache = model.cache(capacity * sequences)
        self._sequences = [self._cache.sequence() for _ in range(sequences)]
        self._logits = keel.empty((sequences, model.vocab_size), "f32", model.device)

    def feed(self, *runs: Sequence[int]) -> None:
        self._cache.feed(dict(zip(self._sequences, runs, strict=True)), out=self._logits)

    def logits(self) -> Logits:
        return np.array(self._logits)

    def all_logits(self, tokens: Sequence[int]) -> Logits:
        self.truncate(0)
        return np.asarray(self._sequences[0].feed(tokens, all_rows=True))

    def truncate(self, length: int) -> None:
        for sequence in self._sequences:
            sequence.truncate(length)

    def fill(self, length: int) -> None:
        self.truncate(0)
        self._sequences = [self._cache.adopt(length) for _ in self._sequences]
        pages = [page for sequence in self._sequences for page in sequence.pages()]
        noise = np.random.default_rng(0).standard_normal(max(page.shape for page in pages), np.float32)
        values = keel.run("elementwise", noise, op="cast", dtype=pages[0].dtype.value)
        for page in pages:
            page.copy_from(values[: page.shape[0]])
