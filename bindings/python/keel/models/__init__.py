"""Language models from Hugging Face checkpoints: the Llama family and GPT-2.

This package names weights and wires graphs. The arithmetic is the library's.
"""

from keel.models._cache import Cache, Sequence
from keel.models._generation_config import GenerationConfig
from keel.models._model import Model, check, load
from keel.models._sampling import Sampling, generate
from keel.models._source import Source, locate
from keel.models._tokenizer import TextStream, Tokenizer

__all__ = [
    "Cache",
    "GenerationConfig",
    "Model",
    "Sampling",
    "Sequence",
    "Source",
    "TextStream",
    "Tokenizer",
    "check",
    "generate",
    "load",
    "locate",
]
