"""The manual's programs and the example, built by its commands against an installed Keel."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from groups.launchers import LOCAL_MPI
from installing.user import BUILD, ROOT, attempt, run
from manual.pages import snippet

PAGE = "docs/fortran.md"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands as a user who has installed Keel."""
    if not (BUILD / "bindings/fortran/keel.mod").exists():
        pytest.skip("the Fortran module is not built")
    stage = tmp_path_factory.mktemp("stage")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    (library,) = stage.rglob("libkeel.so.1")
    settings = {"PKG_CONFIG_PATH": library.parent / "pkgconfig", "LD_LIBRARY_PATH": library.parent, "LC_ALL": "C"}

    def commands(text, folder, start=run, **more):
        return start("sh", "-ec", f'PATH="{Path(sys.executable).parent}:$PATH"\n{text}', cwd=folder, **settings | more)

    return commands


@pytest.fixture(scope="module")
def example(shell, tmp_path_factory):
    """A copy of the example's folder, with its network trained and exported."""
    folder = shutil.copytree(ROOT / "examples/fortran", tmp_path_factory.mktemp("example") / "fortran")
    python_lines = [line for line in snippet("sh", "train.py", PAGE).splitlines() if line.startswith("python")]
    shell("\n".join(python_lines), folder, OPENBLAS_NUM_THREADS=1)
    return folder


def mean_temperatures(heating):
    """The simulation of columns.f90, in NumPy."""
    cos_latitude = np.cos(np.pi * ((np.arange(1000) + 0.5) / 1000 - 0.5))
    temperature = 260 + 40 * cos_latitude[:, None] - 4.5 * np.arange(16)
    means = []
    for step in range(1, 81):
        temperature += (heating(temperature) + 1.5 * cos_latitude[:, None]) / 8
        if step % 8 == 0:
            means.append(np.average(temperature.mean(1), weights=cos_latitude))
    return means


def test_the_simulation_agrees_with_numpy_and_with_the_scheme_that_the_network_learnt(shell, example):
    if not shutil.which("mpif90"):
        pytest.skip("no MPI is installed")
    mpi_lines = [line for line in snippet("sh", "train.py", PAGE).splitlines() if line.startswith("mpi")]
    printed = shell("\n".join(f"timeout 60 {line}" for line in mpi_lines), example, OMP_NUM_THREADS=2, **LOCAL_MPI)
    means = [float(kelvin) for kelvin in re.findall(r"([\d.]+) K", printed)]

    w = {one.name: onnx.numpy_helper.to_array(one) for one in onnx.load(example / "radiation.onnx").graph.initializer}
    network = mean_temperatures(lambda t: np.tanh((t - 250) / 30 @ w["w1"].T + w["b1"]) @ w["w2"].T + w["b2"])
    scheme = mean_temperatures(runpy.run_path(example / "train.py")["heating"])
    assert means == pytest.approx(network, abs=1e-4)
    assert means == pytest.approx(scheme, abs=0.2)
    assert abs(scheme[-1] - mean_temperatures(np.zeros_like)[-1]) > 10


def test_the_first_program_builds_with_the_module_and_with_its_source(shell, example):
    (example / "first.f90").write_text(snippet("fortran", "program first", PAGE))
    # Optimising would triple the time, and Meson's own build does that.
    for commands in (snippet("sh", "--libs keel-fortran", PAGE), snippet("sh", "sourcedir", PAGE).replace("-O2", "")):
        assert shell(f"rm -f a.out\n{commands}./a.out", example) == "The air cools.\n"


@pytest.mark.parametrize(
    ("program", "output"),
    [
        (snippet("fortran", "program tensors", PAGE), snippet("text", "array: expected", PAGE)),
        (snippet("fortran", "program graphs", PAGE), snippet("text", " 5.0 0.0", PAGE)),
    ],
    ids=["tensors", "graphs"],
)
def test_a_program_prints_what_the_manual_says(shell, tmp_path, program, output):
    (tmp_path / "first.f90").write_text(program)
    assert shell(snippet("sh", "--libs keel-fortran", PAGE) + "./a.out", tmp_path) == output


def test_a_failure_with_no_stat_stops_the_program_with_its_message(shell, tmp_path):
    (tmp_path / "first.f90").write_text(snippet("fortran", "program first", PAGE))
    finished = shell(snippet("sh", "--libs keel-fortran", PAGE) + "./a.out", tmp_path, attempt)
    assert finished.returncode != 0
    assert re.search(r"ERROR STOP KEEL_IO_ERROR: .*radiation\.keel", finished.stderr)


def test_what_could_only_be_a_temporary_does_not_compile(shell, tmp_path):
    arrays = ["a + 1", "(a)", "a([1, 3])", "[1.0, 2.0]", "transpose(square)", "given"]
    right = ["call t%wrap(host, a(::2))", "call t%wrap(host, keel_array(a))", "call op%apply(given + 1, a)"]
    wrong = [f"call t%wrap(host, {form % array})" for array in arrays for form in ("%s", "keel_array(%s)")]
    wrong += ["call op%apply(a, a([1, 3]))", "call t%read(a([1, 3]))"]
    lines = ["subroutine s(given)", "use keel", "real, intent(in), target :: given(:)"]
    lines += ["real, target :: a(4), square(2, 2)", "type(keel_tensor) t", "type(keel_device) host", "type(keel_op) op"]
    lines += [*right, *wrong, "end"]
    (tmp_path / "s.f90").write_text("\n".join(lines))
    errors = shell("gfortran -fsyntax-only s.f90 $(pkg-config --cflags keel-fortran)", tmp_path, attempt).stderr
    assert {lines[int(number) - 1] for number in re.findall(r"^s\.f90:(\d+):", errors, re.MULTILINE)} == set(wrong)
