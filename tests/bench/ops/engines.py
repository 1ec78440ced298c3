"""One piece of work as Keel, PyTorch or ONNX Runtime does it, with all that can be done beforehand done."""

import functools
import importlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import keel
import ml_dtypes
import numpy as np

from ops import arrays
from ops.arrays import Array, Cold, Operand, Weight, array_of

_CACHES_TO_OUTGROW = 3
_MOST_COPIES = 256


class _ImportedOnUse:
    """The peers take seconds to load, and --keel-only runs without them."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self._module), name)
        setattr(self, name, value)  # So that a timed call pays nothing for this.
        return value


torch, functional, onnx, onnxruntime = map(_ImportedOnUse, ["torch", "torch.nn.functional", "onnx", "onnxruntime"])


def start_peers(threads: int) -> str:
    """Gives both so many threads, and describes them."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # One pool for all sessions, as one model would have.
    onnxruntime.capi._pybind_state.set_global_thread_pool_sizes(threads, 1)
    return f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"


class Prepared(NamedTuple):
    calls: Sequence[Callable[..., Any]]
    """The same work on each copy of the cold arrays."""
    results: list[Array]
    """Of the first call, made once."""


def copies_for(cold_bytes: int) -> int:
    return min(-(-_CACHES_TO_OUTGROW * arrays.cache_bytes() // cold_bytes), _MOST_COPIES) if cold_bytes else 1


def cold_bytes(operands: Iterable[object]) -> int:
    return sum(int(operand.array.nbytes * operand.share) for operand in operands if isinstance(operand, Cold))


def _tensor(operand: Operand, convert: Callable[[Array], Any]) -> Any:
    return operand.prepare(convert(arrays.placed(operand.array))) if isinstance(operand, Cold) else convert(operand)


class Keel:
    """An operator with its arguments, as `keel.run` takes them."""

    def __init__(self, operator: str, /, *inputs: Operand, outputs: Sequence[str] = (), **keywords: Any) -> None:
        self.operator, self._inputs, self._wanted = operator, inputs, outputs
        self._named = {name: value for name, value in keywords.items() if isinstance(value, np.ndarray | Cold)}
        self._attrs = {name: value for name, value in keywords.items() if name not in self._named}
        self.operands = [*inputs, *self._named.values()]

    def prepare(self, device: keel.Device, copies: int | None = None) -> Prepared:
        launch, results = self._launch(device)
        rest = range(1, copies or copies_for(cold_bytes(self.operands)))
        return Prepared([launch, *(self._launch(device, results)[0] for _ in rest)], [*map(np.asarray, results)])

    def _launch(
        self, device: keel.Device, results: Sequence[keel.Tensor] = ()
    ) -> tuple[Callable[[], object], Sequence[keel.Tensor]]:
        named = {name: _tensor(operand, keel.from_dlpack) for name, operand in self._named.items()}
        constants = {name: named.pop(name) for name, operand in self._named.items() if isinstance(operand, Weight)}
        op = keel.Op(self.operator, device=device, **constants, **self._attrs)
        inputs = [_tensor(operand, keel.from_dlpack) for operand in self._inputs]
        if not results:
            given = op(*inputs, outputs=self._wanted or None, **named)
            results = [
                y if any(y is place for place in named.values()) else keel.from_dlpack(arrays.placed(y))
                for y in (given if isinstance(given, tuple) else [given])
            ]
        inputs += [named.get(port.name) for port in op.schema.inputs[len(inputs) :]]
        unused = iter(results)
        outputs = [
            next(unused) if not port.optional or port.name in (*self._wanted, *named) else None
            for port in op.schema.outputs
        ]
        return functools.partial(op.launch, inputs, [*outputs, *unused]), results


class Unsupported(Exception):
    """A peer's variant has no kernel for this work on this processor."""


class Peer:
    """One way for a peer to do the work. Its results are Keel's first ones, in any shape."""

    engine: str

    def __init__(self, variant: str, arrange: Callable[[Array], Array] | None) -> None:
        self.name = f"{self.engine} {variant}".strip()
        self.arrange = arrange or np.asarray
        """Puts a result's elements in Keel's order."""

    def prepare(self) -> Prepared:
        raise NotImplementedError


class Torch(Peer):
    """A function of tensors, run eagerly. It returns its results, and gets any buffers for them as operands."""

    engine = "PyTorch"

    def __init__(
        self,
        function: Callable[..., Any],
        *operands: Operand,
        variant: str = "",
        arrange: Callable[[Array], Array] | None = None,
    ) -> None:
        super().__init__(variant, arrange)
        self._function, self._operands = function, operands

    def prepare(self) -> Prepared:
        calls = [
            functools.partial(self._function, *(_tensor(operand, self._from_numpy) for operand in self._operands))
            for _ in range(copies_for(cold_bytes(self._operands)))
        ]
        given = calls[0]()
        results = given if isinstance(given, tuple | list) else [given]
        return Prepared(calls, [(y.float() if y.dtype == torch.bfloat16 else y).numpy() for y in results])

    @staticmethod
    def _from_numpy(array: Array) -> Any:
        if array.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)


class Onnx(Peer):
    """Nodes in ONNX's text syntax, fully optimised, with inputs and outputs bound.

    Keywords name its values: arrays are inputs, and weights, numbers and lists are initializers. `in_place` binds
    outputs to the memory of inputs.
    """

    engine = "ONNX Runtime"

    def __init__(
        self,
        nodes: str,
        outputs: str = "y",
        *,
        variant: str = "",
        arrange: Callable[[Array], Array] | None = None,
        in_place: Mapping[str, str] | None = None,
        **values: Any,
    ) -> None:
        super().__init__(variant, arrange)
        self._nodes, self._results, self._in_place, self._values = nodes, outputs.split(), in_place or {}, values
        self._inputs = {
            name: value
            for name, value in values.items()
            if isinstance(value, np.ndarray | Cold) and not isinstance(value, Weight)
        }

    def prepare(self) -> Prepared:
        model = self._model()
        options = onnxruntime.SessionOptions()
        options.use_per_session_threads = False
        options.log_severity_level = 3
        has_weights = any(isinstance(value, Weight) for value in self._values.values())
        session, calls = None, []
        outputs: dict[str, Array] = {}
        for copy in range(copies_for(cold_bytes(self._values.values()))):
            if session is None or has_weights:
                session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            inputs = {name: _tensor(operand, np.asarray) for name, operand in self._inputs.items()}
            places = {output: inputs[name] for output, name in self._in_place.items()}
            if copy == 0:
                outputs = self._allocate_outputs(session, inputs, places)
                results = [{**outputs, **places}[name] for name in self._results]
            binding = self._bind(session, inputs, {**outputs, **places})
            calls.append(functools.partial(session.run_with_iobinding, binding))
        calls[0]()
        return Prepared(calls, results)

    def _model(self) -> bytes:
        graph = onnx.parser.parse_graph(f"work () => () {{ {self._nodes} }}")
        for name, value in self._values.items():
            if name in self._inputs:
                array = array_of(value)
                graph.input.append(onnx.helper.make_tensor_value_info(name, _onnx_type(array), array.shape))
            else:
                array = np.asarray(np.float32(value) if isinstance(value, float) else array_of(value))
                graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, {*self._results, *self._in_place}))
        opsets = [onnx.helper.make_opsetid("", 24), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=12).SerializeToString()

    def _allocate_outputs(
        self, session: Any, inputs: Mapping[str, Array], places: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Runs once, to learn their types and shapes."""
        binding = self._bind(session, inputs, places)
        names = [name for name in self._results if name not in places]
        for name in names:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        return {
            name: arrays.empty(y.shape(), onnx.helper.tensor_dtype_to_np_dtype(y.element_type()))
            for name, y in zip(names, itertools.islice(binding.get_outputs(), len(places), None), strict=True)
        }

    @staticmethod
    def _bind(session: Any, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> Any:
        binding = session.io_binding()
        for bind, named in (binding.bind_input, inputs), (binding.bind_output, outputs):
            for name, array in named.items():
                bind(name, "cpu", 0, _onnx_type(array), array.shape, array.ctypes.data)
        binding.arrays = inputs, outputs  # It holds only their addresses.
        return binding


def _onnx_type(array: Array) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
