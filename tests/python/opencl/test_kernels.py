"""Short campaigns of the operators' tests, on PoCL and under Oclgrind, and the proof that Oclgrind's can fail."""

import json
import re

import pytest

from models.hub import fetch
from operators.nvrtc import DRIVERS
from operators.test_on_cuda import unreached

from .built import FAULTY

PYTEST = ["-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider"]
ON_DEVICE = {"KEEL_TEST_DEVICE": "opencl:0", "KEEL_TEST_EXAMPLES": 3}
EACH_KERNEL = "operators/test_each_kernel.py"
ONLY_FOR_CUDA = {"clear of copy.cl"}


def call_of(case):
    return f"{EACH_KERNEL}::test_a_call[opencl:0-{case}]"


def test_a_short_campaign_on_pocl(run):
    report = run(*PYTEST, "operators", "-k", "hypothesis or test_each_kernel or test_float_mode", **ON_DEVICE).stdout
    assert int(re.search(r"(\d+) passed", report)[1]) > 150


def test_the_command_gives_the_hosts_tokens(run):
    model = fetch("HuggingFaceTB/SmolLM2-135M-Instruct").name
    command = ["-m", "keel", "generate", "The sky is", "--raw", "--model", model, "--max-tokens", "8", "--json"]
    host, device = (json.loads(run(*command, "--device", name).stdout) for name in ("host", "opencl:0"))
    assert (device["device"], len(device["tokens"])) == ("opencl:0", 8)
    assert device["tokens"] == host["tokens"]


@pytest.mark.usefixtures("oclgrind")
def test_oclgrind_finds_no_race_or_stray_access_in_any_kernel(run, tmp_path):
    run(*PYTEST, EACH_KERNEL, **ON_DEVICE, **FAULTY, KEEL_TEST_OCLGRIND="races", FAULTY_OPENCL_SOURCES=tmp_path)
    missed = unreached([path.read_text() for path in tmp_path.iterdir()])
    common = tuple(path.name for path in (DRIVERS / "gpu").rglob("*.cl"))
    assert not {name for name in missed if name.split()[-1] in common} - ONLY_FOR_CUDA, (
        f"{EACH_KERNEL} needs more calls"
    )


@pytest.mark.usefixtures("oclgrind")
def test_oclgrind_finds_nothing_uninitialised_in_a_call_of_each_family(run):
    names = ["self_attention", "all_reduce", "top_k", "matmul", "rms_norm"]
    run(*PYTEST, *map(call_of, names), **ON_DEVICE, KEEL_TEST_OCLGRIND="uninitialised")


@pytest.mark.usefixtures("oclgrind", "run")
@pytest.mark.parametrize(
    ("mode", "mistake", "finding"),
    [
        ("races", "#define barrier(fences)", "data race"),
        ("races", "#define get_local_id(axis) (get_local_id(axis) - 1)", "Invalid (read|write)"),
        ("uninitialised", "#define fmax(a, b) ({ float unset; unset; })", "uninitialized value"),
    ],
)
def test_oclgrind_finds_a_planted_mistake(python, mode, mistake, finding):
    settings = ON_DEVICE | FAULTY | {"KEEL_TEST_OCLGRIND": mode, "FAULTY_OPENCL_PRELUDE": mistake}
    process = python(*PYTEST, call_of("softmax"), **settings)
    assert process.returncode != 0
    assert re.search(rf"(?si)Oclgrind found.*{finding}", process.stdout), process.stdout
