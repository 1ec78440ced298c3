"""Each row of docs/limits.md is tried, here or by a test that is named here."""

import os
import signal
import subprocess
import sys

import pytest

from limits import page
from limits.__main__ import TRIALS
from limits.trial import row_starting

LONG = os.environ.get("KEEL_TEST_LIMITS", "").strip() == "all"

# Rows, or parts of them, that need C, Fortran or a test double: the file under tests/, and the test's name.
ELSEWHERE = {
    "Arrays in one call of Fortran": ("fortran/networks.f90", "call expect_failure(KEEL_LIMIT_EXCEEDED, '32')"),
    "Inputs, outputs and attributes": ("c/custom.c", "it_runs_alone_with_its_phases_in_order"),
    "aclnn calls": ("python/operators/test_aclnn.py", "test_a_node_of_too_many_calls_is_refused"),
    "Plans that it keeps": ("c/calls/main.c", "reserving_stops_at_its_limit_and_calls_do_not"),
    "Queues of one member": ("c/domain/joining.c", "a_member_reports_its_first_queues_and_any_can_be_steered"),
    "Messages that have come": ("c/links/messages.c", "a_slow_receiver_slows_the_sender_and_keeps_within_its_window"),
    "Links that a listener": ("c/links/lifetimes.c", "a_full_backlog_holds_callers_back_until_the_listener_accepts"),
    "Events in a [trace]": ("python/traces/test_binding.py", "test_dropped_events_are_warned_of"),
}
UNTRIED = {
    "Ranks in a group": "a group of the most ranks needs as many MPI processes",
    "aclnn calls": "the most hccl:// links is HCCL's own limit, and needs an NPU",
    "Workspace for spreading": "it only chooses between two ways to the same bits",
    "Launches of one member": "it only changes how soon an interruption is seen",
    "Launches in flight": "it only changes when a launch reaches the device",
    "Different ACL functions": "it needs a library with more such functions than CANN has",
}


@pytest.mark.parametrize("name", TRIALS)
def test_at_the_limit_and_just_past_it(name, tmp_path):
    trial = TRIALS[name]
    if trial.long and not LONG:
        pytest.skip("it is slow, and needs KEEL_TEST_LIMITS=all")
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "KEEL_THREADS": "2"}
    process = subprocess.run(
        [sys.executable, "-m", "limits", name],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=120 + 4 * trial.seconds,
    )
    assert process.returncode != -signal.SIGXCPU, f"it needed more than {trial.seconds} s of a processor"
    assert process.returncode == 0, process.stderr


def test_no_row_of_the_page_is_forgotten():
    starts = [*(trial.row for trial in TRIALS.values()), *ELSEWHERE, *UNTRIED]
    assert set(map(row_starting, starts)) == set(page.rows())


@pytest.mark.parametrize("row", UNTRIED)
def test_what_is_not_tried(row):
    pytest.skip(f"{row}: {UNTRIED[row]}")


@pytest.mark.parametrize("row", ELSEWHERE)
def test_a_test_that_is_named_exists(row):
    file, name = ELSEWHERE[row]
    assert name in (page.ROOT / "tests" / file).read_text(encoding="utf-8")
