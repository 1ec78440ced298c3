"""Starts the cast, kills and restarts it, and watches it."""

import collections
import contextlib
import os
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

import growth
import keel
from reference import Reference
from roles import CAST, DOMAIN
from worker import COUNTS, Ledger, Worker

# Patience is counted in ticks, so that a machine which stalls as a whole does not look like a hang.
TICK = 0.02
WARM_UP = 3  # Pieces of work of each process, before the clock starts, unless they keep breaking down.
LONGEST_LIFE = 100  # In ticks, before the search for a moment to kill it.
LEAST_TICKS = 150  # On a busy machine, a short run takes longer and still sees kills.
SAMPLES = 400
MOST_SHOWN = 3  # Of findings of one kind in one place.


class Supervisor:
    def __init__(self, folder, seed):
        self.folder = folder
        parts = [(role, index) for role, count in CAST.items() for index in range(count)]
        self.ledger = Ledger(len(parts))
        shared = {"ledger": self.ledger, "reference": Reference.compute(folder / "model"), "run_name": folder.name}
        self.workers = [Worker(place, *part, **shared, seed=seed) for place, part in enumerate(parts)]
        self.files = growth.files_in(folder) | {f"keel/{DOMAIN}.board"}
        self.ticks = self.kills = self.breakdowns = 0
        self.last_progress = dict.fromkeys(self.workers, (0, 0))
        self.samples = {worker: [] for worker in self.workers if worker.lasts}
        self.findings, self.kinds = [], collections.Counter()

    def find(self, finding):
        self.findings.append(finding)
        kind = tuple(finding.split(":")[:2])
        self.kinds[kind] += 1
        if self.kinds[kind] <= MOST_SHOWN:
            print(f"FAILED {finding}", flush=True)

    def restart(self, worker):
        worker.start()
        self.last_progress[worker] = worker.progress, self.ticks
        self.samples.get(worker, []).clear()

    def signs_of_life(self, worker):
        """They tell a process that is stuck from one that a busy machine starves."""

        def queues():
            members = keel.Domain(DOMAIN).facts["members"]
            return [queue for member in members if member["pid"] == worker.pid for queue in member["queues"]]

        before, seconds = queues(), worker.patience / 10
        time.sleep(seconds)
        after = queues()
        commands = sum(queue["completed"] for queue in after) - sum(queue["completed"] for queue in before)
        return f"in {seconds} s more it ended {commands} commands, and its queues are {[q['state'] for q in after]}"

    def tick(self):
        time.sleep(TICK)
        self.ticks += 1
        for finding in self.ledger.take_findings():
            self.find(finding)
        for worker in self.workers:
            progress, since = self.last_progress[worker]
            if (code := worker.exit_code()) is not None:
                self.find(f"{worker.name}: ended by itself: with {code}")
                self.breakdowns += 1
                self.restart(worker)
            elif worker.progress != progress:
                self.last_progress[worker] = worker.progress, self.ticks
            elif (self.ticks - since) * TICK > worker.patience:
                self.find(f"{worker.name}: hang: no progress in {worker.patience} s; {self.signs_of_life(worker)}")
                self.breakdowns += 1
                worker.show_stacks()
                worker.kill()
                self.restart(worker)

    def killing(self, victim):
        """Yields once a tick."""
        chance = random.Random(f"{victim.seed} {victim.name}")
        while True:
            yield from range(chance.randrange(LONGEST_LIFE))
            progress = victim.progress
            while victim.progress == progress:  # Or the kill would cure a hang.
                yield
            for _ in range(chance.choice((1, 1, 2))):  # A second one comes while it is starting.
                time.sleep(chance.random() * TICK)
                victim.kill()
                self.kills += 1
                self.restart(victim)

    def run(self, seconds):
        while self.breakdowns < len(self.workers) and min(worker.progress for worker in self.workers) < WARM_UP:
            self.tick()
        ticks, end = round(seconds / TICK), time.monotonic() + seconds
        killers = [self.killing(worker) for worker in self.workers if not worker.lasts]
        for tick in range(ticks):
            if tick >= LEAST_TICKS and time.monotonic() > end:
                return
            for killer in killers:
                next(killer)
            self.tick()
            if tick % max(ticks // SAMPLES, 5) == 0:
                for worker, samples in self.samples.items():
                    samples.append(growth.holdings(worker.pid))

    def interruptions(self):
        members = keel.Domain(DOMAIN).facts["members"]
        return sum(queue["interruptions"] for member in members for queue in member["queues"])

    def conclude(self, interruptions):
        counts = dict(zip(COUNTS, self.ledger.counts.sum(0).tolist(), strict=True))
        counts |= {"kills": self.kills, "interruptions of those alive": interruptions}
        print(", ".join(f"{number} {what}" for what, number in counts.items()))
        for what, number in counts.items():
            if number == 0 and what != "tcp links":
                self.find(f"untested: {what}: there were none")
        for worker, samples in self.samples.items():
            levels = growth.levels(samples) if samples else {}
            print(f"{worker.name}: " + ", ".join(f"{early} to {late} {what}" for what, (early, late) in levels.items()))
            for what, (early, late) in levels.items():
                if late > early + growth.ALLOWANCE[what]:
                    self.find(f"{worker.name}: growth in {what}: from {early} to {late}")
        for name in sorted(growth.files_in(self.folder) - self.files):
            self.find(f"left behind: file: {name}")
        for segment in growth.segments_made_by({pid for worker in self.workers for pid in worker.pids}):
            self.find(f"left behind: shared memory: {segment}")
        print(f"{len(self.findings)} failures")


@contextlib.contextmanager
def own_folder():
    """It is every folder that the processes know of, and its name is that of their sockets."""
    with (
        tempfile.TemporaryDirectory(prefix="keel-soak-") as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"), folder)),
    ):
        os.environ.pop("KEEL_DOMAIN", None)
        yield Path(folder)


def soak(seconds, seed):
    """Prints a summary, and gives the failures."""
    with own_folder() as folder:
        supervisor = Supervisor(folder, seed)
        with contextlib.ExitStack() as running:
            for worker in supervisor.workers:
                worker.start()
                running.callback(worker.kill)
            supervisor.run(seconds)
            interruptions = supervisor.interruptions()
        supervisor.conclude(interruptions)
    return supervisor.findings
