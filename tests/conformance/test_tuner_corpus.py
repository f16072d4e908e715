"""The answers of NVIDIA's example tuner, and real sweeps."""

import csv
from itertools import groupby
from pathlib import Path

import pytest

from harness import BUILD, call, corpus, shunter_json


def rows_of(name):
    return list(csv.DictReader(corpus(name).read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "tuner_probe"
    call("cc", corpus("../tools/tuner_probe.c"), "-o", program, "-ldl")
    return program


@pytest.mark.parametrize("case", ["a", "a.no_ll128", "b", "b.no_ll128"])
def test_the_plugin_answers_as_the_example_does(probe, case):
    env = {"NCCL_TUNER_CONFIG_FILE": corpus(f"tuner/cases/{case[0]}.conf")}
    if "no_ll128" in case:
        env |= {"PROBE_IGNORE": "0x92492", "NCCL_PROTO": "^LL128"}
    for shape, group in groupby(rows_of(f"tuner/cases/{case}.tsv"), lambda row: (row["nRanks"], row["nNodes"])):
        rows = list(group)
        for abi in range(2, 7):
            # Before v4 there is no regBuff, and v2 has no pat.
            known = [
                row for row in rows if (abi > 3 or row["regBuff"] == "0") and (abi > 2 or row["algorithm"] != "pat")
            ]
            queries = "".join("{coll} {nBytes} {numPipeOps} {regBuff}\n".format(**row) for row in known)
            done = call(probe, BUILD / "lib/libnccl-tuner-shunter.so", abi, *shape, "ask", input=queries, env=env)
            assert done.stdout.splitlines() == ["{algorithm}\t{protocol}\t{channels}".format(**row) for row in known]


def test_every_sweep_is_read_whole():
    for source in rows_of("tuner/sweeps/SOURCES.tsv"):
        rows = shunter_json("tune", "read", corpus("tuner/sweeps") / source["file"])["rows"]
        assert len(rows) == int(source["data_rows"]), source["file"]
        assert {row["collective"] for row in rows} == set(source["collective"].split(","))
        assert {(row["ranks"], row["nodes"]) for row in rows} == {(int(source["ranks"]), int(source["nodes"]))}


def fitted(collective, **names):
    logs = [
        f"{label.replace('_', '/')}={corpus('tuner/sweeps')}/rtx5090_{collective}_{name}.log"
        for label, name in names.items()
    ]
    shunter_json("tune", "fit", *logs, "--out", "t.conf")
    return [line.split(",") for line in Path("t.conf").read_text().splitlines() if not line.startswith("#")]


def test_real_noise_gets_no_rule_and_a_real_gain_does():
    assert fitted("broadcast", default="default", any_simple="simple", any_ll="ll") == []
    assert fitted("allreduce", default="default", any_simple="simple", tree_simple="tree_simple") == []
    rules = fitted("broadcast", default="ll", any_simple="simple")
    for size in (16 << 20, 128 << 20):
        assert [rule[3:5] for rule in rules if int(rule[1]) <= size <= int(rule[2])] == [["ring", "simple"]]
