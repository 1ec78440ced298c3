"""The model, its prompts, and the tokens that one undisturbed thread gets from them."""

from dataclasses import dataclass
from pathlib import Path

import keel
from keel import models
from models import checkpoints

TOKENS = 8
CHATS = [checkpoints.prompt(length, seed) for seed, length in enumerate((1, 5, 17, 33, 70, 129))]
DOCUMENTS = [checkpoints.prompt(length, seed) for seed, length in enumerate((300, 700))]
WEIGHTS = ("stored", "q4")


def generate(model, prompt):
    # Drawing at a temperature makes a token depend on every logit, and keeps a tiny model from repeating itself.
    return list(models.generate(model, prompt, TOKENS, models.Sampling(temperature=1, seed=len(prompt))))


@dataclass(frozen=True)
class Reference:
    folder: Path
    tokens: dict  # By the format of the weights, and the length of the prompt.

    @classmethod
    def compute(cls, folder):
        checkpoints.write(folder, checkpoints.RECIPES["llama_groups"])
        tokens = {}
        with keel.Device(threads=1) as device:
            for weights in WEIGHTS:
                model = models.load(folder, device=device, weights=weights)
                tokens |= {(weights, len(prompt)): generate(model, prompt) for prompt in CHATS + DOCUMENTS}
        return cls(folder, tokens)
