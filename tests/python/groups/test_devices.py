"""Groups of processes on GPU drivers: OpenCL, and CUDA and NCCL through their doubles."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keel import _core

from .ranks import unique_name

DOUBLE = Path(_core.__file__).parents[3] / "tests/cuda"
RANK = Path(__file__).with_name("device_rank.py")
TWO_GPUS = ["cuda:0", "cuda:1"]


@pytest.fixture
def play(python, tmp_path):
    """Gives each rank's output. A setting that is a list has a value for each rank."""

    def run(scenes, devices, *, killed=None, **settings):
        name = unique_name()
        if devices[0].startswith("cuda"):
            settings |= {"KEEL_CUDA_PATH": DOUBLE, "CUDA_DOUBLE_ABORT": 1, "CUDA_DOUBLE_DEVICES": 3}
            settings |= {"NCCL_DOUBLE_FOLDER": tmp_path}

        def run_rank(rank):
            own = {key: value[rank] if isinstance(value, list) else value for key, value in settings.items()}
            return python(RANK, scenes, name, str(rank), *devices, **own)

        with ThreadPoolExecutor(len(devices)) as pool:
            ends = list(pool.map(run_rank, range(len(devices))))
        expected = [-signal.SIGKILL if rank == killed else 0 for rank in range(len(devices))]
        assert [end.returncode for end in ends] == expected, "\n".join(end.stderr for end in ends)
        return [end.stdout.strip() for end in ends]

    return run


@pytest.mark.usefixtures("opencl")
def test_two_processes_on_one_opencl_device(play):
    play("collectives,products,link,other_counts", ["opencl:0"] * 2)
    play("death", ["opencl:0"] * 2, killed=1)


def test_ranks_with_a_gpu_each_use_nccl(play):
    for calls in play("collectives,products,calls", [*TWO_GPUS, "cuda:2"]):
        assert {f"nccl{name}" for name in ("AllReduce", "AllGather", "Broadcast", "Reduce", "Send")} < set(
            calls.split()
        )


def test_nccl_may_be_told_not_to_block(play):
    play("products", TWO_GPUS, NCCL_COMM_BLOCKING=0)


def test_ranks_that_share_a_gpu_go_through_the_host(play):
    assert play("collectives,link,calls", ["cuda:0"] * 2) == ["", ""]


@pytest.mark.parametrize("settings", [{"KEEL_CUDA_NCCL": ["auto", "never"]}, {"KEEL_NCCL_PATH": [DOUBLE, RANK.parent]}])
def test_all_go_through_the_host_if_one_rank_has_no_nccl(play, settings):
    assert play("products,calls", TWO_GPUS, **settings) == ["ncclGetUniqueId", ""]


@pytest.mark.parametrize("scene", ["other_counts", "other_parts"])
def test_ranks_that_disagree_never_reach_nccl(play, scene):
    play(scene, TWO_GPUS)


def test_a_rank_outlives_one_that_dies_inside_nccl(play):
    play("death", TWO_GPUS, killed=1)
    play("death_while_connecting", TWO_GPUS, killed=1, NCCL_DOUBLE_FAULT="stall")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"NCCL_DOUBLE_FAULT": "refuse"}, "KEEL_CUDA_NCCL=never"),
        ({"NCCL_DOUBLE_FAULT": "network"}, "ncclCommGetAsyncError gave 6: remote error"),
        ({"KEEL_NCCL_PATH": RANK.parent}, "libnccl.so.2 was not found"),
        ({"KEEL_CUDA_NCCL": "yes"}, "expected auto, always or never"),
    ],
)
def test_trouble_with_nccl_is_explained(play, settings, words):
    assert words in play("failure", ["cuda:0"], **{"KEEL_CUDA_NCCL": "always"} | settings)[0]
