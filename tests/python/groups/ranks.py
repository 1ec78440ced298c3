"""Groups whose ranks are threads of this process."""

import contextlib
import secrets
from concurrent.futures import ThreadPoolExecutor

import keel
from under_test import DEVICE

PATIENCE = 60


def unique_name():
    return f"test-{secrets.token_hex(8)}"


class Ranks:
    """A thread, a context and a `keel.Group` for each rank. Their thread budgets differ, which must change no bit."""

    def __init__(self, size, **options):
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        name, options = unique_name(), {"timeout_ns": PATIENCE * 10**9} | options

        def join(rank):
            device = keel.Device(threads=1 + rank % 2) if DEVICE == "host" else keel.Device(DEVICE)
            return keel.Group.join(name, rank, size, PATIENCE, device=device, **options)

        self.groups = list(self._threads.map(join, range(size)))

    def outcomes(self, work):
        """Calls `work(group)` on all ranks at once, and gives what each returned or raised."""
        futures = [self._threads.submit(work, group) for group in self.groups]
        return [future.exception() or future.result() for future in futures]

    def each(self, work):
        """As `outcomes`, but the first exception is raised, and ends the other ranks' waits."""
        failures = []

        def guarded(group):
            try:
                return work(group)
            except BaseException as error:
                failures.append(error)
                group.abort()
                raise

        results = self.outcomes(guarded)
        if failures:
            raise failures[0]
        return results

    @property
    def failed(self):
        return any(group.facts["failed"] for group in self.groups)

    def close(self):
        self._threads.shutdown()
        for group in self.groups:
            group.close()
            group.device.close()


@contextlib.contextmanager
def pool():
    """Gives a function like `Ranks`, which reuses groups that have not failed."""
    made = {}

    def ranks(size, **options):
        key = size, *sorted(options.items())
        if key in made and made[key].failed:
            made.pop(key).close()
        if key not in made:
            made[key] = Ranks(size, **options)
        return made[key]

    try:
        yield ranks
    finally:
        for one in made.values():
            one.close()
