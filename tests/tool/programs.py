"""Starts programs as a user with no Keel settings would."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOFTMAX_OUTPUT = "softmax(1, 2, 3, 4) = 0.0321 0.0871 0.2369 0.6439\n"  # e^k / (e + e^2 + e^3 + e^4)


def run(*command, stdout=subprocess.PIPE, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KEEL_")} | settings
    return subprocess.run(
        command, env=environment, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8", errors="surrogateescape"
    )


def output_of(*command, **settings):
    """What a program prints, which must succeed and have no complaint."""
    finished = run(*command, **settings)
    if finished.returncode != 0 or finished.stderr:
        raise AssertionError(f"{command} ended with {finished.returncode}:\n{finished.stdout}{finished.stderr}")
    return finished.stdout


def keel(*arguments, **settings):
    return output_of(os.environ["KEEL"], *arguments, **settings)


def keel_json(*arguments, **settings):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(keel(*arguments, "--json", **settings), parse_constant=refuse)


def by_name(items):
    return {item["name"]: item for item in items}
