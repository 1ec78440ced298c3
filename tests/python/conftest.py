"""Fixtures for the tests of the binding, the command and the models."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from groups.ranks import pool
from keel import _core
from models import checkpoints


@pytest.fixture(scope="module")
def ranks_of():
    """Gives a group of so many ranks, which are threads."""
    with pool() as ranks:
        yield ranks


@pytest.fixture
def checkpoint(tmp_path):
    """Writes the tiny checkpoint of a named recipe, with any changes to its settings, and gives its folder."""

    def write(name="llama", generation=None, **settings):
        recipe = checkpoints.RECIPES[name]
        changed = replace(recipe, config=recipe.config | settings, generation=generation or recipe.generation)
        return checkpoints.write(tmp_path / f"modèle {name}", changed, checkpoints.tensors(recipe))

    return write


@pytest.fixture
def python():
    """Runs Python in a new process, and gives it with its output as text."""

    def run(*arguments, stdin="", timeout=120, **variables):
        command = [sys.executable, *map(os.fsdecode, arguments)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return subprocess.run(
            command, input=stdin, env=environment, capture_output=True, encoding="utf-8", timeout=timeout
        )

    return run


@pytest.fixture
def opencl():
    """For a test that starts a process which uses opencl:0. This process never starts OpenCL."""
    driver = Path(_core.__file__).parents[3] / "src/keel/keel-driver-opencl.so"
    if not driver.exists() or not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        pytest.skip("it needs the OpenCL driver and PoCL")
