"""Shows that each of the soak's checks can fail: one short run has a fault of every kind, and must report them all."""

import mmap
import os
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np

import keel
import roles
import supervisor
from keel import models
from worker import Worker, libc

EXPECTED = (
    "client 0: wrong token",
    "client 0: wrong message",
    "rank 0: wrong sum",
    "batch 1: hang",
    "batch 1: ended by itself",
    *(f"batch 0: growth in {what}" for what in ("KiB", "descriptors", "threads", "mappings")),
    "left behind: file",
    "left behind: shared memory",
)
IPC_PRIVATE = IPC_RMID = 0


def replace(owner, name, change):
    """In this process alone, `change` gets each result, and may give another."""
    real = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: change(real(*arguments, **options)))


def flip_a_bit(contents):
    contents[-1] ^= 1
    return contents


def server(worker):
    replace(models, "generate", lambda tokens: flip_a_bit(list(tokens)))
    real = keel.Link.send
    keel.Link.send = lambda link, data, tag=0: real(link, flip_a_bit(np.asarray(data)) if tag else data, tag)
    roles.server(worker)


def rank(worker):
    replace(keel, "run", lambda result: np.asarray(result) + 1)
    roles.rank(worker)


def leak(ledger):
    while ledger.progress.min() < supervisor.WARM_UP:
        time.sleep(supervisor.TICK)
    held = []
    while True:
        held += [b"x" * (1 << 20), os.dup(2), mmap.mmap(-1, 1), mmap.mmap(-1, 1)]
        threading.Thread(target=threading.Event().wait).start()
        time.sleep(0.015)


def batch(worker):
    if worker.lasts:
        Path("forgotten").touch()
        libc.shmget(IPC_PRIVATE, 1, 0o600)
        threading.Thread(target=leak, args=[worker.ledger]).start()
    elif not worker.pids:
        os._exit(3)
    elif len(worker.pids) == 1:
        keel.listen("shm:").accept()
    roles.batch(worker)


class ImpatientWorker(Worker):
    @property
    def patience(self):
        is_to_hang = self.name == "batch 1" and len(self.pids) == 2
        return 0.5 if is_to_hang else Worker.patience

    def show_stacks(self):
        pass


roles_with_faults = {server: roles.SERVERS, roles.client: 2, batch: 2, rank: roles.RANKS}
with mock.patch.multiple(supervisor, CAST=roles_with_faults, Worker=ImpatientWorker, MOST_SHOWN=0):
    findings = supervisor.soak(2, seed=0)
for finding in findings:
    if finding.startswith("left behind: shared memory"):
        libc.shmctl(int(finding.split()[-1]), IPC_RMID, None)
missed = [start for start in EXPECTED if not any(finding.startswith(start) for finding in findings)]
print(f"{len(EXPECTED) - len(missed)} of {len(EXPECTED)} planted faults were reported")
sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
