"""Real machines, launchers and logs. They are other people's files, read in place from SHUNTER_CORPUS."""

import csv
import importlib.util
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from fake_node import gpus_on
from harness import corpus, dry_run, ids, shunter_json


def test_every_machine_scores_at_every_rank_count():
    sys.dont_write_bytecode = True
    spec = importlib.util.spec_from_file_location("scorer", corpus("../tools/score_placement.py"))
    scorer = sys.modules["scorer"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scorer)
    dumps = sorted(corpus("topologies/hwloc").glob("*.xml"))
    assert dumps
    for dump in dumps:
        machine = scorer.load_machine(dump)
        devices = len(shunter_json("topo", "--topology", dump)["gpus"])
        # The scorer counts a PCI function once, so partitions and tiles balance only in whole rounds.
        counts = range(1, 2 * (devices or 8) + 1) if devices == len(machine.gpus) else (devices, 2 * devices)
        for ranks in counts:
            plan = shunter_json("plan", "--topology", dump, "--ranks", ranks)
            assert scorer.score(machine, scorer.load_plan(plan))["problems"] == {}, (dump.name, ranks)


def captures():
    """By case and host: each rank's CPU list and variables, in the order of the ranks."""
    found = defaultdict(list)
    for path in sorted(corpus("launcher-env").glob("*.env")):
        first, *lines = path.read_text().splitlines()
        host, cpus = re.match(r"# host=(\S+) Cpus_allowed_list=(\S+)", first).groups()
        found[path.name.split(".")[0], host].append((cpus, dict(line.split("=", 1) for line in lines)))
    return found


def test_every_captured_rank_knows_who_it_is(node):
    root = node()
    for (case, _), ranks in captures().items():
        seen = [dry_run(root, env) for _, env in ranks]
        if case == "sbatch-script":
            assert seen[0]["launcher"] == "none"
        else:
            assert [(plan["local_rank"], plan["local_size"]) for plan in seen] == [
                (i, len(ranks)) for i in range(len(ranks))
            ], case


def test_captured_masks_are_divided_only_when_shared(node):
    for (case, _), ranks in captures().items():
        if not case.startswith("guest"):
            continue
        roots = [
            node(packages=4, cores_per_numa=4, threads=1, gpus=gpus_on(3, 1, 0, 2), allowed_cpus=cpus)
            for cpus, _ in ranks
        ]
        planned = [ids(dry_run(root, env)["cpus"]) for root, (_, env) in zip(roots, ranks, strict=True)]
        inherited = [ids(cpus) for cpus, _ in ranks]
        if inherited[0] == inherited[1]:
            assert not planned[0] & planned[1], case
            assert planned[0] | planned[1] <= inherited[0], case
        else:
            assert planned == inherited, case


def test_megatron_logs_give_the_published_counts_and_means():
    Path("job.toml").write_text(r"""
        name = "megatron"
        command = ["true"]
        [metrics.steps]
        pattern = '^ *\[[^]]*\] iteration +(\d+)/ *\d+ \|'
        [metrics.throughput]
        pattern = 'throughput per GPU \(TFLOP/s/GPU\): (\S+)'
        reduce = "mean"
    """)
    with corpus("logs/SOURCES.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        mean = row["mean_throughput"]
        (case,) = shunter_json("judge", "job.toml", corpus("logs") / row["file"], status=0 if mean else 1)["cases"]
        assert case["metrics"]["steps"]["samples"] == int(row["iteration_lines"])
        assert case["metrics"]["throughput"]["samples"] == int(row["throughput_values"])
        assert case["metrics"]["throughput"]["value"] == (pytest.approx(float(mean), abs=1e-4) if mean else None)
