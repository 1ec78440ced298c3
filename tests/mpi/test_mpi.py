"""Groups under Open MPI and MPICH. What each scenario checks is in caller.c."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from programs import output_of, run

HERE = Path(__file__).parent
WORLD = Path(os.environ["WORLD"])
LIMITED = ["timeout", "--kill-after=5", "60"]
# These keep both MPIs to shared memory and the loopback interface.
LOCAL = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "UCX_LOG_LEVEL": "error",
}


def lines_of(*command, **settings):
    return sorted(output_of(*LIMITED, *command, **settings).splitlines())


def greetings(size, machines=1, transport=""):
    return [f"{rank} of {size} on {machines} by '{transport}': {size * (size + 1) // 2}" for rank in range(size)]


class UnderAnMpi:
    name: str
    other: str

    def setUp(self):
        self.caller = WORLD.with_name(f"mpi-caller-{self.name}")
        self.launcher = f"mpiexec.{self.name}"
        if not self.caller.exists() or not shutil.which(self.launcher):
            self.skipTest(f"{self.name} is not installed")

    def launch(self, size, *program, **settings):
        return lines_of(self.launcher, "-n", str(size), *program, **LOCAL | settings)

    def launch_failing(self, size, *program, **settings):
        finished = run(*LIMITED, self.launcher, "-n", str(size), *program, **LOCAL | settings)
        self.assertNotIn(finished.returncode, (0, 124), finished)
        return finished

    def scenario(self, size, name, *arguments):
        self.assertEqual(self.launch(size, self.caller, name, *arguments), [name] * size)

    def test_a_host_may_unload_keel_load_it_again_and_exit(self):
        self.assertEqual(self.launch(2, sys.executable, HERE / "guest.py"), ["{0}"] * 4)

    def test_results_are_those_of_mpi_on_one_machine_on_two_and_on_one_each(self):
        for size in (2, 3, 4, 7):
            with self.subTest(size=size):
                self.scenario(size, "results")

    def test_results_are_those_of_mpi_across_two_network_namespaces(self):
        if missing := [program for program in ("unshare", "nsenter", "ip") if not shutil.which(program)]:
            self.skipTest(f"network namespaces need {missing}")
        isolated = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
        if (trial := run(*isolated, "sh", "-c", "ip link add type veth && mount -t sysfs sysfs /sys")).returncode != 0:
            self.skipTest(f"network namespaces cannot be made here: {trial.stderr.strip()}")
        command = [*isolated, sys.executable, HERE / "two_hosts.py", self.name, "3", self.caller, "namespaces"]
        finished = run(*LIMITED, *command, **LOCAL)
        if self.name == "mpich":
            self.assertEqual(finished.returncode, 42, finished)
        else:
            # Open MPI's launcher warns, harmlessly, if its remote shell starts before it has called setpgid().
            complaints = [line for line in finished.stderr.splitlines() if "plm:rsh: Warning: setpgid" not in line]
            self.assertEqual((finished.returncode, finished.stdout, complaints), (0, "namespaces\n" * 3, []))

    def test_the_callers_mpi_is_left_as_it_was(self):
        self.scenario(2, "manners")

    def test_mpi_is_called_only_from_threads_that_its_level_allows(self):
        for level in ("single", "funneled", "serialized"):
            with self.subTest(level=level):
                self.scenario(2, "threads", level)

    def test_faults_cross_machines(self):
        self.scenario(4, "faults")

    def test_a_fault_is_heard_by_ranks_that_wait_for_something_else(self):
        self.scenario(3, "alarms")

    def test_parts_that_have_been_released_leave_nothing_in_mpi(self):
        self.scenario(2, "splits")

    def test_a_fortran_program_hands_over_its_communicator(self):
        compiler = f"mpif90.{self.name}"
        if not os.environ["FORTRAN_LIBRARY"]:
            self.skipTest("the Fortran module is not built")
        if not shutil.which(compiler) or run(compiler, "--version").returncode != 0:
            self.skipTest(f"{compiler} has no Fortran compiler")
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "adopt"
        library = Path(os.environ["LIBRARY"])
        module = Path(os.environ["FORTRAN_LIBRARY"])
        linked = [module, library, f"-Wl,-rpath,{library.parent}"]
        output_of(compiler, f"-I{module}.p", HERE / "adopt.f90", *linked, "-o", program)
        self.assertEqual(self.launch(2, program), ["0 1", "1 0"])

    def test_a_program_without_mpi_gets_the_launchers_ranks(self):
        self.assertEqual(self.launch(3, WORLD, "meet", "2"), greetings(3, 2, self.name))

    def test_joining_times_out_and_can_be_repeated(self):
        *met, timeout = self.launch(2, WORLD, "absent")
        self.assertEqual(met, greetings(2))
        self.assertRegex(timeout, "KEEL_TIMEOUT: .*a rank has not come")

    def test_the_job_ends_when_a_rank_is_killed_or_fails(self):
        # On a machine of its own, so that only the launcher can end the others' wait.
        for plot in ("die", "fail"):
            with self.subTest(plot=plot):
                self.assertIn("1 of 2 on 2", self.launch_failing(2, WORLD, plot, "1").stdout)

    def test_another_mpi_than_the_launchers_is_refused(self):
        if not WORLD.with_name(f"mpi-caller-{self.other}").exists():
            self.skipTest(f"{self.other} is not installed")
        finished = self.launch_failing(2, WORLD, KEEL_MPI=self.other)
        self.assertIn("KEEL_UNAVAILABLE: the launcher started 2 processes", finished.stdout)


class OpenMpi(UnderAnMpi, unittest.TestCase):
    name, other = "openmpi", "mpich"


class Mpich(UnderAnMpi, unittest.TestCase):
    name, other = "mpich", "openmpi"


class UnderSlurmsSettings(unittest.TestCase):
    def test_the_tasks_of_one_node_need_no_mpi(self):
        step = {"SLURM_JOB_ID": str(os.getpid()), "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_NODES": "1"}
        tasks = 'SLURM_PROCID=0 "$0" & SLURM_PROCID=1 "$0" && wait $!'
        self.assertEqual(lines_of("sh", "-c", tasks, WORLD, SLURM_STEP_NUM_TASKS="2", **step), greetings(2))

    def test_a_batch_script_is_alone(self):
        self.assertEqual(lines_of(WORLD, SLURM_JOB_ID="1", SLURM_NTASKS="4", SLURM_PROCID="0"), greetings(1))
