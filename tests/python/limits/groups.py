"""Limits of groups."""

import os
import resource
import subprocess
import sys
import traceback

import numpy as np

import keel
from groups.ranks import PATIENCE, unique_name
from limits.trial import refused, trial

USUAL_DESCRIPTORS = 1024


def check_sum(group):
    total = keel.run("all_reduce", np.array([group.rank + 1], np.float32), group=group)
    assert float(total) == group.size * (group.size + 1) // 2


def take_part(name, rank, size):
    with keel.Group.join(name, rank, size, PATIENCE, device=keel.Device(threads=1)) as group:
        check_sum(group)
        group.barrier()


def join_and_sum(name, size):
    for rank in range(size):
        if os.fork() == 0:
            try:
                take_part(name, rank, size)
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
    assert {os.wait()[1] for _ in range(size)} == {0}


@trial("Ranks in a group")
def name_and_size_of_a_group(_most, most_here, most_in_name):
    name = unique_name().ljust(most_in_name, "x")
    with refused(most_in_name):
        keel.Group.join(name + "x", 0, 2)
    with refused(most_here):
        keel.Group.join(name, 0, most_here + 1)
    join_and_sum(name, 2)


@trial("Ranks in a group", seconds=120, long=True)
def ranks_on_one_machine(_most, most_here, _most_in_name):
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_DESCRIPTORS, USUAL_DESCRIPTORS))
    join_and_sum(unique_name(), most_here)


def split_until_refused(most):
    os.environ["KEEL_MACHINE"] = os.environ["OMPI_COMM_WORLD_RANK"]
    world = keel.Group.world()
    part = world.split(0)
    for _ in range(most - 2):
        world.split(0).close()
    check_sum(part.split(0))
    with refused(most):
        world.split(0)
    check_sum(world)


# glibc's heap often cannot reuse a part's freed buffers, which are aligned, so splits use up addresses.
@trial("Splits of a group", seconds=300, gib=32, long=True)
def splits(most):
    local = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
    launcher = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    program = f"from limits.groups import split_until_refused; split_until_refused({most})"
    settings = {f"OMPI_MCA_{name}": value for name, value in local.items()}
    subprocess.run([*launcher, "-n", "2", sys.executable, "-c", program], env=os.environ | settings, check=True)
