"""What the module's library links to and holds. `bindings/generate --check` covers the generated files."""

import re

import pytest

from installing.user import BUILD, ROOT, run

LIBRARY = BUILD / "bindings/fortran/libkeel-fortran.a"
RAW_ONLY = {"keel_group_adopt_mpi"}  # It takes C's MPI_Comm.

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the Fortran module is not built")


def test_the_types_reach_every_function_of_the_library():
    exported = set(re.findall(r" T (keel_\w+)", run("nm", "--dynamic", BUILD / "src/libkeel.so.1")))
    called = set(re.findall(r" U (keel_\w+)", run("nm", LIBRARY)))
    assert exported - called == RAW_ONLY


def test_threads_share_no_variable_but_the_locked_list():
    """gfortran makes some local variables static: large arrays, and the length of a function's text."""
    writable = re.findall(r" [bBdD] (\S+)", run("nm", LIBRARY))
    assert {name for name in writable if not re.search("__vtab_|__def_init_", name)} == {
        "__keel_handle_m_MOD_free_slots",
        "mutex",
    }


def test_lines_are_no_longer_than_in_the_other_languages():
    sources = [path for folder in ("bindings", "examples", "tests") for path in (ROOT / folder).rglob("*.f90")]
    assert len(sources) > 30
    assert not [line for path in sources for line in path.read_text("utf-8").splitlines() if len(line) > 120]
