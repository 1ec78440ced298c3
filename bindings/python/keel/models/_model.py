"""Loading a checkpoint into a compiled graph."""

import logging
import os

from keel import Device, DType, Op
from keel._device import as_device
from keel._error import invalid
from keel.models._architecture import read_architecture
from keel.models._cache import Cache, Sequence
from keel.models._source import Source, locate
from keel.models._weights import FLOAT_TYPES, Weights
from keel.models._wiring import Dimensions, Wiring

_log = logging.getLogger("keel.models")


class Model:
    """A language model, compiled for one device. It is immutable, so threads can share it, each with its own cache."""

    def __init__(self, op: Op, dimensions: Dimensions, cache_dtype: DType, weight_bytes: int) -> None:
        self.op = op
        """The compiled graph, for callers who manage the cache themselves."""
        self.device = op.device
        self.dimensions = dimensions
        self.vocab_size = dimensions.vocab_size
        self.context_length = dimensions.context_length
        self.cache_dtype = cache_dtype
        self.weight_bytes = weight_bytes

    def cache(self, capacity: int) -> Cache:
        """A key/value cache of at least `capacity` tokens, which any number of sequences share."""
        return Cache(self.op, self.dimensions, self.cache_dtype, capacity)

    def sequence(self, capacity: int | None = None) -> Sequence:
        """An empty sequence with a cache of its own, by default as long as the context."""
        return self.cache(self.context_length if capacity is None else capacity).sequence()


def check(source: Source) -> None:
    """Refuses an architecture or setting that is not implemented, without touching the weights."""
    read_architecture(source)


def load(
    model: str | os.PathLike[str] | Source,
    *,
    device: Device | str | None = None,
    weights: str = "stored",
    cache_dtype: str = "f32",
) -> Model:
    """Loads a folder or a hub name. Arithmetic is f32; `weights` and `cache_dtype` choose only how numbers are kept."""
    types = list(FLOAT_TYPES.values())
    if weights not in ("stored", *types):
        raise invalid(f"weights: expected one of stored, {', '.join(types)}, got {weights!r}")
    if cache_dtype not in types:
        raise invalid(f"cache_dtype: expected one of {', '.join(types)}, got {cache_dtype!r}")
    context = as_device(device)
    source = model if isinstance(model, Source) else locate(model, need_tokenizer=False)
    architecture, remarks = read_architecture(source)
    for remark in remarks:
        _log.warning("%s", remark)
    tensors = Weights(source.name, source.weight_files(), None if weights == "stored" else DType(weights))
    wiring = Wiring(architecture.dimensions, tensors, DType(cache_dtype))
    wiring.graph.output("logits", architecture.logits(wiring))
    tensors.refuse_leftovers()
    return Model(wiring.graph.compile(context), architecture.dimensions, DType(cache_dtype), tensors.taken_bytes)
