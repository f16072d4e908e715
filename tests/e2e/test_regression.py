"""reference = "history"."""

import re
from pathlib import Path

import pytest

from harness import ROOT, SHUNTER, call, environment, run_case, shunter
from run_records import rate_job, write_record

RUNS = Path("shunter-runs")
STEADY = [500, 503, 498, 501, 497, 502, 499, 500]


def run(rate, status=0):
    return run_case("job.toml", "--set", f"env.RATE={rate}", status=status)


def remember(rates=STEADY, start=0, **fields):
    return [write_record(RUNS, start + i, rate, **fields) for i, rate in enumerate(rates)]


def test_too_little_history_is_said_and_only_passing_runs_of_the_case_and_site_count():
    rate_job('reference = "history"')
    remember(STEADY[:4])
    remember(start=10, site="elsewhere")
    remember(start=20, name="test[n=2]")
    remember(start=30, verdict="fail")
    remember(start=40, labels={"shunter.comparison": "x"})
    case = run(500)
    assert "too little history to be judged: 4 passing runs" in case["notes"][0]
    assert case["metrics"]["rate"]["reference"] is None
    assert run(100, status=1)["metrics"]["rate"]["reference"] == 500


@pytest.mark.parametrize(("key", "value"), [("node.gpu", "h100"), ("resources.nodes", 4)])
def test_runs_on_other_hardware_are_no_reference(key, value):
    rate_job('reference = "history"')
    remember()
    remember([100] * 30, start=10, settings={key: {"value": value}})
    case = run_case("job.toml", "--set", "env.RATE=400", "--set", "node.gpu=B300", status=1)
    assert case["metrics"]["rate"]["reference"] == 500
    assert case["notes"] == ["history leaves out 30 runs with another GPU or number of nodes"]
    assert "shift" not in shunter("history", "--limit", "60").stdout


def test_only_the_worse_direction_fails_beyond_the_spread():
    rate_job('reference = "history"')
    remember()
    (reason,) = run(480, status=1)["reasons"]
    assert re.search(
        r"worse than its history allows \(at least 491\.\d+; the median of 8 passing runs is 500\)", reason
    )
    rate_job('reference = "history"\nbetter = "lower"')
    run(520, status=1)
    rate_job('reference = "history"\ntolerance = 0.1')
    assert run(480)["metrics"]["rate"]["min"] == 450
    run(900)


def test_the_reference_outlasts_any_number_of_failures_and_a_damaged_record():
    rate_job('reference = "history"')
    remember()
    broken, *_ = remember([400] * 70, start=10, verdict="fail")
    (broken / "result.json").write_text("{")
    case = run(400, status=1)
    assert case["metrics"]["rate"]["reference"] == 500
    assert broken.name in case["notes"][0]


def test_a_lasting_shift_is_named_and_can_be_accepted():
    rate_job('reference = "history"')
    remember()
    cases = [run(rate, status=1) for rate in (450, 451, 449, 450, 452)]
    assert cases[1]["notes"] == []
    (note,) = cases[2]["notes"]
    assert f"fell by 10.0% at run {Path(cases[0]['dir']).name}," in note
    shunter("history", "accept", re.search(r"history accept (\w+)", note)[1])
    assert run(400, status=1)["metrics"]["rate"]["reference"] == 450
    assert run(450)["metrics"]["rate"]["reference"] == 450
    crashed = run_case("job.toml", "--set", "env.RATE=450", "--set", "env.CODE=1", status=1)
    assert "failed for more" in shunter("history", "accept", crashed["dir"], status=2).stderr


def test_a_comparison_is_not_judged_by_history_and_does_not_enter_it():
    rate_job('reference = "history"', "[matrix]\n'env.RATE' = ['500']")
    remember(STEADY[:4], name="test[RATE=500]")
    shunter("compare", "job.toml", "--vary", "env.RATE=500,100", "--repeat", "2")
    assert "4 passing runs" in run(500)["notes"][0]


def test_the_ci_example_reports_on_its_own_runs_also_when_they_fail():
    remember([5], job="earlier")
    env = {"PATH": f"{SHUNTER.parent}:{environment()['PATH']}", "CI_PIPELINE_ID": "007"}
    options = ["--set", "vars.seconds=0.05s", "--set", "metrics.triad.min=1e9"]
    call(ROOT / "examples/ci/check.sh", RUNS, "out", ROOT / "examples/ci/job.toml", *options, env=env, status=1)
    text = Path("out/report.md").read_text()
    assert "0 of 1 case passed" in text and "too little history" in text
    assert {path.name for path in Path("out").iterdir()} == {"report.html", "report.md", "junit.xml", "bencher.json"}
