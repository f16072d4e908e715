"""A sweep over two communicator shapes on a real Slurm. It runs inside tests/support/with-slurm."""

from pathlib import Path

from harness import ROOT, shunter_json
from slurm_jobs import SLURM


def test_a_sweep_measures_each_shape_on_its_own_number_of_nodes():
    Path("broadcast_perf").symlink_to(ROOT / "tests/plugin/fake-nccl-test")
    Path("calls.csv").write_text(
        "collective,num_bytes,nNodes,nRanks,count\nbroadcast,4096,2,2,1\nbroadcast,8192,1,2,1\n"
    )
    options = ["--tests", ".", "--pairs", "ring/ll", "--repeat", 2, "--write-table", "t.conf"]
    fit = shunter_json("tune", "sweep", "calls.csv", *options, *SLURM, "--set", "launch.mpi=pmi2", timeout=600)
    assert [case["verdict"] for case in fit["cases"]] == ["pass"] * 8
    assert fit["rules"] == ["broadcast,8192,8192,ring,ll,0,1,2", "broadcast,4096,4096,ring,ll,0,2,2"]
