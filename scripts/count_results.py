"""For scripts/test: prints how many tests of a JUnit report passed, failed and were skipped.

What the failed ones said is added to a second file, to be shown again at the end of a long log.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

MOST_LINES = 30


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def failures(suite: ElementTree.Element) -> Iterator[str]:
    failed = [case for case in suite.findall("testcase") if outcome(case) == "failed"]
    for case in failed:
        yield f"FAILED {case.get('classname', '')} {case.get('name', '')}"
        yield from "".join(case.itertext()).splitlines()[-MOST_LINES:]
    if failed:  # Meson keeps a TAP program's messages with its suite.
        yield from suite.findtext("system-err", "").splitlines()[:MOST_LINES]


if __name__ == "__main__":
    report = ElementTree.parse(sys.argv[1])
    with Path(sys.argv[2]).open("a", encoding="utf-8") as recap:
        recap.writelines(f"{line}\n" for suite in report.iter("testsuite") for line in failures(suite))
    counts = Counter(outcome(case) for case in report.iter("testcase"))
    print(counts["passed"], counts["failed"], counts["skipped"])
