"""Fortran: the raw layer, and a subroutine for each operator."""

from ...api import Api
from .operators import operator_module
from .raw import raw_modules


def emit(api: Api) -> dict[str, str]:
    """Gives the two generated files."""
    return {
        "bindings/fortran/src/keel_c.f90": raw_modules(api),
        "bindings/fortran/src/operators.f90": operator_module(api),
    }
