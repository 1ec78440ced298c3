"""Language models from Hugging Face checkpoints and `.keel` files: the Llama family and GPT-2.

This package names weights and wires graphs. The arithmetic is the library's.
"""

from keel.models._cache import Cache, Sequence
from keel.models._export import export
from keel.models._generation import generate
from keel.models._generation_config import GenerationConfig
from keel.models._model import CACHE_TYPES, COMPUTE_TYPES, WEIGHT_FORMATS, Model, check, load
from keel.models._model_file import ModelFile
from keel.models._sampling import Sampling
from keel.models._source import Source, locate
from keel.models._tokenizer import TextStream, Tokenizer

__all__ = [
    "CACHE_TYPES",
    "COMPUTE_TYPES",
    "WEIGHT_FORMATS",
    "Cache",
    "GenerationConfig",
    "Model",
    "ModelFile",
    "Sampling",
    "Sequence",
    "Source",
    "TextStream",
    "Tokenizer",
    "check",
    "export",
    "generate",
    "load",
    "locate",
]
