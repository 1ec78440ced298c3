"""One process reads the prompt and another generates from it. The tokens are those that one process would give.

    python examples/handover.py --share               # The cache is shared memory, and is never copied.
    python examples/handover.py shm:                  # Its pages go over a link,
    python examples/handover.py tcp://127.0.0.1:0     # of either kind.

Each of those starts the reader itself. On two machines, run it with `--role generator` on the one that the address
names, and with `--role reader` on the other.
"""

import argparse
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator

import keel
from keel import models

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = (
    "The keel is the backbone of a ship. It runs along the bottom of the hull from bow to stern, and the frames "
    "stand on it like ribs. On a sailing boat it"
)
NEW_TOKENS = 24
PATIENCE = 120  # Seconds, in which the other side may be loading its model.
NOTE, PAGES, RECEIPT = range(3)  # The messages' tags.


def read(link: keel.Link, model: models.Model, prompt: list[int], share: bool) -> None:
    """Reads the prompt, and hands over its keys and values with the logits that follow it."""
    sequence = model.cache(len(prompt) + NEW_TOKENS, shareable=share).sequence()
    logits = sequence.feed(prompt)
    if sequence.cache.storage is None:
        link.send(json.dumps({"prompt": prompt}).encode(), NOTE)
        link.send([logits, *sequence.pages()], PAGES).wait(PATIENCE)  # One message, gathered from the cache.
        return
    with keel.export_tensor(sequence.cache.storage) as cache:
        link.send(json.dumps({"prompt": prompt, "cache": cache.token, "blocks": sequence.blocks}).encode(), NOTE)
        link.send(logits, PAGES)
        link.read(RECEIPT, PATIENCE)  # Importing needs a live exporter. The memory then outlasts it.


def take_over(link: keel.Link, model: models.Model) -> tuple[list[int], models.Sequence, keel.Tensor]:
    """The prompt, a sequence that holds it, and the logits that follow it."""
    note = json.loads(link.read(NOTE, PATIENCE))
    prompt, logits = note["prompt"], keel.empty((1, model.vocab_size))
    if "cache" in note:
        sequence = model.cache_in(keel.import_tensor(note["cache"])).adopt(len(prompt), note["blocks"])
        pieces = [logits]
    else:
        sequence = model.cache(len(prompt) + NEW_TOKENS).adopt(len(prompt))
        pieces = [logits, *sequence.pages()]  # One message, scattered into the cache.
    if link.receive(pieces, PAGES).result(PATIENCE).nbytes != sum(piece.nbytes for piece in pieces):
        sys.exit("handover: the reader has another model")
    if "cache" in note:
        link.send(tag=RECEIPT)
    return prompt, sequence, logits


def run_reader(options: argparse.Namespace) -> None:
    with keel.connect(options.address, PATIENCE) as link:
        source = models.locate(options.model)
        read(link, models.load(source), models.Tokenizer(source).encode(options.prompt), options.share)


@contextlib.contextmanager
def reader_for(listener: keel.Listener, options: argparse.Namespace) -> Iterator[None]:
    """Starts the reader, unless the user does. It has gone by the end, since nothing more is needed from it."""
    if options.role == "generator":
        print(f"listening at {listener.address}", file=sys.stderr)
        yield
        return
    flags = ["--role=reader", f"--model={options.model}", f"--prompt={options.prompt}"] + options.share * ["--share"]
    with subprocess.Popen([sys.executable, __file__, listener.address, *flags]) as reader:
        try:
            yield
        except BaseException:
            reader.kill()
            raise


def run_generator(options: argparse.Namespace) -> None:
    source = models.locate(options.model)
    with keel.listen(options.address) as listener, reader_for(listener, options):
        model = models.load(source)
        with listener.accept(PATIENCE) as link:
            prompt, sequence, logits = take_over(link, model)
            received = link.facts["received_bytes"]
    tokens = list(models.generate(model, prompt, NEW_TOKENS, after=(sequence, logits)))
    print(json.dumps({"tokens": tokens, "text": models.Tokenizer(source).decode(tokens), "received_bytes": received}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address", nargs="?", default="shm:", help="where the generator listens")
    parser.add_argument("--share", action="store_true", help="the reader shares its cache instead of sending it")
    parser.add_argument("--role", choices=["both", "reader", "generator"], default="both")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--prompt", default=PROMPT)
    options = parser.parse_args()
    try:
        (run_reader if options.role == "reader" else run_generator)(options)
    except keel.Error as error:
        sys.exit(f"handover: {error}")


if __name__ == "__main__":
    main()
