"""keel run -n."""

import ast
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from programs import run

from test_mpi import LIMITED, WORLD, greetings, lines_of

KEEL = os.environ["KEEL"]
PATIENCE = 30
# Each rank prints its own process id and that of a child.
LINGER = "sleep 100 & echo $$ $!; wait"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Ranks(unittest.TestCase):
    def setUp(self):
        self.settings = {"XDG_RUNTIME_DIR": self.enterContext(tempfile.TemporaryDirectory())}

    def ranks(self, *arguments):
        return run(*LIMITED, KEEL, "run", *arguments, **self.settings)

    def lingering(self, script, *options):
        """Gives the command, and all processes of its two ranks."""
        command = [KEEL, "run", "-n", "2", *options, "--", "sh", "-c", script]
        process = self.enterContext(subprocess.Popen(command, env=os.environ | self.settings, stdout=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process, [int(pid) for _ in range(2) for pid in process.stdout.readline().split()]

    def assert_all_end(self, pids):
        deadline = time.monotonic() + PATIENCE
        while any(map(is_running, pids)):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_the_ranks_form_a_group(self):
        for size in (1, 2, 7):
            self.assertEqual(lines_of(KEEL, "run", "-n", str(size), WORLD, **self.settings), greetings(size))

    def test_a_program_with_no_launcher_is_alone(self):
        self.assertEqual(lines_of(WORLD), greetings(1))

    def test_each_run_has_its_own_group_and_only_rank_0_reads(self):
        script = 'echo typed | "$0" run -n 2 sh -c \'echo $KEEL_RANK/$KEEL_SIZE "$(cat)" $KEEL_GROUP\''
        first, second = (lines_of("sh", "-c", script, KEEL, **self.settings) for _ in range(2))
        name = first[0].split()[-1]
        self.assertEqual(first, [f"0/2 typed {name}", f"1/2  {name}"])
        self.assertNotIn(name, second[0])

    def test_bound_ranks_divide_the_processors_and_keep_their_threads(self):
        allowed = sorted(os.sched_getaffinity(0))
        report = "import os; os.write(1, f'{os.getenv(\"KEEL_THREADS\")} {os.sched_getaffinity(0)}\\n'.encode())"
        for size, most in ((1, "1"), (2, ""), (3, "")):
            self.settings |= {"OMP_NUM_THREADS": most, "KEEL_THREADS": "" if most else "5"}
            lines = self.ranks("-n", str(size), "--bind", sys.executable, "-c", report).stdout.splitlines()
            self.assertEqual([line.split()[0] for line in lines], [most or "5"] * size)
            shares = [ast.literal_eval(line.split(" ", 1)[1]) for line in lines]
            self.assertEqual(sorted(set.union(*shares)), allowed)
            self.assertEqual(sum(map(len, shares)), max(size, len(allowed)))
            self.assertLessEqual(max(map(len, shares)) - min(map(len, shares)), 1)

    def test_survivors_hear_of_a_killed_rank_and_the_status_is_its(self):
        finished = self.ranks("-n", "3", WORLD, "die")
        self.assertEqual(finished.returncode, 128 + signal.SIGKILL)
        self.assertIn("rank 1 was killed by signal 9", finished.stderr)
        self.assertEqual(finished.stdout.count("KEEL_PEER_LOST: rank 1 died"), 2)

    def test_a_failure_ends_the_others_and_their_children_though_they_ignore_it(self):
        process, pids = self.lingering(f'trap "" TERM; trap "exit 5" USR2; {LINGER}', "--grace", "50ms")
        os.kill(pids[0], signal.SIGUSR2)
        self.assertEqual(process.wait(PATIENCE), 5)
        self.assertEqual(list(filter(is_running, pids)), [])

    def test_keep_going_lets_the_others_finish(self):
        finished = self.ranks(
            "-n", "2", "--keep-going", "sh", "-c", "[ $KEEL_RANK = 0 ] || exit 4; sleep 1.3; echo done"
        )
        self.assertEqual((finished.returncode, finished.stdout), (4, "done\n"))
        self.assertIn("rank 1 exited with status 4", finished.stderr)

    def test_ending_the_command_ends_every_rank(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            process, pids = self.lingering(LINGER)
            process.send_signal(number)
            self.assertEqual(process.wait(PATIENCE), -number)
            self.assert_all_end(pids)

    def test_a_user_signal_reaches_every_rank(self):
        process, _ = self.lingering(f"trap 'kill $!; echo heard' USR1; {LINGER}; exit 0")
        process.send_signal(signal.SIGUSR1)
        self.assertEqual((process.stdout.read(), process.wait(PATIENCE)), (b"heard\nheard\n", 0))

    def test_a_missing_program_is_reported_once(self):
        finished = self.ranks("-n", "3", "no-such-program")
        self.assertEqual((finished.returncode, finished.stderr.count("cannot run 'no-such-program'")), (127, 1))

    def test_bad_options_are_refused(self):
        for options in (
            ["--ranks", "0"],
            ["--ranks", "257"],
            ["--ranks", "two"],
            ["--keep-going"],
            ["--bind"],
            ["-n", "2", "--grace", "soon"],
        ):
            finished = self.ranks(*options, "true")
            self.assertEqual(finished.returncode, 2, options)
            self.assertIn(options[-2 if len(options) > 1 else 0], finished.stderr)

    def test_settings_that_do_not_name_a_rank_are_refused(self):
        for settings, words in [
            ({"KEEL_RANK": "0", "KEEL_SIZE": "2"}, "KEEL_GROUP: expected a group's name"),
            ({"KEEL_GROUP": "g", "KEEL_RANK": "2", "KEEL_SIZE": "2"}, "KEEL_RANK: expected a whole number from 0 to 1"),
            ({"KEEL_GROUP": "g", "KEEL_RANK": "0"}, "KEEL_SIZE: expected a whole number from 1 to 256"),
            ({"PMI_RANK": "0", "KEEL_MPI": "lam"}, "KEEL_MPI"),
        ]:
            self.assertIn(words, run(*LIMITED, WORLD, **settings).stdout)
