"""Builds a measuring loop for Open MPI, its OpenSHMEM or MPICH, and gives the command that starts its ranks."""

import functools
import subprocess

from measure import PROGRAMS, ROOT, MeasurementError

MPIS = {
    "Open MPI": ("openmpi", ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]),
    "MPICH": ("mpich", []),
}


@functools.cache
def _program(compiler: str, suite: str, engine: str) -> str:
    program = str(PROGRAMS / f"{suite}-{compiler}")
    sources = [str(ROOT / "tests/bench" / suite / source) for source in ("loop.c", engine)]
    try:
        subprocess.run([compiler, "-O2", *sources, "-o", program], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MeasurementError(f"could not build the program with {compiler}: {error}") from None
    return program


def mpi_command(name: str, suite: str, count: int) -> list[str]:
    suffix, launch_options = MPIS[name]
    return [f"mpiexec.{suffix}", *launch_options, "-n", str(count), _program(f"mpicc.{suffix}", suite, "mpi.c")]


def openshmem_command(suite: str, count: int) -> list[str]:
    # With the component rdma, Open MPI 4.1 crashes in shmem_finalize.
    options = [*MPIS["Open MPI"][1], "--mca", "osc", "^rdma"]
    return ["oshrun", *options, "-n", str(count), _program("oshcc", suite, "openshmem.c")]
