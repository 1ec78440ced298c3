"""A trial takes the figures of one row of docs/limits.md, and runs in a process of its own, under caps."""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

import keel
from limits import page

AT_ONCE_SECONDS = 1.0  # Of processor time, which a busy machine does not stretch.

TRIALS = {}


@dataclass(frozen=True)
class Trial:
    function: Callable
    row: str
    seconds: int
    """Of processor time."""
    gib: int
    """Of writable private memory, touched or not."""
    long: bool


def trial(row, *, seconds=10, gib=1, long=False):
    """`row` is how the row's first cell starts."""

    def add(function):
        TRIALS[function.__name__] = Trial(function, row, seconds, gib, long)
        return function

    return add


def row_starting(start):
    (what,) = (what for what in page.rows() if what.startswith(start))
    return what


@contextlib.contextmanager
def refused(limit, status=keel.Status.LIMIT_EXCEEDED, within=AT_ONCE_SECONDS):
    """The block fails at once, and the message has `limit` in it as a whole number or word."""
    started = time.thread_time()
    try:
        yield
    except keel.Error as error:
        failure = error
    else:
        raise AssertionError(f"the limit of {limit} was not enforced")
    seconds = time.thread_time() - started
    assert failure.status == status, f"{failure.status!r}: {failure}"
    assert re.search(rf"(?<![\d.]){re.escape(str(limit))}(?!\d)", str(failure)), f"{limit} is not in: {failure}"
    assert seconds < within, f"the refusal took {seconds:.1f} s"


def out_of_range(limit):
    """As `refused`, for an option or an attribute."""
    return refused(limit, keel.Status.INVALID_ARGUMENT)


def as_power(number):
    """How messages spell a large limit."""
    assert number.bit_count() == 1
    return f"2^{number.bit_length() - 1}"
