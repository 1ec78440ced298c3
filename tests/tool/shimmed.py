"""What every shim must do for a program that knows nothing of Keel."""

import select
import subprocess
import sys
import time

from programs import by_name, keel, output_of
from test_scheduling import MEMBER, PATIENCE, InADomain

A_MOMENT = 0.1
LONGEST_WINDOW = 64
ROUNDS = 5


class Puppet:
    """A program of tests/shims, which answers each command with a number."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        greeting = self.line()
        assert greeting == "ready", greeting

    def tell(self, command, argument=0):
        self.process.stdin.write(f"{command} {argument}\n".encode())

    def answers_within(self, seconds):
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def line(self):
        assert self.answers_within(PATIENCE), "the program hangs"
        return self.process.stdout.readline().decode().strip()

    def __call__(self, command, argument=0):
        self.tell(command, argument)
        return int(self.line())


class UnderKeel(InADomain):
    """A subclass has `command`, `device` and `queue_name`."""

    def puppet(self, *options, command=None, stderr=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr, "bufsize": 0}
        return Puppet(self.spawn("run", *options, "--", *(command or self.command), **pipes))

    def steer(self, target, *change):
        keel("top", str(target), *change, **self.settings)

    def suspended(self, **how):
        program = self.puppet(**how)
        self.steer(program.pid, "--suspend")
        return program

    def queue_in_top(self, program):
        return by_name(self.look()[1][program.pid]["queues"])[self.queue_name]


class Shimmed:
    """To be mixed into an UnderKeel. A subclass has `step`, the lines that the `transcript` must have, and how many
    `floats` its device fills in about a millisecond."""

    def after(self, *runs, value=0):
        for run in runs:
            for term in run:
                value = self.step(value, term)
        return value

    def assert_transcript(self, printed):
        lines = dict(line.split(": ") for line in printed.splitlines())
        self.assertEqual({label: lines[label] for label in self.transcript()}, self.transcript())

    def test_results_order_and_error_codes_are_as_without_keel(self):
        alone = output_of(*self.command, "transcript", **self.settings)
        self.assert_transcript(alone)
        self.assertEqual(keel("run", "--", *self.command, "transcript", **self.settings), alone)
        self.puppet("--priority", "1")  # It is idle, and narrows the other's window.
        self.assertEqual(keel("run", "--", *self.command, "transcript", **self.settings), alone)

    def test_top_shows_it_and_suspends_it(self):
        program = self.puppet("--priority", "4")
        self.assertEqual(self.look()[1][program.pid]["device"], self.device)
        self.steer(program.pid, "--suspend")
        program("launch", 100)
        queue = self.queue_in_top(program)
        self.assertEqual((queue["priority"], queue["state"], queue["device_ns"]), (4, "suspended", 0))
        self.assertEqual(program("steps"), 0)
        self.steer(program.pid, "--resume")
        self.assertEqual(program("finish"), self.after(range(1, 101)))
        self.eventually(lambda: self.queue_in_top(program)["state"] == "idle")
        self.assertGreater(self.queue_in_top(program)["device_ns"], 0)

    def test_it_can_be_left_unscheduled(self):
        program = self.puppet("--no-shims")
        program("launch", 3)
        self.assertEqual(program("finish"), self.after(range(1, 4)))
        self.assertEqual(self.look()[1], {})

    def in_some_round(self, attempt):
        """A process that the system holds up loses its lease, so one round proves nothing against the shim."""
        self.assertTrue(any(attempt() for _ in range(ROUNDS)))

    def test_an_urgent_program_holds_back_what_another_had_queued_before(self):
        batch, urgent = self.puppet(), self.puppet("--priority", "1")

        def attempt():
            before = batch("steps")
            batch("block")
            batch("launch", 400)
            urgent("block")
            batch("unblock")
            time.sleep(A_MOMENT)
            slipped = batch("steps") - before
            urgent("unblock")
            batch("finish")
            self.assertEqual(batch("steps") - before, 400)
            return slipped <= LONGEST_WINDOW

        self.in_some_round(attempt)

    def test_a_less_urgent_program_holds_nothing_back(self):
        batch, urgent = self.puppet(), self.puppet("--priority", "1")
        batch("block")
        urgent("launch", 5)
        self.assertEqual(urgent("finish"), self.after(range(1, 6)))
        self.assertLess(self.queue_in_top(urgent)["waiting_ns"], 500e6)  # A shim's patience would end a wait at 1 s.
        batch("unblock")

    def test_the_others_go_on_when_an_urgent_program_is_killed(self):
        batch, urgent = self.puppet(), self.puppet("--priority", "1")
        urgent("block")
        batch("launch", 5)
        urgent.process.kill()
        self.assertEqual(batch("finish"), self.after(range(1, 6)))

    def test_it_holds_back_keels_own_queues_and_is_held_back_by_them(self):
        own = self.spawn("run", "--", sys.executable, MEMBER, self.device, str(self.floats), stdout=subprocess.PIPE)
        self.assertEqual(own.stdout.readline(), b"begun\n")
        program = self.puppet("--priority", "1")

        def keels_queue():
            return max(self.look()[1][own.pid]["queues"], key=lambda queue: queue["pending"])

        def keel_waits():
            program("block")
            first, second = keels_queue(), keels_queue()
            program("unblock")
            program("finish")
            return first["completed"] == second["completed"] and second["state"] == "waiting"

        def program_waits():
            before = program("steps")
            program("launch", 100)
            return self.queue_in_top(program)["state"] == "waiting" and program("steps") == before

        self.in_some_round(keel_waits)
        self.steer(own.pid, "--priority", "2")
        self.in_some_round(program_waits)

    def test_it_runs_unscheduled_and_says_so_if_it_cannot_join(self):
        finished = self.keel("run", "--", "env", "KEEL_PRIORITY=high", *self.command, "transcript")
        self.assertEqual(finished.returncode, 0)
        self.assert_transcript(finished.stdout)
        self.assertRegex(finished.stderr, f"^keel: {self.queue_name} is not scheduled: .*KEEL_PRIORITY.*\n$")
