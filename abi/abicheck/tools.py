"""Runs the outside programs that the check relies on."""

import os
import subprocess
from collections.abc import Container
from pathlib import Path

PACKAGES = {"abidiff": "abigail-tools", "abidw": "abigail-tools", "readelf": "binutils", "cc": "gcc"}


class CheckError(Exception):
    """The check could not be made, so nothing is known about the ABI."""


def run(program: str, *arguments: str | Path, accept: Container[int] = (0,)) -> subprocess.CompletedProcess[str]:
    """Runs a program whose output will be parsed. An exit status outside `accept` is an error."""
    try:
        result = subprocess.run(
            [program, *arguments], capture_output=True, text=True, check=False, env={**os.environ, "LC_ALL": "C"}
        )
    except FileNotFoundError as error:
        raise CheckError(f"{program} is missing: install the package {PACKAGES.get(program, program)}") from error
    if result.returncode not in accept:
        raise CheckError(f"{program} failed with status {result.returncode}:\n{result.stderr.strip()}")
    return result
