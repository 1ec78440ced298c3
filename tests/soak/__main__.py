"""Generation, preemption, links and collectives together, while their processes are killed and started again."""

import argparse
import signal
import sys

import supervisor

parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
parser.add_argument("minutes", metavar="MINUTES", type=float, nargs="?", default=30, help="30 by default")
parser.add_argument("--seed", type=int, default=0, help="of the work, and of who is killed when")
arguments = parser.parse_args()
if not 0.05 <= arguments.minutes < 1e6:
    parser.error(f"MINUTES: expected 0.05 or more, got {arguments.minutes}")
signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that its folder is removed.
sys.exit(1 if supervisor.soak(60 * arguments.minutes, arguments.seed) else 0)
