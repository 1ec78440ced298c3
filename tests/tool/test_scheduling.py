import json
import os
import pty
import select
import signal
import subprocess
import sys
import tempfile
import termios
import time
import unittest
from pathlib import Path

from programs import by_name, keel, keel_json, run

KEEL = os.environ["KEEL"]
MEMBER = Path(__file__).with_name("member.py")
PATIENCE = 30


class InADomain(unittest.TestCase):
    def setUp(self):
        self.runtime = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.settings = {"XDG_RUNTIME_DIR": str(self.runtime), "OMP_NUM_THREADS": ""}  # Members take every core.

    def keel(self, *arguments):
        return run(KEEL, *arguments, **self.settings)

    def spawn(self, *arguments, **streams):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KEEL_")}
        process = self.enterContext(subprocess.Popen([KEEL, *arguments], env=environment | self.settings, **streams))
        self.addCleanup(process.kill)
        return process

    def member(self, *options):
        process = self.spawn("run", *options, "--", sys.executable, MEMBER, stdout=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), b"begun\n")
        return process

    def look(self, *options):
        report = keel_json("top", "--interval", "100ms", *options, **self.settings)
        return report, {member["pid"]: member for member in report["members"]}

    def queue_of(self, process):
        return by_name(self.look()[1][process.pid]["queues"])["direct calls"]

    def eventually(self, condition):
        """The system may hold up any process for a while, so one look proves nothing against the scheduler."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)


class Run(InADomain):
    def test_arguments_reach_the_program_as_they_are(self):
        arguments = ["", "[a,b]", "--", "--priority", "two words", "é\n", "$HOME", "top"]
        program = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *arguments]
        for own in (["--priority", "-3", "--"], ["--priority", "-3"], ["--share=2"], []):
            with self.subTest(own):
                self.assertEqual(json.loads(keel("run", *own, *program, **self.settings)), arguments)

    def test_the_status_and_signals_are_the_programs(self):
        self.assertEqual(self.keel("run", "--", "sh", "-c", "exit 37").returncode, 37)
        self.assertEqual(self.keel("run", "--", "sh", "-c", "kill -TERM $$").returncode, -signal.SIGTERM)
        script = "trap 'exit 5' USR1; echo ready; while :; do sleep 0.01; done"
        process = self.spawn("run", "--", "sh", "-c", script, stdout=subprocess.PIPE)
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(process.wait(PATIENCE), 5)

    def test_a_program_that_cannot_run_is_named(self):
        for program, status in (("no-such-program", 127), (str(self.runtime), 126)):
            finished = self.keel("run", "--", program)
            self.assertEqual(finished.returncode, status)
            self.assertIn(program, finished.stderr)

    def test_bad_usage_starts_nothing(self):
        for options, word in [
            (["--priority", "1", "--share", "2"], "excludes"),
            (["--priority", "high"], "--priority"),
            (["--priority", "1001"], "--priority"),
            (["--share", "0"], "--share"),
            (["--deadline", "20"], "unit"),
            (["--deadline", "-1ms"], "--deadline"),
            (["--priorty", "1"], "--priorty"),
        ]:
            with self.subTest(options):
                finished = self.keel("run", *options, "--", "echo", "started")
                self.assertEqual((finished.returncode, finished.stdout), (2, ""))
                self.assertIn(word, finished.stderr)
        self.assertIn("PROGRAM", self.keel("run", "--priority", "1", "--").stderr)

    def test_a_domain_that_cannot_be_joined_starts_nothing(self):
        first = self.member("--share", "3")
        for options, words in (
            (["--priority", "1"], f"'share', for process {first.pid}"),
            (["--domain", "../up"], "'../up'"),
        ):
            finished = self.keel("run", *options, "--", "echo", "started")
            self.assertEqual((finished.returncode, finished.stdout), (125, ""))
            self.assertIn(words, finished.stderr)
        self.assertEqual(self.keel("run", "--domain", "other", "--priority", "1", "--", "true").returncode, 0)

    def test_each_option_reaches_the_scheduler(self):
        for options, policy, key, value in (
            (["--priority", "-7"], "priority", "priority", -7),
            (["--floor", "0.25"], "priority", "floor", 0.25),
            (["--share", "0.75"], "share", "share", 0.75),
            (["--deadline", "1.5s"], "deadline", "deadline_ns", 1_500_000_000),
        ):
            process = self.member("--domain", key, *options)
            report, members = self.look("--domain", key)
            self.assertEqual((report["policy"], members[process.pid][key]), (policy, value))
            process.kill()


class Top(InADomain):
    def test_an_empty_domain_is_shown_and_not_made(self):
        self.assertIn("Nothing is in this domain", self.keel("top").stdout)
        self.assertEqual(self.look()[1], {})
        self.assertEqual(list(self.runtime.iterdir()), [])

    def test_it_shows_who_has_the_device_and_changes_that(self):
        urgent, patient = self.member("--priority", "5"), self.member("--priority", "5")

        def has_the_device(winner, loser):
            members = self.look()[1]
            waiting = by_name(members[loser.pid]["queues"])["direct calls"]["waiting_share"]
            return members[winner.pid]["device_share"] > 0.7 and members[loser.pid]["device_share"] < 0.2 < waiting

        keel("top", str(patient.pid), "--priority", "1", **self.settings)
        self.eventually(lambda: has_the_device(urgent, patient))
        keel("top", f"{patient.pid}:{self.queue_of(patient)['id']}", "--priority", "6", **self.settings)
        self.assertEqual(self.queue_of(patient)["priority"], 6)
        self.eventually(lambda: has_the_device(patient, urgent))

    def test_it_suspends_and_resumes_a_queue_or_a_process(self):
        process = self.member()
        for target in (f"{process.pid}:{self.queue_of(process)['id']}", str(process.pid)):
            keel("top", target, "--suspend", **self.settings)
            self.eventually(lambda: self.queue_of(process)["device_share"] == 0)
            held = self.queue_of(process)
            self.assertEqual((held["state"], held["completed"]), ("suspended", self.queue_of(process)["completed"]))
            keel("top", target, "--resume", **self.settings)
            self.eventually(lambda held=held: self.queue_of(process)["completed"] > held["completed"])

    def test_names_stay_text(self):
        process = self.member()
        self.assertIn("idle \x1b[2J\x9b é", by_name(self.look()[1][process.pid]["queues"]))
        self.assertIn(r"idle \x1b[2J\xc2\x9b é", self.keel("top", "--interval", "10ms").stdout)

    def test_a_long_command_is_cut_between_characters(self):
        program = self.runtime / ("é" * 10)
        program.symlink_to(sys.executable)
        process = self.spawn("run", "--", program, MEMBER, stdout=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), b"begun\n")
        self.assertEqual(self.look()[1][process.pid]["command"], "é" * 7)  # The board has room for 15 bytes.

    def test_a_stopped_process_is_shown_so_and_a_dead_one_is_not_shown(self):
        process = self.member()
        process.send_signal(signal.SIGSTOP)
        self.eventually(lambda: not self.look()[1][process.pid]["responding"])
        process.kill()
        process.wait()
        self.assertEqual(self.look()[1], {})

    def test_a_wrong_target_is_explained(self):
        process = self.member()
        for arguments, status, words in (
            ([f"{process.pid}:99", "--suspend"], 1, "no queue 99"),
            ([str(os.getpid()), "--suspend"], 1, f"no process {os.getpid()}"),
            (["chat", "--suspend"], 2, "PID:QUEUE"),
            (["--suspend"], 2, "TARGET"),
            ([str(process.pid)], 2, "--priority"),
        ):
            finished = self.keel("top", *arguments)
            self.assertEqual(finished.returncode, status)
            self.assertIn(words, finished.stderr)

    def test_on_a_terminal_it_is_live_takes_keys_and_tidies_up(self):
        process = self.member("--priority", "2")
        for ending in ("q", signal.SIGTERM):
            ours, theirs = (self.enterContext(os.fdopen(end, "r+b", buffering=0)) for end in pty.openpty())
            before, priority = termios.tcgetattr(theirs), self.look()[1][process.pid]["priority"]
            top = self.spawn("top", "--interval", "50ms", stdin=theirs, stdout=theirs)

            def await_text(text, ours=ours):
                shown = b""
                while text not in shown:
                    self.assertTrue(select.select([ours], [], [], PATIENCE)[0])
                    shown += ours.read(4096)

            await_text(b"direct calls")
            ours.write(b"++\x1b[Bs")
            self.eventually(lambda expected=priority + 2: self.look()[1][process.pid]["priority"] == expected)
            state = "suspended" if ending == "q" else "idle"
            self.eventually(lambda state=state: self.look()[1][process.pid]["queues"][0]["state"] == state)
            ours.write(b"q") if ending == "q" else top.send_signal(ending)
            await_text(b"\x1b[?1049l")
            self.assertEqual(top.wait(PATIENCE), 0 if ending == "q" else -ending)
            self.assertEqual(termios.tcgetattr(theirs), before)
