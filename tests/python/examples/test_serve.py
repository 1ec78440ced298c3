"""examples/serve.c, on exported models."""

import re
import subprocess
import time

import pytest

from keel import models
from models import checkpoints


@pytest.fixture
def serve(built_example, tmp_path):
    def command(folder):
        models.export(folder, tmp_path / "model.keel")
        return [built_example("serve"), tmp_path / "model.keel"]

    return command


def line_of(numbers):
    return " ".join(map(str, numbers))


def counts_in(summary):
    """Requests, steps, passes of the background job, and its interruptions."""
    return [int(number) for number in re.findall(r"\d+", summary)]


def test_batched_requests_get_what_each_would_alone(serve, checkpoint):
    model = models.load(checkpoint())
    requests = [(9, 20), (1, 3), (14, 1), (5, 33), (12, 7), (10**12, 250), (7, 16)]
    prompts = [checkpoints.prompt(length) for _, length in requests]
    stops = [list(models.generate(model, prompts[2], 6))[-1]]
    replies = [
        list(models.generate(model, prompt, min(most, 256 - length), stop_tokens=stops))
        for (most, length), prompt in zip(requests, prompts, strict=True)
    ]
    assert len(replies[2]) <= 6
    lines = [line_of([most, *prompt]) for (most, _), prompt in zip(requests, prompts, strict=True)]

    command = serve(checkpoint(eos_token_id=stops))
    finished = subprocess.run(command, input="\r\n".join(lines), capture_output=True, text=True, timeout=60, check=True)
    assert sorted(finished.stdout.splitlines()) == [f"{i}: {line_of(reply)}" for i, reply in enumerate(replies, 1)]
    assert counts_in(finished.stderr)[1] < sum(map(len, replies)) / 2


def test_a_bad_request_is_refused_alone(serve, checkpoint):
    good = line_of(models.generate(models.load(checkpoint(eos_token_id=None)), [5, 6], 3))
    lines = ["", "3", "0 5", "3 five", f"3 {checkpoints.VOCAB}", "3" + " 1" * 256, "3 5 6", ""]
    command = serve(checkpoint(eos_token_id=None))
    finished = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, timeout=60, check=True)
    reasons = ["expected MAX_TOKENS TOKEN_ID..."] * 4 + ["the model has no such token", "the prompt is too long"]
    assert finished.stdout.splitlines() == [f"{i}: refused: {why}" for i, why in enumerate(reasons, 1)] + [f"7: {good}"]


def test_requests_interrupt_the_background_job(serve, tmp_path):
    # So wide that the job is seldom between two passes.
    recipe = checkpoints.Recipe(checkpoints.LLAMA | {"hidden_size": 256, "intermediate_size": 1024})
    command = serve(checkpoints.write(tmp_path / "wide", recipe, checkpoints.tensors(recipe)))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as server:
        for number in range(1, 11):
            time.sleep(0.01)
            print("4 5 6", file=server.stdin, flush=True)
            assert server.stdout.readline().startswith(f"{number}: ")
        summary = server.communicate(timeout=60)[1]
    assert server.returncode == 0
    assert counts_in(summary)[3] > 0
