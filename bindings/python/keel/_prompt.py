"""Reading the prompt of `python -m keel generate`."""

import io
import sys
from collections.abc import Callable
from typing import TextIO

from keel._error import Error, Status, invalid

_FIRST_CHARACTERS = 1 << 16
# A text has no fewer tokens than its start has, but for those of the word that was cut. This is far more than those.
_SPARE_TOKENS = 1024


def read_prompt(argument: str, count_tokens: Callable[[str], int], context_length: int) -> str:
    """The argument, or standard input for "-". What cannot fit is refused after work in proportion to the context."""
    stream = _standard_input() if argument == "-" else io.StringIO(_as_utf8(argument), newline="")
    text, wanted = "", _FIRST_CHARACTERS
    while len(text := text + stream.read(wanted - len(text))) == wanted:
        if (count := count_tokens(text)) >= context_length + _SPARE_TOKENS:
            raise Error(
                Status.LIMIT_EXCEEDED,
                f"the prompt has {count} tokens in its first {wanted} characters alone, "
                f"which leaves no room in the model's context of {context_length}",
            )
        wanted *= 2
    return text.removeprefix("\N{BYTE ORDER MARK}")


def _as_utf8(argument: str) -> str:
    """In an ASCII locale, Python leaves the bytes of every other character undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _standard_input() -> TextIO:
    """Bytes that are not UTF-8 become strays, as in an argument, and the tokenizer refuses those."""
    if not isinstance(sys.stdin, io.TextIOWrapper):
        raise invalid("the prompt is to come from standard input, which is closed")
    sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    return sys.stdin
