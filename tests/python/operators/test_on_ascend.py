"""The Ascend driver's operators, through the double for CANN. Each test starts a process, as CANN is loaded once."""

import json
import re
from pathlib import Path

import pytest

import keel
from keel import _core
from models.hub import fetch

from .accelerator import documented_calls
from .calls import collectives

BUILD = Path(_core.__file__).parents[3]
DOUBLE = BUILD / "tests/cann"
HERE = Path(__file__).parent

# As expressions for `pytest -k`.
SHORT_CAMPAIGN = [
    "hypothesis",
    "fails or bad_ind or bad_offsets",
    "rounding_mode",  # A valid call of each operator.
    "unary_over_the_range or unary_on_integers and i32",
    "(every_pair_of_edges or the_whole_range) and f32",
    "test_aclnn.py and not too_many",
    "greedy_tokens and (groups or tied)",
    "test_generation.py and steps",
]

pytestmark = pytest.mark.skipif(
    not (DOUBLE / "lib64/libopapi.so").exists(), reason="the package was not built beside the double for CANN"
)


@pytest.fixture
def on_double(python):
    def run(*arguments, **variables):
        process = python(*arguments, **{"ASCEND_HOME_PATH": DOUBLE, "CANN_DOUBLE_ABORT": 1} | variables)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    return run


def test_a_short_campaign_against_the_oracles(on_double):
    chosen = " or ".join(f"({words})" for words in SHORT_CAMPAIGN)
    of_models = [HERE.parent / f"models/test_{name}.py" for name in ("tiny", "generation")]
    options = ["-q", "-x", "-p", "no:cacheprovider", "-k", chosen, HERE, *of_models]
    report = on_double("-m", "pytest", *options, KEEL_TEST_DEVICE="ascend:0", KEEL_TEST_EXAMPLES=3)
    assert int(re.search(r"(\d+) passed", report)[1]) > 150


def test_the_page_lists_each_operator_and_what_the_driver_says_that_it_would_lose(on_double):
    report = on_double("-c", "import json, keel; print(json.dumps(keel.drivers()))", CANN_DOUBLE_OMIT="aclnn*")
    missing = json.loads(report)["drivers"]["ascend"]["missing_features"]
    missing["any"] = missing.pop("operator_conversions")
    documented = documented_calls()
    assert {name: set(re.findall(r"aclnn(\w+)", why)) for name, why in missing.items()} == {
        name: calls for name, calls in documented.items() if calls
    }
    assert {schema.name for schema in keel.schemas()} - set(documented) <= set(collectives.NAMES)


def test_a_missing_call_loses_only_the_uses_that_need_it(on_double):
    on_double(
        "-c",
        """
import keel, numpy as np, pytest
npu, x = keel.Device("ascend:0"), np.linspace(1, 2, 12, dtype=np.float32).reshape(3, 4)
for name, attrs, call in ("softmax", {}, "aclnnSoftmax"), ("elementwise", {"op": "exp"}, "aclnnExp"):
    with pytest.raises(keel.Error, match=f"{name}.*lacks {call}$") as caught:
        keel.run(name, x, device=npu, **attrs)
    assert caught.value.status == keel.Status.UNSUPPORTED
np.testing.assert_allclose(np.exp(keel.run("softmax", x, log=1, device=npu)).sum(1), 1, 1e-6)
np.testing.assert_allclose(keel.run("linear", x, x, device=npu), x @ x.T, 1e-6)
""",
        CANN_DOUBLE_OMIT="aclnnSoftmax,aclnnExpGetWorkspaceSize",
    )


def test_the_double_rejects_what_cann_rules_out(on_double):
    on_double(HERE / "aclnn_rules.py", DOUBLE / "lib64", CANN_DOUBLE_ABORT=0)


def generated(run, model, *options):
    return json.loads(run("-m", "keel", "generate", "--model", model, "--json", *options))["tokens"]


def test_a_tiny_model_samples_the_hosts_tokens(on_double, checkpoint):
    arguments = checkpoint(), "--raw", "--max-tokens", "20", "--temperature", "0.8", "--seed", "3", "hello"
    assert generated(on_double, *arguments, "--device", "ascend:0") == generated(on_double, *arguments)


def test_the_real_model_gives_the_hosts_tokens(on_double):
    """models/test_real.py holds the host to the same record."""
    name = fetch("HuggingFaceTB/SmolLM2-135M-Instruct").name
    expected = json.loads((HERE.parent / "models/recorded_real.json").read_text())[name]
    tokens = generated(on_double, name, expected["prompt"], "--max-tokens", "3", "--device", "ascend:0")
    assert tokens == expected["tokens"][:3]
