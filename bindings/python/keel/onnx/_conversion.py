"""From a model to a graph, node by node, noting all that cannot be converted."""

import contextlib
import functools
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import onnx
from onnx import inliner, numpy_helper

from keel._error import Error, Status, invalid
from keel._graph import Graph
from keel.models._export import check_target
from keel.onnx import _assignment, _indices
from keel.onnx._builder import Builder
from keel.onnx._file import read_model
from keel.onnx._folding import fold
from keel.onnx._lowerings import LOWERINGS
from keel.onnx._node import Node
from keel.onnx._patterns import Rewriter
from keel.onnx._sizes import Dim, Size, describe
from keel.onnx._tensor import Indices, Operand, Refusal, Tensor, dtype_of

_OLDEST_OPSET = 7  # Broadcasting had other rules before.

_log = logging.getLogger("keel.onnx")


def convert(model: str | os.PathLike[str] | onnx.ModelProto, *, variable_batch: bool = False) -> Graph:
    """The graph of a file or of a loaded model, with the same inputs and outputs.

    `variable_batch` makes the first axis of every input variable, for a model that was exported with a fixed one.
    If any node cannot be converted, the `Error` has the status `UNSUPPORTED` and lists them all.
    """
    if isinstance(model, onnx.ModelProto):
        return _Conversion("the model", model, variable_batch).run()
    return _Conversion(os.fspath(model), read_model(Path(model)), variable_batch).run()


def export(
    model: str | os.PathLike[str] | onnx.ModelProto, path: str | os.PathLike[str], *, variable_batch: bool = False
) -> Graph:
    """Converts a model and saves its graph, which it also gives. `path` is replaced whole or not at all."""
    check_target(Path(path))
    with contextlib.suppress(OSError):  # Either may be missing.
        if not isinstance(model, onnx.ModelProto) and Path(path).samefile(model):
            raise invalid(f"the output {os.fspath(path)} is the model {os.fspath(model)} itself")
    graph = convert(model, variable_batch=variable_batch)
    graph.save(path)
    return graph


class _Conversion:
    def __init__(self, name: str, model: onnx.ModelProto, variable_batch: bool) -> None:
        self._name = name
        self._model = inliner.inline_local_functions(model) if model.functions else model
        self._variable_batch = variable_batch
        self._opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
        self._builder = Builder()
        self._values: dict[str, Operand | Indices] = {}
        self._symbols: dict[str, Size] = {}
        self._refused: dict[tuple[str, str], list[str]] = defaultdict(list)  # Names, by type and reason.

    def run(self) -> Graph:
        if 0 < self._opset < _OLDEST_OPSET:
            problem = f"has opset {self._opset}, and the oldest that Keel takes is {_OLDEST_OPSET}"
            raise Error(Status.UNSUPPORTED, f"{self._name} {problem}")
        graph = self._model.graph
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [port for port in graph.input if port.name not in weights]
        self._check_names(graph, [port.name for port in inputs])
        for port in inputs:
            with self._noting("input", port.name):
                self._values[port.name] = self._input(port, batched=self._variable_batch)
        self._add(graph)
        used = {port.name for port in inputs}
        taken = used | {port.name for port in graph.output}  # A new name must not be that of a later output.
        for port in graph.output:
            with self._noting("output", port.name):
                if not self._refused:
                    self._output(port, _unused(port.name, taken) if port.name in used else port.name)
            used.add(port.name)
        if self._refused:
            lines = (f"  {op} {', '.join(map(repr, names))}: {why}" for (op, why), names in self._refused.items())
            raise Error(Status.UNSUPPORTED, "\n".join([f"{self._name} has parts that Keel cannot convert:", *lines]))
        self._warn(inputs)
        self._builder.graph.set_metadata(kind="onnx", opset=self._opset, producer=self._model.producer_name)
        return self._builder.graph

    def _invalid(self, problem: object) -> Error:
        return invalid(f"{self._name} is not a valid ONNX model: {problem}")

    def _check_names(self, graph: onnx.GraphProto, inputs: Sequence[str]) -> None:
        if not graph.output or not all(port.name for port in graph.output):
            raise self._invalid("it has no output, or one with no name")
        sources = [*inputs, *(tensor.name for tensor in graph.initializer)]
        counts = Counter([*sources, *(name for node in graph.node for name in node.output)])
        if repeated := [name for name, count in counts.items() if name and count > 1]:
            raise self._invalid(f"'{repeated[0]}' is given more than once")
        given = {"", *sources}
        for node in [*graph.node, onnx.NodeProto(input=[port.name for port in graph.output])]:
            if missing := [name for name in node.input if name not in given]:
                raise self._invalid(f"'{missing[0]}' is used before anything gives it")
            given.update(node.output)

    @contextlib.contextmanager
    def _noting(self, kind: str, name: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._refused[kind, str(refusal)].append(name)
        except (ArithmeticError, IndexError, MemoryError, TypeError, ValueError) as error:
            # A schema leaves the ranks and the values of a node's settings unchecked.
            self._refused[kind, f"its inputs or attributes are malformed ({error})"].append(name)
        except Error as error:
            if error.status not in (Status.INVALID_ARGUMENT, Status.LIMIT_EXCEEDED):
                raise
            self._refused[kind, re.sub(r"^node \d+ \(.*?\): ", "", str(error))].append(name)

    def _input(self, port: onnx.ValueInfoProto, *, batched: bool = False) -> Tensor:
        described = port.type.tensor_type
        if not described.HasField("shape"):
            raise Refusal("it is no tensor of a known rank")
        shape: list[Dim] = [
            size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else self._symbol(size.dim_param)
            for size in described.shape.dim
        ]
        if batched and shape and isinstance(shape[0], int):
            shape[0] = self._symbol("batch")
        value = self._builder.graph.input(port.name, dtype_of(described.elem_type), map(str, shape))
        return self._builder.widened(Tensor.of(value, shape))

    def _symbol(self, name: str) -> Size:
        """One for each name, spelt as a graph's shapes allow, and a new one for each size that has none."""
        key = name if name not in ("", "?") else f"\0{len(self._symbols)}"
        if key not in self._symbols:
            spelt = re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII) if key == name else "size"
            self._symbols[key] = Size.named(_unused(spelt, set(map(str, self._symbols.values()))))
        return self._symbols[key]

    def _output(self, port: onnx.ValueInfoProto, name: str) -> None:
        self._builder.label = name
        result = self._builder.tensor(self._operand(port.name))
        if self._variable_batch and not any(isinstance(size, Size) for size in result.shape[:1]):
            raise Refusal(f"its shape is {describe(result.shape)} whatever the batch: export it with a variable one")
        if element_type := port.type.tensor_type.elem_type:
            result = self._builder.cast(result, dtype_of(element_type))
        self._builder.graph.output(name, result.value)

    def _add(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            if onnx.external_data_helper.uses_external_data(tensor):
                raise invalid(f"{self._name} was loaded without its external data; pass its path instead")
            try:
                self._values[tensor.name] = numpy_helper.to_array(tensor)
            except (ValueError, TypeError, KeyError) as error:
                raise self._invalid(f"the weight '{tensor.name}' is damaged: {error}") from error
        results = [port.name for port in graph.output]
        nodes = _needed([Node.of(proto, self._opset) for proto in graph.node], results)
        for node in nodes:
            self._check_form(node)
        nodes = [node for node in nodes if not self._folds(node)]  # First, so that patterns can see the constants.
        nodes = _needed(list(map(Rewriter(nodes, self._values, results).rewrite, nodes)), results)
        wanted = {*results, *(name for node in nodes for name in _reads(node))}
        for node in nodes:
            node.wanted = wanted.intersection(filter(None, node.outputs))
            with self._noting(node.op, node.name):
                if self._bind(node):
                    self._convert(node)
                elif node.op not in LOWERINGS and any(map(self._is_computed, node.inputs)):
                    raise Refusal("this type of node is not supported")
            if self._refused:
                self._stand_in_for(node)

    def _add_branch(self, branch: onnx.GraphProto) -> dict[str, Operand | Indices]:
        """Gives the values that it sees. Its own names are local: other branches and later nodes may use them too."""
        outer, own = self._values, {name for node in branch.node for name in node.output}
        self._values = {name: value for name, value in outer.items() if name not in own}
        try:
            self._add(branch)
            return self._values
        finally:
            self._values = outer

    def _check_form(self, node: Node) -> None:
        """Its inputs and attributes, against its schema. The package's check of a whole model stops at 2 GB."""
        if node.proto is None or node.op not in LOWERINGS:
            return
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, {node.proto.domain: self._opset}
        try:
            onnx.checker.check_node(node.proto, context)
        except (onnx.checker.ValidationError, UnicodeDecodeError) as error:
            raise self._invalid(f"{node.op} '{node.name}': {str(error).splitlines()[0]}") from error

    def _bind(self, node: Node) -> bool:
        """False if an input is missing, because the node that gives it was refused."""
        node.operands = [self._values.get(name) for name in node.inputs]
        return all(name in self._values for name in node.inputs if name)

    def _folds(self, node: Node) -> bool:
        with contextlib.suppress(Refusal):  # It is noted when the node is tried again.
            if self._bind(node) and (results := fold(node)) is not None:
                self._values.update(zip(filter(None, node.outputs), results, strict=True))
                return True
        return False

    def _convert(self, node: Node) -> None:
        results: Sequence[Operand] | Operand
        if (folded := fold(node)) is not None:
            self._values.update(zip(filter(None, node.outputs), folded, strict=True))
            return
        if (followed := _indices.follow(node)) is not None:
            self._values[node.outputs[0]] = followed
            return
        if node.op == "If":
            branch = node.attribute("then_branch" if node.constant(0).item() else "else_branch")
            inner = self._add_branch(branch)
            pairs = zip(node.outputs, branch.output, strict=True)
            self._values.update((name, inner[port.name]) for name, port in pairs if port.name in inner)
            return
        if node.op not in LOWERINGS:
            raise Refusal("this type of node is not supported")
        self._builder.label = node.name
        for index, name in enumerate(node.inputs):
            if name and not (index == 1 and node.op in _assignment.LOWERINGS):
                node.operands[index] = self._operand(name)
        results = LOWERINGS[node.op](self._builder, node)
        results = results if isinstance(results, list) else [results]
        if unread := node.attributes.keys() - node.read:
            raise Refusal(f"the attribute {min(unread)} is not supported")
        if missing := node.wanted.intersection(node.outputs[len(results) :]):
            raise Refusal(f"its further output '{min(missing)}' is not supported")
        self._values.update(zip(node.outputs, results, strict=False))
        self._values.pop("", None)

    def _operand(self, name: str) -> Operand:
        value = self._values[name]
        return _indices.computed(self._builder, value) if isinstance(value, Indices) else value

    def _is_computed(self, name: str) -> bool:
        return name not in self._values or isinstance(self._values[name], Tensor)

    @functools.cached_property
    def _inferred(self) -> dict[str, onnx.ValueInfoProto]:
        try:
            graph = onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            graph = self._model.graph
        return {port.name: port for port in [*graph.value_info, *graph.output]}

    def _stand_in_for(self, node: Node) -> None:
        """Gives a refused node's results their types, if those are certain, so that later nodes can be tried too."""
        for name in node.outputs:
            if name in self._values or name not in self._inferred:
                continue
            described = self._inferred[name].type.tensor_type
            # Integers may be sizes, which later nodes would refuse only because they are not known.
            is_data = described.elem_type != onnx.TensorProto.INT64
            if is_data and all(
                size.HasField("dim_value") or size.dim_param in self._symbols for size in described.shape.dim
            ):
                with contextlib.suppress(Refusal, Error):
                    self._values[name] = self._input(self._inferred[name])

    def _warn(self, inputs: Sequence[onnx.ValueInfoProto]) -> None:
        if inputs and not self._symbols:
            _log.warning("%s has a fixed batch, and will take no other; --variable-batch may lift that", self._name)
        if any(port.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for port in inputs):
            _log.warning("%s is float64. Its inputs and outputs stay so, but Keel computes in f32", self._name)


def _unused(name: str, taken: set[str]) -> str:
    """Takes the name, or failing that one like it."""
    result, number = name, 1
    while result in taken:
        result, number = f"{name}_{number}", number + 1
    taken.add(result)
    return result


def _reads(node: Node) -> Iterator[str]:
    """With the values that its branches or its body read."""
    yield from node.inputs
    for value in node.attributes.values():
        if isinstance(value, onnx.GraphProto):
            yield from (port.name for port in value.output)
            for inner in value.node:
                yield from _reads(Node.of(inner, node.opset))


def _needed(nodes: Sequence[Node], results: Iterable[str]) -> list[Node]:
    wanted, kept = set(results), []
    for node in reversed(nodes):
        if wanted.intersection(filter(None, node.outputs)):
            wanted.update(_reads(node))
            kept.append(node)
    return kept[::-1]
