"""Starting ranks that are processes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[3] / "build/src/tool/keel"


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
