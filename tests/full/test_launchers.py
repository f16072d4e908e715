"""Real srun, Open MPI, MPICH and torchrun, alone and nested. It runs inside tests/support/with-slurm."""

import os
import re
import shlex
from pathlib import Path

import pytest

from harness import BIND, SHOW_CPUS, call, log_of, need, run_case, shunter_json, write_job
from launcher_contract import LauncherContract

OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root"]
TORCHRUN = ["torchrun", "--standalone", "--nproc_per_node=2", "--no_python"]
REPORT = [BIND, "-v", "--", "sh", "report.sh"]  # a file, since torchrun rewrites "$$" in arguments

# A real MPI program, with no compiler needed.
MPI_PROGRAM = """
import ctypes, sys
mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
if "mpich" in sys.argv[1]:
    world = ctypes.c_int(0x44000000)
else:
    world = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world")))
size = ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_size(world, ctypes.byref(size))
mpi.MPI_Barrier(world)
mpi.MPI_Finalize()
print("world of", size.value)
"""


@pytest.fixture(autouse=True)
def in_the_lab():
    assert "SLURM_CONF" in os.environ, "run these through 'make test-full'"
    for program in ("srun", "mpirun.openmpi", "mpirun.mpich", "torchrun"):
        need(program)
    Path("report.sh").write_text(f'{SHOW_CPUS} > "rank.$(hostname).$$"')


class TestOpenMpi(LauncherContract):
    options = ("--set", "launch.launcher=mpirun", "--set", "launch.program=mpirun.openmpi")


class TestMpich(LauncherContract):
    options = ("--set", "launch.launcher=mpirun", "--set", "launch.program=mpirun.mpich")


@pytest.mark.parametrize(
    ("program", "library"), [("mpirun.openmpi", "libmpi.so.40"), ("mpirun.mpich", "libmpich.so.12")]
)
def test_an_mpi_program_finds_its_peers(program, library):
    job = write_job(
        ["/usr/bin/python3", "-c", MPI_PROGRAM, library],
        f"[launch]\nlauncher = 'mpirun'\nprogram = '{program}'",
        ranks=3,
    )
    assert log_of(run_case(job)).count("world of 3") == 3


def check_ranks(output, launcher, sizes):
    """Every node's ranks know who they are, and the kernel gave them the plan for that many."""
    said = re.findall(r"shunter-bind: (\w+): local rank (\d) of (\d) \((\S+)\)", output)
    assert sorted(said) == sorted(
        (host, str(r), str(size), launcher) for host, size in sizes.items() for r in range(size)
    )
    for host, size in sizes.items():
        planned = [f"cpus={rank['cpus']}\n" for rank in shunter_json("plan", "--ranks", size)["ranks"]]
        assert sorted(path.read_text() for path in Path().glob(f"rank.{host}.*")) == sorted(planned)


@pytest.mark.parametrize(
    ("launch", "launcher", "sizes"),
    [
        (["srun", "-N2", "--ntasks-per-node=2"], "srun", {"node1": 2, "node2": 2}),
        (["srun", "-N2", "-n3"], "srun", {"node1": 2, "node2": 1}),
        (["srun", "-N1", "-n2", "--mpi=pmi2", "--gpus-per-task=1"], "srun", {"node1": 2}),
        ([*OPEN_MPI, "-np", "1"], "openmpi", {"head": 1}),  # its default binds to one core
        ([*OPEN_MPI, "--oversubscribe", "-np", "2"], "openmpi", {"head": 2}),
        (["mpirun.mpich", "-np", "2"], "mpich", {"head": 2}),
        (TORCHRUN, "torchrun", {"head": 2}),
        (["srun", "-N2", "--ntasks-per-node=1", "-c2", *TORCHRUN], "torchrun", {"node1": 2, "node2": 2}),
        (["mpirun.mpich", "-np", "1", *TORCHRUN], "torchrun", {"head": 2}),
    ],
)
def test_the_wrapper_under(launch, launcher, sizes):
    check_ranks(call(*launch, *REPORT).stderr, launcher, sizes)


def submit(line):
    Path("job.sh").write_text(f"#!/bin/sh\n{line}\n")
    call("sbatch", "--wait", "-N2", "--ntasks-per-node=2", "-c4", "-o", "job.out", "job.sh")
    return Path("job.out").read_text()


@pytest.mark.parametrize(("launch", "launcher"), [(OPEN_MPI, "openmpi"), (["mpirun.mpich"], "mpich")])
def test_mpi_in_a_batch_script(launch, launcher):
    check_ranks(submit(shlex.join(map(str, [*launch, *REPORT]))), launcher, {"node1": 2, "node2": 2})


def test_a_batch_script_is_no_rank():
    assert "nothing is bound" in submit(f"'{BIND}' -- true")
