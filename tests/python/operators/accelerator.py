"""The harness on a device with memory of its own."""

import re
from pathlib import Path

import hypothesis
import pytest

import keel

from . import oclgrind
from .harness import Host, as_arrays
from .mirror import Mirror

DOCS = Path(__file__).parents[3] / "docs"
ASCEND_PAGE = DOCS / "ascend-operators.md"


def table(page, heading):
    """The cells of each row of the table under a heading of a page. There are none if it lacks either."""
    text = page.read_text() if page.exists() else ""
    section = text.partition(f"\n## {heading}\n")[2].split("\n## ")[0]
    rows = [line.strip("|\n ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return rows[2:]


def documented_calls():
    """Each operator's aclnn calls. Those that any may make are under "any"."""
    return {row[0].strip("`"): set(row[-1].split(", ")) - {"none"} for row in table(ASCEND_PAGE, "Mappings")}


def aclnn_calls():
    """Those that have been made since the statistics were reset."""
    symbols = keel.statistics().get("vendors", {}).get("opapi", {})
    return set(re.findall(r"aclnn(\w+)GetWorkspaceSize", " ".join(symbols)))


def pass_over(why):
    if hypothesis.currently_in_test_context():
        hypothesis.reject()
    pytest.skip(why)


class Accelerator(Host):
    """A run may be refused only in words that end a row of a table "Unsupported" in the driver's docs.

    On Ascend, it also holds each run to the calls that the page of mappings lists.
    """

    def __init__(self, name):
        self.serial = self.parallel = keel.Device(name)
        self._is_ascend = self.serial.name.startswith("ascend")
        self.own_kernels = not self._is_ascend
        self._calls = documented_calls()
        pages = [ASCEND_PAGE] if self._is_ascend else [DOCS / "gpu.md", DOCS / f"{name.partition(':')[0]}.md"]
        self._refusals = [row[-1].strip("`") for page in pages for row in table(page, "Unsupported")]

    def close(self):
        self.serial.close()

    def call(self, device, name, attrs, inputs, out, outputs=None):
        mirror = Mirror(device)
        attrs, inputs, out = mirror.of([attrs, inputs, out])
        if oclgrind.MODE and mirror.elements > oclgrind.MOST_ELEMENTS:
            pass_over("it is too large for Oclgrind")
        keel.reset_statistics()
        try:
            results = keel.Op(name, device=device, **attrs)(**inputs, out=out, outputs=outputs)
        except keel.Error as error:
            expected = any(reason in str(error) for reason in self._refusals)
            if error.status != keel.Status.UNSUPPORTED or not expected:
                raise
            pass_over(str(error))
        if self._is_ascend:
            row = name if name in self._calls or "group" not in attrs else "collectives"
            assert not aclnn_calls() - self._calls[row] - self._calls["any"], f"{ASCEND_PAGE.name} lacks calls of {row}"
        mirror.copy_back()
        return as_arrays(results)
