"""A type for each operator, with a method for each attribute and port. keel/src/ops/mod.rs has what they share."""

from abicheck.schema_reader import Attribute, Operator, Port

from ...api import Api
from .syntax import camel_case, doc, identifier, indented

ATTRIBUTE_TYPES = {"int": "i64", "real": "f64", "text": "&str", "ints": "&[i64]", "reals": "&[f64]"}


def wrappers(api: Api) -> list[str]:
    """Gives the module's text."""
    dtypes = {name for operator in api.operators for port in operator.inputs for name in port.dtypes}
    lines = [
        "",
        "use super::{Binding, Node, Prepared};",
        "use crate::{Attr, DType, Op, Input, Output, Target, Tensor, Value};",
    ]
    for operator in api.operators:
        lines += ["", *_Wrapper(operator, dtypes).lines()]
    return lines


class _Wrapper:
    def __init__(self, operator: Operator, dtypes: set[str]) -> None:
        self.operator = operator
        self.name = camel_case(operator.name)
        self.dtypes = dtypes

    def lines(self) -> list[str]:
        operator = self.operator
        lines = ["operator! {", *indented([*doc(operator.doc), f'{self.name} = "{operator.name}"']), "}"]
        if operator.collective:
            lines.append(f"collective!({self.name});")
        for attribute in filter(self._has_enum, operator.attrs):
            choices = [f'{camel_case(choice)} = "{choice}",' for choice in _choices(attribute)]
            header = [f"/// The values of `{attribute.name}` in [`{self.name}`].", f"{self._type(attribute)}:"]
            lines += ["choices! {", *indented(header + choices), "}"]
        methods = [
            *self._constructor(),
            *(line for attribute in operator.attrs if not attribute.required for line in self._setter(attribute)),
            *(line for port in operator.inputs if not port.variadic for line in _constant(port)),
            *self._binder("node"),
        ]
        lines += [f"impl {self.name} {{", *indented(methods), "}"]
        lines += [f"impl Prepared<{self.name}> {{", *indented(self._binder("tensors") + self._binder("slices")), "}"]
        return lines + self._optional_ports()

    def _has_enum(self, attribute: Attribute) -> bool:
        return bool(attribute.choices) and not self.dtypes.issuperset(_choices(attribute))

    def _type(self, attribute: Attribute) -> str:
        if attribute.choices:
            return self.name + camel_case(attribute.name) if self._has_enum(attribute) else "DType"
        return "bool" if _is_flag(attribute) else ATTRIBUTE_TYPES[attribute.kind]

    def _constructor(self) -> list[str]:
        required = [attribute for attribute in self.operator.attrs if attribute.required]
        parameters = ", ".join(f"{identifier(item.name)}: {self._type(item)}" for item in required)
        values = "".join(f'.with("{item.name}", {identifier(item.name)})' for item in required)
        described = "".join(f"\n- `{item.name}`: {item.doc}" for item in required)
        return [
            *doc(f"Starts from the default attributes.{described}"),
            f"pub fn new({parameters}) -> Self {{ Self(Vec::new()){values} }}",
        ]

    def _setter(self, attribute: Attribute) -> list[str]:
        default = str(bool(attribute.default)).lower() if _is_flag(attribute) else attribute.default
        signature = f"pub fn {identifier(attribute.name)}(self, value: {self._type(attribute)}) -> Self"
        return [
            *doc(attribute.doc + ("" if default in ("", []) else f" The default is `{default}`.")),
            f'{signature} {{ self.with("{attribute.name}", value) }}',
        ]

    def _binder(self, method: str) -> list[str]:
        """A method that takes the required ports. All but the first input may have been made constants."""
        summary, on, reads, writes = {
            "node": ("Describes a node of a graph.", "Node", "Value", "Target"),
            "tensors": ("Gives a run its tensors.", "&'a Op", "&'a Tensor", "&'a Tensor"),
            "slices": ("Gives a run borrowed memory.", "&'a Op", "Input<'a>", "Output<'a>"),
        }[method]
        is_node = method == "node"
        parameters, described, arrays = ["self" if is_node else "&'a self"], [], []
        for ports, entry in ((self.operator.inputs, reads), (self.operator.outputs, writes)):
            items = []
            for port in ports:
                name, are_inputs = identifier(port.name), ports is self.operator.inputs
                if port.optional:
                    items.append("None")
                    continue
                if port.variadic:
                    kind, item = f"impl IntoIterator<Item = {entry}>", name
                elif is_node and not are_inputs and not port.in_place:
                    items.append("Some(Target::New)")
                    continue
                elif are_inputs and not is_node and port is not ports[0]:
                    kind, item = f"impl Into<Option<{entry}>>", f"{name}.into()"
                else:
                    kind, item = entry, f"Some({name})"
                items.append(item)
                parameters.append(f"{name}: {kind}")
                described.append(f"\n- `{port.name}`: {_port_doc(port)}")
            arrays.append(_array(ports, items))

        lists = f"{_list_type(self.operator.inputs, reads)}, {_list_type(self.operator.outputs, writes)}"
        lifetime = "" if is_node else "<'a>"
        return [
            *doc(summary + "".join(described)),
            f"pub fn {method}{lifetime}({', '.join(parameters)}) -> Binding<{self.name}, {on}, {lists}> {{",
            f"    Binding::new({'self.into_node()' if is_node else 'self'}, {', '.join(arrays)})",
            "}",
        ]

    def _optional_ports(self) -> list[str]:
        """A node may also redirect a required output, into a value that it updates."""
        methods = []
        for side, entry in (("inputs", "I"), ("outputs", "O")):
            for index, port in enumerate(getattr(self.operator, side)):
                if port.variadic or not (port.optional or (side == "outputs" and not port.in_place)):
                    continue
                signature = f"pub fn {identifier(port.name)}(mut self, entry: {entry}) -> Self"
                methods += [*doc(_port_doc(port)), f"{signature} {{ self.{side}[{index}] = Some(entry); self }}"]
        lists = f"{_list_type(self.operator.inputs, 'I')}, {_list_type(self.operator.outputs, 'O')}"
        return [f"impl<On, I, O> Binding<{self.name}, On, {lists}> {{", *indented(methods), "}"] if methods else []


def _is_flag(attribute: Attribute) -> bool:
    return attribute.kind == "int" and (attribute.minimum, attribute.maximum) == (0, 1)


def _choices(attribute: Attribute) -> list[str]:
    default = [attribute.default] if isinstance(attribute.default, str) and attribute.default else []
    return list(dict.fromkeys(attribute.choices + default))


def _constant(port: Port) -> list[str]:
    signature = f"pub fn constant_{port.name}(self, tensor: &Tensor) -> Self"
    return [
        f"/// Makes the input `{port.name}` a constant, as [`Op::new`] describes.",
        f'{signature} {{ self.with("{port.name}", tensor) }}',
    ]


def _port_doc(port: Port) -> str:
    dtypes = f"the type of `{port.type_of}`" if port.type_of else ", ".join(port.dtypes)
    shape = "" if port.shape == "*" else f"`[{port.shape}]`, "
    return f"{port.doc} ({shape}{dtypes})".strip()


def _list_type(ports: list[Port], entry: str) -> str:
    return f"Vec<Option<{entry}>>" if ports and ports[-1].variadic else f"[Option<{entry}>; {len(ports)}]"


def _array(ports: list[Port], items: list[str]) -> str:
    if ports and ports[-1].variadic:
        return f"super::spread([{', '.join(items[:-1])}], {items[-1]})"
    return f"[{', '.join(items)}]"
