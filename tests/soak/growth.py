"""What a process holds, whether that grows, and what is left when all have gone."""

import re
from pathlib import Path

# What a process may gain. Caches of plans and the allocator's pools fill up slowly, and they are bounded.
ALLOWANCE = {"KiB": 8192, "descriptors": 4, "threads": 2, "mappings": 24}


def holdings(pid):
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"^(\w+):\s+(\d+)", (process / "status").read_text(), re.MULTILINE))
    return {
        # Pages of files come and go as the kernel likes. A process that has just died has no memory.
        "KiB": int(status.get("RssAnon", 0)) + int(status.get("RssShmem", 0)),
        "descriptors": sum(1 for _ in (process / "fd").iterdir()),
        "threads": int(status["Threads"]),
        "mappings": (process / "maps").read_bytes().count(b"\n"),
    }


def levels(samples):
    """The most in the first half of the run, and the least in the last quarter. Only a leak puts that higher."""
    early, late = samples[: len(samples) // 2 + 1], samples[len(samples) * 3 // 4 :]
    return {what: (max(each[what] for each in early), min(each[what] for each in late)) for what in ALLOWANCE}


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def segments_made_by(pids):
    """System V's, which outlive their processes unless they are removed."""
    heading, *rows = (line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines())
    segments = [dict(zip(heading, row, strict=True)) for row in rows]
    return [int(each["shmid"]) for each in segments if int(each["cpid"]) in pids and each["nattch"] == "0"]
