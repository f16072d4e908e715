"""The shipped check of each node's bandwidth, on a real two-node Slurm. It runs inside tests/support/with-slurm."""

import re
from pathlib import Path

from harness import run_case, shunter


def test_nodes_below_the_least_bandwidth_are_named():
    shunter("init", "node-bandwidth")
    Path("site.toml").write_text('scheduler = "slurm"\n')
    options = ["--site", "site.toml", "--set", "vars.time=0.1s", "--set", "vars.least=1000000"]
    case = run_case("node-bandwidth/job.toml", *options, status=1)
    (reason,) = case["reasons"]
    assert sorted(re.findall(r"node\d", reason)) == ["node1", "node2"]
    assert case["metrics"]["slowest_node"]["samples"] == 2
