"""A language model in a `.keel` file. docs/models.md documents its metadata."""

import dataclasses
from typing import Any

from keel import DType, Error, Graph, Status, TensorType
from keel.models._files import parse_json
from keel.models._settings import Settings
from keel.models._signature import Dimensions, cache_ports, signature

SUFFIX = ".keel"
KIND = "language_model"

_OPEN = -1  # A size that each run chooses.


class ModelFile:
    """An exported model, which serves wherever a `Source` does. `graph` comes from `keel.Graph.load`."""

    def __init__(self, name: str, graph: Graph) -> None:
        self.name = name
        self.graph = graph
        self.metadata = graph.metadata
        self.settings = Settings(f"{name}: metadata", self.metadata)
        if self.metadata.get("kind") != KIND:
            raise Error(Status.UNSUPPORTED, f'{name} is no language model: its metadata lacks kind = "{KIND}"')
        sizes = {field.name: self.settings.count(field.name) for field in dataclasses.fields(Dimensions)}
        self.dimensions = Dimensions(**sizes)
        self.weights = self.settings.text("weights", "stored")
        self.compute = self.settings.text("compute", "f32")
        self.weight_bytes = self.settings.count("weight_bytes", 0, minimum=0, maximum=2**63 - 1)
        self.cache_dtype = self._check_signature()

    def config(self) -> dict[str, Any]:
        """The checkpoint's config.json, from which a graph for several ranks or other arithmetic can be wired."""
        if "config" not in self.metadata:
            problem = "cannot be divided among ranks, or given another compute"
            raise Error(Status.UNSUPPORTED, f"{self.name} {problem}: its metadata lacks config")
        return parse_json(f"{self.name}: config", self.settings.text("config"))

    def _check_signature(self) -> DType:
        """Gives the type of the cache."""
        schema = self.graph.schema
        ports = [port.name for port in (*schema.inputs, *schema.outputs)]
        # A count of layers that is far too large must not be spelt out.
        expected = signature(min(self.dimensions.layers, len(ports)))
        if ports != expected:
            place = next(i for i, (a, b) in enumerate(zip([*ports, ""], [*expected, ""], strict=False)) if a != b)
            wanted, found = ([*names, "no more"][place] for names in (expected, ports))
            raise self._inconsistent(f"expected {wanted} as port {place}, got {found}")

        size = self.dimensions
        cache_dtype = self.graph.port_type("k_cache.0").dtype
        types = {"logits": TensorType(DType.F32, (_OPEN, size.vocab_size))}
        types |= dict.fromkeys(cache_ports(size.layers), TensorType(cache_dtype, (_OPEN, *size.cache_block)))
        for name, (dtype, shape) in types.items():
            actual = self.graph.port_type(name)
            if actual != (dtype, shape):
                raise self._inconsistent(
                    f"the metadata makes {name} {dtype}{list(shape)}, and it is {actual.dtype}{list(actual.shape)}"
                )
        return cache_dtype

    def _inconsistent(self, problem: str) -> Error:
        return Error(Status.INVALID_ARGUMENT, f"{self.name} lacks a language model's signature: {problem}")
