"""Several sequences of different lengths decode in one batch, and share the cache blocks of their common prefix."""

import numpy as np

import keel
from keel import models

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PREFIX = (
    "The keel is the backbone of a ship. It runs along the bottom of the hull from bow to stern, and the frames "
    "stand on it like ribs. On a sailing boat it reaches deep into the water and carries the ballast."
)
ENDINGS = [" Without it", " The rudder, on the other hand, is", " In a storm, a boat with a heavy keel and small sails"]


def decode_together(cache: models.Cache, prefix: list[int], endings: list[list[int]], steps: int) -> list[list[int]]:
    """The likeliest `steps` tokens after the prefix and each ending."""
    common = cache.sequence()
    common.feed(prefix)  # Computed once and stored once.
    sequences = [common.fork() for _ in endings]
    likeliest = keel.Op("topk_topp_sampling", input="logits", temperature=0.0)

    feeds, answers = endings, []
    for _ in range(steps):
        logits = cache.feed(dict(zip(sequences, feeds, strict=True)))  # One run, with a row for each sequence.
        answers.append(np.asarray(likeliest(logits)).tolist())
        feeds = [[token] for token in answers[-1]]
    return [list(answer) for answer in zip(*answers, strict=True)]


def main() -> None:
    source = models.locate(MODEL)
    model, tokenizer = models.load(source), models.Tokenizer(source)
    endings = [tokenizer.encode(ending) for ending in ENDINGS]
    answers = decode_together(model.cache(capacity=176), tokenizer.encode(PREFIX), endings, steps=12)
    for ending, answer in zip(ENDINGS, answers, strict=True):
        print(f"...{ending}{tokenizer.decode(answer)}")


if __name__ == "__main__":
    main()
