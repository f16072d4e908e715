"""Answers that the commands themselves put together."""

from pathlib import Path

import pytest

from easyconfigs import add
from harness import shunter, shunter_json, write_job


@pytest.mark.parametrize(
    "words",
    [
        "compare job.toml --vary env.A=1,2",
        "stack test tree/a/a/a-1.eb --eb true",
        "tune sweep calls.csv --write-table t.conf --pairs ring/any",
    ],
)
def test_a_dry_run_of_a_rejected_case_fails(words):
    write_job(["true"], "metrics.rate.pattern = 'rate: (\\S+)'")
    add("tree", "a", "1")
    Path("calls.csv").write_text("collective,num_bytes,nNodes,nRanks,numPipeOps,regBuff,count\nreduce,64,1,2,1,0,9\n")
    Path("r.toml").write_text(
        "[[rule]]\nid = 'no'\nrequire = 'resources.nodes > 1'\nbecause = 'Small.'\nfix = 'grow'\n"
    )
    answer = shunter_json(*words.split(), "--rules", "r.toml", "--dry-run", status=1)
    assert answer["verdict"] == "fail"
    assert "[no]" in answer["cases"][0]["reasons"][0]


def test_srun_options_say_what_they_leave_out(preset):
    words = ("plan", "--sysroot", preset("dgx-b300"), "--ranks", 8, "--srun", "--visible")
    assert "for --visible, use shunter-bind" in shunter(*words, "own").stderr
    assert shunter(*words, "all").stderr == ""


def test_rules_are_searched_by_their_text_and_not_by_the_names_of_their_fields():
    Path("r.toml").write_text("[[rule]]\nid = 'mine'\nrequire = 'true'\nbecause = 'Of some severity.'\nfix = 'none'\n")
    assert [rule["id"] for rule in shunter_json("rules", "severity", "--rules", "r.toml")["rules"]] == ["mine"]


def test_a_tag_is_refused_for_a_bridge_file():
    assert "--tag is not for" in shunter("check", "a.yaml", "--tag", "quick", status=2).stderr
