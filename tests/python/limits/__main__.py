"""`python -m limits NAME` runs one trial, in the current folder."""

import resource
import sys

from limits import graphs, groups, links, operators, page, scheduling, traces  # noqa: F401 (They add the trials.)
from limits.trial import TRIALS, row_starting

if __name__ == "__main__":
    chosen = TRIALS[sys.argv[1]]
    resource.setrlimit(resource.RLIMIT_CPU, (chosen.seconds, chosen.seconds + 1))
    resource.setrlimit(resource.RLIMIT_DATA, (chosen.gib << 30, chosen.gib << 30))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    chosen.function(*page.rows()[row_starting(chosen.row)])
