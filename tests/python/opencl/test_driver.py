"""The OpenCL driver on PoCL. Faults, and a GPU's facts, come from the layer in tests/opencl."""

import re
import shutil
import subprocess
import sys

import pytest

from manual.pages import snippet

from .built import BUILD, FAULTY


@pytest.mark.usefixtures("opencl")
def test_conformance():
    suite = subprocess.run([BUILD / "tests/c/conformance-suite", "opencl:0"], capture_output=True, text=True)
    assert suite.returncode == 0, suite.stdout + suite.stderr
    assert re.search(r"^ok \d+ - urgent_work_overtakes_one_long_operator\w*$", suite.stdout, re.MULTILINE)


def test_opencl_starts_only_when_it_is_named_and_not_in_a_forked_child(play):
    play("auto", "forking")


def test_the_programs_signals_stay_its_own(play):
    play("signals")


def test_after_a_failed_build_no_memory_or_a_lost_device_it_carries_on(play):
    play(
        "embedded_profile", "bad_source", "memory", "lost_device", "no_end_before_the_work", "bad_index_once", **FAULTY
    )


def test_a_kernel_that_the_device_is_too_small_for_is_unsupported(play, oclgrind):
    play("small_device", **oclgrind, OCLGRIND_LOCAL_MEM_SIZE=16384, OCLGRIND_MAX_WGSIZE=128, KEEL_KERNEL_CACHE="off")


def test_priorities_reach_a_device_that_takes_hints(play):
    assert play("priorities", **FAULTY, FAULTY_OPENCL="gpu").stderr.split() == ["high", "low"]


def test_it_shares_buffers_and_queues_with_another_library(play):
    play("beside_another_library")


def test_devices_are_numbered_across_platforms(play, oclgrind, tmp_path):
    shutil.copy("/etc/OpenCL/vendors/pocl.icd", tmp_path)
    (tmp_path / "oclgrind.icd").write_text(f"{oclgrind['OCL_ICD_VENDORS']}\n")
    platforms = play("platforms", OCL_ICD_VENDORS=tmp_path, KEEL_KERNEL_CACHE="off").stdout
    assert sorted(platforms.splitlines()) == ["Oclgrind", "Portable Computing Language"]


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("OCL_ICD_VENDORS", "found no platform"),
        ("POCL_DEVICES", "'Portable Computing Language' has no device"),
        ("KEEL_OPENCL_PATH", "libOpenCL.so.1"),
    ],
)
def test_a_missing_device_platform_or_loader_is_explained(python, tmp_path, setting, words):
    process = python("-c", "import keel; keel.Device('opencl:0')", **{setting: tmp_path})
    assert process.returncode == 1
    assert words in process.stderr.splitlines()[-1]


def test_a_cpu_device_takes_turns_with_the_host(play, tmp_path):
    play("turns_with_the_host", XDG_RUNTIME_DIR=tmp_path)


def test_the_shim_leaves_the_drivers_context_alone(run, tmp_path):
    command = [BUILD / "src/tool/keel", "run", "--", sys.executable, "-m", "opencl.scenes", "under_the_shim"]
    run("-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])", *command, XDG_RUNTIME_DIR=tmp_path)


def test_the_manuals_example_runs(run):
    run("-c", snippet("python", "opencl:0", "docs/opencl.md"))
