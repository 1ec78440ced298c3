"""Proves that abi/check fails on each breaking change and passes compatible growth. Takes the real library's path."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import stub
from abicheck.headers import read_headers
from mutations import BREAKING, COMPATIBLE, Mutation

Case = Callable[[Path], Iterator[str]]


def _mismatches(result: subprocess.CompletedProcess[str], status: int, complaints: list[str]) -> Iterator[str]:
    missing = [complaint for complaint in complaints if complaint not in result.stdout]
    if result.returncode != status or missing:
        yield f"expected status {status} and {missing}, and got status {result.returncode} with:\n{result.stdout}"


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _mutated_stub(mutation: Mutation, baseline: Path, folder: Path) -> Iterator[str]:
    recorded = _contents(baseline)
    stub.build(folder, mutation.edits, mutation.flags)
    yield from _mismatches(stub.check(folder, baseline), 1 if mutation.complaints else 0, mutation.complaints)
    if _contents(baseline) != recorded:
        yield "checking changed the baseline"


def _stripped_library(library: Path, folder: Path) -> Iterator[str]:
    stripped = folder / library.name
    subprocess.run(["objcopy", "--strip-debug", library, stripped], check=True)
    yield from _mismatches(stub.run_check(f"--library={stripped}"), 1, ["there is no debug information"])


def _missing_baseline(folder: Path) -> Iterator[str]:
    stub.build(folder)
    yield from _mismatches(stub.check(folder, folder / "absent"), 2, ["absent"])
    if (folder / "absent").exists():
        yield "checking made a baseline"


def _recording_without_debug_information(folder: Path) -> Iterator[str]:
    stub.build(folder, flags=["-g0"])
    yield from _mismatches(stub.check(folder, folder / "new", "--record"), 1, ["there is no debug information"])
    if (folder / "new").exists():
        yield "a useless baseline was recorded"


def _recording_elsewhere(baseline: Path, folder: Path) -> Iterator[str]:
    stub.build(folder)
    yield from _mismatches(stub.check(folder, folder / "new", "--record"), 0, [])
    if _contents(folder / "new") != _contents(baseline):
        yield "the baseline depends on the folder in which the library was built"


def _recording_again(folder: Path) -> Iterator[str]:
    stub.build(folder, [stub.Edit("keel/base.h", "#define KEEL_OK 0", "#define KEEL_OK 0\n#define KEEL_ADDED 99")])
    frozen = folder / "new/include"
    (frozen / "keel").mkdir(parents=True)
    (frozen / "keel/gone.h").write_text("#define KEEL_GONE 1\n", encoding="utf-8")
    yield from _mismatches(stub.check(folder, folder / "new", "--record"), 0, [])
    if replace(read_headers(frozen), files=[]) != replace(read_headers(folder), files=[], docs={}):
        yield "the frozen headers do not declare what the recorded ones do"


def _cases(library: Path, baseline: Path) -> dict[str, Case]:
    return {
        **{f"fails on {item.name}": partial(_mutated_stub, item, baseline) for item in BREAKING},
        **{f"passes {item.name}": partial(_mutated_stub, item, baseline) for item in COMPATIBLE},
        "fails on the real library once it is stripped": partial(_stripped_library, library),
        "fails without a baseline, and makes none": _missing_baseline,
        "refuses to record without debug information": _recording_without_debug_information,
        "freezes the headers that it records, and no others": _recording_again,
        "records the same bytes from any folder": partial(_recording_elsewhere, baseline),
    }


def main() -> int:
    """Runs every case, and reports in TAP."""
    with tempfile.TemporaryDirectory() as temporary:
        original = Path(temporary, "original")
        stub.build(original)
        recording = stub.check(original, original / "baseline", "--record")
        if recording.returncode:
            sys.exit(f"cannot record the stub's baseline:\n{recording.stdout}")

        cases = _cases(Path(sys.argv[1]), original / "baseline")
        print(f"1..{len(cases)}")
        failed = False
        for number, (name, case) in enumerate(cases.items(), start=1):
            failures = "\n".join(case(Path(tempfile.mkdtemp(dir=temporary))))
            failed |= bool(failures)
            print(f"{'not ok' if failures else 'ok'} {number} - {name}", flush=True)
            for line in failures.splitlines():
                print(f"# {line}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
