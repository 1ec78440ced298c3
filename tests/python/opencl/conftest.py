"""Every test here uses OpenCL in a new process, since a runtime cannot be stopped once it has started."""

from pathlib import Path

import pytest

from operators.oclgrind import ICD


@pytest.fixture
def run(python, opencl, monkeypatch):
    """Runs Python from the tests' folder, and gives the process, which must end well."""
    monkeypatch.chdir(Path(__file__).parents[1])

    def run(*arguments, **variables):
        process = python(*arguments, timeout=600, **variables)
        assert process.returncode == 0, process.stdout + process.stderr
        return process

    return run


@pytest.fixture
def play(run):
    """Plays scenes of scenes.py in one process."""
    return lambda *scenes, **variables: run("-m", "opencl.scenes", *scenes, **variables)


@pytest.fixture
def oclgrind():
    """The setting that makes Oclgrind the only platform."""
    if not ICD.exists():
        pytest.skip("it needs Oclgrind")
    return {"OCL_ICD_VENDORS": ICD}
