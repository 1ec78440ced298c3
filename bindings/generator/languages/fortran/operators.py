"""A subroutine for each operator, with named ports and typed attributes. invocation.f90 does the work."""

import re
from dataclasses import dataclass

from abicheck.schema_reader import Attribute, Operator, Port

from ...api import Api
from .layout import indented, source

# Lists with an entry for each axis, which Fortran gives in the reverse order.
PER_AXIS = {"shape", "size", "stride"}
# Its default counts axes from C's first, which has no fixed number in Fortran.
REQUIRED_HERE = {("slice", "axes")}


@dataclass(frozen=True)
class Dummy:
    """An argument, and the statement that hands it to the invocation."""

    name: str
    type: str
    intent: str
    optional: bool
    statement: str
    doc: str = ""
    many: bool = False

    def declaration(self) -> list[str]:
        """Gives it with its comment."""
        attributes = [self.type, f"intent({self.intent})", *["optional"] * self.optional]
        comment = [f"!> {' '.join(self.doc.split())}"] if self.doc else []
        return [*comment, f"{', '.join(attributes)} :: {self.name}{'(:)' * self.many}"]


def operator_module(api: Api) -> str:
    """Gives the module keel_operators_m."""
    return source(
        [
            "",
            "!> The operators. Shapes and dims are in Fortran's order here, and in C's in docs/operators.md.",
            "module keel_operators_m",
            "  use, intrinsic :: iso_fortran_env, only: real64",
            *(f"  use keel_{kind}_m, only: keel_{kind}" for kind in ("device", "event", "group", "queue", "tensor")),
            "  use keel_invocation_m, only: invocation",
            "  implicit none",
            "  private",
            f"  public :: {', '.join(f'keel_{operator.name}' for operator in api.operators)}",
            "",
            "contains",
            *indented(line for operator in api.operators for line in _subroutine(operator)),
            "end module",
        ]
    )


def _subroutine(operator: Operator) -> list[str]:
    dummies = [
        *(_port(port, "input") for port in operator.inputs),
        *(_port(port, "output") for port in operator.outputs),
        *(_attribute(operator, attribute) for attribute in operator.attrs),
    ]
    if operator.collective:
        dummies.append(Dummy("group", "type(keel_group)", "in", False, "handle('group', group)"))
    if all(port.optional for port in operator.inputs):
        doc = "Where it runs, if no tensor says."
        dummies.append(Dummy("device", "type(keel_device)", "in", bool(operator.outputs), "place(device)", doc))
    ordered = sorted(dummies, key=lambda dummy: dummy.optional)
    names = ", ".join(dummy.name for dummy in ordered)
    return [
        "",
        f"!> {operator.doc.splitlines()[0]}",
        f"subroutine keel_{operator.name}({names}, queue, event, stat, errmsg)",
        *indented(line for dummy in ordered for line in dummy.declaration()),
        "  type(keel_queue), intent(in), optional :: queue",
        "  type(keel_event), intent(inout), optional :: event",
        "  integer, intent(out), optional :: stat",
        "  character(*), intent(inout), optional :: errmsg",
        "  type(invocation) :: it",
        "",
        *(f"  call it%{dummy.statement}" for dummy in dummies),
        f"  call it%run('{operator.name}', queue, event, stat, errmsg)",
        "end subroutine",
    ]


def _port(port: Port, side: str) -> Dummy:
    shape = "" if port.shape == "*" else f"({', '.join(reversed(port.shape.split()))}), "
    doc = f"{shape}{f'as {port.type_of}' if port.type_of else ' '.join(port.dtypes)}"
    declared, intent = ("type(keel_tensor)", "in") if side == "input" else ("type(keel_tensor), target", "inout")
    statement = f"{side}{'s' * port.variadic}({port.name})"
    return Dummy(port.name, declared, intent, port.optional, statement, doc, port.variadic)


def _attribute(operator: Operator, attribute: Attribute) -> Dummy:
    name, doc, many = attribute.name, attribute.doc, attribute.kind == "ints"
    declared = "integer"
    if (attribute.minimum, attribute.maximum) == (-16, 15):
        setter = {"axes": "dims", "perm": "order"}[name] if many else "dim"
        name = setter if many else name.replace("axis", "dim")
        default = {0: " By default the last.", -1: " By default the first."}
        doc = f"In place of `{attribute.name}`, counted from 1."
        doc += default.get(attribute.default, "") if isinstance(attribute.default, int) else ""
    elif many:
        setter = "extents" if name in PER_AXIS else "integers"
    elif attribute.kind == "int" and (attribute.minimum, attribute.maximum) == (0, 1):
        setter, declared = "flag", "logical"
    elif re.fullmatch(r"(\w+_)?dtype", name):
        setter = "dtype"
        doc = f"One of {', '.join(f'KEEL_{choice.upper()}' for choice in _choices(attribute))}."
    else:
        setter = attribute.kind
        declared = {"int": "integer", "real": "real(real64)", "text": "character(*)"}[attribute.kind]
        doc += f" One of {', '.join(_choices(attribute))}." if attribute.choices else ""
    optional = not attribute.required and (operator.name, attribute.name) not in REQUIRED_HERE
    return Dummy(name, declared, "in", optional, f"{setter}('{attribute.name}', {name})", doc, many)


def _choices(attribute: Attribute) -> list[str]:
    return [choice for choice in dict.fromkeys([str(attribute.default or ""), *attribute.choices]) if choice]
