import os
import subprocess

import pytest

from fake_node import Gpu, gpus_on
from harness import CPUS, environment, open_mpi, shunter, shunter_json, srun, torchrun


def add_process(root, pid, env, cpus, pages, parent=1, name="python", resident=1000, opened=()):
    folder = root / f"proc/{pid}"
    (folder / "fd").mkdir(parents=True)
    (folder / "status").write_text(
        f"Name:\t{name}\nState:\tS\nPPid:\t{parent}\nVmRSS:\t{resident} kB\nCpus_allowed_list:\t{cpus}\n"
    )
    (folder / "environ").write_text("".join(f"{key}={value}\0" for key, value in env.items()))
    nodes = " ".join(f"N{node}={count}" for node, count in pages.items())
    (folder / "numa_maps").write_text(
        f"7f00 default anon=1 {nodes} kernelpagesize_kB=4\n"
        "7f80 default file=/lib/libtorch.so N1=900000 kernelpagesize_kB=4\n"
    )
    for number, device in enumerate(opened):
        (folder / f"fd/{number}").symlink_to(device)


@pytest.fixture
def root(node):
    return node(gpus=gpus_on(0, 1))


def problems(root, *pids, status=1):
    return [(p["kind"], p["pids"]) for p in shunter_json("audit", "--sysroot", root, *pids, status=status)["problems"]]


def test_a_well_bound_job_passes(root):
    add_process(root, 10, open_mpi(0, 2), "0-7,16-23", {0: 5000})
    add_process(root, 11, open_mpi(1, 2), "8-15,24-31", {0: 100, 1: 5000})
    assert problems(root, status=0) == []


def test_each_fault_is_named(root):
    add_process(root, 10, open_mpi(0, 2), "8-11", {0: 5000})
    add_process(root, 11, open_mpi(1, 2, HSA_XNACK=1), "24", {0: 5000})
    assert problems(root) == [
        ("remote-cpus", [10]),
        ("remote-memory", [11]),
        ("one-cpu", [11]),
        ("shared-cores", [10, 11]),
    ]
    text = shunter("audit", "--sysroot", root, status=1).stdout
    assert "hurts most under HSA_XNACK=1" in text
    assert text.count("fix: ") == 4


def test_agents_shells_and_data_loaders_are_no_ranks(root):
    agent = srun(0, 1)
    add_process(root, 9, agent, "0-31", {0: 9000}, name="torchrun", resident=9000)
    add_process(root, 10, agent | torchrun(0, 2), "0-31", {0: 1}, parent=9, name="sh", resident=1)
    add_process(root, 11, agent | torchrun(0, 2), "0-7", {0: 5000}, parent=10)
    add_process(root, 12, agent | torchrun(0, 2), "0-7", {0: 5000}, parent=11, resident=1100)
    add_process(root, 13, agent | torchrun(1, 2), "8-15", {1: 5000}, parent=9)
    for pids in ((), (9,), (9, 13)):
        assert [rank["pid"] for rank in shunter_json("audit", "--sysroot", root, *pids)["ranks"]] == [11, 13]


def test_an_open_device_beats_the_ranks_own_numbering(root):
    add_process(
        root, 10, srun(0, 2, CUDA_VISIBLE_DEVICES=0), "8-15", {1: 5000}, opened=["/dev/nvidiactl", "/dev/nvidia1"]
    )
    (rank,) = shunter_json("audit", "--sysroot", root)["ranks"]
    assert rank["gpus"] == [{"pci": "0000:18:00.0", "inferred": False}]


def test_real_processes_that_share_a_cpu():
    ranks = [
        subprocess.Popen(
            ["sleep", "60"], env=environment(**torchrun(rank, 2)), preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1])
        )
        for rank in (0, 1)
    ]
    try:
        report = shunter_json("audit", *(rank.pid for rank in ranks), status=1)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    assert [rank["cpus"] for rank in report["ranks"]] == [str(CPUS[0])] * 2
    assert "shared-cores" in [problem["kind"] for problem in report["problems"]]


def test_nothing_to_audit_is_not_a_pass(root):
    assert "no rank" in shunter("audit", "--sysroot", root, status=2).stderr
    assert "no process 77" in shunter("audit", "--sysroot", root, 77, status=2).stderr


def test_a_rank_with_several_gpus_may_span_their_nodes(node):
    root = node(numa_per_package=2, gpus=gpus_on(0, 2, 1, 3))
    add_process(root, 10, open_mpi(1, 2, SHUNTER_GPUS_PER_RANK=2), "8-15,24-31", {1: 5000, 3: 5000})
    assert problems(root, status=0) == []


@pytest.mark.parametrize("mapping", ["file=/dev/zero\\040(deleted) dirty=9000", "file=/data/x anon=9000 dirty=9000"])
def test_pinned_and_copied_pages_are_the_ranks_own(root, mapping):
    add_process(root, 10, open_mpi(0, 2), "0-7", {0: 1000})
    with (root / "proc/10/numa_maps").open("a") as maps:
        maps.write(f"7f90 default {mapping} N1=9000 kernelpagesize_kB=4\n")
    assert problems(root) == [("remote-memory", [10])]


def test_a_checkpoint_mapped_from_tmpfs_is_not_the_ranks_own(root):
    """All of such a file's pages are dirty, so the kernel leaves out "mapped"."""
    add_process(root, 10, open_mpi(0, 2), "0-7", {0: 1000})
    with (root / "proc/10/numa_maps").open("a") as maps:
        maps.write("7f90 prefer (many):0-1 file=/dev/shm/x.pt anon=1 dirty=9001 N0=1 N1=9000 kernelpagesize_kB=4\n")
    assert problems(root, status=0) == []


def test_pages_of_64_kib_count_by_their_size_and_gpu_memory_is_not_remote(node):
    root = node(gpus=[Gpu("0009:01:00.0", 0, memory_node=2)])
    add_process(root, 10, open_mpi(0, 1), "0-7", {})
    (root / "proc/10/numa_maps").write_text("ffff0000 default anon=9064 N0=32 N1=32 N2=9000 kernelpagesize_kB=64\n")
    assert "50% of its memory (2 MiB)" in shunter_json("audit", "--sysroot", root, status=1)["problems"][0]["message"]


@pytest.mark.parametrize("name", ["shunter", "shunter-bind"])
def test_a_supervisor_is_not_taken_for_its_small_rank(root, name):
    add_process(root, 10, open_mpi(0, 2), "0-31", {0: 1000}, name=name)
    add_process(root, 11, open_mpi(0, 2), "0-7", {0: 1000}, parent=10)
    assert [rank["pid"] for rank in shunter_json("audit", "--sysroot", root)["ranks"]] == [11]
