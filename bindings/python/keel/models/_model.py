"""Loading a checkpoint or a model file into a compiled graph."""

import dataclasses
import logging
import os

from keel import Device, DType, Group, Op, Tensor
from keel._device import host_for
from keel._error import invalid
from keel._group import device_for, group_option
from keel.models._architecture import read_architecture
from keel.models._cache import Cache, Sequence
from keel.models._cache_memory import CacheMemory
from keel.models._model_file import ModelFile
from keel.models._shares import Shares
from keel.models._signature import Dimensions
from keel.models._source import Source, locate
from keel.models._weights import FLOAT_TYPES, QUANTISED_BITS, ExportedWeights, Weights
from keel.models._wiring import Wiring

CACHE_TYPES = tuple(dtype.value for dtype in FLOAT_TYPES.values())
COMPUTE_TYPES = ("f32", "bf16")
WEIGHT_FORMATS = ("stored", *CACHE_TYPES, *QUANTISED_BITS)

_log = logging.getLogger("keel.models")


class Model:
    """A language model, compiled for one device. It is immutable, so threads can share it, each with its own cache.

    With a `group` it is one rank's share. All ranks then make the same calls, each from one thread at a time.
    """

    def __init__(
        self, op: Op, dimensions: Dimensions, cache_dtype: DType, weight_bytes: int, group: Group | None = None
    ) -> None:
        self.op = op
        """The compiled graph, for callers who manage the cache themselves."""
        self.device = op.device
        self.dimensions = dimensions
        self.vocab_size = dimensions.vocab_size
        self.context_length = dimensions.context_length
        self.cache_dtype = cache_dtype
        self.weight_bytes = weight_bytes
        self.group = group
        self.cached_heads = _shares(group).kv_heads(dimensions)
        """The key/value heads that this rank's caches hold."""
        self._cached = dataclasses.replace(dimensions, kv_heads=len(self.cached_heads))

    def cache(self, capacity: int, *, shareable: bool = False) -> Cache:
        """A key/value cache of at least `capacity` tokens, which any number of sequences share.

        One that is `shareable` takes all of its memory at once, and its `storage` can be exported.
        """
        memory = CacheMemory.allocate(self._cached, self.cache_dtype, self.device, capacity, shareable)
        return Cache(self.op, self.dimensions, memory)

    def cache_in(self, storage: Tensor) -> Cache:
        """A cache in another's imported `storage`. It takes every block as free until `Cache.adopt` is told of it."""
        return Cache(self.op, self.dimensions, CacheMemory.within(self._cached, self.cache_dtype, self.device, storage))

    def sequence(self, capacity: int | None = None) -> Sequence:
        """An empty sequence with a cache of its own, by default as long as the context."""
        return self.cache(self.context_length if capacity is None else capacity).sequence()


def check(source: Source | ModelFile) -> Dimensions:
    """A model's sizes. It refuses an architecture or setting that is not implemented, without touching the weights."""
    return read_architecture(source)[0].dimensions if isinstance(source, Source) else source.dimensions


def load(
    model: str | os.PathLike[str] | Source | ModelFile,
    *,
    device: Device | str | None = None,
    weights: str = "stored",
    cache_dtype: str | None = None,
    compute: str | None = None,
    group: Group | None = None,
) -> Model:
    """Loads a folder, a hub name or a `.keel` file.

    Arithmetic is f32 whatever the types, except that "q8" and "q4" weights multiply 8-bit activations. `compute="bf16"`
    lets a device round what the other products and attention multiply, which a GPU's tensor cores need. The cache is by
    default of the type of `compute`, but f16 instead of f32 with "q8" and "q4", whose own rounding is far coarser.
    A file's defaults are those of its export. With a `group`, each of its ranks loads a share, and all get the logits
    that one process would.
    """
    chosen_cache, chosen_compute = choose_types(weights, cache_dtype, compute)
    context, shares = device_for(group, device), _shares(group)
    source = model if isinstance(model, Source | ModelFile) else locate(model, need_tokenizer=False)
    wired: Wiring | ModelFile
    if isinstance(source, Source):
        wired = wire(source, host_for(context), weights, chosen_cache, chosen_compute, shares)
    else:
        _require_as_exported(source, "weights", None if weights == "stored" else weights, source.weights)
        _require_as_exported(source, "cache_dtype", cache_dtype, source.cache_dtype)
        as_exported = shares.ranks == 1 and compute in (None, source.compute)
        wired = source if as_exported else _wire_again(source, compute or source.compute, shares)
    op = wired.graph.compile(context, group=group if shares.ranks > 1 else None)
    return Model(op, wired.dimensions, wired.cache_dtype, wired.weight_bytes, group)


def choose_types(weights: str, cache_dtype: str | None, compute: str | None) -> tuple[str, str]:
    """Checks all three, and gives the last two with their defaults filled in."""
    compute = "f32" if compute is None else compute
    if cache_dtype is None:
        cache_dtype = "f16" if compute == "f32" and weights in QUANTISED_BITS else compute
    for name, value, choices in (
        ("weights", weights, WEIGHT_FORMATS),
        ("compute", compute, COMPUTE_TYPES),
        ("cache_dtype", cache_dtype, CACHE_TYPES),
    ):
        if value not in choices:
            raise invalid(f"{name}: expected one of {', '.join(choices)}, got {value!r}")
    return cache_dtype, compute


def wire(source: Source, host: Device, weights: str, cache_dtype: str, compute: str, shares: Shares) -> Wiring:
    """A checkpoint's graph. `host` converts its weights."""
    architecture, remarks = read_architecture(source)
    for remark in remarks:
        _log.warning("%s", remark)
    tensors = Weights(source.name, source.weight_files(), weights, host)
    wiring = Wiring(architecture.dimensions, tensors, DType(cache_dtype), compute, shares)
    wiring.graph.output("logits", architecture.logits(wiring))
    tensors.finish()
    return wiring


def _wire_again(file: ModelFile, compute: str, shares: Shares) -> Wiring:
    """The file's own graph is for one process, and one type of arithmetic."""
    architecture, _ = read_architecture(file)
    wiring = Wiring(architecture.dimensions, ExportedWeights(file.name, file.graph), file.cache_dtype, compute, shares)
    wiring.graph.output("logits", architecture.logits(wiring))
    return wiring


def _shares(group: Group | None) -> Shares:
    group_option(group)  # Refuses what is no group.
    return Shares() if group is None else Shares(group.rank, group.size)


def _require_as_exported(file: ModelFile, name: str, wanted: str | None, exported: str) -> None:
    if wanted is not None and wanted != exported:
        raise invalid(f"{name}: {file.name} was exported with {exported}; for {wanted}, export its checkpoint again")
