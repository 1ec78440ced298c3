"""One process of the scheduling benchmark: a chat, a batch job or both, which the suite drives through a pipe."""

import contextlib
import functools
import multiprocessing
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import keel
import numpy as np
from keel import models

CONTEXT_TOKENS = 64
PROMPT_TOKENS = 256
# Between the end of one urgent step and when the next is due.
GAPS = (0.005, 0.025)
REPLY = 32, 4  # The tokens of a short prompt, and of the answer.
# An accelerator is some ten times as fast.
DEVICE_PROMPT_TOKENS = 2048
DEVICE_GAPS = (0.001, 0.005)


class Arrival(NamedTuple):
    due: float
    submitted: float
    ended: float


class Job:
    """The model, in a context of its own. The options are that context's, and `device`."""

    def __init__(self, model: str, options: dict[str, Any]) -> None:
        self.device = keel.Device(options.pop("device", "host"), **options)
        on_host = self.device.name == "host"
        self.gaps, length = (GAPS, PROMPT_TOKENS) if on_host else (DEVICE_GAPS, DEVICE_PROMPT_TOKENS)
        self._model = loaded = models.load(model, device=self.device, compute="f32" if on_host else "bf16")
        self._tokens = np.random.default_rng(0).integers(0, loaded.vocab_size, length).tolist()
        self._prompt, self._chat = loaded.sequence(length), loaded.sequence(CONTEXT_TOKENS + 1)
        self._logits = self._chat.feed(self._tokens[:CONTEXT_TOKENS])
        self._clock = keel.Op("bench.clock", device=self.device) if on_host else None
        self._time = np.zeros(1, np.int64)
        self._time_tensor = keel.from_dlpack(self._time)
        for work in (self.step, self.prompt, self.first_tile) if on_host else (self.step, self.prompt, self.reply) * 4:
            work()

    def step(self) -> float:
        self._chat.truncate(CONTEXT_TOKENS)
        self._chat.feed(self._tokens[:1], out=self._logits)
        return time.monotonic()

    def prompt(self) -> float:
        self._prompt.truncate(0)
        self._prompt.feed(self._tokens, out=self._logits)
        return time.monotonic()

    def reply(self) -> float:
        list(models.generate(self._model, self._tokens[: REPLY[0]], REPLY[1]))
        return time.monotonic()

    def first_tile(self) -> float:
        self._clock.launch([], [self._time_tensor])
        return int(self._time[0]) / 1e9


class Jobs:
    """What a worker does on request. Each work of a Job gives the time that counts as its end."""

    def __init__(self, model: str, jobs: dict[str, dict[str, Any]]) -> None:
        self._jobs = {name: Job(model, options) for name, options in jobs.items()}
        self._loops: dict[str, tuple[threading.Thread, threading.Event, list[float]]] = {}

    def configure(self, job: str, options: dict[str, Any]) -> None:
        self._jobs[job].device.configure(**options)

    def timed(self, job: str, work: str, count: int) -> float:
        """The seconds that one takes, back to back."""
        do = getattr(self._jobs[job], work)
        start = time.monotonic()
        return float([do() for _ in range(count)][-1] - start) / count

    def arrivals(self, job: str, work: str, count: int, seed: int) -> list[Arrival]:
        do, gaps, arrivals = getattr(self._jobs[job], work), random.Random(seed), []
        for _ in range(count):
            due = time.monotonic() + gaps.uniform(*self._jobs[job].gaps)
            time.sleep(max(0.0, due - time.monotonic()))
            arrivals.append(Arrival(due, time.monotonic(), do()))
        return arrivals

    def start(self, job: str, work: str) -> None:
        do, stopping, ends = getattr(self._jobs[job], work), threading.Event(), [time.monotonic()]

        def loop() -> None:
            while not stopping.is_set():
                ends.append(do())

        self._loops[job] = threading.Thread(target=loop), stopping, ends
        self._loops[job][0].start()

    def stop(self, job: str) -> list[float]:
        """When the loop began, and when each of its pieces of work ended."""
        thread, stopping, ends = self._loops.pop(job)
        stopping.set()
        thread.join()
        return ends


SYSTEM_SETTINGS: dict[str, Callable[[], object]] = {
    "no scheduling": lambda: None,
    "nice 19": lambda: os.nice(19),
    "SCHED_IDLE": lambda: os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0)),
}


def _serve(pipe: Connection, model: str, setting: str, jobs: dict[str, dict[str, Any]]) -> None:
    SYSTEM_SETTINGS[setting]()  # Keel's threads start later, and inherit it.
    served = Jobs(model, jobs)
    pipe.send(None)
    with contextlib.suppress(EOFError):
        while True:
            name, arguments = pipe.recv()
            pipe.send(getattr(served, name)(*arguments))


class Remote:
    """One job of a worker. It has the methods of `Jobs`, without their first argument."""

    def __init__(self, pipe: Connection, job: str) -> None:
        self._pipe, self._job = pipe, job

    def _call(self, name: str, *arguments: object) -> Any:
        self._pipe.send((name, (self._job, *arguments)))
        return self._pipe.recv()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._call, name)


@contextlib.contextmanager
def worker(model: str, *jobs: dict[str, Any], setting: str = "no scheduling") -> Iterator[list[Remote]]:
    """Starts a process with one job for each set of a context's options."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    named = {str(index): options for index, options in enumerate(jobs)}
    process = spawn.Process(target=_serve, args=(theirs, model, setting, named), daemon=True)
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield [Remote(ours, name) for name in named]
    finally:
        process.kill()
        process.join()
