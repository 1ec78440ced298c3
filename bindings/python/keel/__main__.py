"""`python -m keel`."""

import argparse
import logging
import signal
import sys
from pathlib import Path

import keel
from keel import _export_command, _generate_command


class _Print(argparse.Action):
    """Unlike the action "version", it does not wrap its line."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(self.const)
        parser.exit()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m keel", description="Runs and exports models with Keel.")
    parser.add_argument("--version", action="version", version=keel.__version__)
    if (prefix := Path(keel.__file__).with_name("prefix")).is_dir():  # Only a wheel has it.
        parser.add_argument("--prefix", action=_Print, const=prefix, nargs=0, help="show where the C library is")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in (_generate_command, _export_command):
        command.add_to(commands.add_parser)
    arguments = parser.parse_args()

    log = logging.getLogger("keel")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except keel.Error as error:
        print(f"keel: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        _end_by(signal.SIGPIPE)
    except OSError as error:
        print(f"keel: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        _end_by(signal.SIGINT)
    return 0


def _end_by(number: signal.Signals) -> None:
    """Ends as other commands do, with no traceback, so that a shell can tell why."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


if __name__ == "__main__":
    sys.exit(main())
