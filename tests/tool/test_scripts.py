"""The scripts' own logic, in a copy of scripts/. What they call is a stand-in, so nothing is installed or built."""

import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from programs import ROOT, output_of, run

LACKS_TWO_PACKAGES = """
shift 2
for package; do
  case $package in libhwy-dev) ;; meson) echo "config-files meson" ;; *) echo "installed $package" ;; esac
done
exit 1
"""


class Scripts(unittest.TestCase):
    def setUp(self):
        self.checkout = Path(self.enterContext(tempfile.TemporaryDirectory()), "my checkout")
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")

    def write_program(self, name, body):
        path = self.checkout / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def run_script(self, name, *arguments, **variables):
        path = f"{self.checkout}/bin:{os.environ['PATH']}"
        return run(self.checkout / "scripts" / name, *arguments, PATH=path, **variables)

    def test_setup_that_cannot_install_stops_with_one_line_to_run(self):
        self.write_program("bin/dpkg-query", LACKS_TWO_PACKAGES)
        self.write_program("bin/apt-get", "exit 100")
        self.write_program("bin/sudo", "exit 1")

        finished = self.run_script("run")

        self.assertEqual((finished.returncode, finished.stdout), (1, ""))
        self.assertIn("  sudo apt-get update && sudo apt-get install -y meson libhwy-dev\n", finished.stderr)
        self.assertFalse((self.checkout / ".venv").exists())

    def test_offline_setup_installs_nothing_and_names_all_that_is_missing(self):
        self.write_program("bin/dpkg-query", LACKS_TWO_PACKAGES)
        self.write_program("bin/apt-get", f'touch "{self.checkout}/installed"')
        self.write_program(".offline/versions.txt", "")
        self.write_program(".offline/python/nanobind.py", "")
        bare = self.checkout / "bare"
        output_of(sys.executable, "-m", "venv", "--without-pip", bare)

        finished = self.run_script("bench", "model", "--device", "cuda:0", PYTHON=f"{bare}/bin/python")

        self.assertEqual((finished.returncode, finished.stdout), (1, ""))
        missing = re.findall(r"^  the Python package (\w+)$", finished.stderr, re.MULTILINE)
        self.assertEqual(missing, ["numpy", "tokenizers", "ml_dtypes", "safetensors", "torch"])
        self.assertIn("need --device", self.run_script("test").stderr)
        self.assertFalse((self.checkout / "installed").exists())

    def test_run_passes_arguments_on_and_keeps_json_alone_on_stdout(self):
        self.write_program("scripts/setup", "")
        self.write_program("build/examples/softmax", "echo example")
        self.write_program(".venv/bin/python", 'shift 3; printf "%s|" "$@"')

        self.assertEqual(self.run_script("run", "Why * so?").stdout, "example\ngenerate|Why * so?|")
        finished = self.run_script("run", "", "--json")
        self.assertEqual((finished.stdout, finished.stderr), ("generate||--json|", "example\n"))

    def run_python_stage(self, cases, status, *other_stages):
        report = "<testsuite>" + "".join(f"<testcase>{case}</testcase>" for case in cases) + "</testsuite>"
        pytest = f"mkdir -p build; echo '{report}' > build/stage-report.xml; exit {status}"
        self.write_program("scripts/setup", "")
        self.write_program(".venv/bin/python", f'[ "$1" = -m ] || exec "{sys.executable}" "$@"\n{pytest}')
        finished = self.run_script("test", "python", *other_stages)
        return finished.returncode, finished.stdout.splitlines()[-1]

    def test_test_adds_up_its_stages_and_goes_on_after_a_failure(self):
        self.write_program("bin/shellcheck", "")
        self.assertEqual(self.run_python_stage(["", "<skipped/>"], 0), (0, "1 passed, 0 failed, 1 skipped"))
        self.assertEqual(
            self.run_python_stage(["", "<failure/>", "<error/>"], 1, "shellcheck"), (1, "2 passed, 2 failed, 0 skipped")
        )

    def test_failures_are_named_again_after_the_last_stage(self):
        cases = '<testcase name="fine"/><testcase name="broken"><failure>2 != 3</failure></testcase>'
        report = f"<testsuite>{cases}<system-err># it hung</system-err></testsuite>"
        self.write_program("scripts/setup", "mkdir -p build/meson-logs")
        self.write_program("bin/meson", f"echo '{report}' > build/meson-logs/testlog.junit.xml")
        self.write_program("bin/shellcheck", "echo the last stage")
        self.write_program(".venv/bin/python", f'exec "{sys.executable}" "$@"')

        ending = self.run_script("test", "c", "shellcheck").stdout.partition("the last stage")[2]

        self.assertIn("broken\n2 != 3\n# it hung\n", ending)
        self.assertNotIn("fine", ending)

    def test_a_stage_that_crashes_or_finds_no_test_fails(self):
        self.assertEqual(self.run_python_stage([""], 139), (1, "1 passed, 1 failed, 0 skipped"))
        self.assertEqual(self.run_python_stage([], 0), (1, "0 passed, 1 failed, 0 skipped"))
        self.assertEqual(self.run_python_stage(["<torn"], 0), (1, "0 passed, 1 failed, 0 skipped"))

    def test_test_on_a_device_runs_only_the_stages_that_use_one_and_names_it_to_them(self):
        report = "echo '<testsuite><testcase/></testsuite>' >"
        self.write_program("scripts/setup", "mkdir -p build/meson-logs")
        self.write_program("bin/meson", f'echo "ran on $KEEL_TEST_DEVICE"; {report} build/meson-logs/testlog.junit.xml')
        pytest = f'echo "ran on $KEEL_TEST_DEVICE"; {report} build/stage-report.xml'
        self.write_program(".venv/bin/python", f'[ "$1" = -m ] || exec "{sys.executable}" "$@"\n{pytest}')
        finished = self.run_script("test", "--device", "ascend:1")
        self.assertEqual(finished.stdout.count("ran on ascend:1"), 4)
        self.assertEqual((finished.returncode, finished.stdout.splitlines()[-1]), (0, "4 passed, 0 failed, 0 skipped"))
        self.assertEqual(self.run_script("test", "--device").returncode, 2)

    def test_an_unknown_stage_is_refused_before_any_work(self):
        finished = self.run_script("test", "pyhton")
        self.assertEqual((finished.returncode, finished.stdout), (2, ""))
        self.assertEqual(finished.stderr, output_of(self.checkout / "scripts/test", "--help"))
