"""Programs that know nothing of Keel, under `keel run`: OpenCL's on PoCL, and ACL's on the double for CANN."""

import os
import re
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path

from programs import ROOT, keel, output_of, run
from shimmed import A_MOMENT, Shimmed, UnderKeel
from test_scheduling import KEEL, PATIENCE

NO_DEVICE = 77
ALL_PROOFS = os.environ.get("KEEL_TEST_SHIMS") == "all"

# From CANN's error codes.
STREAM_TIMEOUT, EVENT_TIMEOUT, KERNEL_FAULT = 507046, 507047, 507015


def built(name):
    if name not in os.environ:
        raise unittest.SkipTest(f"{name} was not built, for want of its headers")
    return os.environ[name]


def python_with(package):
    python = os.environ["PYTHON"]
    if run(python, "-c", f"import importlib.util as u; exit(not u.find_spec('{package}'))").returncode != 0:
        raise unittest.SkipTest(f"{python} lacks {package}")
    return python


class WithOpenCL(UnderKeel):
    device, queue_name = "host", "OpenCL"
    probe = None

    def setUp(self):
        super().setUp()
        self.command = [built("OPENCL_PROGRAM")]
        self.settings["POCL_CACHE_DIR"] = self.settings["XDG_CACHE_HOME"] = os.environ["KERNEL_CACHE"]
        WithOpenCL.probe = self.probe or run("sh", "-c", '"$0" </dev/null', *self.command, **self.settings)
        if self.probe.returncode == NO_DEVICE:
            self.skipTest(self.probe.stderr.strip())


class OpenCL(Shimmed, WithOpenCL):
    floats = 1 << 22

    @staticmethod
    def step(value, term):
        return (value * 31 + term) % 2**32

    def transcript(self):
        counts = {"2000 steps": 2000, "after the mistakes": 2, "beside a queue that waits": 10, "one thread": 500}
        counts |= {"between two queues": 100, "out of order": 20, "from callbacks": 50, "a released queue": 2}
        return {label: str(self.after(range(1, count + 1))) for label, count in counts.items()}

    def test_a_command_that_waits_for_the_host_does_not_hold_the_device(self):
        batch, urgent = self.puppet(), self.puppet("--priority", "1")
        for through_marker in (0, 1):
            urgent("await_user", through_marker)
            batch("launch", 5)
            batch("finish")
            self.assertEqual(urgent("steps"), through_marker)
            urgent("end_wait")
            urgent("finish")
        self.assertLess(self.queue_in_top(batch)["waiting_ns"], 500e6)

    def test_what_is_held_at_exit_is_let_go(self):
        program = self.suspended()
        program("launch", 10)
        program.process.stdin.close()
        self.assertEqual(int(program.line()), self.after(range(1, 11)))
        self.assertEqual(program.process.wait(PATIENCE), 0)

    def test_other_layers_are_kept_and_keels_is_listed_once(self):
        nested = ["run", "--", KEEL, "run", "--", "printenv", "OPENCL_LAYERS"]
        layers = keel(*nested, OPENCL_LAYERS="theirs.so", **self.settings).strip().split(":")
        self.assertEqual([Path(layer).name for layer in layers], ["theirs.so", "keel-shim-opencl.so"])


class ThirdParty(WithOpenCL):
    def held_and_then_right(self, program, routine, expected):
        program(routine, 1)
        program("sum")
        self.steer(program.pid, "--suspend")
        program(routine, 4)  # PyOpenCL itself waits if many are pending.
        program.tell("sum")
        self.assertFalse(program.answers_within(A_MOMENT))
        self.assertEqual(self.queue_in_top(program)["state"], "suspended")
        self.steer(program.pid, "--resume")
        self.assertEqual(int(program.line()), expected)
        program.process.stdin.close()
        self.assertEqual(program.process.wait(PATIENCE), 0)

    def test_a_clblast_client(self):
        expected = 5 * sum(i % 7 for i in range(256 * 256))
        self.held_and_then_right(self.puppet(command=[built("CLBLAST_CLIENT")]), "axpy", expected)

    @unittest.skipUnless(ALL_PROOFS, "it takes PoCL long to compile; set KEEL_TEST_SHIMS=all")
    def test_clblasts_matrix_product(self):
        side = range(256)
        expected = sum(sum((i * 256 + k) % 7 for i in side) * sum((k * 256 + j) % 5 for j in side) for k in side)
        self.held_and_then_right(self.puppet(command=[built("CLBLAST_CLIENT")]), "gemm", expected)

    def test_a_pyopencl_script(self):
        program = self.puppet(command=[python_with("pyopencl"), ROOT / "tests/shims/pyopencl_script.py"])
        self.held_and_then_right(program, "axpy", 5 * sum(i % 7 for i in range(1 << 20)))

    def clpeak(self, *tests):
        """What it prints under Keel, where it must be seen to use the device."""
        if not shutil.which("clpeak"):
            self.skipTest("clpeak is not installed")
        process = self.spawn("run", "--priority", "3", "--", "clpeak", *tests, stdout=subprocess.PIPE, text=True)

        def has_run():
            self.assertIsNone(process.poll(), "it ended unseen")
            queues = self.look()[1].get(process.pid, {}).get("queues", [])
            return any((one["name"], one["priority"]) == ("OpenCL", 3) and one["device_ns"] > 0 for one in queues)

        self.eventually(has_run)
        printed = process.communicate()[0]
        self.assertEqual(process.returncode, 0)
        return printed

    def test_clpeaks_launches(self):
        self.assertRegex(self.clpeak("--kernel-latency"), r"Kernel launch latency : \d+\.\d+ us")

    @unittest.skipUnless(ALL_PROOFS, "it takes minutes; set KEEL_TEST_SHIMS=all")
    def test_clpeaks_other_measurements(self):
        tests = ["--global-bandwidth", "--compute-sp", "--transfer-bandwidth"]
        scheduled, alone = self.clpeak(*tests), output_of("clpeak", *tests, **self.settings)
        self.assertEqual(*(re.sub(r"\d+\.\d+|inf", "N", printed) for printed in (scheduled, alone)))


class Acl(Shimmed, UnderKeel):
    device, queue_name = "ascend:0", "ACL"
    floats = 1 << 15

    def setUp(self):
        super().setUp()
        self.command = [built("ACL_PROGRAM")]
        self.settings["ASCEND_HOME_PATH"] = os.environ["CANN_DOUBLE"]

    @staticmethod
    def step(value, term):
        return term - value

    def transcript(self):
        values = {count: self.after(range(1, count + 1)) for count in (100, 101, 200, 300)}
        return {
            "every way": f"{values[300]}",
            "the default stream": f"{values[300]}",
            "copies": f"{values[101]} 9",
            "between two streams": f"{values[100]}",
            "launches before a host function": f"200 {values[200]}",
            "events in a model": "0",
            "threads": f"{values[200]} {values[200]} {values[200]}",
            "rules broken": "0",
            "after the mistakes": f"{values[100]}",
            "a missing call": "1 1",
            "left": "0 0",
        }

    def test_a_library_that_is_loaded_later_is_scheduled_too(self):
        script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run(0)"
        program = self.suspended(command=[sys.executable, "-c", script, built("ACL_LIBRARY")])
        program("launch", 10)
        self.assertEqual(program("steps"), 0)
        self.steer(program.pid, "--resume")
        self.assertEqual(program("finish"), self.after(range(1, 11)))

    def test_what_a_held_operator_uses_outlives_its_destruction_until_it_has_run(self):
        program = self.suspended()
        program("launch", 10)
        self.assertEqual(program("launch_one", 1), 0)  # Its input is on the host, and is overwritten at once.
        self.assertEqual((program("steps"), program("descriptors")), (0, 11 * 7))
        self.steer(program.pid, "--resume")
        self.assertEqual(program("finish"), self.after(range(1, 11), [7]))
        self.eventually(lambda: program("descriptors") == 0)

    def test_what_a_held_operator_uses_is_not_changed_under_it(self):
        program = self.suspended()
        program.tell("reuse_objects")
        self.assertFalse(program.answers_within(A_MOMENT))
        self.steer(program.pid, "--resume")
        program.line()
        self.assertEqual(program("finish"), 5 + 100 * 3)

    def test_a_launch_that_cannot_be_deferred_waits_for_its_turn(self):
        program = self.puppet()
        for before, way in enumerate((2, 3, 4)):  # The second form of aclop, and aclnn linked and looked up.
            self.steer(program.pid, "--suspend")
            program.tell("launch_one", way)
            self.assertFalse(program.answers_within(A_MOMENT))
            self.steer(program.pid, "--resume")
            self.assertEqual(program.line(), "0")
            self.assertEqual(program("finish"), self.after([7] * (before + 1)))

    def test_waits_and_queries_see_what_is_held_and_keep_their_timeouts(self):
        program = self.suspended()
        program("launch", 3)
        self.assertEqual([program(call) for call in ("download", "record", "other_waits")], [0, 0, 0])
        self.assertEqual([program(call) for call in ("is_event_done", "is_stream_done")], [0, 0])
        waits = {"stream": STREAM_TIMEOUT, "other": STREAM_TIMEOUT, "event": EVENT_TIMEOUT, "device": STREAM_TIMEOUT}
        for what, status in waits.items():
            started = time.monotonic()
            self.assertEqual(program(f"await_{what}", 20), status)
            self.assertGreaterEqual(time.monotonic() - started, 0.02)
        self.assertEqual((program("destroy_event"), program("downloaded")), (0, 0))
        self.steer(program.pid, "--resume")
        self.assertEqual(program("await_other", -1), 0)
        self.assertEqual((program("downloaded"), program("rules_broken")), (self.after(range(1, 4)), 0))

    def test_a_held_launch_that_fails_is_reported_by_the_next_wait(self):
        program = self.suspended(stderr=subprocess.DEVNULL)
        program("fail_launch", KERNEL_FAULT)
        program("launch", 3)
        self.steer(program.pid, "--resume")
        self.assertEqual([program("await_stream", -1) for _ in range(2)], [KERNEL_FAULT, 0])

    def test_a_held_operators_error_comes_from_whatever_shows_that_it_is_over(self):
        refusal = self.puppet("--no-shims")("misspell")
        self.assertNotEqual(refusal, 0)
        for call in ("await_event", "poll_event", "poll_stream", "destroy_stream", "finalize"):
            with self.subTest(call):
                program = self.suspended(stderr=subprocess.PIPE)
                self.assertEqual((program("misspell"), program("record")), (0, 0))
                self.steer(program.pid, "--resume")
                self.assertEqual(program(call, -1), refusal)
                self.assertIn(f"failed with {refusal}", program.process.stderr.readline().decode())

    def test_an_event_that_was_not_held_itself_reports_a_held_operators_error_once(self):
        program = self.suspended(stderr=subprocess.DEVNULL)
        program("misspell")
        self.steer(program.pid, "--resume")
        self.eventually(lambda: program("descriptors") == 0)
        program("record")
        self.assertNotEqual(program("await_event", -1), 0)
        self.assertEqual([program(call, -1) for call in ("await_event", "await_stream", "destroy_stream")], [0, 0, 0])

    def test_a_launch_is_scheduled_whatever_its_name_contains(self):
        program = self.puppet()
        for name in ("aclnnMoeFinalizeRouting", "aclnnGroupedMatmulFinalizeRoutingWeightNz", "aclRfft1D", "aclStft"):
            self.steer(program.pid, "--suspend")
            program.tell("call_named", name)
            self.assertFalse(program.answers_within(A_MOMENT), name)
            self.steer(program.pid, "--resume")
            self.assertEqual(program.line(), "0")

    def test_a_call_that_launches_nothing_needs_no_turn(self):
        program = self.suspended()
        for name in ("aclnnFinalize", "aclnnAicpuFinalize"):
            self.assertEqual(program("call_named", name), 0)
        program("launch", 1)  # Nor do these wait for what is held.
        for name in ("aclnnCalculateMatmulWeightSizeV2", "HcclGetCommAsyncError", "HcclCommGetStatus"):
            self.assertEqual(program("call_named", name), 0)

    def test_a_call_about_a_streams_state_is_not_taken_for_a_collective(self):
        batch, urgent = self.puppet(), self.puppet("--priority", "1")

        def attempt():
            for name in ("aclrtSetStreamOverflowSwitch", "aclrtNpuGetFloatOverFlowStatus", "aclprofGetStepTimestamp"):
                urgent("call_named", name)
            before = batch("steps")
            urgent("block")  # Behind a collective, this would lose the device after 20 ms.
            batch("launch", 1)
            time.sleep(A_MOMENT)
            slipped = batch("steps") - before
            urgent("unblock")
            urgent("finish")
            batch("finish")
            return slipped == 0

        self.in_some_round(attempt)

    def test_keels_driver_overtakes_nothing_on_a_stream_that_it_adopts(self):
        command = [python_with("keel"), ROOT / "tests/shims/adopting_script.py"]
        for stream in ("created", "default", "default-by-handle"):
            with self.subTest(stream):
                self.assertEqual(keel("run", "--", *command, stream, **self.settings), "200 200 200 200\n")

    def test_nothing_is_preloaded_where_there_is_no_cann(self):
        if Path("/usr/local/Ascend").exists():
            self.skipTest("CANN is installed")
        settings = self.settings | {"ASCEND_HOME_PATH": "", "ASCEND_TOOLKIT_HOME": "", "LD_PRELOAD": ""}
        self.assertEqual(keel("run", "--", "printenv", "LD_PRELOAD", **settings), "\n")
