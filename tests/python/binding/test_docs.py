"""The Python examples in the manual run as written."""

import re
from pathlib import Path

import pytest

import keel

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("page", ["python.md", "models.md", "scheduling.md", "sharing.md", "profiling.md", "heap.md"])
def test_the_examples_run_in_order(page):
    examples = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert examples
    try:
        exec(compile("\n".join(examples), page, "exec"), {})
    except keel.Error as error:
        if error.status != keel.Status.UNAVAILABLE:
            raise
        pytest.skip(str(error))
