import json
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from programs import SOFTMAX_OUTPUT, by_name, keel_json, run

KEEL = os.environ["KEEL"]
SOFTMAX = os.environ["SOFTMAX"]
MEMBER = Path(__file__).with_name("member.py")
PATIENCE = 30


def report_in(stderr):
    return json.loads(stderr.splitlines()[-1])


class Profile(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.trace = self.folder / "trace.json"

    def profile(self, *arguments, **settings):
        return run(KEEL, "profile", *arguments, **{"TMPDIR": str(self.temporary)} | settings)

    def spawn(self, *command, **streams):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KEEL_")}
        environment |= {"TMPDIR": str(self.temporary), "KEEL_PLUGIN_PATH": os.environ["PLUGINS"]}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.folder}
        process = self.enterContext(subprocess.Popen(command, env=environment, **pipes, **streams))
        self.addCleanup(process.terminate)
        return process

    def traced(self):
        """The processes that have an event, by the event's name."""
        processes = {}
        for event in json.loads(self.trace.read_text())["traceEvents"]:
            processes.setdefault(event.get("name"), set()).add(event["pid"])
        return processes

    def assert_nothing_is_left(self):
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_the_processes_of_a_run_make_one_table_and_one_trace(self):
        script = 'cd /; "$0"; "$0"; printf unfinished >&2; exit 3'
        finished = self.profile("-o", self.trace, "--json", "--", "sh", "-c", script, SOFTMAX, KEEL_THREADS="1")
        self.assertEqual((finished.returncode, finished.stdout), (3, SOFTMAX_OUTPUT * 2))
        report = report_in(finished.stderr)
        self.assertEqual((report["processes"], report["dropped"], report["notes"]), (2, 0, []))
        (row,) = report["operators"]
        self.assertEqual((row["name"], row["device"], row["count"], row["bytes"]), ("softmax", "host", 2, 2 * 32))
        limits = report["limits"]
        self.assertEqual(limits["threads"], 1)
        least = {"compute": row["flops"] / limits["flops_per_second"], "memory": 64 / limits["bytes_per_second"]}
        self.assertEqual(row["bound"], max(least, key=least.get))
        self.assertAlmostEqual(row["limit_share"] * row["total_ns"] / 1e9 / max(least.values()), 1)
        self.assertAlmostEqual(row["bytes_per_second"] * row["total_ns"] / 1e9, 64)
        self.assertEqual(len(self.traced()["softmax"]), 2)
        self.assert_nothing_is_left()

    def test_the_program_gets_its_arguments_and_a_private_folder(self):
        script = 'stat -c %a "$KEEL_TRACE"; printf "[%s]" "$KEEL_TRACE_CAPACITY" "$KEEL_TRACE_RECORD" "$@"'
        arguments = ["sh", "-c", script, "sh", "-o", "--", "", "--json"]
        for options in (
            ["--record", "marks", "--capacity", "1MiB", "--"],
            ["--record=marks", "--capacity=1048576", "--json"],
        ):
            with self.subTest(options):
                finished = self.profile(*options, *arguments)
                self.assertEqual((finished.returncode, finished.stdout), (0, "700\n[1048576][marks][-o][--][][--json]"))
                self.assertIn("No process used Keel", finished.stderr)

    def test_a_signal_or_a_crash_still_gives_the_table_and_the_trace(self):
        command = [KEEL, "profile", "-o", self.trace, "--json", "--", "sh", "-c", 'ulimit -c 0; echo $$; exec "$@"']
        for number, to_the_tool in [(signal.SIGTERM, True), (signal.SIGSEGV, False), (signal.SIGKILL, False)]:
            with self.subTest(number):
                process = self.spawn(*command, "sh", sys.executable, MEMBER, "mock:0")
                program = int(process.stdout.readline())
                self.assertEqual(process.stdout.readline(), "begun\n")
                os.kill(process.pid if to_the_tool else program, number)
                report = report_in(process.communicate(timeout=PATIENCE)[1])
                self.assertEqual(process.returncode, -number)
                row = by_name(report["operators"])["fill"]
                self.assertEqual((row["device"], row["limit_share"], report["limits"]), ("mock:0", None, None))
                self.assertEqual(report["notes"], ["Only the host has measured limits."])
                self.assertEqual(self.traced()["fill"], {program})
                self.assert_nothing_is_left()

    def test_ctrl_c_reaches_the_program_and_gives_the_table(self):
        keyboard, terminal = pty.openpty()
        for descriptor in (keyboard, terminal):
            self.addCleanup(os.close, descriptor)
        session = ["setsid", "--ctty", "env", "--default-signal=INT"]
        process = self.spawn(*session, KEEL, "profile", "--", sys.executable, MEMBER, stdin=terminal)
        self.assertEqual(process.stdout.readline(), "begun\n")
        os.write(keyboard, b"\x03")
        text = process.communicate(timeout=PATIENCE)[1]
        self.assertEqual(process.returncode, -signal.SIGINT)
        self.assertRegex(text, r"(?s)KeyboardInterrupt.*\nOPERATOR +DEVICE +COUNT .* GFLOP/s +GB/s +OF LIMIT\n")
        self.assertRegex(text, r"\nfill +host +\d+ +[\d.]+ +100.0% +[\d.]+ +- +[\d.]+ +\d+% memory\n")
        self.assertRegex(text, r"limits on \d+ threads?: [\d.]+ GFLOP/s in f32, and [\d.]+ GB/s from memory")

    def test_dropped_events_are_reported(self):
        script = (
            "import ctypes, os\nkeel = ctypes.CDLL(os.environ['LIBRARY'])\nfor _ in range(9000): keel.keel_mark(b'x')"
        )
        finished = self.profile("--json", "--capacity", "65536", "--", sys.executable, "-c", script)
        report = report_in(finished.stderr)
        self.assertEqual(report["events"] + report["dropped"], 9000)
        self.assertRegex(report["notes"][-1], rf"^{report['dropped']} events were dropped.*its capacity")

    def test_what_cannot_work_is_refused_before_the_program_starts(self):
        self.trace.write_text("earlier")
        for options, settings, word in [
            (["-o", self.folder / "none" / "trace.json"], {}, "No such file"),
            (["-o", self.trace / "trace.json"], {}, "Not a directory"),
            (["-o", self.folder], {}, "not a regular file"),
            (["-o", ""], {}, "path: ''"),
            (["-o", self.trace, "--record", "nodse"], {}, "nodse"),
            (["-o", self.trace, "--capacity", "5"], {}, "capacity"),
            (["-o", self.folder / "new.json"], {"TMPDIR": str(self.folder / "none")}, "TMPDIR"),
        ]:
            with self.subTest(options):
                finished = self.profile(*options, "--", "echo", "ran", **settings)
                self.assertEqual((finished.returncode, finished.stdout), (125, ""))
                self.assertIn(word, finished.stderr)
        for program, status in [(self.folder / "none", 127), (self.trace, 126)]:
            finished = self.profile("-o", self.trace, "--", program)
            self.assertEqual(finished.returncode, status)
            self.assertIn(f"cannot run '{program}'", finished.stderr)
        self.assertEqual(self.trace.read_text(), "earlier")
        self.assertEqual(sorted(self.folder.iterdir()), [self.temporary, self.trace])
        self.assert_nothing_is_left()

    def test_bad_usage(self):
        for arguments, word in [
            ([], "PROGRAM"),
            (["-o", self.trace, "--"], "PROGRAM"),
            (["--from", self.folder, "--", "true"], "excludes"),
            (["--capacity", "lots", "--", "true"], "--capacity"),
            (["--jsno", "--", "true"], "--jsno"),
        ]:
            with self.subTest(arguments):
                finished = self.profile(*arguments)
                self.assertEqual(finished.returncode, 2)
                self.assertIn(word, finished.stderr)

    def test_recordings_outlast_a_trace_that_cannot_be_written(self):
        doomed = self.folder / "doomed"
        doomed.mkdir()
        finished = self.profile("-o", doomed / "trace.json", "--", "sh", "-c", '"$0"; rmdir "$1"', SOFTMAX, doomed)
        self.assertEqual(finished.returncode, 125)
        self.assertRegex(finished.stderr, r"(?s)cannot write the trace.*No such file.*\nsoftmax +host +1 ")
        kept = Path(re.search(r"--from (.+)", finished.stderr)[1])
        recordings = list(kept.iterdir())

        report = keel_json("profile", "--from", kept, "-o", self.trace, KEEL_TRACE=str(kept))
        self.assertEqual([(row["name"], row["count"]) for row in report["operators"]], [("softmax", 1)])
        self.assertEqual(len(self.traced()["softmax"]), 1)
        self.assertEqual(list(kept.iterdir()), recordings)

        finished = self.profile("--from", doomed)
        self.assertEqual((finished.returncode, finished.stdout), (1, ""))
        self.assertIn(str(doomed), finished.stderr)
