"""How long importing another process's tensor takes, at two sizes. Run as a program, this is the exporter."""

import functools
import statistics
import subprocess
import sys
import time

import keel

from measure import MeasurementError, interleaved_medians
from report import MICROSECONDS, Row

SIZES = {"1 MiB": 1 << 20, "1 GiB": 1 << 30}
IMPORTS_PER_ROUND = 100
SAME_TIME = 0.9


def _microseconds(device: keel.Device, token: str) -> float:
    times = []
    for _ in range(IMPORTS_PER_ROUND):
        started = time.perf_counter()
        tensor = keel.import_tensor(token, device)
        times.append(time.perf_counter() - started)
        del tensor  # Or the next import would find the memory mapped already.
    return statistics.median(times) * 1e6


def rows(device: keel.Device, rounds: int) -> list[Row]:
    command = [sys.executable, __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as exporter:
        tokens = exporter.stdout.readline().split() if exporter.stdout else []
        if len(tokens) != len(SIZES):
            raise MeasurementError("the exporter could not make its tensors")
        trials = {
            size: functools.partial(_microseconds, device, token) for size, token in zip(SIZES, tokens, strict=True)
        }
        small, large = interleaved_medians(trials, rounds).values()
    return [
        Row("import 1 MiB", MICROSECONDS, small, {}, None, None),
        Row.time("import 1 GiB", large, {"Keel at 1 MiB": small}, None, SAME_TIME),
    ]


def _export() -> None:
    tensors = [keel.empty(size, "u8", shareable=True) for size in SIZES.values()]
    for tensor in tensors:
        tensor.fill(1)
    shares = [keel.export_tensor(tensor) for tensor in tensors]
    print(*(share.token for share in shares), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _export()
