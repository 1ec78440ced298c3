"""One place in the cast, and the process that fills it."""

import ctypes
import faulthandler
import mmap
import os
import signal
import threading
import time
import traceback

import numpy as np

COUNTS = ("tokens", "messages", "collectives", "shm links", "tcp links", "groups", "peers lost")
PR_SET_PDEATHSIG, M_MMAP_THRESHOLD = 1, -3
libc = ctypes.CDLL(None)


class Ledger:
    """What all the processes share. It has no lock, since any of them may be killed at any moment."""

    def __init__(self, places):
        self._numbers = np.frombuffer(mmap.mmap(-1, 8 * (1 + places * (1 + len(COUNTS)))), np.int64)
        self.progress = self._numbers[1 : 1 + places]
        self.counts = self._numbers[1 + places :].reshape(places, len(COUNTS))
        self._findings, self._reports = os.pipe()
        os.set_blocking(self._findings, False)

    @property
    def port(self):
        return int(self._numbers[0])

    @port.setter
    def port(self, port):
        self._numbers[0] = port

    def report(self, finding):
        os.write(self._reports, f"{finding}\n".encode())

    def take_findings(self):
        try:
            return os.read(self._findings, 1 << 20).decode().splitlines()
        except BlockingIOError:
            return []


class Worker:
    patience = 30  # Seconds without progress that make a hang.

    def __init__(self, place, role, index, *, ledger, reference, run_name, seed):
        self.place, self.role, self.index = place, role, index
        self.ledger, self.reference, self.run_name, self.seed = ledger, reference, run_name, seed
        self.name = f"{role.__name__} {index}"
        self.lasts = index == 0  # The first of each role is never killed, so that growth has time to show.
        self.pids = []

    @property
    def pid(self):
        return self.pids[-1]

    @property
    def progress(self):
        return int(self.ledger.progress[self.place])

    def advance(self):
        self.ledger.progress[self.place] += 1

    def count(self, what, number=1):
        self.ledger.counts[self.place, COUNTS.index(what)] += number

    def report(self, finding):
        self.ledger.report(f"{self.name}: {finding}")

    def start(self):
        if pid := os.fork():
            self.pids.append(pid)
            return
        try:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            libc.mallopt(M_MMAP_THRESHOLD, 128 << 10)  # Or it keeps freed messages, which would look like growth.
            for number in (signal.SIGINT, signal.SIGTERM):  # The supervisor ends it.
                signal.signal(number, signal.SIG_IGN)
            faulthandler.register(signal.SIGUSR1, 2)
            threading.excepthook = lambda failure: _fail(failure.exc_value)
            self.random = np.random.default_rng([self.seed, self.place, len(self.pids)])
            self.role(self)
        except BaseException as error:
            _fail(error)

    def show_stacks(self):
        os.kill(self.pid, signal.SIGUSR1)
        time.sleep(0.1)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def exit_code(self):
        """None while it lives."""
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None


def _fail(error):
    try:
        os.write(2, "".join(traceback.format_exception(error)).encode())
    finally:
        os._exit(1)
