"""Builds a measuring loop for Open MPI or MPICH, and gives the command that starts its ranks."""

import functools
import subprocess

from measure import PROGRAMS, ROOT, MeasurementError

MPIS = {
    "Open MPI": ("openmpi", ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]),
    "MPICH": ("mpich", []),
}


@functools.cache
def _program(name: str, suite: str) -> str:
    suffix = MPIS[name][0]
    program = str(PROGRAMS / f"{suite}-{suffix}")
    sources = [str(ROOT / "tests/bench" / suite / source) for source in ("loop.c", "mpi.c")]
    try:
        subprocess.run([f"mpicc.{suffix}", "-O2", *sources, "-o", program], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MeasurementError(f"could not build the program for {name}: {error}") from None
    return program


def mpi_command(name: str, suite: str, count: int) -> list[str]:
    suffix, launch_options = MPIS[name]
    return [f"mpiexec.{suffix}", *launch_options, "-n", str(count), _program(name, suite)]
