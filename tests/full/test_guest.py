"""A real kernel with five NUMA nodes, booted once under QEMU; guest.sh plays the scenes.

Node n has CPUs 4n to 4n + 3, and node 4 has only memory. GPUs 0 to 3 are on nodes 3, 1, 0 and 2.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIND, ROOT, SHUNTER, are_disjoint, call, ids, need


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    need("qemu-system-x86_64")
    work = tmp_path_factory.mktemp("guest")
    for path in (SHUNTER, BIND, ROOT / "tests/support/with-slurm", Path(__file__).with_name("guest.sh")):
        shutil.copy(path, work)
    tools = subprocess.check_output([ROOT / "scripts/setup", "--tools-dir"], text=True).strip()
    call(ROOT / "tests/support/run-guest", f"{tools}/kernel", work, "guest.sh", timeout=1000)
    return work / "out"


def reports(out, scene):
    return [path.read_text() for path in sorted(out.glob(f"{scene}.[0-9]"))]


def cpus(report):
    return re.search(r"Cpus_allowed_list:\t(\S+)", report)[1]


def policy(report):
    return re.search(r"^[0-9a-f]+ (.+) stack ", report, re.M)[1]


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("default", "12-15 prefer:3; 4-7 prefer:1; 0-3 prefer:0; 8-11 prefer:2"),
        ("run", "12-15 prefer:3; 4-7 prefer:1; 0-3 prefer:0; 8-11 prefer:2"),
        (
            "eight",
            "12-13 prefer:3; 4-5 prefer:1; 0-1 prefer:0; 8-9 prefer:2; "
            "14-15 prefer:3; 6-7 prefer:1; 2-3 prefer:0; 10-11 prefer:2",
        ),
        ("mem-bind", "12-15 bind:3"),
        ("mem-local", "12-15 local"),
        ("mem-interleave", "12-15 interleave:0-3"),
        ("mem-host", "12-15 bind:0-3"),
        ("mem-none", "12-15 default"),
        ("two-gpus", "4-7,12-15 prefer (many):1,3; 0-3,8-11 prefer (many):0,2"),
        ("no-gpu", "0-7 prefer (many):0-1; 8-15 prefer (many):2-3"),
        ("gpurun-nm", "0-3 bind:0; 4-7 bind:1"),
        ("inherited-policy", "12-15 bind:4"),
        ("device-cgroup", "4-7 prefer:1; 0-3 prefer:0"),
        ("cpuset", "0-3 prefer:0; 4-7 prefer:1"),
        ("openmpi-default", "12-15 prefer:3; 4-7 prefer:1"),
        ("openmpi-deliberate", "0-1 prefer:0; 2-3 prefer:0"),
        ("mpich", "12-15 prefer:3; 4-7 prefer:1"),
        ("mpich-deliberate", "0-1 prefer:0; 2-3 prefer:0"),
        ("srun-exclusive", "12-15 prefer:3; 4-7 prefer:1"),
        ("srun-overruled", "12-15 prefer:3; 4-7 prefer:1"),
        ("srun-options", "12-15 prefer:3; 4-7 prefer:1"),
    ],
)
def test_the_kernel_reports(out, scene, expected):
    assert "; ".join(f"{cpus(report)} {policy(report)}" for report in reports(out, scene)) == expected


def test_pages_really_land_on_the_ranks_node(out):
    for report, node in zip(reports(out, "default"), "3102", strict=True):
        assert re.findall(r" N(\d)=", re.search(r"^.* heap .*$", report, re.M)[0]) == [node]


def test_each_rank_gets_the_nic_beside_its_gpu(out):
    assert [re.search(r"UCX_NET_DEVICES=(.*)", report)[1] for report in reports(out, "default")] == [
        f"mlx5_{i}:1" for i in range(4)
    ]


def test_remote_cpus_are_warned_of(out):
    assert "no permitted CPU is near the GPU of rank 0" in (out / "cpuset.err").read_text()
    assert (out / "openmpi-deliberate.err").read_text().count("remote from its GPU") == 2


def test_a_slurm_allocation_is_never_left(out):
    def given(report):
        return [int(mask, 16) for mask in re.search(r"SLURM_CPU_BIND_LIST=(.*)", report)[1].split(",")]

    def mask(report):
        return sum(1 << cpu for cpu in ids(cpus(report)))

    per_task = reports(out, "srun-per-task")
    assert [mask(report) for report in per_task] == given(per_task[0])
    shared = reports(out, "srun-shared")
    assert are_disjoint(map(cpus, shared))
    assert [mask(shared[0]) | mask(shared[1])] == given(shared[0])


def test_audit(out):
    bound = json.loads((out / "audit-bound.json").read_text())
    assert (bound["verdict"], [rank["cpus"] for rank in bound["ranks"]]) == ("pass", ["12-15", "4-7"])
    assert bound["ranks"][0]["bytes_by_node"]["3"] >= 4_000_000
    problems = json.loads((out / "audit-formula.json").read_text())["problems"]
    assert [problem["kind"] for problem in problems] == ["remote-cpus", "remote-memory", "one-cpu"] * 2 + [
        "shared-cores"
    ]
    assert "HSA_XNACK=1" in problems[1]["message"]
