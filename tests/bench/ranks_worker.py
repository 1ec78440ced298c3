"""The processes that run one model together, which the ranks suite drives through pipes."""

import multiprocessing
import re
import secrets
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import keel
import numpy as np
from keel import _ranks, models

from engines import Logits
from measure import MeasurementError

PROMPT_TOKENS = 512
GENERATED_TOKENS = 32


class Memory(NamedTuple):
    peak: int
    weights: int
    cache: int


class Rank:
    """Its methods are what `Team.ask` can ask for."""

    def __init__(self, model: models.Model) -> None:
        self._model = model
        self._tokens = np.random.default_rng(0).integers(0, model.vocab_size, PROMPT_TOKENS).tolist()
        self._sequence = model.sequence(PROMPT_TOKENS + GENERATED_TOKENS + 1)
        self._known = 0  # So many of the sequence's first tokens are those of the prompt.

    def logits(self) -> Logits:
        self._sequence.truncate(0)
        return np.concatenate([self._sequence.feed(self._tokens[:40]), self._sequence.feed(self._tokens[40:41])])

    def prompt(self) -> float:
        self._sequence.truncate(0)
        started = self._start_together()
        self._sequence.feed(self._tokens)
        return PROMPT_TOKENS / (time.perf_counter() - started)

    def generate(self, context: int) -> float:
        """With sampling, since the ranks all do that, and then agree on the token."""
        prompt = self._tokens[:context]
        self._sequence.truncate(min(self._sequence.length, self._known, context - 1))
        logits = self._sequence.feed(prompt[self._sequence.length :])
        self._known = context
        tokens = models.generate(self._model, prompt, GENERATED_TOKENS + 1, after=(self._sequence, logits))
        next(tokens)
        started = self._start_together()
        return len(list(tokens)) / (time.perf_counter() - started)

    def memory(self) -> Memory:
        peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text(encoding="utf-8"))[0]
        return Memory(int(peak) * 1024, self._model.weight_bytes, self._sequence.cache.bytes_in_use)

    def _start_together(self) -> float:
        if self._model.group is not None:
            self._model.group.barrier()
        return time.perf_counter()


def _serve(pipe: Connection, model: str, weights: str, threads: int, place: tuple[str, int, int]) -> None:
    device = keel.Device("host", threads=threads)
    group = keel.Group.join(*place, device=device) if place[2] > 1 else None
    if group is not None:
        _ranks.take_own_cores(group)  # As the command does.
    rank = Rank(models.load(model, device=device, weights=weights, group=group))
    while True:
        method, arguments = pipe.recv()
        pipe.send(getattr(rank, method)(*arguments))


class Team:
    """So many processes, each with so many threads. One alone has no group."""

    def __init__(self, model: str, weights: str, ranks: int, threads: int) -> None:
        context, name = multiprocessing.get_context("spawn"), f"bench-{secrets.token_hex(8)}"
        self._pipes, self._processes = [], []
        for rank in range(ranks):
            ours, theirs = context.Pipe()
            arguments = theirs, model, weights, threads, (name, rank, ranks)
            self._pipes.append(ours)
            self._processes.append(context.Process(target=_serve, args=arguments, daemon=True))
            self._processes[-1].start()
            theirs.close()

    def ask(self, method: str, *arguments: object) -> list[Any]:
        try:
            for pipe in self._pipes:
                pipe.send((method, arguments))
            return [pipe.recv() for pipe in self._pipes]
        except (EOFError, OSError):
            raise MeasurementError("a rank has ended") from None

    def speed(self, method: str, *arguments: object) -> float:
        """That of the slowest rank."""
        return float(min(self.ask(method, *arguments)))

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()
