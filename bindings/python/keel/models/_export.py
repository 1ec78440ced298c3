"""Writing a checkpoint as one `.keel` file. docs/models.md documents its metadata."""

import dataclasses
import itertools
import logging
import os
from pathlib import Path

import numpy as np

from keel import Error, Graph, Status
from keel._device import as_device
from keel._error import invalid
from keel.models._architecture import read_architecture
from keel.models._files import read_text
from keel.models._generation_config import GenerationConfig
from keel.models._model import choose_types, wire
from keel.models._model_file import KIND, SUFFIX, ModelFile
from keel.models._shares import Shares
from keel.models._source import CONFIG, TOKENIZER, Source, locate
from keel.models._token_bytes import drops_first_space, token_bytes
from keel.models._tokenizer import Tokenizer

_log = logging.getLogger("keel.models")


def export(
    model: str | os.PathLike[str] | Source,
    path: str | os.PathLike[str],
    *,
    weights: str = "stored",
    cache_dtype: str | None = None,
    compute: str | None = None,
) -> None:
    """Saves a folder or a hub name with all that generation needs. `path` is replaced whole or not at all."""
    cache_dtype, compute = choose_types(weights, cache_dtype, compute)
    check_target(Path(path))
    source = model if isinstance(model, Source) else locate(model)
    if isinstance(source, ModelFile):
        raise invalid(f"{source.name} is already a model file; export the checkpoint that it came from")

    # Whatever can be refused is read before the weights are fetched and converted.
    read_architecture(source)
    config = GenerationConfig(source)
    tokenizer = Tokenizer(source) if source.find(TOKENIZER) else None
    if tokenizer is None:
        _log.warning("%s has no %s, so the file will take and give only token ids", source.name, TOKENIZER)

    wiring = wire(source, as_device("host"), weights, cache_dtype, compute, Shares())
    graph, sizes = wiring.graph, dataclasses.asdict(wiring.dimensions)
    graph.set_metadata(kind=KIND, weights=weights, weight_bytes=wiring.weight_bytes, **sizes, **config.as_metadata())
    graph.set_metadata(compute=compute, config=read_text(source.require(CONFIG)))
    if tokenizer is not None:
        _add_tokenizer(graph, tokenizer, wiring.dimensions.vocab_size)
    graph.save(path)


def check_target(path: Path) -> None:
    if path.suffix != SUFFIX:  # So that no slip of the arguments can overwrite a checkpoint.
        raise invalid(f"the output's name must end in {SUFFIX}, and it is {os.fspath(path)!r}")
    if not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise Error(Status.IO_ERROR, f"cannot write {path}: there is no folder {path.parent}")


def _add_tokenizer(graph: Graph, tokenizer: Tokenizer, vocab_size: int) -> None:
    pieces = token_bytes(tokenizer._tokenizer, vocab_size)
    graph.constant("token_bytes", np.frombuffer(b"".join(pieces), np.uint8))
    graph.constant("token_offsets", np.array([0, *itertools.accumulate(map(len, pieces))], np.int32))
    graph.set_metadata(drops_first_space=drops_first_space(tokenizer._tokenizer, pieces), **tokenizer.as_metadata())
