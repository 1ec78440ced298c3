"""A chat shares the processor with a batch job, first as its equal and then at a higher priority."""

import contextlib
import statistics
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import keel
from keel import models

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The keel is the backbone of a ship. It runs along"
DOCUMENT_TOKENS = 256
READING_SECONDS = 0.02  # The chat asks for a token this long after it got the last.


class Chat(NamedTuple):
    tokens: list[int]
    waits: list[float]


def chat(model: models.Model, prompt: list[int], count: int) -> Chat:
    stream = models.generate(model, prompt, count + 1)
    result = Chat([next(stream)], [])
    for _ in range(count):
        due = time.monotonic() + READING_SECONDS
        time.sleep(READING_SECONDS)
        result.tokens.append(next(stream))
        result.waits.append(time.monotonic() - due)
    return result


@contextlib.contextmanager
def batch_job(model: models.Model) -> Iterator[list[int]]:
    """Reads documents on another thread, and lists their lengths."""
    read: list[int] = []
    stopping = threading.Event()

    def work() -> None:
        while not stopping.is_set():
            model.sequence(DOCUMENT_TOKENS).feed(range(DOCUMENT_TOKENS))
            read.append(DOCUMENT_TOKENS)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield read
    finally:
        stopping.set()
        thread.join()


def main(count: int = 100) -> None:
    source = models.locate(MODEL)
    chat_model, batch_model = (models.load(source, device=keel.Device("host")) for _ in range(2))
    prompt = models.Tokenizer(source).encode(PROMPT)
    alone = chat(chat_model, prompt, count)

    def show(case: str, run: Chat, remark: str = "") -> None:
        print(f"{case:<30}{1e3 * statistics.median(run.waits):6.1f} ms a token{remark}")

    show("The chat alone", alone)
    for priority, case in enumerate(("Beside a batch job, as equals", "Beside it, at priority 1")):
        chat_model.device.configure(priority=priority)  # This is all that it takes.
        start = time.monotonic()
        with batch_job(batch_model) as read:
            beside = chat(chat_model, prompt, count)
        speed = sum(read) / (time.monotonic() - start)
        same = "the same" if beside.tokens == alone.tokens else "OTHER"
        show(case, beside, f", {same} tokens; the batch job read {speed:.0f} a second")


if __name__ == "__main__":
    main()
