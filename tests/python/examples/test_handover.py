import json

import pytest

import keel
from examples.conftest import EXAMPLES
from keel import models
from models.hub import fetch


@pytest.fixture(scope="module")
def alone():
    """The tokens of one process, by prompt. The model is loaded once."""
    return {}


@pytest.mark.parametrize("route", ["--share", "shm:", "tcp://127.0.0.1:0"])
def test_two_processes_give_the_tokens_of_one(example, python, alone, route):
    script = example("handover")
    source = fetch(script.MODEL)
    if route.startswith("tcp") and not keel.transports()["transports"].get("tcp", {}).get("available"):
        pytest.skip("the tcp transport is not available")
    if not alone:
        prompt = models.Tokenizer(source).encode(script.PROMPT)
        alone["tokens"] = list(models.generate(models.load(source), prompt, script.NEW_TOKENS))
    finished = python(EXAMPLES / "handover.py", route)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert json.loads(finished.stdout)["tokens"] == alone["tokens"]
