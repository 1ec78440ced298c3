"""The `keel` command of a wheel, which becomes the real one. It is outside the package, so as not to import that."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the programs that `keel run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "keel/prefix/bin/keel", sys.argv)
