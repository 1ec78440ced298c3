"""Runs the unittest module that is named, and reports each of its tests to Meson as TAP."""

import sys
import unittest

if __name__ == "__main__":
    module = unittest.defaultTestLoader.loadTestsFromName(sys.argv[1])
    tests = [test for case in module for test in (case if isinstance(case, unittest.TestSuite) else [case])]
    print(f"1..{len(tests)}")
    for number, test in enumerate(tests, 1):
        result = unittest.TestResult()
        test.run(result)
        skip = "".join(f" # SKIP {reason}" for _, reason in result.skipped)
        print(f"{'ok' if result.wasSuccessful() else 'not ok'} {number} {test.id()}{skip}")
        for failed, trace in result.errors + result.failures:
            print(failed, trace, sep="\n", file=sys.stderr)
