"""Starting ranks that are processes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[3] / "build/src/tool/keel"
# These keep Open MPI and MPICH to this machine's shared memory.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": 1,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
}


def run(*command, stdin=""):
    return subprocess.run(
        list(map(os.fspath, command)), input=stdin, capture_output=True, encoding="utf-8", timeout=120
    )


def launcher(name):
    if name == "keel run":
        if not TOOL.exists():
            pytest.skip("the tool has not been built")
        return [TOOL, "run", "-n", "2", "--"]
    if shutil.which("mpirun.openmpi") is None:
        pytest.skip("Open MPI is not installed")
    return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
