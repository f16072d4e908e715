"""Sweeps, recordings and tables as people save them, and past their limits."""

import json
from pathlib import Path

import pytest

from harness import SHUNTER, call, shunter, shunter_json

SWEEP = """\
# Collective test starting: reduce_perf
# size count type redop root time algbw busbw #wrong
 1024 256 float sum 0 12.5 0.1 0.1 0
# Out of bounds values : 0 OK
"""
OPTIMISER = "collective,size_bytes,algorithm,protocol,latency_us\nreduce,1024,ring,ll,12.5\n"
RCCL = "collective,size,time,#wrong\nreduce,1024,12.5,0\n"
REPORT = json.dumps({"args": ["reduce_perf"], "results": [{"size": 1024, "out_of_place": {"time": 12.5}}]}, indent=1)
RECORDING = "collective,num_bytes,nNodes,nRanks,count\n"


def with_decimal_commas(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        *("\ufeff" + clean.replace("\n", " \r\n") for clean in (SWEEP, OPTIMISER, RCCL, REPORT)),
        SWEEP.replace(" ", "\t"),
        OPTIMISER.upper().replace(",", "\t"),
        with_decimal_commas(OPTIMISER),
        with_decimal_commas(RCCL),
    ],
)
def test_a_sweep_is_the_same_however_it_was_saved(text):
    Path("log").write_bytes(text.encode())
    (row,) = shunter_json("tune", "read", "log")["rows"]
    assert (row["collective"], row["bytes"], row["time_us"]) == ("reduce", 1024, 12.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SWEEP.encode("utf-16"), "UTF-16"),
        (OPTIMISER.replace("12.5", '"1,250"').encode(), "log:2: latency_us cannot be '1,250'"),
        (RCCL.replace(",0\n", ',"1,250"\n').encode(), "log:2: wrong cannot be '1,250'"),
        (with_decimal_commas(RCCL.replace(",0\n", ",2.0\n")).encode(), "wrong results"),
        ((with_decimal_commas(RCCL) + "reduce;2048;1.250;0\n").encode(), "log:3: the numbers have both points"),
        (SWEEP.replace(".", ",").encode(), "log:3: this row has a decimal comma"),
    ],
)
def test_a_sweep_in_doubt_is_refused_with_the_cause(content, cause):
    Path("log").write_bytes(content)
    assert cause in shunter("tune", "read", "log", status=2).stderr


def test_a_file_of_several_pairs_is_not_silently_the_default():
    Path("all.csv").write_text(OPTIMISER + "reduce,1024,ring,simple,20\n")
    said = shunter("tune", "fit", "default=all.csv", "--out", "t.conf", status=2).stderr
    assert "label the file any/any" in " ".join(said.split())


def test_a_default_that_ran_with_a_forced_algorithm_is_warned_of():
    Path("default.json").write_text(json.dumps(json.loads(REPORT) | {"env": ["NCCL_ALGO=Ring"]}))
    Path("forced.json").write_text(REPORT)
    done = shunter("tune", "fit", "default=default.json", "ring/ll=forced.json", "--out", "t.conf", status=None)
    assert "labelled default, but ran with NCCL_ALGO='Ring'" in " ".join((done.stdout + done.stderr).split())


def test_counts_whose_sum_would_wrap_round_are_refused():
    Path("calls.csv").write_text(RECORDING + f"reduce,1,1,2,{2**63}\n" * 2)
    assert "calls.csv:2: count cannot be" in shunter("tune", "requests", "calls.csv", status=2).stderr


def test_lint_names_the_rule_that_wins_in_a_long_table():
    rules = [f"reduce,0,{size},ring,ll,0,*,*\n" for size in [*range(20_000), 7]]
    Path("t.conf").write_text("".join(rules))
    (problem,) = shunter_json("tune", "lint", "t.conf", status=1)["problems"]
    assert problem["message"] == "the rule is shadowed by lines 1, 2, 3, 4, 5 and more"


@pytest.mark.release
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('"$0" tune read /dev/zero', "limit of 32 MiB"),
        ('yes | "$0" tune read /dev/stdin', "limit of 32 MiB"),
        ('truncate -s 300M log; "$0" tune read log', "limit of 256 MiB"),
        ("""printf '{"a":%17000000s' > log; "$0" tune read log""", "limit of 16 MiB"),
        ("""yes '{"a":[' | head -n 200000 > log; "$0" tune read log""", "nested deeper"),
        ("""yes '# nThread' | head -n 1100000 > log; "$0" tune read log""", "limit of 1000000"),
        ('"$0" tune requests /dev/zero', "limit of 16 MiB"),
        ('"$0" tune lint /dev/zero', "limit of 16 MiB"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(script, cause):
    assert cause in call("sh", "-c", f"ulimit -v 2000000; {script}", SHUNTER, status=2).stderr
