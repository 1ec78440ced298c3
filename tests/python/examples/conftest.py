import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import keel

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def example():
    """Gives the names that a script of examples/ defines."""
    return lambda name: SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


@pytest.fixture
def built_example():
    """Gives the path of a program of examples/."""
    build = Path(keel._core.__file__).parents[3]
    if not (build / "build.ninja").exists():
        pytest.skip("keel is installed, so there is no build folder with the example")
    return lambda name: build / "examples" / name
