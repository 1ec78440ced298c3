"""Generating tokens one after another."""

import contextlib
from collections.abc import Collection, Iterable, Iterator

import numpy as np

import keel
from keel import Error, Event, Queue, Status, Tensor
from keel._error import invalid
from keel.models._cache import Sequence
from keel.models._inputs import StepInputs
from keel.models._model import Model
from keel.models._sampling import Sampler, Sampling

_GREEDY = Sampling()


class _Steps:
    """A step feeds the last token and draws the next. Tokens pass from step to step on the device."""

    def __init__(self, model: Model, sequence: Sequence, logits: Tensor, sampling: Sampling, prompt: list[int]) -> None:
        self.is_shared = model.group is not None and model.group.size > 1
        self._op, self._context_length, self._sequence = model.op, model.context_length, sequence
        self._queue = None if model.device.host_memory else Queue(model.device, name="generate")
        self._inputs = StepInputs(model.device, sequence.cache._table_width)
        self._outputs = [logits, *sequence.cache._state]
        self._sampler = Sampler(sampling, logits, prompt, self._inputs, model.group if self.is_shared else None)
        # One token is read while the next may be arriving.
        self._arrived = np.asarray(self._inputs.token) if self._queue is None else np.zeros(2, np.int32)
        self._places = [keel.from_dlpack(place) for place in self._arrived[:, None]]

    def in_turn(self, count: int) -> Iterator[int]:
        """Nothing runs between tokens, and a step that fails leaves the sequence as it was."""

        def draw() -> None:
            self._draw(0)
            if self._queue is not None:
                self._queue.synchronize()

        def step() -> None:
            try:
                self._feed()
                draw()
            except BaseException:
                self._drain()  # Its block is about to be given back.
                raise

        draw()
        yield self._token(0)
        for _ in range(count - 1):
            self._sequence.cache._grow({self._sequence: 1}, step)
            yield self._token(0)

    def ahead(self, count: int) -> Iterator[int]:
        """The device has the next step before the host waits for a token, so it never waits for the host."""

        def submit(number: int) -> Event | None:
            if number == count:
                return None
            self._sequence.cache._grow({self._sequence: 1}, self._feed)
            return self._draw(number % 2)

        yield from self.in_turn(1)
        arrival, number = submit(1), 1
        while arrival is not None:
            following = submit(number + 1)
            arrival.wait()
            yield self._token(number % 2)
            arrival, number = following, number + 1

    def _feed(self) -> None:
        if self._sequence.length == self._context_length:  # The caller has fed it meanwhile.
            raise Error(Status.LIMIT_EXCEEDED, f"the sequence fills the model's context of {self._context_length}")
        self._inputs.place(self._sequence.length, self._sequence._blocks, self._queue)
        self._op.launch(self._inputs.tensors, self._outputs, self._queue)

    def _draw(self, place: int) -> Event | None:
        self._sampler.draw(self._queue)
        return None if self._queue is None else self._places[place].copy_from(self._inputs.token, self._queue)

    def _drain(self) -> None:
        if self._queue is not None:
            with contextlib.suppress(Error):
                self._queue.synchronize()

    def _token(self, place: int) -> int:
        token = int(self._arrived[place])
        if token < 0:
            raise Error(
                Status.OUT_OF_RANGE,
                "the logits are not numbers: a weight is NaN, or too large for its type, or the cache's type overflows",
            )
        return token


def check_prompt(ids: list[int], context_length: int) -> None:
    if not ids:
        raise invalid("the prompt has no tokens")
    if len(ids) >= context_length:
        raise Error(
            Status.LIMIT_EXCEEDED,
            f"the prompt has {len(ids)} tokens, which leaves no room in the model's context of {context_length}",
        )


def generate(
    model: Model,
    prompt: Iterable[int],
    max_tokens: int,
    sampling: Sampling = _GREEDY,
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
    check_prompt(ids, model.context_length)
    if after is not None and after[0].length != len(ids):
        raise invalid(f"after: expected a sequence of the prompt's {len(ids)} tokens, got one of {after[0].length}")
    count = min(max_tokens, model.context_length - len(ids))

    def tokens() -> Iterator[int]:
        if count == 0:
            return
        sequence = model.sequence(len(ids) + count) if after is None else after[0]
        logits = sequence.feed(ids) if after is None else after[1].copy(model.device)
        steps = _Steps(model, sequence, logits, sampling, ids)
        # Between tokens the caller may use a sequence or a group of its own, so nothing may be running on those.
        runs_ahead = after is None and not steps.is_shared and not model.device.host_memory
        for token in steps.ahead(count) if runs_ahead else steps.in_turn(count):
            yield token
            if token in stop_tokens:
                return

    return tokens()
