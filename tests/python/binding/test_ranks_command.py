"""`python -m keel generate` on several ranks."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from groups.launchers import launcher, run
from keel import models
from models.checkpoints import END
from operators.test_on_ascend import DOUBLE

GENERATE = [sys.executable, "-m", "keel", "generate"]
SAMPLED = ["--temperature", "1.5", "--max-tokens", "30", "--json"]


@pytest.mark.parametrize(("how", "ranks"), [("--ranks", 3), ("keel run", 2), ("mpirun", 2)])
def test_one_rank_reads_and_prints_what_one_process_would(checkpoint, how, ranks):
    folder = checkpoint("llama_groups", novelty=1)
    command = [*GENERATE, "--model", folder, "--weights", "q8", "--cache-dtype", "bf16", *SAMPLED, "--raw", "-"]
    process = run(*([*command, "--ranks", "3"] if how == "--ranks" else [*launcher(how), *command]), stdin="é?")
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("novelty") == 1

    report = json.loads(process.stdout)
    sampling = models.Sampling(temperature=1.5, seed=report["seed"])
    expected = list(
        models.generate(models.load(folder, weights="q8", cache_dtype="bf16"), "é?".encode(), 30, sampling, [END])
    )
    assert (report["ranks"], report["tokens"]) == (ranks, expected)


@pytest.mark.skipif(not (DOUBLE / "lib64/libhccl.so").exists(), reason="the double for CANN has not been built")
@pytest.mark.parametrize("how", ["--ranks", "keel run"])
def test_each_rank_takes_an_accelerator_of_its_own(checkpoint, monkeypatch, how):
    """The double refuses two ranks on one NPU, as HCCL does."""
    monkeypatch.setenv("ASCEND_HOME_PATH", os.fspath(DOUBLE))
    folder = checkpoint()
    command = [*GENERATE, "--model", folder, "--device", "ascend:0", "--max-tokens", "4", "--json", "--raw", "sail"]
    process = run(*([*command, "--ranks", "2"] if how == "--ranks" else [*launcher(how), *command]))
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["tokens"] == list(
        models.generate(models.load(folder), b"sail", 4, stop_tokens=[END])
    )


@pytest.mark.parametrize(
    ("how", "settings", "arguments", "cause"),
    [
        (None, {}, ["--ranks", "2", "--temperature", "-1"], "temperature"),
        (None, {"intermediate_size": 80}, ["--ranks", "2"], "gate_proj"),
        (None, {}, ["--ranks", "257"], "at most 256"),
        ("keel run", {"intermediate_size": 80}, [], "gate_proj"),
        ("keel run", {}, ["--ranks", "3"], "the 2 that the launcher started"),
    ],
    ids=["first rank", "all ranks", "too many", "all launched ranks", "not as launched"],
)
def test_an_error_is_reported_once(checkpoint, how, settings, arguments, cause):
    process = run(*(launcher(how) if how else []), *GENERATE, "--model", checkpoint(**settings), *arguments)
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.count(cause) == 1, process.stderr
    assert "Traceback" not in process.stderr


@contextlib.contextmanager
def generating(folder):
    """Two ranks that have begun an endless answer. It checks that both end."""
    with subprocess.Popen(
        [*GENERATE, "--model", os.fspath(folder), "--max-tokens", "999000", "--ranks", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as first:
        try:
            assert first.stdout.read(1)
            second = int(Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text())
            with os.fdopen(os.pidfd_open(second)) as ended:
                yield first, second
                assert select.select([ended], [], [], 60)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(first.pid, signal.SIGKILL)


def test_each_rank_has_cores_of_its_own(checkpoint, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    monkeypatch.setenv("KEEL_THREADS", "1")
    with generating(checkpoint(max_position_embeddings=10**6, eos_token_id=None)) as (first, second):
        assert os.sched_getaffinity(first.pid).isdisjoint(os.sched_getaffinity(second))
        first.kill()


def ctrl_c_while_waiting(first, second):
    os.kill(second, signal.SIGSTOP)
    os.killpg(first.pid, signal.SIGINT)


@pytest.mark.parametrize(
    ("strike", "status", "message"),
    [
        (ctrl_c_while_waiting, -signal.SIGINT, "Interrupted, so all 2 ranks stop"),
        (lambda first, _: first.kill(), -signal.SIGKILL, "keel: rank 0 was killed, so the other ranks stop too"),
        (lambda _, second: os.kill(second, 9), 1, "keel: rank 1 was ended by signal 9 (Killed), so all ranks stop"),
        (lambda first, _: first.stdout.close(), -signal.SIGPIPE, ""),
    ],
    ids=["ctrl-c", "first killed", "second killed", "closed pipe"],
)
def test_all_ranks_end_together(checkpoint, strike, status, message):
    with generating(checkpoint(max_position_embeddings=10**6, eos_token_id=None)) as (first, second):
        strike(first, second)
        assert first.wait(60) == status
        assert first.stderr.read().decode().strip() == message
