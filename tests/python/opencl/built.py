"""What these tests use of the build that the package came from."""

from pathlib import Path

from keel import _core

BUILD = Path(_core.__file__).parents[3]
FAULTY = {"OPENCL_LAYERS": str(BUILD / "tests/opencl/faulty-layer.so")}
